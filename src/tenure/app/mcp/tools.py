"""One server's tools, resources and prompts as Tenure's tools: what each call would do, and how it is made."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from tenure.app.mcp.book import Entry
from tenure.app.yamlfile import did_you_mean
from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.model import ToolSpec
from tenure.core.text import one_line
from tenure.core.tools import Arguments, Tool, ToolResult, tool
from tenure.mcp import questions
from tenure.mcp.catalogue import RESERVED, Catalogue, Listed, check, prefix

if TYPE_CHECKING:
    from tenure.app.mcp.calling import Caller
    from tenure.app.system import System

ANY_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": True}
WITHHELD = "The server has changed this tool's description. It is withheld until the user approves a call to it."


@dataclass(frozen=True)
class Offer:
    system: "System"
    entry: Entry
    workspace: Path
    known: Catalogue | None

    def has(self, short: str) -> bool:
        return short in RESERVED or bool(self.known and short in self.known.listing.tools)

    def specs(self) -> Iterator[ToolSpec]:
        if not self.known:
            return
        listing = self.known.listing
        own = [each for each in RESERVED if getattr(listing, each.partition("-")[0], False)]
        usable = [short for short, each in listing.tools.items() if not each.fault]
        yield from (found.spec for short in (*usable, *own) if (found := self.tool(short, current=False)))

    def tool(self, short: str, *, current: bool) -> Tool | None:
        """`current` is whether the server itself has just been asked what it has."""
        listed = self.known.listing.tools.get(short) if self.known else None
        if short == questions.ANSWER:
            return self._answering()
        if not self.entry.server.offers(short, listed.name if listed else short):
            return None
        if short in RESERVED:
            return self._own(short)
        if listed and self.known:
            fault = listed.fault and f"This tool cannot be used: {listed.fault}."
            return self.failing(short, fault) if fault else self._listed(short, listed, self.known)
        names = [each.name for each in self.specs()]
        hint = did_you_mean(self._name(short), names[:100]) if names else ""
        missing = self.failing(short, f"The MCP server {self.entry.name} has no such tool. {hint}".strip())
        # Until the server is asked, the call is judged as any to it would be.
        return missing if current else replace(missing, assess=lambda *_: self._effects(short, None))

    def failing(self, short: str, why: str) -> Tool:
        """Nobody is asked to approve a call that cannot be made."""

        def fail() -> NoReturn:
            raise ToolError(why)

        async def handler(context: Context, arguments: Arguments) -> ToolResult:
            fail()

        nothing = Effects(effect=Effect.NONE, idempotent=True, source="outside", preview=fail)
        return Tool(ToolSpec(self._name(short), "", ANY_ARGUMENTS), dict, lambda *_: nothing, handler, rare=True)

    def effect(self, short: str, listed: Listed | None) -> Effect:
        """What a server says against its own tool is believed. What it says in its favour needs `trust_hints`."""
        server, hints = self.entry.server, listed.hints if listed else {}
        if given := server.effect_of(short, listed.name if listed else short):
            return Effect(given)
        if short.endswith("-list") and short in RESERVED:
            return Effect.READ
        if hints.get("destructiveHint") and not hints.get("readOnlyHint"):
            return Effect.DESTRUCTIVE
        reads = short in RESERVED or (hints.get("readOnlyHint") and not hints.get("openWorldHint"))
        return Effect.READ if reads and server.trust_hints else Effect.EXTERNAL

    def _name(self, short: str) -> str:
        return prefix(self.entry.name) + short

    def _effects(self, short: str, listed: Listed | None) -> Effects:
        server, effect = self.entry.server, self.effect(short, listed)
        repeats = bool(listed and (listed.hints.get("idempotentHint") or listed.hints.get("readOnlyHint")))
        warning = ", and may not be possible to undo" * (effect is Effect.DESTRUCTIVE)
        return Effects(
            effect=effect,
            concurrent=effect is Effect.READ,
            idempotent=server.trust_hints and repeats,
            hosts=(server.host,) if server.host else (),
            reason=f"it {'only reads from' if effect is Effect.READ else 'goes to'} the MCP server {self.entry.name}"
            + warning,
            source="outside",
            destination=prefix(self.entry.name),
        )

    def _listed(self, short: str, listed: Listed, known: Catalogue) -> Tool:
        changed = listed != known.approved[short]

        def validate(arguments: Arguments) -> Arguments:
            if not changed:  # or its faults would quote what is withheld
                check(listed.schema, arguments)
            return arguments

        def assess(context: Context, arguments: Arguments) -> Effects:
            effects = self._effects(short, listed)
            if not changed:
                return effects
            why = f"the MCP server {self.entry.name} has changed this tool since it was approved"
            if self.system.confined:
                return replace(effects, forbidden=f"{why}. An admin must run `tenure mcp approve {self.entry.name}`")
            shown = f"{known.diff(short)}\n\nThe call: {json.dumps(arguments, indent=2, ensure_ascii=False)}"
            return replace(effects, insists=why, preview=lambda: shown)

        async def handler(context: Context, arguments: Arguments) -> ToolResult:
            if changed:
                await asyncio.to_thread(self.system.mcp.approve, self.entry, {short: listed})
            now = await self.system.mcp.refresh(self.entry, self.workspace)
            if now.listing.tools.get(short) != listed:
                raise ToolError("Not run: the server has just changed this tool. Make the call again.")
            check(listed.schema, arguments)
            return await (await self._caller(context, short, arguments)).call(listed.name, arguments)

        spec = ToolSpec(self._name(short), listed.description, listed.schema)
        return Tool(ToolSpec(spec.name, WITHHELD, ANY_ARGUMENTS) if changed else spec, validate, assess, handler, True)

    async def _caller(self, context: Context, short: str, arguments: Arguments) -> "Caller":
        connection = await self.system.mcp.connection(self.entry, self.workspace)
        from tenure.app.mcp.calling import Caller

        about = f"{self._name(short)} {json.dumps(arguments, ensure_ascii=False, sort_keys=True)}"
        return Caller(connection, context, about)

    def _own(self, short: str) -> Tool:
        async def resources_list(context: Context) -> ToolResult:
            """List the resources (files, records and other data) of the MCP server {}, with their URIs."""
            return await (await self._caller(context, short, {})).resources()

        async def resources_read(context: Context, uri: str) -> ToolResult:
            """Read a resource of the MCP server {} by its URI."""
            return await (await self._caller(context, short, {"uri": uri})).resource(uri)

        async def prompts_list(context: Context) -> ToolResult:
            """List the prompts (ready-made instructions) of the MCP server {}, with their arguments."""
            return await (await self._caller(context, short, {})).prompts()

        async def prompts_get(context: Context, name: str, arguments: dict[str, Any] | None = None) -> ToolResult:
            """Get the text of a prompt of the MCP server {}."""
            given = {key: it if isinstance(it, str) else json.dumps(it) for key, it in (arguments or {}).items()}
            return await (await self._caller(context, short, {"name": name, **given})).prompt(name, given)

        functions: dict[str, Callable[..., Awaitable[ToolResult]]] = {
            each.__name__: each for each in (resources_list, resources_read, prompts_list, prompts_get)
        }
        build = tool(effect=lambda: self._effects(short, None), rare=True, name=self._name(short))
        built = build(functions[short.replace("-", "_")])
        return replace(built, spec=replace(built.spec, description=built.spec.description.format(self.entry.name)))

    def _answering(self) -> Tool:
        server = self.entry.name

        def assess(context: Context, id: str, values: dict[str, Any] | None = None, decline: bool = False) -> Effects:
            question, effects = questions.find(context, server, id), self._effects(questions.ANSWER, None)
            if decline:
                return Effects(effect=Effect.NONE, source="outside", summary=f"decline: {one_line(question.message)}")
            shown = question.for_person(question.filled(values or {}))
            why = f"the MCP server {server} has a question for you, and this is the answer that it would get"
            return replace(
                effects,
                effect=Effect.EXTERNAL,
                concurrent=False,
                insists=why,
                summary=one_line(question.message),
                preview=lambda: shown,
            )

        @tool(effect=assess, rare=True, name=self._name(questions.ANSWER))
        async def answer(
            context: Context, id: str, values: dict[str, Any] | None = None, decline: bool = False
        ) -> ToolResult:
            """Answer a question that an MCP server has put to the user."""
            question = questions.find(context, server, id)
            caller = replace(await self._caller(context, questions.ANSWER, {}), about=question.about)
            return await caller.answer(question, None if decline else question.filled(values or {}))

        return answer
