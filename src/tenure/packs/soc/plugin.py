"""Joins the pack's parts into the one plugin that a pack may have."""

from collections.abc import Callable, Mapping
from typing import Any

from tenure import Context, Decision, Effects, Host, Plugin
from tenure.events import Event, Intervened
from tenure.packs.soc import responding
from tenure.packs.soc.options import Options

PARTS: tuple[Callable[[Host, Options], Plugin], ...] = (responding.part,)


def plugin(host: Host) -> Plugin:
    options = Options.model_validate(host.options)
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

    return Plugin(tools=[each for part in parts for each in part.tools], guard=guard, vet=vet, listener=listener)
