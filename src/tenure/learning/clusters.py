"""Sorts failures by cause, with no model."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tenure.core.terms import terms
from tenure.core.text import one_line
from tenure.learning.cases import Case
from tenure.learning.differences import difference
from tenure.learning.likeness import overlap

LONGEST_CAUSE = 200  # characters
CORRECTED, CHECKED = "Corrected: ", "The check says: "
_STOPS = {
    "max_steps": "It ran out of steps",
    "budget": "It ran out of budget",
    "context_full": "It filled the model's window",
    "repeating": "It went round in circles",
    "no_answer": "It gave no answer",
    "invalid_output": "Its answer broke the schema",
    "violation": "It broke the constitution",
    "refused": "The model refused",
}
_FOLDS = (
    (r"""(?<!\w)(?:"[^"\n]*"|'[^'\n]*'|`[^`\n]*`|\u201c[^\u201d\n]*\u201d)(?!\w)""", "\u2026"),
    (r"(?<![\w.@~/-])(?:[\w.@~-]*/[\w.@~/-]+|[\w-]+\.(?:[ct]sv|json|jsonl|log|md|pdf|py|txt|ya?ml)\b)", "PATH"),
    (r"(?<![\w.-])-?(?:\w*\d\w*)(?:[.,:-]\w*\d\w*)*", "N"),
    (r"\b(N|PATH)(?:,? \1\b)+", r"\1"),
)
_TELLING = re.compile(r"(?i)\w(?:error|exception):|\bassert|^error\b")


@dataclass(frozen=True)
class Cluster:
    cause: str
    cases: Sequence[Case]


def clusters(cases: Iterable[Case]) -> list[Cluster]:
    """The largest first. Sealed cases, and those set aside, are in none."""
    by_cause: dict[str, list[Case]] = {}
    for case in cases:
        if case.passed is False and not (case.sealed or case.transient):
            by_cause.setdefault(case.cause or cause_of(case), []).append(case)
    found: list[tuple[str, set[str], list[Case]]] = []
    for cause, members in sorted(by_cause.items(), key=lambda each: -len(each[1])):
        said = _free_words(cause)
        alike = (each[2] for each in found if each[0].startswith(CORRECTED) and overlap(said, each[1]) >= 0.5)
        if joined := next(alike, None) if said else None:
            joined += members
        else:
            found.append((cause, said, members))
    return sorted((Cluster(cause, members) for cause, _, members in found), key=lambda each: -len(each.cases))


def cause_of(case: Case) -> str:
    if case.passed is not False:
        return ""
    common = Counter(map(folded, case.errors)).most_common(1)
    after = f", after the error: {common[0][0]}" if common else ""
    if case.correction and case.correction.strip() != (case.expected or "").strip():
        cause = CORRECTED + folded(case.correction)
    elif case.stop_reason == "violation":
        cause = f"{_STOPS['violation']}: {case.check_output.partition(chr(10))[0]}"
    elif case.stop_reason in _STOPS:
        cause = _STOPS[case.stop_reason] + after
    elif case.expected is not None and (differs := difference(case.expected, case.answer)):
        cause = differs
    elif case.check_output.strip():
        cause = CHECKED + folded(_telling_line(case.check_output))
    else:
        cause = ("It was marked bad" if case.reviewed else "It failed its check") + after
    return one_line(cause, LONGEST_CAUSE)


def folded(text: str) -> str:
    """Without the numbers, paths and quoted values in which two messages of one kind differ."""
    text = one_line(text, 2 * LONGEST_CAUSE)
    for pattern, mark in _FOLDS:
        text = re.sub(pattern, mark, text)
    return text


def _free_words(cause: str) -> set[str]:
    """A program says one thing always in the same words, and a person does not."""
    return set(terms(cause.removeprefix(CORRECTED))) if cause.startswith(CORRECTED) else set()


def _telling_line(output: str) -> str:
    """A traceback or a test run names its fault late; a check that was written for the agent begins with it."""
    lines = [each.strip() for each in output.split("\n") if re.search(r"\w", each)] or [output]
    named = [each for each in lines if _TELLING.search(each[:300])]
    return named[-1] if named else next((each for each in lines if not each.endswith(":")), lines[0])
