"""Compares an answer with the expected one, and keeps that from the agent."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from tenure.agents.checks.finding import Finding
from tenure.skills.programs.checks import difference

WITHHELD = "The check failed. What it said is withheld, since that could give the expected answer away."


def compare(expected: str, answer: str) -> Finding:
    found = difference(_bare(expected), _bare(answer))
    return Finding(False, "It is not the expected answer.", found) if found else Finding(True)


def withheld(finding: Finding) -> Finding:
    """All of it: masking only the telling parts would show which of an agent's guesses those are."""
    return replace(finding, output="" if finding.passed else WITHHELD, detail=finding.detail or finding.output)


def reveals(output: str, expected: str) -> bool:
    """Whether it holds a line of the expected answer, or a value of its JSON."""
    pieces = expected.splitlines()
    with suppress(ValueError, RecursionError):
        pieces += _values(json.loads(_bare(expected)))
    said = _words(output)
    return expected.strip() in output.split() or any(each.strip() and each in said for each in map(_words, pieces))


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _values(each)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _bare(text: str) -> str:
    """Models wrap an answer in a code fence even when told not to."""
    fenced = re.fullmatch(r"(?s)```[\w+-]*[ \t]*\r?\n(.*)\n```", text.strip())
    return (fenced[1] if fenced and "\n```" not in fenced[1] else text).strip()
