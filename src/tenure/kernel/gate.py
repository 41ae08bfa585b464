"""The one way to a tool: validate, guard, decide, ask, journal the intent, execute, journal the result."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import to_jsonable_python

from tenure.core.context import Context
from tenure.core.effects import Decision, Effect, Effects
from tenure.core.errors import DatabaseAwayError, ParkedError, TenureError, describe
from tenure.core.events import ApprovalAnswered, ApprovalRequested, CallFinished, CallStarted, Intervened, Outcome
from tenure.core.messages import ToolCall
from tenure.core.plugins import Plugin, ProposedCall, Sequel
from tenure.core.text import MASK, one_line
from tenure.core.tools import Arguments, Tool
from tenure.kernel import interventions
from tenure.kernel.calling import ask_for_tool
from tenure.kernel.notes import note
from tenure.kernel.pieces import CUT_MARK
from tenure.kernel.run import InterruptError, Run
from tenure.kernel.services import Policy
from tenure.kernel.state import State
from tenure.kernel.toolbox import Toolbox

NO_OUTPUT = "(no output)"
LONGEST_RESULT = 5_000_000  # characters stored; the model sees what its window allows
MOST_AT_ONCE = 16
MOST_APPROVALS = 3  # of one call that is another by the time each arrives
VETTING_LASTS = 1  # seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Proposal:
    """A valid call, and what it would do."""

    id: str
    tool: Tool
    given: Arguments
    arguments: Arguments
    effects: Effects
    sequels: tuple[tuple[str, Sequel], ...] = ()  # each with its plugin's name

    @property
    def call(self) -> ProposedCall:
        return ProposedCall(self.id, self.tool.name, self.given, self.effects)

    @property
    def followed(self) -> bool:
        return any(sequel.writes for _, sequel in self.sequels)

    @property
    def summary(self) -> str:
        return self.effects.summary or one_line(", ".join(f"{name}={value!r}" for name, value in self.given.items()))

    def result(self, outcome: Outcome, text: str, **more: Any) -> CallFinished:
        return CallFinished(self.id, self.tool.name, outcome, text, summary=self.summary, **more)


class Gate:
    """Takes the open calls of one reply as far as they can go."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._asking = asyncio.Lock()  # a person answers one question at a time
        self._slots = asyncio.Semaphore(MOST_AT_ONCE)
        self._vetting = asyncio.Semaphore(MOST_AT_ONCE)
        self._vetted: dict[str, tuple[float, list[Intervened]]] = {}  # by call id: when, and what was said

    async def settle(self) -> None:
        """Unless interrupted, each call ends with its result, or waits for an approval or behind a call that does."""
        await self._refresh()
        started: list[tuple[Proposal | CallFinished, asyncio.Task[bool]]] = []
        async with asyncio.TaskGroup() as group:
            for call in list(self._run.state.open_calls.values()):
                proposal = self._examine(call)
                before = [task for earlier, task in started if _conflict(earlier, proposal)]
                started.append((proposal, group.create_task(self._pass(call, proposal, before))))

    async def _refresh(self) -> None:
        """A tool that may change is judged as it is now. Its server is not started for a call that cannot go ahead."""
        run, toolbox = self._run, self._run.services.toolbox
        calls = run.state.open_calls.values() if toolbox.supply else ()
        names = {name for call in calls if (name := toolbox.supplied(call)) and not self._is_hopeless(call)}
        if names:
            with suppress(InterruptError):  # each call then meets it
                await run.wait_for(toolbox.refresh(names))

    def _is_hopeless(self, call: ToolCall) -> bool:
        run, services = self._run, self._run.services
        found = examine(services.toolbox, run.context, run.state, call, run.verbatim)
        if not isinstance(found, Proposal):
            return found.outcome != "invalid"
        ruled = decide(services.policy, services.plugins, run.context, found.tool.name, found.arguments, found.effects)
        answered = self._answer_to(request) if (request := run.state.requests.get(call.id)) else None
        return "deny" in (ruled.verdict, answered and answered.verdict)

    async def _pass(
        self, call: ToolCall, proposal: Proposal | CallFinished, before: Sequence[asyncio.Task[bool]]
    ) -> bool:
        if before:
            if not all(await asyncio.gather(*before)):
                return False
            proposal = self._examine(call)  # the earlier calls may have changed what its paths lead to
        try:
            result = await self._admit(proposal) if isinstance(proposal, Proposal) else proposal
        except (InterruptError, ParkedError):
            return False
        if result:
            await self._run.record(result)
        return result is not None

    def _examine(self, call: ToolCall) -> Proposal | CallFinished:
        run = self._run
        found = examine(run.services.toolbox, run.context, run.state, call, run.verbatim)
        return replace(found, sequels=interventions.sequels(run, found.call)) if isinstance(found, Proposal) else found

    async def _admit(self, proposal: Proposal) -> CallFinished | None:
        async with self._vetting:
            decision, state = await self._decide(proposal), self._run.state
        if decision.verdict == "ask" and any(each.call_id == proposal.id for each in state.children.values()):
            decision = Decision("allow", "its child is under way.", state.intents[proposal.id].rule)
        intent = state.intents.get(proposal.id)
        harmless = intent and intent.effect is proposal.effects.effect is Effect.NONE
        if decision.verdict == "ask" and intent and harmless and intent.rule.startswith("approval "):
            decision = Decision("allow", "it was approved before a crash.", intent.rule)
        # A question that was put stands, whatever the policy has become since.
        if decision.verdict == "ask" or (decision.verdict == "allow" and proposal.id in state.requests):
            async with self._asking:
                settled = await self._ask(proposal)
            if not isinstance(settled, Decision):
                return settled
            decision = settled
        if decision.verdict != "allow":
            text = note("denied", reason=decision.reason)
            return proposal.result("denied", text, display={"note": decision.reason}, rule=decision.rule)
        async with self._slots:
            return await self._execute(proposal, decision)

    async def _decide(self, proposal: Proposal) -> Decision:
        run, services = self._run, self._run.services
        ruling = partial(decide, services.policy, services.plugins, run.context, proposal.tool.name, proposal.arguments)
        decision = ruling(proposal.effects)
        when, said = self._vetted.get(proposal.id, (-math.inf, []))
        if decision.verdict != "deny" and time.monotonic() - when > VETTING_LASTS:
            said = await interventions.vet(run, proposal.call)
            self._vetted[proposal.id] = time.monotonic(), said
            decision = ruling(proposal.effects) if said else decision  # what was said meanwhile may taint the run
        return decision if decision.verdict == "deny" else interventions.tightened(decision, said)

    async def _ask(self, proposal: Proposal, approved: int = 0) -> Decision | CallFinished | None:
        """A person's decision; or the result of a call not worth asking about; or None if nobody has answered."""
        run, state = self._run, self._run.state
        decision = await self._decide(proposal)  # the answer to the question before may have been "always"
        request = state.requests.get(proposal.id)
        if decision.verdict == "deny" or (decision.verdict == "allow" and not request):
            return decision
        if request and (answered := self._answer_to(request)) and answered.verdict == "deny":
            return answered
        try:
            fresh = run.clean(await self._question(proposal, decision))
        except Exception as error:
            return proposal.result("error", _describe(error), untrusted=proposal.effects.source == "outside")
        if not (request and _same_question(request, fresh)):
            if approved == MOST_APPROVALS:
                return proposal.result("error", note("unsettled"))
            await run.record(request := fresh)
        if request.id not in state.answers and run.services.approver:
            answer = await run.wait_for(_in_time(run.services.approver(request), request))
            if answer and not _expired(request):
                await run.record(answer)
                if answer.approved:
                    return await self._ask(proposal, approved + 1)  # files may have changed while the person thought
        return self._answer_to(request)

    def _answer_to(self, request: ApprovalRequested) -> Decision | None:
        answer, rule = self._run.state.answers.get(request.id), f"approval {request.id}"
        if answer is None:
            return Decision("deny", note("expired"), rule) if _expired(request) else None
        if answer.approved:
            return Decision("allow", f"{answer.by} approved it.", rule)
        return Decision("deny", f"the user denied it{f', saying: {answer.reason}' if answer.reason else '.'}", rule)

    async def _question(self, proposal: Proposal, decision: Decision) -> ApprovalRequested:
        effects = proposal.effects
        preview = await asyncio.to_thread(effects.preview) if effects.preview else ""
        return ApprovalRequested(
            id=f"{self._run.context.run}-{self._run.state.approvals_asked + 1}",
            call_id=proposal.id,
            tool=proposal.tool.name,
            arguments=proposal.given,
            effect=effects.effect,
            reason=decision.reason,
            summary=proposal.summary,
            preview=preview,
            paths=tuple(map(str, effects.paths)),
            dangers=effects.dangers,
            always=decision.always,
            role=decision.role,
            expires=None if decision.expires_in is None else time.time() + decision.expires_in,
            rule=decision.rule,
            agent=self._run.context.settings.agent,
        )

    async def _execute(self, proposal: Proposal, decision: Decision) -> CallFinished:
        run, effects = self._run, proposal.effects
        if run.interrupted:
            raise InterruptError
        repeatable = effects.idempotent or effects.effect is Effect.READ
        name, paths = proposal.tool.name, tuple(map(str, effects.paths))
        intent = CallStarted(proposal.id, name, effects.effect, proposal.summary, decision.rule, repeatable, paths)
        await run.record(replace(intent, followed=proposal.followed))
        result = await self._handle(proposal)
        return result if result.outcome == "unknown" else await interventions.follow(run, proposal.sequels, result)

    async def _handle(self, proposal: Proposal) -> CallFinished:
        run, effects, name = self._run, proposal.effects, proposal.tool.name
        untrusted = run.context.distrusts(effects.source)
        room = run.transcript.room or run.context.room  # a call that no model chose has no window to go by
        pins, ask = run.transcript.pins, partial(ask_for_tool, run, name)
        context = replace(run.context, call=proposal.id, effects=effects, pins=pins, room=room, ask=ask)
        try:
            result = await run.wait_for(proposal.tool.handler(context, proposal.arguments))
            text, display = run.clean(result.text), to_jsonable_python(result.display, fallback=str)
        except InterruptError:
            return proposal.result("unknown", note("outcome_unknown"))
        except (ParkedError, DatabaseAwayError):
            raise
        except Exception as error:
            return proposal.result("error", _bounded(run.clean(_describe(error))), untrusted=untrusted)
        outcome: Outcome = "error" if result.is_error else "ok"
        more = {"images": result.images, "pins": result.pins, "cites": result.cites}
        return proposal.result(
            outcome, _bounded(text), display=display, untrusted=untrusted or result.untrusted, **more
        )


