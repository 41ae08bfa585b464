"""Where one run stands, folded from its events. A resumed run has nothing else to go by."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from tenure.core import events as ev
from tenure.core.effects import Effect
from tenure.core.messages import ToolCall
from tenure.core.model import Usage
from tenure.core.runs import RunSettings

LONGEST_CYCLE = 3


@dataclass
class State:
    task: str = ""
    settings: RunSettings | None = None
    usage: Usage = field(default_factory=Usage)
    ended: ev.RunEnded | None = None
    forked: bool = False
    recalled_by: set[str] = field(default_factory=set)  # plugins
    asked: bool = False  # has a model call ever been started?
    halted: bool = False  # was it stopped, or did it fail, since the last one?
    steered: bool = False  # is there a message that the model has not seen?
    reply: ev.Replied | None = None  # to the latest request
    answer: str = ""  # its text, after that of the cut-off replies which it continues
    open_calls: dict[str, ToolCall] = field(default_factory=dict)
    result: ev.CallFinished | None = None  # the latest
    intents: dict[str, ev.CallStarted] = field(default_factory=dict)  # by call id
    requests: dict[str, ev.ApprovalRequested] = field(default_factory=dict)  # by call id
    answers: dict[str, ev.ApprovalAnswered] = field(default_factory=dict)  # by approval id
    approvals_asked: int = 0
    correcting: bool = False  # is the model being asked to mend its answer?
    rejected_by: str = ""  # the model for which the request as it stands is too long
    continuing: bool = False  # is an answer that was cut off still incomplete?
    model: str = ""  # that gave the last reply
    switched: bool = False  # was it ever resumed on another model?
    acted: bool = False  # has it done more than read?
    assigned: ev.Assigned | None = None
    probed: ev.Probed | None = None
    verdicts: list[ev.Checked] = field(default_factory=list)
    verdict: ev.Checked | None = None  # on the latest answer
    violations: list[ev.Violated] = field(default_factory=list)
    declined: ev.Declined | None = None
    children: dict[str, ev.Delegated] = field(default_factory=dict)  # by run
    awaited: set[str] = field(default_factory=set)  # the children that have yet to report
    # These start again when a person resumes a run that stopped or failed.
    corrections: int = 0
    retries: int = 0  # after failed checks
    overflows: int = 0  # in a row
    failed_summaries: int = 0  # in a row
    steps: int = 0
    unusable: int = 0  # blank or cut-off replies in a row
    rounds: list[frozenset[int]] = field(default_factory=list)  # each step's calls and results, hashed

    @classmethod
    def of(cls, events: Iterable[ev.Event]) -> Self:
        state = cls()
        for event in events:
            state.apply(event)
        return state

    @property
    def pending(self) -> list[ev.ApprovalRequested]:
        return [request for request in self.requests.values() if request.id not in self.answers]

    @property
    def repeats(self) -> int:
        """How often in a row the latest step, or cycle of steps, has come round with the same results."""
        best = 0
        for size in range(1, min(LONGEST_CYCLE, len(self.rounds)) + 1):
            count = 1
            while self.rounds[-(count + 1) * size : -count * size] == self.rounds[-size:]:
                count += 1
            best = max(best, count)
        return best

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted():
                self.task, self.settings, self.forked = event.task, event.settings, event.forked
            case ev.Recalled():
                self.recalled_by.add(event.plugin)
            case ev.Steered():
                self.steered = True
                self.awaited -= {event.sender} if event.final else set()
            case ev.Continued():
                self._continue(event)
            case ev.Replied():
                self._reply(event)
            case ev.Spent():
                self.usage += event.usage
            case ev.ApprovalRequested() | ev.ApprovalAnswered() | ev.CallStarted() | ev.CallFinished():
                self._call(event)
            case ev.Overflowed() | ev.Compacted() | ev.CompactionFailed():
                self._compaction(event)
            case ev.RunResumed():
                self.switched |= bool(event.settings and self.settings and event.settings.model != self.settings.model)
                self.ended, self.settings = None, event.settings or self.settings
            case ev.RunEnded():
                self._end(event)
            case _:
                self._oversight(event)

    def _oversight(self, event: ev.Event) -> None:
        match event:
            case ev.Assigned():
                self.assigned = event
            case ev.Probed():
                self.probed = event
            case ev.Checked():
                self.verdict = event
                self.verdicts.append(event)
            case ev.Violated():
                self.violations.append(event)
            case ev.Declined():
                self.declined = event
            case ev.Delegated():
                self.children[event.run] = event
                self.awaited |= {event.run} if event.reports_later else set()

    def _call(self, event: ev.ApprovalRequested | ev.ApprovalAnswered | ev.CallStarted | ev.CallFinished) -> None:
        match event:
            case ev.ApprovalRequested():
                self.requests[event.call_id] = event
                self.approvals_asked += 1
            case ev.ApprovalAnswered():
                self.answers[event.id] = event
            case ev.CallStarted():
                self.intents[event.call_id] = event
                self.acted |= event.effect.rank > Effect.READ.rank
                self.requests.pop(event.call_id, None)
            case ev.CallFinished():
                self._finish(event)

    def _compaction(self, event: ev.Overflowed | ev.Compacted | ev.CompactionFailed) -> None:
        match event:
            case ev.Overflowed(purpose="main"):
                self.overflows, self.rejected_by = self.overflows + 1, event.model
            case ev.Compacted():
                self.rejected_by, self.failed_summaries = "", 0 if event.summary else self.failed_summaries
            case ev.CompactionFailed():
                self.failed_summaries += 1

    def _continue(self, event: ev.Continued) -> None:
        if self.steered:
            self.rounds.clear()
        self.continuing = event.reason == "cut_off" or (self.continuing and event.reason in ("retry", "blank_reply"))
        if not self.continuing:
            self.answer = ""
        if event.reason not in ("retry", "blank_reply", "cut_off"):
            self.correcting = event.reason == "invalid_output"
            self.corrections += self.correcting
        self.retries += event.reason == "failed_check" and self.usage.model_calls > 0
        self.asked, self.halted, self.steered, self.reply, self.verdict = True, False, False, None, None

    def _reply(self, event: ev.Replied) -> None:
        message = event.message
        self.reply, self.usage, self.steps = event, self.usage + event.usage, self.steps + 1
        self.answer += message.text
        self.overflows, self.rejected_by, self.model = 0, "", message.model
        self.open_calls = {call.id: call for call in message.calls}
        usable = message.calls or (message.text.strip() and event.finish == "complete")
        self.unusable = 0 if usable else self.unusable + 1
        if message.calls:
            self.rounds.append(frozenset())

    def _finish(self, event: ev.CallFinished) -> None:
        call, self.result = self.open_calls.pop(event.call_id), event
        self.intents.pop(call.id, None)
        self.requests.pop(call.id, None)
        if self.rounds:
            self.rounds[-1] |= {hash((call.name, _canonical(call.arguments), event.text, event.images))}

    def _end(self, event: ev.RunEnded) -> None:
        self.ended = event
        if event.status in ("stopped", "failed"):
            self.continuing |= bool(self.reply and self.reply.finish == "length" and not self.reply.message.calls)
            self.halted, self.reply, self.rounds, self.rejected_by = True, None, [], ""
            self.steps = self.unusable = self.corrections = self.overflows = self.failed_summaries = self.retries = 0
            self.declined = None


def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
