"""Cuts Markdown into pieces that each fit in a message, and that each read well alone."""

from collections.abc import Iterable, Iterator

import regex

_FENCE = regex.compile(r" {0,8}(`{3,}(?=[^`]*$)|~{3,})")
_RULE = regex.compile(r"(?=.*\|)(?=.*-)[ |:-]+")
# From the best place for a cut to the worst: lines, words and whole spans, words, characters, code points.
_UNITS = [
    regex.compile(each, regex.DOTALL)
    for each in (
        r"[^\n]+\n?|\n",
        r"(?:`[^`\n]{1,500}`|\*\*[^*\n]{1,500}\*\*|\[[^\[\]\n]{1,500}\]\([^()\s]{1,2000}\)|\S)+\s?|\s",
        r"\S+\s?|\s",
        r"\X",
        r".",
    )
]


def size(text: str) -> int:
    """In UTF-16 units, as the platforms count. Most emoji are two."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split(text: str, limit: int) -> list[str]:
    """A paragraph, code block or table is cut only if it is longer than a piece. Each part of a code block is then
    fenced, and each part of a table has its head.
    """
    text = text.replace("\r\n", "\n")
    parts = (part for head, body, foot in _blocks(text.split("\n")) for part in _parts(head, body, foot, limit))
    return [piece for each in _packed(parts, limit) if (piece := each.strip("\n").rstrip()).strip()]


def _blocks(lines: list[str]) -> Iterator[tuple[str, str, str]]:
    """What each part of a block begins with, its lines, and what each part ends with."""
    at = 0
    while at < len(lines):
        head, foot, start = "", "", at
        if fence := _FENCE.match(lines[at]):
            head, foot, start = lines[at] + "\n", fence[0] + "\n", at + 1
            end = next((n for n in range(start, len(lines)) if _closes(lines[n], fence[1])), len(lines))
            at = end + 1
        else:
            if "|" in lines[at] and at + 1 < len(lines) and _RULE.fullmatch(lines[at + 1]):
                head, start = f"{lines[at]}\n{lines[at + 1]}\n", at + 2
            ends = (n for n in range(max(start, at + 1), len(lines)) if not lines[n].strip() or _FENCE.match(lines[n]))
            at = end = next(ends, len(lines)) if lines[at].strip() else at + 1
        yield head, "".join(f"{line}\n" for line in lines[start:end]), foot


def _closes(line: str, fence: str) -> bool:
    return len(bare := line.strip()) >= len(fence) and not bare.strip(fence[0])


def _parts(head: str, body: str, foot: str, limit: int) -> Iterator[str]:
    room = limit - size(head + foot) - 1
    if size(whole := head + body + foot) <= limit:
        yield whole
    elif not head or room < limit // 4:
        yield from _cut(whole, limit)
    else:
        yield from (head + part.removesuffix("\n") + "\n" + foot for part in _cut(body, room))


def _cut(text: str, limit: int) -> Iterator[str]:
    def units(text: str, level: int) -> Iterator[str]:
        for unit in _UNITS[level].findall(text):
            yield from [unit] if size(unit) <= limit else units(unit, level + 1)

    return _packed(units(text, 0), limit)


def _packed(parts: Iterable[str], limit: int) -> Iterator[str]:
    held, used = list[str](), 0
    for part in parts:
        if held and used + size(part) > limit:
            yield "".join(held)
            held, used = [], 0
        held.append(part)
        used += size(part)
    yield "".join(held)
