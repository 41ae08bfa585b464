"""What a response holds, as a model can read it, a part at a time."""

import io
import re
from dataclasses import dataclass

from tenure.core.encoding import detect
from tenure.core.errors import ToolError
from tenure.core.messages import Image
from tenure.core.text import counted, one_line, size_of, valid_unicode
from tenure.tools.web.network import Response
from tenure.tools.web.urls import LONGEST_URL, Url

MAX_CHARS = 30_000
MAX_PAGES = 20

_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_DECLARATION = re.compile(r"<(?:meta|\?xml)\s[^<>]*>", re.IGNORECASE)
_HTML = re.compile(r"\s*<(?:!doctype html|html|head|body)", re.IGNORECASE)
# Pages labelled with the first are written in the second, which is what browsers read them as.
_SUPERSETS = {
    "iso-8859-1": "cp1252",
    "latin1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc-kr": "cp949",
}


@dataclass(frozen=True)
class Page:
    url: Url
    content: str | bytes  # bytes are a PDF, which is read only as far as it is shown
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Part:
    text: str
    note: str
    onward: int | None = None  # the offset of the next part


def read(url: Url, response: Response) -> Page:
    label = response.headers.get("content-type", "").lower()
    media, data = label.partition(";")[0].strip(), response.body
    if data.startswith(b"%PDF-") or (media == "application/pdf" and b"%PDF-" in data[:1024]):
        return Page(url, data)
    if media.startswith("image/") and media != "image/svg+xml":
        from tenure.tools.files.images import load_image

        image, about = load_image(io.BytesIO(data), str(url))
        return Page(url, about, (image,))
    text = _decoded(data, label)
    if text is None:
        kind = one_line(media) or "of no stated type"
        raise ToolError(f"{url} is a binary file ({kind}, {size_of(len(data))}). Download it with a command instead.")
    if media in ("text/html", "application/xhtml+xml") or (not media and _HTML.match(text)):
        from tenure.tools.web.markup import markdown

        text = markdown(text, str(url))
    return Page(url, text)


def part_of(page: Page, offset: int) -> Part:
    """`offset` is how many characters to skip, or in a PDF how many pages."""
    if isinstance(page.content, bytes):
        from tenure.tools.files.pdf import read_pages

        pages = read_pages(io.BytesIO(page.content), str(page.url), first=offset + 1, count=MAX_PAGES, budget=MAX_CHARS)
        onward = pages.last if pages.last < pages.total else None
        return Part(pages.text, f"pages {offset + 1}-{pages.last} of {pages.total}", onward)
    text, end = page.content, offset + MAX_CHARS
    if offset and offset >= len(text):
        raise ToolError(f"{page.url} ends at character {len(text)}, before offset {offset}.")
    if end < len(text):
        # A cut inside a URL would pass its first half off as a link.
        breaks = (text.rfind(mark, end - LONGEST_URL - 1, end) + 1 for mark in '\n "')
        end = next(filter(None, breaks), end)
        return Part(text[offset:end], f"characters {offset}-{end} of {len(text)}", end)
    note = f"characters {offset}-{len(text)} of {len(text)}" if offset else counted(len(text), "character")
    return Part(text[offset:], text if page.images else note)


def is_charset(codec: str) -> bool:
    """Python has other codecs too, and punycode takes time by the square of the text's length."""
    return not re.search("(?i)puny|idna|escape", codec)


def _decoded(data: bytes, label: str) -> str | None:
    """By the byte-order mark, the header, the page's own declaration, or else the look of the bytes."""
    guess = detect(data)
    if guess is None:
        return None
    head = "" if "text/plain" in label or "json" in label else data[:4096].decode("latin-1")
    for name in () if guess.bom else _CHARSET.findall(" ".join([label, *_DECLARATION.findall(head)])):
        codec = _SUPERSETS.get(name.lower(), name.lower())
        # Servers add a Latin label by default, and Latin text is next to never valid UTF-8.
        if (codec == "cp1252" and guess.codec == "utf-8") or (codec.startswith(("utf-16", "utf-32")) != guess.wide):
            break
        if not is_charset(codec):
            continue
        try:
            return valid_unicode(data.decode(codec)).replace("\r\n", "\n")
        except (LookupError, ValueError):
            continue  # the label is wrong
    return valid_unicode(guess.plain(guess.decode(data[len(guess.bom) : len(data) - len(data) % 2 * guess.wide])))
