"""A workflow's progress: lines that stay, and in a terminal a block below them that shows what is at work."""

import os
import shutil
import sys
import time

from tenure.app.approvals import Answer
from tenure.app.live import Surface
from tenure.app.services.workflows.records import Standing
from tenure.cli import view as run_view
from tenure.cli.front import Plain
from tenure.cli.terminal import err, is_attended, paint
from tenure.cli.workflow import view
from tenure.core import progress
from tenure.core.events import ApprovalRequested, Event, FailedOver
from tenure.workflows.steps import ENDED, Entry

MOST_SHOWN = 10  # of the tasks at work
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Progress:
    def __init__(self, as_json: bool) -> None:
        self._quiet = as_json
        self._live = not as_json and is_attended(sys.stderr) and os.environ.get("TERM") != "dumb"
        self._approver = Plain(as_json).surface.approver
        self._drawn = 0  # lines
        self._held: list[str] | None = None  # what comes while a question is open
        self.surface = Surface(self._watch, self._ask if self._approver else None)

    def show(self, standing: Standing, news: list[Entry]) -> None:
        shown = [each for each in news if each.step and not (self._live and each.what == "started")]
        self._say([] if self._quiet else [view.entry(each, standing.board) for each in shown])
        if self._live and self._held is None and standing.head.status == "running":
            block = _block(standing)
            err("\n".join(block))
            self._drawn = len(block)

    def clear(self) -> None:
        if self._drawn:
            print(f"\x1b[{self._drawn}F\x1b[J", end="", file=sys.stderr, flush=True)
        self._drawn = 0

    def _say(self, lines: list[str]) -> None:
        self.clear()
        if self._held is not None:
            self._held += lines
        elif lines:
            err("\n".join(lines))

    def _watch(self, event: Event | progress.Progress) -> None:
        if isinstance(event, progress.Notice | progress.Retrying | FailedOver):
            self._say([run_view.describe(event) or ""])

    async def _ask(self, request: ApprovalRequested) -> Answer | bool | None:
        self.clear()
        self._held = []
        try:
            return await self._approver(request) if self._approver else None
        finally:
            held, self._held = self._held, None
            self._say(held)


def _block(standing: Standing) -> list[str]:
    board, now, size = standing.board, time.time(), shutil.get_terminal_size()
    mark, at_work = SPINNER[int(now * 5) % len(SPINNER)], standing.at_work[: max(min(MOST_SHOWN, size.lines - 3), 1)]
    lines = [f"{mark} {step.name}  {board.tasks[step.task].label}  {now - step.started:.0f} s" for step in at_work]
    counted = [step for id in board.tasks for step in board.parts(id) or [board.whole(id)]]
    total = f"{sum(step.status in ENDED for step in counted)} of {len(counted)} · Ctrl-C stops"
    return [paint(line[: size.columns - 1], "dim" if line is total else "cyan") for line in (*lines, total)]
