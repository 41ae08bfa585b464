"""`tenure acp`."""

import os
import stat
import sys
from typing import TYPE_CHECKING

from tenure.cli import command, running, stdin
from tenure.cli.command import AsJson, ModeOption
from tenure.core.errors import InputError

if TYPE_CHECKING:
    from tenure.app.system import System


def acp(
    agent: running.AgentOption = None,
    model: running.ModelOption = None,
    mode: ModeOption = None,
    as_json: AsJson = False,
) -> None:
    """Serve an editor, such as Zed or a JetBrains IDE, over the Agent Client Protocol on stdin and stdout."""

    async def work(system: "System") -> int:
        from tenure.acp.agent import serve

        if sys.stdin.isatty() or stat.S_ISREG(os.fstat(1).st_mode):
            raise InputError("An editor starts this command. Add `tenure acp` to it as a custom agent.")
        with stdin.bounded():
            await serve(system, agent)
        return 0

    command.with_system(work, model=model, mode=mode)
