"""The shell for a program, which wants a command's standard output and nothing else."""

import asyncio
import secrets
import shlex
from collections.abc import Mapping
from dataclasses import replace

from tenure.core.context import Context
from tenure.core.errors import ToolError
from tenure.core.sandbox import Exit, Sandbox
from tenure.core.tools import Arguments, Tool, ToolResult
from tenure.tools.shell import access, report

TIMEOUT = 3600
MOST_OUTPUT = 1_000_000  # bytes
ERRORS_KEPT = 20  # lines

# A sandbox merges the two streams. So standard error waits in a file that has no name, and follows a mark.
_APART = """exec 8>"$TMPDIR/{mark}" 9<"$TMPDIR/{mark}" && rm "$TMPDIR/{mark}"; printf {mark}; \
(eval {command}) 2>&8 8>&- 9<&-; set -- $?; printf {mark}; tail -n {lines} <&9 | tail -c 100000; exit $1"""


def plain(shell: Tool, sandbox: Sandbox, stored: Mapping[str, str]) -> Tool:
    """It takes the same arguments as `shell`, and each call is judged the same."""

    async def handler(context: Context, arguments: Arguments) -> ToolResult:
        if arguments.get("background"):
            raise ToolError("A task's command cannot go on in the background.")
        mark, printed, full = secrets.token_hex(12), bytearray(), asyncio.Event()

        def take(data: bytes) -> None:
            if len(printed) > MOST_OUTPUT + 200_000:
                full.set()
            else:
                printed.extend(data)

        script = _APART.format(mark=mark, command=shlex.quote(arguments["command"]), lines=ERRORS_KEPT)
        command = access.allowed(script, context, {name: stored[name] for name in arguments.get("secrets") or ()})
        process, timeout = await sandbox.start(command, take), arguments.get("timeout") or TIMEOUT
        ending, filling = asyncio.create_task(process.wait()), asyncio.create_task(full.wait())
        try:
            await asyncio.wait([ending, filling], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        finally:
            filling.cancel()
            if cut_short := not ending.done():
                await asyncio.gather(process.stop(), ending, return_exceptions=True)
        before, output, errors = [*bytes(printed).split(mark.encode(), 2), b"", b""][:3]
        if len(output) > MOST_OUTPUT:
            raise ToolError(f"It printed more than {MOST_OUTPUT:,} bytes, the limit. Have it write a file.")
        if cut_short:
            raise ToolError(f"It took longer than {timeout:g} s, and was ended.")
        ended, said = ending.result(), (before + errors).decode(errors="replace").strip()
        blocked = report.obstacles(command, ended, said, sandbox.name) if ended.code and not sandbox.gap else []
        return _result(ended, output.decode(errors="replace"), said, blocked)

    return replace(shell, handler=handler)


def _result(ended: Exit, output: str, errors: str, blocked: list[str]) -> ToolResult:
    display = {"code": ended.code, "stderr": errors, "note": " ".join(ended.notes)}
    if ended.code or ended.undone:
        said = errors or "\n".join(output.splitlines()[-ERRORS_KEPT:])
        lines = [f"Exit code {ended.code}.", said, *ended.notes, *blocked]
        return ToolResult("\n".join(filter(None, lines)), display, is_error=True)
    return ToolResult(output, display if output else display | {"stdout": ""})
