"""Keeps the work of a version on probation reversible."""

from collections.abc import Callable, Mapping
from typing import Any

from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.events import CallFinished, Recalled
from tenure.skills.catalog import Catalog
from tenure.skills.format import slug

LABEL = " on probation"  # ends the kind of a citation, so that the journal alone says what holds


def objection(
    context: Context, tool: str, arguments: Mapping[str, Any], effects: Effects, catalog: Callable[[Context], Catalog]
) -> Decision | None:
    if not any(map(_is_lasting, effects.parts or [effects])):
        return None
    given = (cite for event in context.events if isinstance(event, Recalled | CallFinished) for cite in event.cites)
    names = {cite.name for cite in given if cite.kind.endswith(LABEL)}
    if tool == "run_skill" and (entry := catalog(context).entries.get(slug(arguments["name"]))) and entry.on_probation:
        names.add(entry.name)
    if not names:
        return None
    return Decision("ask", f"the skill {' and '.join(sorted(names))} is on probation, and undo cannot take this back.")


def _is_lasting(part: Effects) -> bool:
    return part.effect is Effect.DESTRUCTIVE or (part.effect is Effect.EXTERNAL and not part.vouched)
