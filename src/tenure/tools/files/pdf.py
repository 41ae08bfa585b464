"""A PDF's text, page by page, with its tables in place."""

import io
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, BinaryIO

import pdfplumber
from pdfminer.pdfdocument import PDFEncryptionError
from pdfplumber.page import Page

from tenure import extras
from tenure.core.errors import InputError, ToolError, brief
from tenure.tools.files.layout import Box, lines_of, markdown, with_tables
from tenure.tools.files.ocr import Recogniser, recogniser

SECONDS = 30  # after which no further page is begun

_RENDERING = threading.Lock()  # PDFium crashes if two threads are inside it


@dataclass(frozen=True)
class Pages:
    text: str
    last: int
    total: int


def read_pages(
    file: BinaryIO, name: str, *, first: int, count: int, budget: int, announce: Callable[[str], None] | None = None
) -> Pages:
    """Up to `count` pages from number `first`, as far as they fit in `budget` bytes."""
    # pdfminer logs every oddity that it gets past, which would land in the user's terminal.
    for library in ("pdfminer", "pdfplumber"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    file.seek(0)
    try:
        pages = pdfplumber.open(io.BytesIO(file.read())).pages
    except Exception as error:  # a damaged file can raise nearly anything from the parser
        if any(isinstance(cause, PDFEncryptionError) for cause in (error, *error.args)):
            raise ToolError(f"{name} is an encrypted PDF. A copy without the password is needed.") from None
        raise ToolError(f"{name} is a damaged PDF ({brief(error)}). A fresh copy is needed.") from None
    if not pages:
        raise ToolError(f"{name} is a damaged PDF (it has no pages). A fresh copy is needed.")
    if first > len(pages):
        raise ToolError(f"{name} ends at page {len(pages)}. For a PDF, offset and limit count pages.")

    @cache
    def ocr() -> Recogniser | str:
        try:
            extras.require("ocr", announce)
            return recogniser()
        except (InputError, ImportError) as error:
            return str(error)

    parts, faults = _within(pages[first - 1 : first - 1 + count], len(pages), budget, ocr)
    if len(faults) == len(parts) == len(pages):
        raise ToolError(f"{name} has no page that can be read. {faults[0]}")
    return Pages("\n\n".join(parts), first + len(parts) - 1, len(pages))


def _within(
    pages: list[Page], total: int, budget: int, ocr: Callable[[], Recogniser | str]
) -> tuple[list[str], list[str]]:
    parts: list[str] = []
    faults: list[str] = []
    deadline = time.monotonic() + SECONDS
    for page in pages:
        fault = ""
        try:
            text = _text(page, ocr)
        except ToolError as error:
            fault = str(error)
        except Exception as error:  # as above, and one bad page should not cost the rest
            fault = f"The page is damaged ({brief(error)})."
        page.close()
        part = f"--- Page {page.page_number} of {total} ---\n" + (f"[{fault}]" if fault else text or "[No text]")
        data = part.encode(errors="replace")
        if len(data) > budget:
            if parts:
                break
            part = data[:budget].decode(errors="ignore") + "\n[The rest of this page is too long to show.]"
        parts.append(part)
        faults += [fault] if fault else []
        budget -= len(data)
        if time.monotonic() > deadline:
            break
    return parts, faults


def _text(page: Page, ocr: Callable[[], Recogniser | str]) -> str:
    text = _embedded_text(page)
    if not _is_scan(page, text):
        return text
    recognise = ocr()
    if isinstance(recognise, str):
        if text:
            return f"{text}\n[The rest of the page is a picture. {recognise}]"
        raise ToolError(f"The page is a scan. {recognise}")
    with _RENDERING:
        picture = page.to_image(resolution=72 * 2000 / max(page.width, page.height), antialias=True).original
    seen = "\n".join(line.text for line in lines_of(recognise(picture)))
    return f"[Read by OCR, which can misread characters]\n{seen}" if len(seen) > len(text) else text


def _is_scan(page: Page, text: str) -> bool:
    if not text:
        return bool(page.images or page.curves)  # letters may be drawn as outlines
    # Scanners and fax software stamp a line of real text on the picture.
    pictured = sum(image["width"] * image["height"] for image in page.images)
    return len(text) < 100 and bool(pictured > page.width * page.height / 2)


def _embedded_text(page: Page) -> str:
    tables: list[Box] = []
    for table in sorted(page.find_tables(), key=lambda table: table.bbox[1] - table.bbox[3]):
        rows = table.extract(x_tolerance_ratio=0.15)
        nested = any(_holds(outer, *table.bbox) for outer in tables)
        # A frame around a paragraph is not a table.
        if not nested and sum(map(any, rows)) > 1 and any(sum(map(bool, row)) > 1 for row in rows):
            tables.append(Box(f"\n{markdown(rows)}\n", *table.bbox))
            page = page.filter(_outside([Box("", *cell) for cell in table.cells]))
    words = page.extract_words(x_tolerance_ratio=0.15, use_text_flow=True)
    boxes = [Box(word["text"], word["x0"], word["top"], word["x1"], word["bottom"]) for word in words]
    return with_tables(lines_of(boxes), tables)


def _outside(cells: list[Box]) -> Callable[[dict[str, Any]], bool]:
    return lambda item: not any(_holds(cell, item["x0"], item["top"], item["x1"], item["bottom"]) for cell in cells)


def _holds(box: Box, left: float, top: float, right: float, bottom: float) -> bool:
    return box.left <= (left + right) / 2 < box.right and box.top <= (top + bottom) / 2 < box.bottom
