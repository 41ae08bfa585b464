"""Tells the model what skills there are, in as much detail as a small prompt allows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from tenure.core.events import Cited
from tenure.core.text import one_line
from tenure.skills.catalog import Catalog, Entry
from tenure.skills.choice import rank
from tenure.skills.probation import LABEL
from tenure.skills.prompts import say

INDEX_BYTES = 1400
# With very many skills, these two keep a first request under 8,000 bytes.
CATEGORIES_BYTES, SUGGESTED_BYTES = 200, 480
DESCRIPTION, LEAST_DESCRIPTION = 240, 50  # characters
MOST_SUGGESTED = 5
LEAST_SCORE = 0.85
LEAST_SHARE = 0.4  # of the best score
UNFILED = "other"


def listed(catalog: Catalog) -> dict[str, Entry]:
    """Those that the model may choose by itself."""
    return {name: entry for name, entry in catalog.entries.items() if not entry.card.manual}


def category(entry: Entry) -> str:
    return entry.card.category or UNFILED


def line(entry: Entry, width: int = DESCRIPTION) -> str:
    labels = " (untrusted)" * entry.untrusted + " (on probation)" * entry.on_probation
    return f"- {entry.name}{labels}: {one_line(entry.card.description, width)}"


def suggestions(entries: Sequence[Entry]) -> str:
    """The more there are, the less each says."""
    for width in range(DESCRIPTION, LEAST_DESCRIPTION - 1, -5):
        if len((text := "\n".join(line(entry, width) for entry in entries)).encode()) <= SUGGESTED_BYTES:
            break
    return text


def was_suggested(entry: Entry, lines: Collection[str]) -> bool:
    """In full or in part, as it is now."""
    whole = line(entry)
    return any(each == whole or (each.endswith("…") and whole.startswith(each[:-1])) for each in lines)


def cite(entry: Entry) -> Cited:
    """Each shelf counts its own versions."""
    kind = "skill" if entry.source.kind == "user" else f"{entry.source.kind} skill"
    return Cited(kind + LABEL * entry.on_probation, entry.name, entry.version)


def section(entries: Mapping[str, Entry], *, may_save: bool = True) -> str:
    index = next(each for each in _indexes(entries) if len(each.encode()) <= INDEX_BYTES)
    return say("section", saving=say("saving") * may_save, index=index)


def _indexes(entries: Mapping[str, Entry]) -> Iterator[str]:
    """From the fullest to the shortest: descriptions, names, categories."""
    if len(entries) < INDEX_BYTES // 8:
        for width in (DESCRIPTION, 140, 80):
            yield "\n".join(line(entry, width) for entry in entries.values())
        names: dict[str, list[str]] = {}
        for name, entry in entries.items():
            names.setdefault(category(entry), []).append(name)
        yield "\n".join(f"{group}: {', '.join(names[group])}" for group in sorted(names))
    sizes = Counter(map(category, entries.values())).most_common()
    for kept in range(min(len(sizes), CATEGORIES_BYTES // 8), -1, -1):
        shown = [f"{name} ({size})" for name, size in sorted(sizes[:kept])]
        more = [f"and {len(sizes) - kept} more"] * (kept < len(sizes))
        text = say("categories", count=len(entries), listed=", ".join(shown + more))
        if len(text.encode()) <= CATEGORIES_BYTES:
            yield text


def search(words: str, entries: Mapping[str, Entry]) -> list[Entry]:
    return [entries[name] for name, _ in rank(words, _terms(entries), starts=True)]


def _terms(entries: Mapping[str, Entry]) -> dict[str, Sequence[str]]:
    return {name: each.card.terms for name, each in entries.items()}


def suggest(task: str, catalog: Catalog) -> Sequence[Entry]:
    """Those that the task names, then those that its words fit."""
    words = dict.fromkeys(word.strip(".-") for word in re.findall(r"[\w.-]+", task[:10_000].lower()))
    named = [word for word in words if word in catalog.entries and _is_meant(word, task.lower())]
    ranked = rank(task, _terms(listed(catalog)))[:MOST_SUGGESTED]
    fitting = [name for name, score in ranked if score >= max(LEAST_SCORE, LEAST_SHARE * ranked[0][1])]
    return [catalog.entries[name] for name in dict.fromkeys(named + fitting)][:MOST_SUGGESTED]


def _is_meant(name: str, task: str) -> bool:
    """A name of one word may be just a word."""
    word = re.escape(name)
    return "-" in name or bool(re.search(rf"(?<!\S)[/$]{word}\b|\b{word}\W{{1,2}}skill|skill\W{{1,2}}{word}\b", task))
