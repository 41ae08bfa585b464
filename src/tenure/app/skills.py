"""Wires skills into a system. Commands that use none import none of their code."""

import hashlib
import os
from collections.abc import Callable, Collection
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenure import skills
from tenure.core.context import Context
from tenure.core.plugins import Plugin
from tenure.core.runs import ASSISTANT
from tenure.core.sandbox import Boundary, under
from tenure.sandbox.boundary import is_hidden
from tenure.sandbox.ignoring import repository_root

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.skills.catalog import Catalog, Source
    from tenure.skills.library import Library
    from tenure.skills.own import Held
    from tenure.skills.programs.service import Programs

SHIPPED = Path(skills.__file__).with_name("shipped")
IN_A_WORKSPACE = (".tenure", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".github", ".opencode")


def library(system: "System") -> "Library":
    """The user's own skills."""
    from tenure.app.users.quotas import check_storage

    own = _library(system, "user", [system.home / "skills"], writable=True, announce=system.announce)
    return own if system is system.server else replace(own, check_room=partial(check_storage, system))


def agent_named(system: "System", name: str | None) -> str:
    """The assistant stands for the owner's own skills."""
    return ASSISTANT if name is None or name.strip().lower() == ASSISTANT else system.staff.get(name).position.name


def library_of(system: "System", agent: str) -> "Library":
    """A specialist's are in the database alone, where no command or file tool reaches them."""
    if agent == ASSISTANT:
        return library(system)
    from tenure.skills.library import Library
    from tenure.store.skills import Shelf

    return Library(Shelf(system.database, system.principal.user, f"agent {agent}"))


def catalog(system: "System", boundary: Boundary, trusted: bool) -> "Catalog":
    """The assistant's skills. `trusted` is whether the workspace is."""
    from tenure.skills.catalog import Catalog

    return Catalog(_sources(system, boundary, trusted))


def catalog_for(system: "System", context: Context, wanted: str = "") -> "Catalog":
    """The skills of a run. If only one is `wanted` and it is the run's own, no other shelf is read."""
    settings = context.settings
    if settings.agent == ASSISTANT and not settings.trying:
        return catalog(system, context.boundary, settings.trusted)
    from tenure.app.learning.shelves import held
    from tenure.skills.own import Held

    own = held(system, settings)
    shared = [] if own.get(wanted) else _sources(system, context.boundary, settings.trusted)
    return _before(system, settings.agent, Held({name: each for name, each in own.items() if each}), own, shared)


def shared_with(system: "System", agent: str) -> Callable[[str], bool]:
    """Which of the skills that are not its own an agent may use, by name."""
    specialist = None if agent == ASSISTANT else system.staff.find(agent)
    patterns = specialist.position.skills if specialist else None
    return lambda name: patterns is None or any(fnmatchcase(name, each.lower()) for each in patterns)


def shipped(system: "System") -> "Library | None":
    system = system.server if system.role == "viewer" else system  # who cannot store them
    return _library(system, "shipped", [SHIPPED], "tenure", scanned=False) if system.config.skills.shipped else None


def _before(
    system: "System", agent: str, own: "Library | Held", names: Collection[str], others: "list[Source]"
) -> "Catalog":
    from tenure.skills.catalog import Catalog, Source

    shared = shared_with(system, agent)
    narrowed = (replace(each, shows=lambda name: name not in names and shared(name)) for each in others)
    return Catalog([Source("own", own), *narrowed])


def _sources(system: "System", boundary: Boundary, trusted: bool) -> "list[Source]":
    from tenure.skills.catalog import Source

    sources = [Source("user", library(system))]
    if built_in := shipped(system):
        sources.append(Source("shipped", built_in))
    if system.config.skills.workspace and (found := _of_workspace(system, boundary)):
        sources.insert(0 if trusted else len(sources), Source("workspace", found, trusted))
    return sources


def catalog_at(system: "System", workspace: Path, agent: str = ASSISTANT) -> "Catalog":
    """The skills that a run there would have, for a person's eyes."""
    standing = system.workspaces.standing(workspace)
    if under(workspace, system.home) and not under(workspace, system.server.home / "workspaces"):  # no run starts there
        boundary = Boundary(workspace, workspace, hidden=(system.home,))
    else:
        boundary = system.draw(workspace, "skills", system.config.sandbox)
    trusted = bool(standing and standing.trusted)
    if agent == ASSISTANT:
        return catalog(system, boundary, trusted)
    own = library_of(system, agent)
    return _before(system, agent, own, own.stock().cards, _sources(system, boundary, trusted))


def _of_workspace(system: "System", boundary: Boundary) -> "Library | None":
    workspace = boundary.workspace
    top = (None if system.confined else repository_root(workspace)) or workspace
    places = (folder / name / "skills" for folder in dict.fromkeys((workspace, top)) for name in IN_A_WORKSPACE)
    at_home = under(workspace, system.server.home / "workspaces")
    roots = [place for place in places if os.path.lexists(place) and under(place, workspace if at_home else top)]
    roots = [place for place in roots if at_home or not under(place, system.home)]
    if not roots:
        return None
    secret = [place for place in (*boundary.hidden, *boundary.veiled) if under(place, top)]

    def may_enter(folder: str) -> bool:
        return under(folder, top) and not (secret and is_hidden(boundary, Path(folder)))

    def may_read(folder: str) -> bool:
        return not any(under(place, folder) for place in secret)

    shelf = f"workspace {workspace.as_uri()}"
    return _library(system, shelf, roots, "workspace", may_enter=may_enter, may_read=may_read)


def _library(system: "System", shelf: str, roots: list[Path], editor: str = "", **options: Any) -> "Library":
    from tenure.skills.copies import Copies
    from tenure.skills.library import Library
    from tenure.store.skills import Shelf

    memo = system.home / "skills.seen" / f"{hashlib.sha256(shelf.encode()).hexdigest()[:16]}.json"
    copies = None if system.role == "viewer" else Copies(roots, memo, **options)
    return Library(Shelf(system.database, system.principal.user, shelf), copies, editor)


def plugin(system: "System") -> Plugin:
    from tenure.skills.plugin import plugin as skills_plugin
    from tenure.skills.programs.tools import program_tools

    def programs() -> "Programs":
        from tenure.app.skill_programs import programs

        return programs(system)

    joined = skills_plugin(
        catalog=partial(catalog_for, system),
        library=lambda: library(system),
        secrets=system.secrets,
        redact=system.redact,
        announce=lambda text: system.announce(system.redact(text)),
        in_workspace=IN_A_WORKSPACE if system.config.skills.workspace else (),
        offered="load_skill" not in system.config.disable,
    )
    return replace(joined, tools=[*joined.tools, *program_tools(programs)])
