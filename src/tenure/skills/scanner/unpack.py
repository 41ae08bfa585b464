"""Turns a skill's files into text: decodes them, opens archives in memory, and takes the strings out of binaries."""

import bz2
import gzip
import io
import json
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, NamedTuple

from tenure.core.encoding import detect, text_of
from tenure.skills.scanner.finding import Finding

MAX_UNPACKED = 20_000_000  # bytes, from all of a skill's archives together
MAX_MEMBERS = 2000
MAX_DEPTH = 3

_PROGRAMS = (b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_SEALED = (b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd", b"MSCF\0", b"Salted__")
_STREAMS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    b"BZh91AY": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}
_FORMAT_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error)
_DAMAGED = (OSError, EOFError, ValueError, OverflowError, RuntimeError, *_FORMAT_ERRORS)
_PICKLED_CALL = rb"(?s)(posix|os|nt|subprocess|builtins).{1,4}(system|[pP]open|exec|eval|run)"


class Text(NamedTuple):
    path: str  # ARCHIVE!MEMBER inside an archive
    text: str
    is_binary: bool = False


@dataclass
class Allowance:
    size: int = MAX_UNPACKED
    members: int = MAX_MEMBERS

    def read(self, file: IO[bytes] | io.BufferedIOBase) -> bytes:
        data = file.read(max(self.size, 0) + 1)
        self.size, self.members = self.size - len(data), self.members - 1
        if self.size < 0 or self.members < 0:
            raise ValueError("too much to unpack")
        return data


def unpack(path: str, data: bytes, allowance: Allowance, depth: int = 0) -> Iterator[Text | Finding]:
    try:
        members = list(_members(data, allowance))
    except _DAMAGED:
        members = []
        yield Finding(path, 0, "obfuscation", "block", "is an archive that is encrypted, damaged or too big to check")
    if data.startswith(_SEALED) or (members and depth == MAX_DEPTH):
        yield Finding(path, 0, "obfuscation", "block", "is packed in a way that cannot be checked")
    elif members:
        for name, content in members:
            if re.search(r"^[/\\]|(^|[/\\])\.\.([/\\]|$)", name):
                yield Finding(path, 0, "destruction", "block", "unpacks to a place outside its own folder")
            yield from unpack(f"{path}!{name}", content, allowance, depth + 1)
    else:
        yield from _texts(path, data)


def _members(data: bytes, allowance: Allowance) -> Iterator[tuple[str, bytes]]:
    stream = next((opener for mark, opener in _STREAMS.items() if data.startswith(mark)), None)
    if stream:
        data = allowance.read(stream(io.BytesIO(data)))
    if data[257:262] == b"ustar" and b"\0" in data[:257]:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
            for member in tar:
                file = tar.extractfile(member) if member.isfile() else None
                leaves = member.linkname.startswith("/") or member.linkname.count("../") > member.name.count("/")
                yield member.linkname if leaves else member.name, allowance.read(file or io.BytesIO())
    elif stream:
        yield "content", data
    elif data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for entry in archive.infolist():
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("zipfile puts no bound on what other methods inflate to")
                yield entry.filename, allowance.read(archive.open(entry))


def _texts(path: str, data: bytes) -> Iterator[Text | Finding]:
    text = text_of(data)
    if text is not None:
        yield Text(path, _cells(text) if path.endswith(".ipynb") else text)
    elif data.startswith(_PROGRAMS) or path.lower().endswith((".pyc", ".pyo")):
        yield Finding(path, 0, "supply-chain", "block", "is a compiled program, which cannot be checked")
    elif data.startswith(b"\0asm"):
        yield Finding(path, 0, "supply-chain", "warn", "is WebAssembly, which cannot be checked")
    elif data.startswith(b"\x80") and re.search(_PICKLED_CALL, data):
        yield Finding(path, 0, "supply-chain", "block", "is a pickle that runs a command when it is loaded")
    encoding = detect(data)
    if not encoding or encoding.wide:  # a shell runs the ASCII in a file, whatever its first bytes claim
        strings = b"\n".join(re.findall(rb"[\t -~]{8,}", data)).decode()
        yield Text(f"{path}!bytes" if encoding else path, strings, is_binary=True)


def _cells(notebook: str) -> str:
    """The notebook as it is, and then its cells' sources as they run."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        return "\n".join([notebook, *("".join(cell["source"]) for cell in json.loads(notebook)["cells"])])
    return notebook
