"""`tenure mcp serve`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli import command, running, stdin
from tenure.cli.command import AsJson, ModeOption
from tenure.core.errors import InputError
from tenure.core.paths import resolved
from tenure.core.text import items_in

if TYPE_CHECKING:
    from tenure.app.system import System


def serve(
    only: Annotated[str, typer.Option(metavar="PARTS", help="Some of: agents, memory, workflows.")] = "",
    trust: Annotated[bool, typer.Option("--trust", help="Take the caller's words as your own.")] = False,
    workspace: Annotated[Path, typer.Option(metavar="FOLDER", help="Where its tasks work.")] = Path(),
    model: running.ModelOption = None,
    mode: ModeOption = None,
    as_json: AsJson = False,
) -> None:
    """Offer your specialists, memory and workflows to another agent, as an MCP server on stdin and stdout."""

    async def work(system: "System") -> int:
        from tenure.server.mcp import OFFERS, build

        if not set(parts := items_in(only.lower())) <= set(OFFERS):
            raise InputError(f"--only takes some of: {', '.join(OFFERS)}.")
        if not (folder := resolved(workspace)).is_dir():
            raise InputError(f"The workspace {folder} is not a folder.")
        if sys.stdin.isatty():
            raise InputError("Another agent starts this command. Add `tenure mcp serve` to its MCP servers.")
        with stdin.bounded():
            await build(system, folder, parts or OFFERS, trust).run_stdio_async()
        return 0

    command.with_system(work, model=model, mode=mode)
