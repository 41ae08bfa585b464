"""A running command, in the foreground or the background."""

import asyncio
import time
from dataclasses import dataclass, field, replace

from tenure.core.effects import Effects, Source
from tenure.core.errors import ToolError
from tenure.core.sandbox import Command, Exit, Process, Sandbox
from tenure.core.tools import ToolResult
from tenure.tools.shell import report
from tenure.tools.shell.output import Output


@dataclass(eq=False)
class Job:
    summary: str
    source: Source | None
    command: Command
    output: Output
    process: Process
    timeout: float
    sandbox: str  # its name; empty if it does not contain the command
    began: float = field(default_factory=time.monotonic)
    cut_short: str = ""
    reported: bool = False  # whether the model has been told that it ended

    def __post_init__(self) -> None:
        self.ended = asyncio.create_task(self._run())

    async def _run(self) -> Exit:
        try:
            try:
                async with asyncio.timeout(self.timeout):
                    return await self.process.wait()
            except TimeoutError:
                self.cut_short = f"Timed out after {self.timeout:g} s, and was ended."
                return await self.process.stop()
        except ToolError as error:  # such as a lost connection to the host that ran it
            return Exit(255, (str(error),))

    async def stop(self) -> None:
        if not self.ended.done():
            self.cut_short = self.cut_short or "Stopped."
            await asyncio.gather(self.process.stop(), asyncio.shield(self.ended), return_exceptions=True)

    @property
    def status(self) -> str:
        if not self.ended.done():
            return f"Running for {time.monotonic() - self.began:.0f} s."
        return self.cut_short or f"Exit code {self.ended.result().code}."

    def read(self, label: str = "", hints: tuple[str, ...] = ()) -> ToolResult:
        """The output since the last reading, and how things stand."""
        output = self.output.take()
        if not self.ended.done():
            return report.result(output, f"{label}{self.status}", hints=hints, failed=False)
        ended, self.reported = self.ended.result(), True
        failed = self.cut_short != "Stopped." and bool(ended.code or self.cut_short)
        # After a stop, the exit code is our own doing.
        judged = replace(ended, code=1) if self.cut_short else ended
        blocked = report.obstacles(self.command, judged, output, self.sandbox) if self.sandbox else []
        status = f"{label}{self.status}" if label or failed else ""
        return report.result(output, status, ended.notes, (*blocked, *hints), failed=failed or ended.undone)


async def start(sandbox: Sandbox, effects: Effects, command: Command, timeout: float, *, secret: bool) -> Job:
    # Redaction does not reach a file, so output that may hold a secret is not saved in one.
    output = Output(None if secret else command.boundary.scratch)
    process = await sandbox.start(command, output.add)
    if command.boundary.host:
        sandbox = sandbox.on(command.boundary.host)
    return Job(effects.summary, effects.source, command, output, process, timeout, "" if sandbox.gap else sandbox.name)
