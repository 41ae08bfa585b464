"""The tasks of one seed, which are the same for every arm."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from random import Random

from tenure.learning.cases import Case
from tenure.learning.families import Family


@dataclass(frozen=True)
class Stream:
    families: Sequence[Family]
    seed: int
    held_out: int  # the most that are kept back of each family

    def task(self, number: int) -> tuple[Family, Case]:
        """From 1. The families take turns, in a new order each time round."""
        lap, turn = divmod(number - 1, len(self.families))
        family = Random(f"{self.seed} {lap}").sample(self.families, len(self.families))[turn]
        return family, family.case(str(self.seed), kept_back(family, self.held_out) + lap)

    def unseen(self, families: Sequence[Family]) -> list[Case]:
        """Cases of some families, evenly, that are not among the tasks."""
        places = (
            (family, place)
            for place in range(self.held_out)
            for family in families
            if place < kept_back(family, self.held_out)
        )
        return [family.case(str(self.seed), place) for family, place in islice(places, self.held_out)]


def kept_back(family: Family, held_out: int) -> int:
    return held_out if family.count is None else min(held_out, family.count // 4)


def most_tasks(families: Sequence[Family], held_out: int) -> int | None:
    """Without repeating one. None if there is no end to them."""
    laps = [family.count - kept_back(family, held_out) for family in families if family.count is not None]
    return min(laps) * len(families) if laps else None
