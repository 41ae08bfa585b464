"""Sorts cases by the kind of task, which is told by its instruction."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

from tenure.learning.cases import Case
from tenure.learning.clusters import folded
from tenure.learning.likeness import overlap, words

ALIKE = 0.6
LONGEST_READ = 2_000  # characters of a task's beginning


def kinds(cases: Iterable[Case]) -> list[list[Case]]:
    """The largest first."""
    given = [(case, _phrases(case)) for case in cases]
    counts = Counter(phrase for _, phrases in given for phrase in phrases)
    found: list[tuple[set[str], list[Case]]] = []
    for case, phrases in given:
        # What few others have is the data that this one task is about.
        least = max(2, max(map(counts.__getitem__, phrases), default=0) // 4)
        instruction = {each for each in phrases if counts[each] >= least} or phrases
        best = max(found, key=lambda kind: overlap(instruction, kind[0]), default=None)
        if best and overlap(instruction, best[0]) >= ALIKE:
            best[1].append(case)
        else:
            found.append((instruction, [case]))
    return sorted((members for _, members in found), key=len, reverse=True)


def _phrases(case: Case) -> set[str]:
    """An instruction comes first, and its data after a colon or on another line. Data alone is known by its form."""
    text = case.input.strip()[:LONGEST_READ]
    head = text.partition("\n")[0]
    lead = head.partition(": ")[0]
    said = words(folded(lead if len(words(lead)) >= 2 or lead.isalpha() else head))
    return {f"{one} {other}" for one, other in pairwise(["", *said])}
