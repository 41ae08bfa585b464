"""Works out how a text file was saved, so that it can be read, and written back the same way."""

import codecs
import io
import re
from dataclasses import dataclass
from typing import BinaryIO

SAMPLE_BYTES = 256 * 1024

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-8": codecs.BOM_UTF8,
}
_CONTROLS = bytes([*range(7), *range(14, 26), *range(28, 32)])  # without those that terminals and DOS put in text
_STRAY = re.compile("[\udc80-\udcff]")
_JOINERS = "\u2019\u2018\u2013\u2014\u2026\xb7\xb4\xa0\xad"  # apostrophes, dashes and the like
_LATIN = ("cp1252", "cp1250", "mac_roman", "cp850")
_OTHER_SCRIPTS = ("cp932", "gb18030", "cp949", "big5", "euc_jp", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256")


@dataclass(frozen=True)
class Encoding:
    codec: str = "utf-8"
    bom: bytes = b""
    separator: str = "\n"  # CR only in a file with no LF, so that line numbers agree with other programs'

    @property
    def wide(self) -> bool:
        return self.codec.startswith(("utf-16", "utf-32"))

    def decode(self, data: bytes) -> str:
        """Without loss: a byte that the codec lacks becomes a lone surrogate, which `encode` turns back."""
        return data.decode(self.codec, "surrogatepass" if self.wide else "surrogateescape")

    def encode(self, text: str) -> bytes:
        return text.encode(self.codec, "surrogatepass" if self.wide else "surrogateescape")

    def reader(self, file: BinaryIO) -> io.TextIOWrapper:
        """The file's text from its start, with line endings as they are. Closing it closes the file."""
        file.seek(len(self.bom))
        return io.TextIOWrapper(file, self.codec, "replace" if self.wide else "surrogateescape", self.separator)

    def plain(self, text: str) -> str:
        """Decoded text as a model should see it."""
        return readable(text.replace("\r\n", "\n").replace(self.separator, "\n"))


def readable(text: str) -> str:
    """Show each undecodable byte as the one Windows-1252 character that it most likely was."""
    if text.isascii():
        return text
    return _STRAY.sub(lambda stray: bytes([ord(stray[0]) - 0xDC00]).decode("cp1252", "replace"), text)


def detect(data: bytes) -> Encoding | None:
    """The encoding of a file that starts with `data`, or None if it is not text."""
    sample = data[:SAMPLE_BYTES]
    marked = next((codec for codec, mark in _MARKS.items() if sample.startswith(mark)), None)
    codec = marked or _unmarked(sample)
    if codec is None:
        return None
    only_cr = b"\r" in sample and "\n" not in sample.decode(codec, "ignore")
    return Encoding(codec, _MARKS[marked] if marked else b"", "\r" if only_cr else "\n")


def text_of(data: bytes) -> str | None:
    """A whole file as it reads, however it was saved. None if it is not text."""
    if not (encoding := detect(data)):
        return None
    return encoding.plain(data.removeprefix(encoding.bom).decode(encoding.codec, "replace"))


def _unmarked(sample: bytes) -> str | None:
    start = sample[:8192]
    controls = len(start) - len(start.translate(None, _CONTROLS))
    # Exports and logs do hold the odd NUL.
    if b"\0" in start and (controls > 1 + len(start) // 500 or "\ufffd" in start.decode(errors="replace")[:-1]):
        return _unmarked_utf16(start)
    if controls > 2 + len(start) // 20:
        return None
    if sample.isascii():
        return "utf-8"
    # Only a full sample can end in the middle of a character.
    text, _ = codecs.utf_8_decode(sample, "surrogateescape", len(sample) < SAMPLE_BYTES)
    strays = len(_STRAY.findall(text))
    sound = len(text) - len(text.encode("ascii", "ignore")) - strays
    return "utf-8" if sound >= strays else _legacy(sample)


def _unmarked_utf16(sample: bytes) -> str | None:
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if max(even, odd) < max(2, len(sample) // 8) or min(even, odd) > max(even, odd) // 8:
        return None
    codec = "utf-16-be" if even > odd else "utf-16-le"
    return None if re.search("[\0-\x08\x0e-\x19\ufffd]", sample.decode(codec, "replace")[:-1]) else codec


def _legacy(sample: bytes) -> str:
    """Statistics mislead on short text, so the commonest cases are settled by what they look like."""
    lines = sample.splitlines()[: -1 if len(sample) == SAMPLE_BYTES else None] or [sample]
    evidence = b"\n".join(line for line in lines if not line.isascii())[:20_000]
    japanese = evidence.decode("cp932", "replace")[:-1]
    kana = len(re.findall("[ぁ-ヶ]", japanese))
    if "\ufffd" not in japanese and kana * 10 > len(re.findall(r"[^\0-\x7f]", japanese)):
        return "cp932"

    # Latin scripts have an accent here and there. In others, whole words are outside ASCII.
    runs = re.findall(rb"[\x80-\xff]+", evidence)
    if sum(len(run) for run in runs if len(run) > 2) * 2 < sum(map(len, runs)):
        handicap = 1 + len(runs) // 50  # the first is by far the commonest
        return min(
            _LATIN, key=lambda codec: _oddities(evidence.decode(codec, "replace")) + handicap * (codec != _LATIN[0])
        )

    from charset_normalizer import from_bytes

    best = from_bytes(evidence, cp_isolation=[*_OTHER_SCRIPTS, _LATIN[0]], preemptive_behaviour=False).best()
    return best.encoding if best else _LATIN[0]


def _oddities(text: str) -> int:
    """How often a word holds what a wrong code page puts there: a symbol, a capital, or an unused byte."""
    inner = re.findall(r"(?<=[a-z])[^\0-\x7f](?=[a-z])", text)
    return text.count("\ufffd") + sum(not (each.islower() or each in _JOINERS) or each in "ìª" for each in inner)
