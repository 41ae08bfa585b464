"""Turns a file that the user sends with a task into an event."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from tenure.core.errors import InputError, ToolError
from tenure.core.events import Attached
from tenure.core.text import valid_unicode
from tenure.sandbox.boundary import open_file, real
from tenure.tools.files.disk import explained
from tenure.tools.files.reading import kind_of

MAX_CHARS = 200_000
MAX_PAGES = 100


def attach(path: Path, announce: Callable[[str], None] | None = None, resolved: Path | None = None) -> Attached:
    """Text, a PDF's text or an image. With someone to `announce` it to, OCR is installed when a scan needs it.

    `resolved` is where the path was found to lead, if that has been checked.
    """
    name = valid_unicode(str(path))
    try:
        with explained(name), open_file(resolved or real(path)) as file:
            return _attached(file, name, announce)
    except ToolError as error:
        raise InputError(f"Cannot attach: {error}") from None


def _attached(file: BinaryIO, name: str, announce: Callable[[str], None] | None) -> Attached:
    kind = kind_of(file, name)
    if kind == "image":
        from tenure.tools.files.images import load_image

        return Attached(name, images=(load_image(file, name)[0],))
    if kind == "pdf":
        from tenure.tools.files.pdf import read_pages

        pages = read_pages(file, name, first=1, count=MAX_PAGES, budget=MAX_CHARS, announce=announce)
        more = f"\n\n[Pages 1-{pages.last} of {pages.total}. {_read_on(pages.last + 1)}]"
        return Attached(name, pages.text + more * (pages.last < pages.total))
    with kind.reader(file) as reader:
        text, more = kind.plain(reader.read(MAX_CHARS)), reader.read(1)
    if not more:
        return Attached(name, text)
    if lines := text.count("\n"):
        return Attached(
            name, text[: text.rindex("\n") + 1] + f"[Lines 1-{lines} of a longer file. {_read_on(lines + 1)}]"
        )
    return Attached(name, f"{text}\n[Cut at {MAX_CHARS} characters, within line 1. Use search_files for the rest.]")


def _read_on(offset: int) -> str:
    return f"For the rest, call read_file with offset={offset}."
