"""Families of tasks with exact answers: three that are generated, and those that a user brings.

A generated task does not spell out its family's house conventions, each of which decides about a third of its answers.
Expected answers reveal them. One convention holds in every family, which favours a generalist; and the families
disagree on how to write what is absent, which favours specialists.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from random import Random

from tenure.learning.cases import Case
from tenure.learning.families import logs, orders, tables

_GENERATORS = {"logs": logs, "tables": tables, "orders": orders}
GENERATED = tuple(_GENERATORS)


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    charter: str
    case: Callable[[str, int], Case]  # for a seed and a place from 0. No case is at two places of one seed
    cases: Sequence[Case] = ()  # all of them, unless they are generated

    @property
    def count(self) -> int | None:
        return len(self.cases) or None


def generated(name: str, *, small: bool, attach: bool = False) -> Family:
    def case(seed: str, place: int) -> Case:
        task = _GENERATORS[name].task(Random(f"{name} {seed} {place}"), small)
        attached = tuple(task.files) if attach else ()
        return Case(input=task.text, files=task.files, attached=attached, expected=json.dumps(task.answer))

    return Family(name, _GENERATORS[name].CHARTER, case)


def given(name: str, charter: str, cases: Sequence[Case]) -> Family:
    """A seed only shuffles them."""
    shuffled = cache(lambda seed: Random(f"{name} {seed}").sample(cases, len(cases)))
    return Family(name, charter, lambda seed, place: shuffled(seed)[place], cases)
