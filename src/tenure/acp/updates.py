"""A run's events as the updates that an editor shows."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from acp import schema

from tenure.app.approvals import run_of
from tenure.core import events as ev
from tenure.core.effects import Effect
from tenure.core.progress import FromChild, Notice, Progress, Retrying, TextDelta, ThinkingDelta
from tenure.core.text import one_line

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
)

LONGEST_OUTPUT = 20_000  # characters of a result that are shown

_KINDS: dict[str, Any] = {"shell": "execute", "web_fetch": "fetch", "http_request": "fetch", "update_tasks": "think"}
_KINDS |= dict.fromkeys(("search_files", "web_search", "recall", "search_sessions", "find_tools"), "search")
_KINDS |= {"read_file": "read", "write_file": "edit", "edit_file": "edit"}
_STATUSES: dict[str, Any] = {"todo": "pending", "doing": "in_progress", "done": "completed"}


def said(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))


def question(request: ev.ApprovalRequested) -> schema.ToolCallUpdate:
    dangers = "".join(f" Danger: {each}." for each in request.dangers)
    return schema.ToolCallUpdate(
        tool_call_id=f"{run_of(request.id)}/{request.call_id}",
        title=_title(request.tool, request.summary),
        kind=_kind(request.tool, request.effect),
        status="pending",
        content=[
            _text(f"Asked because {request.reason}{dangers}"),
            *_shown(request.tool, request.preview, request.paths),
        ],
        locations=[schema.ToolCallLocation(path=each) for each in request.paths],
        raw_input=request.arguments,
    )


class Translator:
    """For one conversation. With `replaying`, what the user said is told too."""

    def __init__(self, replaying: bool = False) -> None:
        self._replaying = replaying
        self._streamed = False
        self._paths: dict[str, Sequence[str]] = {}  # of the calls that the editor knows of

    def updates(self, run: str, event: ev.Event | Progress) -> Iterator[Update]:
        match event:
            case ev.RunStarted(task=text, forked=False) | ev.Steered(text=text, sender="") if self._replaying:
                yield schema.UserMessageChunk(content=schema.TextContentBlock(text=text))
            case TextDelta():
                self._streamed = True
                yield said(event.text)
            case ThinkingDelta():
                yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=event.text))
            case Retrying(reason=text) | Notice(text=text):
                yield said(f"\n\n> {one_line(text, 500)}{' Trying again.' * isinstance(event, Retrying)}\n\n")
            case ev.Replied():
                if event.message.text and not self._streamed:
                    yield said(event.message.text)
                self._streamed = False
            case FromChild():
                yield from self._of_call(event.run, event.event, f"{event.agent}: ")
            case _:
                yield from self._of_call(run, event, "")

    def _of_call(self, run: str, event: object, agent: str) -> Iterator[Update]:
        if not isinstance(event, ev.ApprovalRequested | ev.CallStarted | ev.CallFinished):
            return
        id = f"{run}/{event.call_id}"
        if id not in self._paths:
            paths, effect = ((), None) if isinstance(event, ev.CallFinished) else (event.paths, event.effect)
            self._paths[id] = paths
            yield schema.ToolCallStart(
                tool_call_id=id,
                title=agent + _title(event.tool, event.summary),
                kind=_kind(event.tool, effect),
                status="pending",
                locations=[schema.ToolCallLocation(path=each) for each in paths],
            )
        if isinstance(event, ev.CallStarted):
            yield schema.ToolCallProgress(tool_call_id=id, status="in_progress")
        elif isinstance(event, ev.CallFinished):
            shown = event.display.get("diff") or event.display.get("rendering") or event.text
            content = _shown(event.tool, shown, self._paths.pop(id))
            yield schema.ToolCallProgress(
                tool_call_id=id, status="completed" if event.outcome == "ok" else "failed", content=content
            )
            if not agent and event.tool == "update_tasks" and "tasks" in event.display:
                yield schema.AgentPlanUpdate(entries=list(map(_entry, event.display["tasks"])))


def _entry(task: dict[str, str]) -> schema.PlanEntry:
    return schema.PlanEntry(content=task["text"], priority="medium", status=_STATUSES[task["status"]])


def _title(tool: str, summary: str) -> str:
    return one_line(f"{tool} {summary}", 200)


def _kind(tool: str, effect: Effect | None) -> Any:
    return _KINDS.get(tool) or ("read" if effect is Effect.READ else "other")


def _text(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))


def _shown(tool: str, text: str, paths: Sequence[str]) -> list[Any]:
    """A diff of one file becomes the editor's own kind, hunk by hunk. The rest is fenced, so that it stays text."""
    if _KINDS.get(tool) == "edit" and len(paths) == 1 and re.match(r"--- .*\n\+\+\+ .*\n@@ ", text):
        hunks = [re.findall(r"(?m)^([ +-])(.*\n?)", hunk) for hunk in re.split(r"(?m)^@@ .*\n", text)[1:]]
        is_new = text.startswith("--- /dev/null\n")
        return [
            schema.FileEditToolCallContent(
                path=paths[0],
                old_text=None if is_new else "".join(line for sign, line in hunk if sign != "+"),
                new_text="".join(line for sign, line in hunk if sign != "-"),
            )
            for hunk in hunks
        ]
    text = text[:LONGEST_OUTPUT] + "\n..." * (len(text) > LONGEST_OUTPUT)
    fence = "`" * max([3, *(len(each) + 1 for each in re.findall(r"`+", text))])
    return [_text(f"{fence}\n{text}\n{fence}")] if text else []
