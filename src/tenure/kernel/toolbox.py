"""The tools of a run. The prompt lists a fixed few; the rare ones are found and called through two of those."""

import json
import re
from collections.abc import Iterable
from typing import Any

from tenure.core.errors import ToolError
from tenure.core.model import ToolSpec
from tenure.core.text import map_text, valid_unicode
from tenure.core.tools import Arguments, Tool, tool
from tenure.kernel.notes import note

MOST_FOUND = 5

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
    def __init__(self, tools: Iterable[Tool]) -> None:
        self.given = sorted(tools, key=lambda each: each.name)
        self.tools = {each.name: each for each in self.given}
        self.specs = tuple(each.spec for each in self.tools.values() if not each.rare)
        if rare := [each.spec for each in self.tools.values() if each.rare]:
            finder = _finder(rare)
            self.tools[finder.name] = finder
            self.specs += (finder.spec, CALL_TOOL)

    def resolve(self, name: str, text: str) -> tuple[Tool, Arguments]:
        """The tool that a call is really for, and its unvalidated arguments."""
        arguments = _parse(text)
        if name == CALL_TOOL.name:
            name, inner = str(arguments.get("name")), arguments.get("arguments") or {}
            arguments = _parse(inner if isinstance(inner, str) else json.dumps(inner))
        if name not in self.tools:
            raise ToolError(
                note("unknown_tool", name=name, names=", ".join(spec.name for spec in self.specs) or "none")
            )
        return self.tools[name], arguments


def _parse(text: str) -> Arguments:
    try:
        value: Any = json.loads(text.strip() or "{}", strict=False)
        if not isinstance(value, dict):
            raise ValueError(f"found a {type(value).__name__}")
        return map_text(value, valid_unicode)
    except (ValueError, RecursionError) as error:
        at_end = isinstance(error, json.JSONDecodeError) and (
            "Unterminated" in error.msg or error.pos >= len(error.doc)
        )
        raise ToolError(note("cut_json") if at_end else note("bad_json", reason=error)) from None


def _finder(specs: list[ToolSpec]) -> Tool:
    @tool(effect="none", concurrent=True)
    async def find_tools(query: str) -> str:
        """Find more tools by keyword. Look here before you conclude that you cannot do something."""
        stems = {word[:5] for word in re.findall(r"[^\W_]{2,}", query.lower())}

        def score(spec: ToolSpec) -> int:
            return sum(3 * (stem in spec.name.lower()) + (stem in spec.description.lower()) for stem in stems)

        found = sorted(filter(score, specs), key=score, reverse=True)[:MOST_FOUND]
        if not found:
            return f"Nothing matches. Search for one of these by name: {', '.join(spec.name for spec in specs[:200])}."
        return "\n".join(json.dumps(vars(spec), ensure_ascii=False) for spec in found)

    return find_tools
