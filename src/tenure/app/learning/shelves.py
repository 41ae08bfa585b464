"""Which versions of its own skills a run has."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from tenure.app.learning import craft
from tenure.app.system import System
from tenure.core.runs import ASSISTANT, RunSettings
from tenure.skills.bundle import SkillError
from tenure.skills.library import Stored
from tenure.skills.own import may_serve

Overlay = Mapping[str, Stored | None]  # by name; None hides a skill


def held(system: System, settings: RunSettings) -> Overlay:
    """Blocks."""
    found: dict[str, Stored | None] = {}
    if settings.agent != ASSISTANT:
        found |= shelved(system, settings.agent, probation=is_reversible(settings))
    if settings.trying:
        if settings.trying not in system.overlays:
            raise SkillError("This run was part of a trial that has ended, so its skills are gone.")
        found |= system.overlays[settings.trying]
    return found


def shelved(system: System, agent: str, *, probation: bool = True) -> dict[str, Stored]:
    """Those that may serve. Without `probation`, what is on probation gives way to what it replaced. Blocks."""
    library = craft.library(system, agent)
    stock = library.stock()
    found = {name: library.get(name, stock=stock) for name in stock.cards}
    for judgement in () if probation else reversed(craft.history(system, agent, "probation")):
        now = {name: stored.version for name in judgement.after if (stored := found.get(name))}
        if craft.is_in_place(judgement, now):
            for name, base in judgement.before.items():
                found[name] = library.get(name, base.version, stock) if base and base.shelf == "own" else None
    usable = {name: each for name, each in found.items() if each and may_serve(each)}
    return {name: each for name, each in usable.items() if probation or each.version.state != "probation"}


def is_reversible(settings: RunSettings) -> bool:
    """Other runs are meant to act outside with nobody asked, which probation would stop."""
    return not settings.host and not (settings.tier == "autonomous" and settings.grants)


@contextmanager
def laid_over(system: System, settings: RunSettings, overlay: Overlay) -> Iterator[RunSettings]:
    """Only runs with these settings see it, and only in this process."""
    system.overlays[key := secrets.token_hex(6)] = overlay
    try:
        yield replace(settings, trying=key)
    finally:
        del system.overlays[key]
