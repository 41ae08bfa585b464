"""Finds work that keeps succeeding by the same steps, and turns a model's program for it into a script skill."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from tenure.core import events as ev
from tenure.core.checks import TRIAL
from tenure.core.effects import Effect
from tenure.learning.cases import Case
from tenure.learning.evidence import calls_in
from tenure.learning.lessons import UnusableError
from tenure.skills.bundle import MAIN, Bundle, File, SkillError
from tenure.skills.format import checked_name
from tenure.skills.frontmatter import revised

STREAK = 5  # successes
LOOKED_AT = 10  # of a kind's latest cases
LEAST_SHARE = 0.8
RUN, ACCEPTS = "scripts/run.py", "scripts/accepts.py"


def mastered(kind: Sequence[Case], events_of: Callable[[Case], Sequence[ev.Event]]) -> list[Case]:
    """The latest successes, if enough of them used the same tools, and none of those left the sandbox."""
    latest = [case for case in kind if case.passed is not None and case.run][-LOOKED_AT:]
    passed = [case for case in latest if case.passed]
    if len(passed) < STREAK or not (
        len(passed) >= LEAST_SHARE * len(latest) or all(e.passed for e in latest[-STREAK:])
    ):
        return []
    ways = {case.id: _way(case, events_of(case)) for case in passed}
    way, count = Counter(ways.values()).most_common(1)[0]
    return [case for case in passed if ways[case.id] == way] if way is not None and count >= STREAK else []


def _way(case: Case, events: Sequence[ev.Event]) -> frozenset[str] | None:
    """None for work that a script could not do: it gives an answer, and changes nothing."""
    effects = {each.effect for each in events if isinstance(each, ev.CallStarted)}
    if effects & {Effect.EXTERNAL, Effect.DESTRUCTIVE} or (Effect.WRITE in effects and case.expected is None):
        return None
    return frozenset(name for name, _, _ in calls_in(events)) - {"find_tools", "load_skill"}


def script_from(reply: str, name: str = "") -> tuple[str, Bundle] | None:
    """None if the model judges that no program can do the work. `name` is that of a script which it mends."""
    programs = {
        found[1]: found[3]
        for found in re.finditer(r"(?ms)^\W*(run|accepts)\.py\W*?\n(`{3,})[^\n]*\n(.*?)^\2[ \t]*$", reply)
    }
    if not programs and re.search(r"(?mi)^\W*cannot\b", reply):
        return None
    said = {
        key.lower(): value.strip("`* ")
        for key, value in re.findall(r"(?mi)^\W*(name|description)\W*: *(.+)$", reply.partition("```")[0])
    }
    if len(programs) < 2 or len(said) < 2:
        raise UnusableError(
            "It lacked the name, the description or one of the two programs, in the form that was asked for."
        )
    try:
        name = name or checked_name(said["name"])
    except SkillError as error:
        raise UnusableError(str(error)) from None
    head = f"---\nname: {name}\nmetadata:\n  entry: {RUN}\n  accepts: {ACCEPTS}\n---\n"
    body = "A program that reads a task on stdin and prints the answer. It takes the tasks that it accepts."
    files = {RUN: File(programs["run"].encode()), ACCEPTS: File(programs["accepts"].encode())}
    return name, {MAIN: File(revised(head, said["description"], body).encode()), **files}


def is_exercise(events: Sequence[ev.Event]) -> bool:
    return any(isinstance(each, ev.Assigned) and each.no_credit == TRIAL for each in events)


def by_script(events: Sequence[ev.Event]) -> bool:
    """Whether a script gave the first answer."""
    first = next((each for each in events if isinstance(each, ev.Replied)), None)
    return bool(first and not first.usage.model_calls and first.message.calls)
