"""The say that plugins have before a call, after it, and before a compaction."""

from collections.abc import Sequence
from dataclasses import replace

from tenure.core.effects import Decision
from tenure.core.errors import DatabaseAwayError
from tenure.core.events import CallFinished, Intervened
from tenure.core.plugins import ProposedCall, Sequel
from tenure.core.text import one_line
from tenure.kernel.run import InterruptError, Run


async def vet(run: Run, call: ProposedCall) -> list[Intervened]:
    """Journals what was said. A plugin that fails denies."""
    said: list[Intervened] = []
    for name, plugin in run.services.plugins.items():
        try:
            said += await run.wait_for(plugin.vet(run.context, call)) if plugin.vet else ()
        except (InterruptError, DatabaseAwayError):
            raise
        except Exception as error:
            said.append(Intervened(f"guard {name}", "call", "deny", f"it failed: {error}", call.id))
    if said:
        await run.record(*said)
    return said


def tightened(decision: Decision, said: Sequence[Intervened]) -> Decision:
    """A question keeps the role and time limit that the policy gave it, and no standing rule settles it."""
    for verdict, does in (("deny", "blocked it"), ("ask", "asks")):
        if first := next((each for each in said if each.verdict == verdict), None):
            reason = f"{first.by} {does}: {first.text.rstrip('.')}."
            reason += f" Besides, {decision.reason}" * (decision.verdict == first.verdict)
            return replace(decision, verdict=first.verdict, reason=reason, rule=first.by, always=())
    return decision


def sequels(run: Run, call: ProposedCall) -> tuple[tuple[str, Sequel], ...]:
    found = []
    for name, plugin in run.services.plugins.items():
        try:
            if plugin.sequel and (sequel := plugin.sequel(run.context, call)):
                found.append((name, sequel))
        except Exception as error:
            run.plugin_failed(name, error)
    return tuple(found)


async def follow(run: Run, sequels: Sequence[tuple[str, Sequel]], result: CallFinished) -> CallFinished:
    """The call has happened, so its result stands whatever becomes of these."""
    for name, sequel in sequels:
        try:
            said = await run.wait_for(sequel.run(result))
        except InterruptError:
            break
        except Exception as error:
            run.plugin_failed(name, error)
            continue
        await run.record(*said)
        for each in (each for each in said if each.text):
            had = result.display.get("note") or ("" if result.outcome == "ok" else one_line(result.text))
            note = " · ".join(filter(None, [str(had), f"{each.by}: {one_line(each.text)}"]))
            added = "" if run.context.settings.direct else f"\n\n[{each.by}]\n{each.text}"  # there a program reads it
            result = replace(result, text=result.text + added, display=result.display | {"note": note})
    return result


async def before_compaction(run: Run) -> None:
    for name, plugin in run.services.plugins.items():
        try:
            if plugin.compacting:
                await plugin.compacting(run.context)
        except Exception as error:
            run.plugin_failed(name, error)
