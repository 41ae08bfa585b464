"""Puts a question to an agent's model while it learns, in a run of its own: journalled, and within its budgets."""

from dataclasses import replace

from tenure.app.direct import perform
from tenure.app.live import Surface
from tenure.app.system import System
from tenure.core.errors import StopError, TenureError
from tenure.core.runs import CHORE_SESSIONS, RunSettings
from tenure.kernel.pieces import CUT_MARK


async def ask(system: System, settings: RunSettings, prompt: str, title: str = "Reflect") -> str:
    """The model gets nothing but the prompt. Raises StopError at a budget, and TenureError in an outage."""
    own = replace(
        settings, only_tools=("reflect",), tools=True, desk=None, host="", budget_usd=None, budget_tokens=None
    )
    arguments = {"prompt": CUT_MARK.sub("[cut", prompt)}
    launched = await perform(system, Surface(), title, own, "reflect", arguments, sessions=CHORE_SESSIONS)
    result = await launched.finish()
    if (call := launched.run.state.result) and "budget" in call.display:
        raise StopError("budget", result.error, call.display["budget"])
    if result.status != "done":
        raise TenureError(result.error or "A rule asks about the `reflect` tool, and nobody is there to answer.")
    return result.output
