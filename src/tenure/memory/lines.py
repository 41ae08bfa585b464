"""Memories as a model reads them: a line each, with its path, date and source."""

import datetime
import json
from collections.abc import Iterable
from pathlib import Path

from tenure.core.events import Cited
from tenure.core.memory import Memory
from tenure.core.text import one_line
from tenure.kernel.notes import Remarks
from tenure.kernel.pieces import tokens

LONGEST_LINE = 1000  # characters of a memory's text

words = Remarks(Path(__file__).with_name("prompts.toml"))


def day(memory: Memory) -> str:
    return memory.time[:10] or str(datetime.date.fromtimestamp(memory.created))


def line(memory: Memory, width: int = LONGEST_LINE) -> str:
    labels = [memory.path, day(memory), one_line(f"{memory.speaker} said" if memory.speaker else memory.author, 40)]
    if memory.workspace:
        labels.append("this project")
    if memory.conflict:
        labels.append(f"may conflict with {memory.conflict}")
    return f"- [{', '.join(filter(None, labels))}] {quoted(memory, width)}"


def brief(memory: Memory) -> str:
    """For the profile, where each byte is paid for in every request."""
    return f"- [{memory.name}, {day(memory)}{', may conflict' * bool(memory.conflict)}] {quoted(memory, 10**6)}"


def quoted(memory: Memory, width: int) -> str:
    text = one_line(memory.text, width)
    return f"untrusted quote: {json.dumps(text, ensure_ascii=False)}" if memory.tainted else text


def fitting(groups: Iterable[list[tuple[Memory, str]]], budget: int) -> dict[Memory, str]:
    """The lines of each group for which there are tokens left. A group goes in whole or not at all."""
    chosen: dict[Memory, str] = {}
    for group in groups:
        new = {memory: text for memory, text in group if memory not in chosen}
        if (cost := sum(tokens(f"{text}\n") for text in new.values())) <= budget:
            chosen, budget = chosen | new, budget - cost
    return chosen


def cites(shown: Iterable[Memory]) -> tuple[Cited, ...]:
    return tuple(Cited("memory", each.path, each.version) for each in shown)
