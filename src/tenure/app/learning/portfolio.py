"""How an agent's skills came to be as they are, and how its work has gone meanwhile."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from tenure.app.agents.personnel import stretches
from tenure.app.learning import craft, entering
from tenure.app.learning.bank import bank
from tenure.app.system import System
from tenure.core.errors import NotFoundError
from tenure.core.runs import ASSISTANT
from tenure.core.text import one_line
from tenure.learning import betting
from tenure.learning.candidates import Judgement
from tenure.learning.cases import Case
from tenure.skills import diffs
from tenure.skills.bundle import Bundle
from tenure.skills.library import Library
from tenure.store import trials

MOST_POINTS, TASKS_A_POINT = 30, 5


@dataclass(frozen=True)
class Failure:
    """A case behind a change."""

    case: str
    task: str
    cause: str
    run: str


@dataclass(frozen=True, kw_only=True)
class Edition:
    """One version of a skill."""

    skill: str
    version: int
    digest: str
    created: float  # Unix time
    author: str
    note: str
    state: str  # active, probation or proven
    in_use: bool
    diff: str  # from the version before
    trial: str  # the id of the candidate that it came from, if any
    passed: int  # of the live tasks that it served, at the first attempt
    failed: int


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """One that a skill holds now. Its counts are the sealed cases won and lost in the trial that brought it."""

    skill: str
    text: str
    cases: tuple[str, ...]  # behind it
    trial: str
    helped: int
    hurt: int
    together: int  # lessons in that trial, which share the counts


@dataclass(frozen=True)
class Point:
    """Means over some tasks in a row."""

    since: float  # Unix time
    tasks: int
    success: float | None  # at the first attempt; None if none was judged
    tokens: float
    usd: float | None  # None if a price is unknown


@dataclass(frozen=True)
class Portfolio:
    """Each list has the oldest first."""

    agent: str
    versions: tuple[Edition, ...]
    candidates: tuple[Judgement, ...]
    failures: dict[str, tuple[Failure, ...]]  # by the candidate's id
    lessons: tuple[Lesson, ...]
    curve: tuple[Point, ...]


@dataclass(frozen=True)
class Bout:
    """Both versions on one sealed case."""

    case: str
    task: str  # empty if the bank does not have the case
    candidate: betting.Side
    incumbent: betting.Side
    evidence: float  # after it
    runs: tuple[str, ...]


@dataclass(frozen=True)
class TrialRecord:
    candidate: Judgement
    bouts: tuple[Bout, ...]


def trial_record(system: System, agent: str, id: str) -> TrialRecord:
    """Blocks."""
    if not (found := next((each for each in craft.history(system, agent) if each.id == id), None)):
        raise NotFoundError(f"{agent} has no candidate {id[:40]!r}.")
    tasks = {each.id: one_line(each.input, 200) for each in bank(system, agent).for_owner()}
    tally, bouts = betting.Tally(), []
    for each in craft.results(system, found):
        if pair := each.pair:
            tally.add(pair)
            evidence = tally.e_value(betting.MARGIN * found.on_cost)
            bouts.append(Bout(each.case, tasks.get(each.case, ""), pair.candidate, pair.incumbent, evidence, each.runs))
    return TrialRecord(found, tuple(bouts))


def portfolio(system: System, agent: str) -> Portfolio:
    """Blocks."""
    tried = [
        entering.refreshed(system, each) if each.waits or each.state == "probation" else each
        for each in craft.history(system, agent)
    ]
    library = craft.library(system, agent)
    names = {name for each in tried for name in each.after} if agent == ASSISTANT else None
    versions = [
        each for name in library.stock().heads if names is None or name in names for each in _editions(library, name)
    ]
    cases = {each.id: each for each in bank(system, agent).for_owner()} if any(each.behind for each in tried) else {}
    return Portfolio(
        agent,
        tuple(sorted(versions, key=lambda each: each.created)),
        tuple(tried),
        {each.id: tuple(_failures(each.behind, cases)) for each in tried},
        tuple(_lessons(library, tried)),
        () if agent == ASSISTANT else tuple(curve(system, agent)),
    )


def _editions(library: Library, name: str) -> Iterator[Edition]:
    head = library.shelf.heads()[name]
    last: Bundle = {}
    for each in library.shelf.versions(name):
        files, live = (
            library.files(name, each.version),
            list(trials.outcomes(library.shelf, name, each.version).values()),
        )
        yield Edition(
            skill=name,
            version=each.version,
            digest=each.digest,
            created=each.created / 1e6,
            author=each.author,
            note=each.note,
            state=each.state,
            in_use=each.version == head.version and not head.removed,
            diff=diffs.diff(last, files),
            trial=each.origin.removeprefix("trial ") if each.origin.startswith("trial ") else "",
            passed=live.count(True),
            failed=live.count(False),
        )
        last = files


def _failures(ids: Sequence[str], cases: Mapping[str, Case]) -> Iterator[Failure]:
    for case in filter(None, map(cases.get, ids)):
        cause = case.cause or case.check_output
        yield Failure(case.id, one_line(case.input, 200), one_line(cause, 200) * (case.passed is False), case.run)


def _lessons(library: Library, tried: Sequence[Judgement]) -> Iterator[Lesson]:
    brought = {text: each for each in tried if each.serves for text in each.lessons}
    skills = (library.get(name) for name in (library.stock().cards if brought else ()))
    bodies = {each.skill.name: " ".join(each.skill.body.split()) for each in skills if each}
    for text, each in brought.items():
        if skill := next((name for name, body in bodies.items() if " ".join(text.split()) in body), None):
            counts = {"helped": each.wins, "hurt": each.losses, "together": len(each.lessons)}
            yield Lesson(skill=skill, text=text, cases=each.lessons[text], trial=each.id, **counts)


def curve(system: System, agent: str) -> Iterator[Point]:
    with system.staff.ledger(agent) as ledger:
        entries = ledger.books.entries()
    passed: dict[str, bool] = {}
    for entry in entries:
        if entry.weight in ("failure", "strike"):
            passed[entry.run] = False
        elif entry.cause in ("check", "marked good"):  # with credit or without
            passed.setdefault(entry.run, True)
    for runs, cost in stretches(system, agent, entries, MOST_POINTS, TASKS_A_POINT):
        judged = [passed[run] for run in runs if run in passed]
        yield Point(success=sum(judged) / len(judged) if judged else None, **vars(cost))
