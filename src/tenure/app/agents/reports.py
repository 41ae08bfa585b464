"""What a parent is told when a child has ended."""

from tenure.app.agents import desks
from tenure.app.agents.prompts import say
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.text import counted, one_line
from tenure.core.tools import ToolResult
from tenure.kernel.state import State
from tenure.policy.taint import taint_of

LONGEST_DIFF = 12_000  # characters


def report(system: System, child: ev.Delegated) -> ToolResult:
    """Blocks."""
    records = system.journal.records(session=child.session)
    state = State.of(record.event for record in records if record.run == child.run)
    ended, settings = state.ended, state.settings
    if not (ended and settings):
        how = "it was stopped before it had begun" if settings is None else "it is still at work in another process"
        return ToolResult(say("report", agent=child.agent, tier="", run=child.run, how=how), is_error=True)
    how = _how(state, ended)
    answer = ended.output.replace("</answer>", "<\\/answer>")  # or it could go on with a verdict of its own making
    tier = f" ({settings.tier})" if settings.tier else ""
    lines = [say("report", agent=child.agent, tier=tier, run=child.run, how=how)]
    lines += [say("answer", text=answer)] * bool(ended.output) + [ended.error] * bool(ended.error)
    lines += [f"Warning: {each}" for each in ended.warnings]
    if desks.is_sessions_own(system, settings, child.session) and (changes := desks.changes(system, settings)).paths:
        assert settings.desk
        count = counted(len(changes.paths), "file")
        diff = changes.diff[:LONGEST_DIFF] + "\n…" * (len(changes.diff) > LONGEST_DIFF)
        lines.append(say("changes", count=count, kind=settings.desk.kind, run=child.run, diff=diff))
    if ended.status == "done" and not state.verdicts:
        lines.append(say("unchecked"))
    lines.append(say("handed_back") if ended.stop_reason == "declined" else say("send_back", run=child.run))
    return ToolResult(
        "\n".join(lines),
        {"note": one_line(f"{child.agent}, run {child.run}: {how}", 160), "run": child.run},
        is_error=ended.status != "done",
        untrusted=any(taint_of(record.event) for record in records),
    )


def _how(state: State, ended: ev.RunEnded) -> str:
    attempts = len(state.verdicts)
    if ended.status == "done":
        if state.probed and state.probed.passed:
            return "done; its check passed, but it passes a junk answer too"
        return "done" if not attempts else f"done; its check passed{f' at attempt {attempts}' * (attempts > 1)}"
    return {
        "declined": "handed back",
        "failed_check": "its check failed",
        "interrupted": "stopped before it finished",
    }.get(ended.stop_reason, f"{ended.status} ({ended.stop_reason.replace('_', ' ')})")
