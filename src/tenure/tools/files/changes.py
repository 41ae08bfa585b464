"""Works out the exact bytes that a write or an edit would leave, without touching the file."""

import os
import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from pathlib import Path

from tenure.core.encoding import Encoding, detect, readable
from tenure.core.errors import ToolError
from tenure.core.text import MASK, size_of, valid_unicode
from tenure.sandbox.boundary import open_file
from tenure.tools.files.matching import find
from tenure.tools.files.reading import OMISSION

MAX_BYTES = 20_000_000

_MASK = re.compile(re.escape(MASK) + r"[^\]\n]*\]")
_NUMBERED = re.compile(r"^ *(\d{1,9})\t(.*)", re.MULTILINE)
_ENDING = re.compile(r"(?<!\r)\r*+\n")
_CONVERT = "Use other characters, or convert the file to UTF-8 first (iconv) if the user agrees."


@dataclass(frozen=True)
class Document:
    """A text file as it is on disk, or one that does not exist yet."""

    name: str
    encoding: Encoding = Encoding()  # noqa: RUF009 (frozen)
    body: bytes = b""  # after the byte order mark
    text: str = ""  # the body, decoded without loss
    stat: os.stat_result | None = None

    def plain(self, text: str) -> str:
        return readable(self.ending.sub("\n", text))

    @property
    def ending(self) -> re.Pattern[str]:
        return _ENDING if self.encoding.separator == "\n" else re.compile("\r")

    @property
    def usual_ending(self) -> str:
        if "\r" not in self.text:
            return "\n"
        return max((found := Counter(self.ending.findall(self.text))), key=found.__getitem__, default="\n")


@dataclass(frozen=True)
class Change:
    document: Document
    body: bytes
    before: str  # both as a model sees them
    after: str
    places: int = 1


def load(path: Path, name: str) -> Document:
    with open_file(path) as file:
        stat = os.fstat(file.fileno())
        if stat.st_size > MAX_BYTES:
            limit = size_of(MAX_BYTES)
            raise ToolError(f"{name} is {size_of(stat.st_size)}, and the limit for a change is {limit}. Use the shell.")
        data = file.read()
    # A rename would get past the file's own permissions.
    if not (stat.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise ToolError(f"{name} is read-only. Ask the user whether it should be changed.")
    encoding = None if data.startswith(b"%PDF-") else detect(_telling_part(data))
    if encoding is None:
        raise ToolError(f"{name} is not a text file, and writing text would ruin it. Use another path, or the shell.")
    body = data[len(encoding.bom) :]
    try:
        return Document(name, encoding, body, encoding.decode(body), stat)
    except UnicodeError:
        raise ToolError(f"{name} is not valid {encoding.codec}, so it cannot be changed safely here.") from None


def _telling_part(data: bytes) -> bytes:
    """A long file may show its encoding only near the end."""
    first = None if data.isascii() else re.search(rb"[\x00\x80-\xff]", data)
    return data[max(0, first.start() - 8192) :] if first and first[0] != b"\0" else data


def overwritten(document: Document, content: str) -> Change:
    content = valid_unicode(content)
    if document.encoding.bom:
        content = content.removeprefix("\ufeff")
    if document.ending.search(document.text):
        content = _restyled(document, document.text, _ENDING.sub("\n", content), document.usual_ending)
    return _checked(document, [(0, len(document.text), content)])


def edited(document: Document, old: str, new: str, every: bool) -> Change:
    old, new = (_ENDING.sub("\n", valid_unicode(text)) for text in (old, new))
    if not old:
        raise ToolError("`old` is empty. Give text that is in the file, or use write_file to set all of it.")
    if old == new:
        raise ToolError("`old` and `new` are the same, so there is nothing to change.")
    usual, edits = document.usual_ending, []
    for start, end in find(document.name, readable(document.text), document.ending, old, every):
        was = document.text[start:end]
        local = document.ending.search(document.text, start, end + 2000) if "\n" in new else None
        edits.append((start, end, _restyled(document, was, new, local[0] if local else usual)))
    return _checked(document, edits)


def _restyled(document: Document, was: str, new: str, ending: str) -> str:
    """`new` with the file's line endings. A line that stays keeps its own, and any bytes that did not decode."""
    kept: defaultdict[str, deque[str]] = defaultdict(deque)
    start = 0
    for found in document.ending.finditer(was):
        kept[readable(was[start : found.start()])].append(was[start : found.end()])
        start = found.end()
    *lines, rest = new.split("\n")
    whole = "".join(kept[line].popleft() if kept.get(line) else line + ending for line in lines)
    return whole + (was[start:] if rest == readable(was[start:]) else rest)


def _checked(document: Document, edits: list[tuple[int, int, str]]) -> Change:
    """Splices into the file's own bytes, since some encodings have two spellings of one character."""
    encoding, text = document.encoding, document.text
    chunks, pieces = [], []
    index = offset = 0
    for start, end, new in edits:
        lead = offset + len(encoding.encode(text[index:start]))
        chunks += [document.body[offset:lead], _encoded(document, new)]
        pieces += [text[index:start], new]
        index, offset = end, lead + len(encoding.encode(text[start:end]))
    body, expected = b"".join([*chunks, document.body[offset:]]), "".join([*pieces, text[index:]])
    if encoding.decode(body) != expected:
        raise ToolError(f"{document.name} would not read back as written in {encoding.codec}. {_CONVERT}")
    change = Change(document, body, document.plain(text), document.plain(expected), len(edits))
    _refuse_artefacts(change)
    return change


def _encoded(document: Document, text: str) -> bytes:
    try:
        return document.encoding.encode(text)
    except UnicodeEncodeError as error:
        codec, lacking = document.encoding.codec, text[error.start]
        raise ToolError(f"{document.name} is saved as {codec}, which cannot hold {lacking!r}. {_CONVERT}") from None


def _refuse_artefacts(change: Change) -> None:
    """What we add to a file's text when we show it must not be saved in place of the real thing."""
    around = "Nothing was written. Use edit_file, with `old` and `new` that stop short of it on either side."
    for pattern, meaning in ((_MASK, "a secret that is hidden from you"), (OMISSION, "text that you were not shown")):
        if added := Counter(pattern.findall(change.after)) - Counter(pattern.findall(change.before)):
            raise ToolError(f"{next(iter(added))} is not the file's text: it stands for {meaning}. {around}")
    if "\t" in change.after and not _NUMBERED.search(change.before):
        lines = change.before.split("\n")
        numbered = [(int(number), line) for number, line in _NUMBERED.findall(change.after) if line.strip()]
        if len(numbered) > 1 and any(lines[number - 1 : number] == [line] for number, line in numbered):
            raise ToolError(
                "The new text has read_file's line numbers in it, so nothing was written. Send it without them. "
                "If the file really is to be numbered, use the shell."
            )
