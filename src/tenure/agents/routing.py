"""Whose charter fits a task."""

from collections.abc import Sequence

from tenure.agents.position import Position
from tenure.skills.choice import rank, searchable

LEAST_FIT = 0.5  # a word of the charter that few others have


def best_fit(task: str, positions: Sequence[Position]) -> Position | None:
    """By shared words. What a position declines counts against it."""
    takes = dict(rank(task, {each.name: searchable(each.name, each.charter) for each in positions}))
    refuses = dict(rank(task, {each.name: _declined(each) for each in positions}))
    fits = [(takes.get(each.name, 0) - refuses.get(each.name, 0), each) for each in positions]
    score, position = max(fits, key=lambda pair: pair[0], default=(0, None))
    return position if score >= LEAST_FIT else None


def _declined(position: Position) -> list[str]:
    """Without the words that the charter has too: "logs" in "changing logs" says nothing against a task."""
    taken = set("".join(searchable(position.name, position.charter)).split())
    return [
        f" {' '.join(word for word in text.split() if word not in taken)} "
        for text in searchable("", position.declines)
    ]
