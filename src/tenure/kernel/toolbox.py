"""The tools of a run. The prompt lists a fixed few; the rare ones are found and called through two of those."""

import asyncio
import fnmatch
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from tenure.core.errors import ToolError
from tenure.core.jsontext import from_json
from tenure.core.messages import ToolCall
from tenure.core.model import ToolSpec
from tenure.core.tools import SUPPLIED, Arguments, Findings, Supply, Tool, ToolResult, tool
from tenure.kernel.notes import note

MOST_FOUND = 5
MOST_NAMED = 200

CALL_TOOL = ToolSpec(
    "call_tool",
    "Run a tool that find_tools described.",
    {
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": True}},
        "required": ["name", "arguments"],
    },
)


class Toolbox:
    def __init__(self, tools: Iterable[Tool], supply: Supply | None = None) -> None:
        self.given = sorted(tools, key=lambda each: each.name)
        self.tools = {each.name: each for each in self.given}
        self.supply = supply
        self.specs = tuple(each.spec for each in self.tools.values() if not each.rare)
        if (rare := [each.spec for each in self.tools.values() if each.rare]) or supply:
            finder = _finder(rare, supply)
            self.tools[finder.name] = finder
            self.specs += (finder.spec, CALL_TOOL)

    def get(self, name: str) -> Tool | None:
        return self.tools.get(name) or (self.supply.get(name) if self.supply else None)

    def may_have(self, pattern: str) -> bool:
        """Whether a rule's name or glob could ever match one of these."""
        supplied = self.supply and (self.get(pattern) or ("*" in pattern and pattern.startswith((SUPPLIED, "*"))))
        return bool(supplied or fnmatch.filter(self.tools, pattern))

    def resolve(self, name: str, text: str) -> tuple[Tool, Arguments]:
        """The tool that a call is really for, and its unvalidated arguments."""
        name, arguments = _unwrapped(name, text)
        if not (found := self.get(name)):
            raise ToolError(
                note("unknown_tool", name=name, names=", ".join(spec.name for spec in self.specs) or "none")
            )
        return found, arguments

    def supplied(self, call: ToolCall) -> str:
        """The name of the tool that a call is for, if the supply has it."""
        with suppress(ToolError):
            name = _unwrapped(call.name, call.arguments)[0]
            return name if name not in self.tools and self.get(name) else ""
        return ""

    async def refresh(self, names: Iterable[str]) -> None:
        if self.supply:
            await asyncio.gather(*map(self.supply.refresh, names))


def _unwrapped(name: str, text: str) -> tuple[str, Arguments]:
    arguments = _parse(text)
    if name != CALL_TOOL.name:
        return name, arguments
    inner = arguments.get("arguments") or {}
    return str(arguments.get("name")), _parse(inner if isinstance(inner, str) else json.dumps(inner))


def _parse(text: str) -> Arguments:
    try:
        value: Any = from_json(text.strip() or "{}", strict=False)
        if not isinstance(value, dict):
            raise ValueError(f"found a {type(value).__name__}")
        return value
    except ValueError as error:
        at_end = isinstance(error, json.JSONDecodeError) and (
            "Unterminated" in error.msg or error.pos >= len(error.doc)
        )
        raise ToolError(note("cut_json") if at_end else note("bad_json", reason=error)) from None


def _finder(own: list[ToolSpec], supply: Supply | None) -> Tool:
    @tool(effect="none", concurrent=True)
    async def find_tools(query: str) -> ToolResult:
        """Find more tools by keyword. Look here before you conclude that you cannot do something."""
        stems = {word[:5] for word in re.findall(r"[^\W_]{2,}", query.lower())}

        def score(spec: ToolSpec) -> int:
            return sum(3 * (stem in spec.name.lower()) + (stem in spec.description.lower()) for stem in stems)

        late = await supply.search(query) if supply else Findings()
        best = max(map(score, [*own, *late.specs]), default=0)
        # Showing one taints the run, so a chance word in its description is not enough.
        supplied = [spec for spec in late.specs if score(spec) and 2 * score(spec) >= best]
        ranked = sorted([*filter(score, own), *supplied], key=score, reverse=True)
        lines = [json.dumps(asdict(spec), ensure_ascii=False) for spec in ranked[:MOST_FOUND]]
        outside = any(spec in supplied for spec in ranked[:MOST_FOUND])
        if outside and (more := [spec.name for spec in ranked[MOST_FOUND:]]):
            lines.append(f"{len(more)} more match. Search for one by name: {', '.join(more[:MOST_NAMED])}.")
        if not ranked:
            names = ", ".join(spec.name for spec in own[:MOST_NAMED]) or "none"
            lines.append(f"Nothing matches. Search for one of these by name: {names}.")
        return ToolResult("\n".join([*lines, *late.notes]), untrusted=outside or late.outside)

    return find_tools
