"""A server's question to the user. It lives in the journal, so an answer can be approved in another process."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tenure.core.context import Context
from tenure.core.errors import ToolError
from tenure.core.events import CallFinished
from tenure.mcp.catalogue import check, prefix

ANSWER = "elicitation-answer"
# Keys of a result's `display`.
ASKED, KEPT, USED = "mcp_question", "mcp_kept", "mcp_used"


@dataclass(frozen=True)
class Question:
    id: str  # the same for the same question about the same call
    server: str
    about: str
    message: str
    schema: dict[str, Any]
    url: str

    def for_model(self) -> str:
        what = f"It wants them to visit {self.url}" if self.url else f"The form: {json.dumps(self.schema)}"
        values = "" if self.url else ', "values": {...}'
        return (
            f"The call is not finished. The MCP server {self.server} has a question for the user:\n"
            f"<question>\n{self.message}\n{what}\n</question>\n"
            f'Call {prefix(self.server)}{ANSWER} with {{"id": "{self.id}"{values}}}, or with "decline": true. '
            "The user is shown the question and your answer, and must approve. Give only what they have told you or "
            "would plainly choose; otherwise ask them first. That call returns this one's result."
        )

    def for_person(self, values: dict[str, Any]) -> str:
        sent = "\n".join(f"  {name}: {json.dumps(value, ensure_ascii=False)}" for name, value in values.items())
        answer = f"Approve if you will open this page yourself:\n  {self.url}" if self.url else f"It gets:\n{sent}"
        return f"While at work on {self.about}\nthe MCP server {self.server} asks: {self.message}\n{answer}".rstrip()

    def filled(self, given: dict[str, Any]) -> dict[str, Any]:
        """With the form's defaults. Raises ToolError."""
        fields = self.schema.get("properties", {})
        if strange := [name for name in given if name not in fields]:
            raise ToolError(f"The form has no field {strange[0]!r}.")
        defaults = {name: each["default"] for name, each in fields.items() if "default" in each}
        values = {name: value for name, value in (defaults | given).items() if value is not None}
        check(self.schema, values)
        return values


def find(context: Context, server: str, id: str) -> Question:
    for shown in _displays(context):
        if (asked := shown.get(ASKED)) and (asked["server"], asked["id"]) == (server, id):
            return Question(**asked)
    raise ToolError(f"The MCP server {server} has put no question {id!r} in this conversation.")


def kept_answer(context: Context, id: str) -> dict[str, Any] | None:
    """One that was approved when the server no longer waited for it. It serves once."""
    values = None
    for shown in _displays(context):
        values = None if id in shown.get(USED, ()) else shown.get(KEPT, {}).get(id, values)
    return values


def _displays(context: Context) -> Iterator[dict[str, Any]]:
    return (each.display for each in context.events if isinstance(each, CallFinished))
