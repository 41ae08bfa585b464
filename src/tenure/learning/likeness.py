"""Finds near-duplicates: cases that share most of their wording, once their instruction is left out.

Tasks of one kind share an instruction, which may be far longer than what tells them apart. It is known by this: its
phrases recur in several cases that do not all expect one answer.
"""

import hashlib
import re
import zlib
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from heapq import nsmallest

from tenure.learning.cases import Case
from tenure.skills.bundle import File

ALIKE = 0.7  # the share of their phrases that near-duplicates have in common
RECURS = 4  # cases
PHRASE = 3  # words
MOST_OF_INPUT, MOST_OF_FILE, MOST_OF_FILES = 2048, 128, 1024  # phrases kept
LONGEST_READ = 200_000  # characters of one text
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")  # Chinese and Japanese have no spaces


@dataclass(frozen=True)
class Sketch:
    id: str
    phrases: Collection[int]
    answer: str  # a digest of the expected one; empty if there is none


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def overlap(one: Collection[object], other: Collection[object]) -> float:
    shared = len(set(one).intersection(other))
    return shared / (len(one) + len(other) - shared) if shared else 0


def sketch(case: Case) -> Sketch:
    most = max(2, min(MOST_OF_FILE, MOST_OF_FILES // (len(case.files) or 1)))
    phrases = _phrases(case.input, MOST_OF_INPUT)
    for data in case.files.values():
        text = File(data).text
        phrases |= {zlib.crc32(data, seed) for seed in range(most // 2)} if text is None else _phrases(text, most)
    return Sketch(case.id, phrases, answer_digest(case.expected))


def answer_digest(expected: str | None) -> str:
    return "" if expected is None else hashlib.sha256(expected.strip().encode(errors="replace")).hexdigest()[:8]


def packed(phrases: Iterable[int]) -> bytes:
    return array("I", sorted(phrases)).tobytes()


def unpacked(data: bytes) -> Sequence[int]:
    return array("I", data)


def near_duplicates(new: Sequence[Sketch], old: Sequence[Sketch]) -> dict[str, set[str]]:
    """For each new case, the others, old or new, that are its near-duplicates."""
    everyone = {each.id: each for each in (*old, *new)}
    holders, instruction = _holders({phrase for each in new for phrase in each.phrases}, everyone.values())
    own = {id: len(each.phrases) - len(instruction.intersection(each.phrases)) for id, each in everyone.items()}
    bare = defaultdict(set)  # nothing is left of these, so only the very same words make a near-duplicate
    for id in (id for id, count in own.items() if not count):
        bare[packed(everyone[id].phrases)].add(id)
    found = {}
    for each in new:
        shared = Counter(other.id for phrase in each.phrases for other in holders.get(phrase, ()))
        alike = {id for id, count in shared.items() if count >= ALIKE * (own[each.id] + own[id] - count)}
        found[each.id] = (alike if own[each.id] else bare[packed(each.phrases)]) - {each.id}
    return found


def _holders(wanted: set[int], sketches: Iterable[Sketch]) -> tuple[dict[int, list[Sketch]], set[int]]:
    """Who has each of some phrases, apart from those that belong to an instruction."""
    holders, instruction, varied = defaultdict[int, list[Sketch]](list), set[int](), set[int]()
    for each in sketches:
        for phrase in wanted.intersection(each.phrases):
            others = holders[phrase]
            others.append(each)
            if not each.answer or each.answer != others[0].answer:
                varied.add(phrase)
            if phrase in varied and len(others) >= RECURS:
                instruction.add(phrase)
                wanted.remove(phrase)
                del holders[phrase]
    return holders, instruction


def _phrases(text: str, most: int) -> set[int]:
    """Of a long text, the same sample as of any text like it, and a mark of the whole."""
    said = words(text[:LONGEST_READ])
    starts = range(max(1, len(said) - PHRASE + 1))
    found = {zlib.crc32(" ".join(said[at : at + PHRASE]).encode()) for at in starts}
    if len(found) <= most and len(text) <= LONGEST_READ:
        return found
    return {*nsmallest(most, found), zlib.crc32(f"{' '.join(said)}{text[LONGEST_READ:]}".encode(errors="replace"))}