def examine(
    toolbox: Toolbox, context: Context, state: State, call: ToolCall, verbatim: Mapping[str, str]
) -> Proposal | CallFinished:
    """What a call would do, or the result of one that cannot go ahead. It changes nothing."""
    intent = state.intents.get(call.id)
    if intent and not intent.repeatable:
        return _unknown(intent)
    if call.id not in verbatim and MASK in call.arguments:
        return CallFinished(call.id, call.name, "skipped", note("masked"))
    if not call.arguments.strip() and state.reply and state.reply.finish == "length":
        return CallFinished(call.id, call.name, "invalid", note("cut_json"))
    if CUT_MARK.search(call.arguments):
        return CallFinished(call.id, call.name, "invalid", note("holds_cut_mark"))
    try:
        tool, given = toolbox.resolve(call.name, verbatim.get(call.id, call.arguments))
        arguments = tool.validate(given)
        return Proposal(call.id, tool, given, arguments, tool.assess(context, arguments))
    except Exception as error:
        return CallFinished(call.id, call.name, "invalid", _describe(error), untrusted=bool(toolbox.supplied(call)))


def decide(
    policy: Policy, plugins: Mapping[str, Plugin], context: Context, tool: str, arguments: Arguments, effects: Effects
) -> Decision:
    """The strictest of what the policy and the guards say."""
    decisions = []
    for name, plugin in plugins.items():
        try:
            if plugin.guard and (said := plugin.guard(context, tool, arguments, effects)) and said.strictness:
                decisions.append(replace(said, rule=f"guard {name}", always=()))
        except Exception as error:
            decisions.append(Decision("deny", f"the {name} guard failed ({_describe(error)}).", f"guard {name}"))
    decisions.append(ruled := policy(context, tool, effects))
    strictest = max(decisions, key=lambda decision: decision.strictness)
    if strictest.verdict != "ask":
        return strictest
    asks = [each for each in decisions if each.verdict == "ask"]
    if len(roles := {each.role for each in asks if each.role}) > 1:
        return Decision("deny", f"it needs different approvers ({', '.join(sorted(roles))}).", strictest.rule)
    return replace(strictest, expires_in=min((e.expires_in for e in asks if e.expires_in), default=ruled.expires_in))


