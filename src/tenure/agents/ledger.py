"""What each piece of work counts for, and the changes of tier that follow. docs/tiers.md gives the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tenure.agents.readiness import FIRST_ATTEMPT, LATER_ATTEMPT, Tally, above, below
from tenure.core.errors import InputError
from tenure.core.events import TierChanged
from tenure.core.runs import Tier
from tenure.store.roster import Books, Cause, Entry, How, Term, Weight

REPEAT = "it repeats an earlier task"
CLOSED = "its tier or model has changed since the task began"
OTHER_MODEL = "it ran on another model than the one that the ledger is for"
UNSCORED = "it had no check, and was not drawn for review"
EXHAUSTED = ("max_steps", "repeating", "context_full", "no_answer", "invalid_output")  # stops that are failures


@dataclass(frozen=True, kw_only=True)
class Work:
    """One run, as it was set."""

    run: str
    model: str
    term: int = 0  # that was open then; 0 for whichever is open now
    fingerprint: str = ""
    scored: bool = True  # it had a check, or was drawn for review
    no_credit: str = ""  # why it cannot count toward readiness


@dataclass(frozen=True)
class Finding:
    cause: Cause
    good: bool | None  # None: nobody has judged it
    note: str = ""
    no_credit: str = ""  # why this finding, though good, earns nothing


def tally_of(tier: Tier, entries: Sequence[Entry], evidence: int = FIRST_ATTEMPT) -> Tally:
    """A run counts once. Its failure cancels its success."""
    failed = {entry.run for entry in entries if entry.weight == "failure"}
    tally, blamed = Tally(tier, evidence), set()
    for entry in entries:
        if entry.weight == "success" and entry.run not in failed:
            tally = tally.after(good=True)
        elif entry.weight in ("failure", "strike") and entry.run not in blamed:
            blamed.add(entry.run)
            tally = tally.after(good=False, counted=entry.run in failed)
    return tally


class Ledger:
    """One agent's, for as long as a transaction lasts."""

    def __init__(self, books: Books) -> None:
        self.books = books
        self.agent = books.key["agent"]
        self.terms = books.terms()

    @property
    def open(self) -> Term:
        return self.terms[-1]

    def tally(self) -> Tally:
        evidence = LATER_ATTEMPT if self._tried_before() else FIRST_ATTEMPT
        return tally_of(self.open.tier, self.books.entries(term=self.open.term), evidence)

    def changes_in(self, run: str) -> list[TierChanged]:
        return [self._change(term) for term in self.terms if term.run == run]

    def enter(self, work: Work, finding: Finding) -> tuple[Entry | None, TierChanged | None]:
        """A run's first outcome stands, unless a violation or a person finds against it later."""
        earlier = self.books.entries(run=work.run)
        failed = any(each.weight == "failure" for each in earlier)
        overrides = finding.cause in ("violation", "critical") or (
            finding.cause in ("marked bad", "undo") and not failed
        )
        if any(each.cause == finding.cause or (each.weight != "note" and not overrides) for each in earlier):
            return None, None
        weight, note = self._weigh(work, finding, earlier)
        entry = Entry(term=self.open.term, run=work.run, cause=finding.cause, weight=weight, note=note)
        entry = replace(entry, model=work.model, fingerprint=work.fingerprint)
        self.books.append(entry)
        return entry, self._decide(entry) if weight != "note" or finding.cause == "critical" else None

    def grant(self, tier: Tier, person: str) -> TierChanged | None:
        if tier == self.open.tier:
            return None
        return self._move(tier, "granted", "granted by its owner", person, granted=tier != "student")

    def sign_off(self, person: str) -> TierChanged:
        tally = self.tally()
        if tally.tier != "supervised":
            raise InputError(f"{self.agent} is {tally.tier.title()}. Only a Supervised agent can be signed off.")
        if not tally.ready:
            raise InputError(f"{self.agent} is not ready: it needs {tally.successes_needed} more successes in a row.")
        return self._move("autonomous", "earned", f"{_record(tally)}, and a sign-off", person, granted=False)

    def adopt(self, model: str) -> None:
        """Make the ledger that of a model, at the same tier."""
        if self.open.model:
            self._move(self.open.tier, "model", f"its model became {model}", model=model)
        else:
            self.books.adopt(self.open.term, model)
            self.terms[-1] = replace(self.open, model=model)

    def change_model(self, model: str, person: str) -> TierChanged | None:
        """The new ledger adopts the model of its first run, which knows that model's full name."""
        if self.open.model in ("", model):
            return None
        tier = self.open.tier if self.open.granted else below(self.open.tier)
        change = self._move(tier, "model", f"its model was changed to {model}", person, model="")
        return change if change.tier != change.was else None

    def _weigh(self, work: Work, finding: Finding, earlier: Sequence[Entry]) -> tuple[Weight, str]:
        if finding.good is None:
            return "note", finding.note
        since = self.terms[work.term :] if work.term else []
        elsewhere = CLOSED if since else OTHER_MODEL * (self.open.model not in ("", work.model))
        barred = work.no_credit or elsewhere or UNSCORED * (not work.scored)
        alike = self.books.entries(fingerprint=work.fingerprint, model=work.model) if work.fingerprint else []
        if finding.good:
            why = barred or finding.no_credit or REPEAT * bool(alike and alike[0].run != work.run)
            return "note" if why else "success", why
        if any(term.how in ("demoted", "model") for term in since):  # paid for, or another model's doing
            return "note", finding.note or CLOSED
        if finding.cause in ("violation", "critical"):
            return "strike" if elsewhere else "failure", finding.note
        # A task that ever fails shows as one failure, in whatever order its repeats come.
        counted = any(each.weight == "failure" and each.term == self.open.term for each in alike)
        credited = any(each.weight == "success" for each in earlier)
        return "strike" if barred or finding.cause == "undo" or (counted and not credited) else "failure", finding.note

    def _decide(self, entry: Entry) -> TierChanged | None:
        goal = above(self.open.tier)
        if entry.weight == "success" and goal in ("autonomous", None):  # the long ledgers, where it changes nothing
            return None
        tally = self.tally()
        run = "" if entry.cause in ("marked good", "marked bad", "undo") else entry.run
        if tally.tier != "student" and (entry.cause == "critical" or tally.falls):
            why = f"a critical violation: {entry.note}" if entry.cause == "critical" else "too many recent failures"
            tier = below(tally.tier)
            return self._move(tier, "demoted", why, run=run, granted=self.open.granted and tier != "student")
        if entry.weight == "success" and goal and tally.ready:
            return self._move(goal, "earned", _record(tally), run=run, granted=False)
        return None

    def _tried_before(self) -> bool:
        """Whether, on this model, it has fallen from a higher tier or left a ledger with work in it at this one."""
        now = self.open
        return any(
            self.terms[past.term].how == "demoted"
            if past.tier == above(now.tier)
            else past.tier == now.tier and any(each.weight != "note" for each in self.books.entries(term=past.term))
            for past in self.terms[:-1]
            if past.model == now.model
        )

    def _move(
        self,
        tier: Tier,
        how: How,
        why: str,
        person: str = "",
        *,
        run: str = "",
        granted: bool | None = None,
        model: str | None = None,
    ) -> TierChanged:
        was = self.open
        term = replace(was, term=was.term + 1, tier=tier, how=how, why=why, person=person, run=run)
        term = replace(
            term, granted=was.granted if granted is None else granted, model=was.model if model is None else model
        )
        self.terms.append(self.books.open(term))
        return self._change(self.open)

    def _change(self, term: Term) -> TierChanged:
        return TierChanged(self.agent, self.terms[term.term - 2].tier, term.tier, term.why, term.person)


def _record(tally: Tally) -> str:
    tasks = tally.successes + tally.failures
    return f"{tally.successes} of {tasks} tasks right as {tally.tier.title()}, for a readiness of {tally.readiness:.2f}"
