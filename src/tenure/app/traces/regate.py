"""Puts recorded calls to today's gate, short of running them, and tells a changed rule from a changed workspace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tenure.app.system import System
from tenure.app.traces.past import Past
from tenure.core import events as ev
from tenure.core.context import Context
from tenure.core.effects import Decision, Effect
from tenure.core.errors import ToolError
from tenure.core.messages import ToolCall
from tenure.core.sandbox import Command, Process, Sink
from tenure.core.text import one_line
from tenure.kernel.gate import Proposal, decide, examine
from tenure.kernel.run import cleaned
from tenure.kernel.state import State
from tenure.policy.decide import Policy
from tenure.store.journal import Record

Ruling = ev.ApprovalRequested | ev.CallStarted | ev.CallFinished

_FILES = "the run itself may have changed the files that this depends on"


@dataclass(frozen=True)
class Differs:
    kind: str
    text: str
    excuse: str = ""


@dataclass(frozen=True)
class _AsRecorded:
    """Stands in for a sandbox that cannot be probed without starting a container or reaching its host."""

    name: str
    gap: str

    def on(self, host: str) -> "_AsRecorded":
        return self

    async def start(self, command: Command, output: Sink) -> Process:
        raise ToolError("A replay runs no command.")

    async def aclose(self) -> None:
        """Nothing was opened."""


class Regate:
    def __init__(self, system: System, context: Context, own: Sequence[Record]) -> None:
        self.checked = 0
        self._system, self._context = system, context
        self._toolbox = system.toolbox_for(context.settings)
        self._judged: set[str] = set()
        self._replied = 0  # how many events there were when the latest reply came
        requests = [each.event for each in own if isinstance(each.event, ev.ApprovalRequested)]
        approved = {e.event.id for e in own if isinstance(e.event, ev.ApprovalAnswered) and e.event.approved}
        self._saved = {f"allow {rule}" for request in requests if request.id in approved for rule in request.always}
        self._last_change = max((each.seq for each in own if _changes_files(each.event)), default=0)
        self._policy = system.policy
        if (kind := system.config.sandbox.kind) in ("docker", "podman", "ssh") or context.settings.host:
            gap = "as when the run was made" * any(request.rule == "no sandbox" for request in requests)
            self._policy = replace(system.policy, sandbox=_AsRecorded(kind, gap))

    def context_at(self, past: Past) -> Context:
        return replace(self._context, settings=past.state.settings or self._context.settings, events=past.events)

    def check(self, past: Past, record: Record) -> Differs | None:
        """Each call is checked at the gate's first word on it. `record` is not yet part of `past`."""
        if isinstance(event := record.event, ev.Replied):
            self._replied = len(past.events) + 1
        if not isinstance(event, Ruling) or event.call_id in self._judged:
            return None
        self._judged.add(event.call_id)
        if isinstance(event, ev.CallFinished) and event.outcome not in ("invalid", "denied"):
            return None  # it was skipped, or bound to fail, and no decision is stored
        if event.rule.startswith("hook "):
            return Differs("policy", f"{event.tool} was not checked.", f"{event.rule} decided, and none is run here")
        self.checked += 1
        call, context = past.state.open_calls[event.call_id], self.context_at(past)
        today = examine(self._toolbox, context, State(reply=past.state.reply), call, {})
        moved = _FILES if record.seq <= self._last_change else ""
        if isinstance(today, ev.CallFinished):
            differs = self._rejected(call, event, today, moved)
        else:
            differs = self._accepted(context, event, today, moved)
        title = f"{event.tool} {one_line(event.summary or call.arguments)}".strip()
        return differs and replace(differs, text=f"{title}: {differs.text}")

    def _rejected(self, call: ToolCall, then: Ruling, today: ev.CallFinished, moved: str) -> Differs | None:
        if _verdict(then) == "reject":
            return None
        if today.outcome == "skipped":
            return Differs("tool", "it was not checked.", "its arguments held a secret, which is not stored")
        text = f"it would be rejected. {one_line(today.text, 200)}"
        try:
            tool, given = self._toolbox.resolve(call.name, call.arguments)
            tool.validate(given)
        except Exception:  # whatever it is, `today` has described it
            return Differs("tool", text)
        if isinstance(then, ev.CallStarted) and then.effect is Effect.NONE:
            return Differs("tool", text, "it depends on what lasted only as long as the run's process, such as a job")
        return Differs("tool", text, moved if isinstance(then, ev.CallFinished) or then.paths else "")

    def _accepted(self, context: Context, then: Ruling, today: Proposal, moved: str) -> Differs | None:
        effects = today.effects
        recorded_paths = () if isinstance(then, ev.CallFinished) else then.paths
        moved = moved if recorded_paths or effects.paths or effects.parts or effects.words else ""
        if _verdict(then) == "reject":
            return Differs("tool", "it was rejected, and would now be accepted.", moved)
        if isinstance(then, ev.CallFinished):
            standing = {f"rule {rule}" for rule in self._policy.rules()}
            withdrawn = then.rule.startswith(("rule ", "guard ")) and then.rule not in standing
            return self._decided(context, then, today, "" if withdrawn else moved)
        if effects.effect is not then.effect:
            return Differs("tool", f"its effect was {then.effect}, and would be {effects.effect}.", moved)
        if cleaned(tuple(map(str, effects.paths)), self._system.redact) == then.paths:
            return self._decided(context, then, today, "")
        elsewhere = Differs("tool", "it would touch other paths.", "its effect and the decision on it are the same")
        return self._decided(context, then, today, moved) or elsewhere

    def _decided(self, context: Context, then: Ruling, today: Proposal, excuse: str) -> Differs | None:
        def agrees(policy: Policy) -> bool:
            # Calls of one reply run together, so a sibling's result may have been stored just after the decision.
            return _agrees(then, self._decide(policy, context, today)) or _agrees(
                then, self._decide(policy, replace(context, events=context.events[: self._replied]), today)
            )

        if agrees(self._policy):
            return None
        rules = self._policy.rules()
        without = [rule for rule in rules if not (str(rule) in self._saved and rule.workspace == context.workspace)]
        if agrees(replace(self._policy, rules=lambda: without)):
            excuse = 'an "always" answer in this run offered that rule'
        now = self._decide(self._policy, context, today)
        role = f" the role {now.role}" if now.role else ""
        return Differs(
            "policy", f"the decision was {_verdict(then)}, and would be {now.verdict}{role} ({now.rule}).", excuse
        )

    def _decide(self, policy: Policy, context: Context, call: Proposal) -> Decision:
        return decide(policy.decide, self._system.plugins, context, call.tool.name, call.arguments, call.effects)


def _agrees(then: Ruling, today: Decision) -> bool:
    return today.verdict == _verdict(then) and (not isinstance(then, ev.ApprovalRequested) or today.role == then.role)


def _verdict(event: Ruling) -> str:
    if isinstance(event, ev.CallFinished):
        return "deny" if event.outcome == "denied" else "reject"
    return "allow" if isinstance(event, ev.CallStarted) else "ask"


def _changes_files(event: ev.Event) -> bool:
    return isinstance(event, ev.CallStarted) and event.effect.rank >= Effect.WRITE.rank