def abandon(state: State, why: str) -> list[CallFinished]:
    """A result for every open call. `why` names the note for those that never started."""
    parked = state.ended and state.ended.status == "waiting"
    delegating = {each.call_id for each in state.children.values()}

    def result(call: ToolCall) -> CallFinished:
        if not (intent := state.intents.get(call.id)):
            return CallFinished(call.id, call.name, "skipped", note(why))
        if parked and intent.effect is Effect.NONE and call.id not in delegating:  # all that it has done is wait
            return CallFinished(call.id, intent.tool, "skipped", note("waited"), summary=intent.summary)
        return _unknown(intent)

    return list(map(result, state.open_calls.values()))


def _unknown(intent: CallStarted) -> CallFinished:
    return CallFinished(intent.call_id, intent.tool, "unknown", note("outcome_unknown"), summary=intent.summary)


def _conflict(earlier: Proposal | CallFinished, later: Proposal | CallFinished) -> bool:
    if not isinstance(earlier, Proposal):
        return False
    if not isinstance(later, Proposal):  # it may be valid once the earlier call has made its change
        return not earlier.effects.harmless
    one, other = earlier.effects, later.effects
    if not (one.concurrent and other.concurrent) or earlier.followed or later.followed:
        return True
    if one.harmless and other.harmless:
        return False
    return any(a.is_relative_to(b) or b.is_relative_to(a) for a in one.paths for b in other.paths)


def _same_question(asked: ApprovalRequested, fresh: ApprovalRequested) -> bool:
    """An approval covers what the person saw, and no less strict a role."""
    seen = ("tool", "arguments", "effect", "preview", "paths")
    return all(getattr(asked, name) == getattr(fresh, name) for name in seen) and fresh.role in (None, asked.role)


async def _in_time(
    answering: Awaitable[ApprovalAnswered | None], request: ApprovalRequested
) -> ApprovalAnswered | None:
    with suppress(TimeoutError):
        return await asyncio.wait_for(answering, request.expires and request.expires - time.time() + 0.01)
    return None


def _expired(request: ApprovalRequested) -> bool:
    return request.expires is not None and time.time() > request.expires


def _describe(error: Exception) -> str:
    if not isinstance(error, TenureError):
        log.debug("a tool raised", exc_info=error)
    return describe(error)


def _bounded(text: str) -> str:
    if len(text) <= LONGEST_RESULT:
        return text or NO_OUTPUT
    return text[:LONGEST_RESULT] + note("too_long", kept=LONGEST_RESULT, total=len(text))
