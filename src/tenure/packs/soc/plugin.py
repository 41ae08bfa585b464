"""Joins the pack's parts into the one plugin that a pack may have."""

from collections.abc import Callable, Mapping
from typing import Any

from tenure import Context, Decision, Effects, Host, Plugin
from tenure.events import Event, Intervened
from tenure.packs.soc import responding
from tenure.packs.soc.options import Options, of
from tenure.packs.soc.team import tools

PARTS: tuple[Callable[[Host, Options], Plugin], ...] = (tools.part, responding.part)


def plugin(host: Host) -> Plugin:
    options = of(host)
    parts = [part(host, options) for part in PARTS]

    def guard(context: Context, tool: str, arguments: Mapping[str, Any], effects: Effects) -> Decision | None:
        said = [each for part in parts if part.guard and (each := part.guard(context, tool, arguments, effects))]
        return max(said, key=lambda each: each.strictness, default=None)

    async def vet(context: Context, call: Any) -> list[Intervened]:
        return [each for part in parts if part.vet for each in await part.vet(context, call)]

    async def listener(context: Context, event: Event) -> None:
        for part in parts:
            if part.listener:
                await part.listener(context, event)

    def sections(context: Context) -> dict[str, Any]:
        return {name: text for part in parts if part.sections for name, text in part.sections(context).items()}

    return Plugin(
        tools=[each for part in parts for each in part.tools],
        sections=sections,
        guard=guard,
        vet=vet,
        listener=listener,
        checks={name: each for part in parts for name, each in part.checks.items()},
        forms={id: each for part in parts for id, each in part.forms.items()},
    )
