"""Writes ruled tables as a PDF. Courier is built into every reader and has one width, so nothing need be measured."""

from collections.abc import Sequence
from dataclasses import dataclass

_LEFT, _TOP, _LINE, _LETTER = 56, 760, 18, 6  # points


@dataclass(frozen=True)
class Page:
    title: str
    rows: Sequence[Sequence[str]]  # the last column is set flush right
    notes: Sequence[str]


def write_pdf(pages: Sequence[Page]) -> bytes:
    rows = [row for page in pages for row in page.rows]
    widths = [(max(map(len, column)) + 2) * _LETTER for column in zip(*rows, strict=True)]
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Courier /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        drawing, paper = _drawing(page, widths), "/MediaBox [0 0 595 842] /Resources << /Font << /F 3 0 R >> >>"
        objects.append(f"<< /Type /Page /Parent 2 0 R {paper} /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream")
    body, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + index + trailer).encode("cp1252")


def _drawing(page: Page, widths: Sequence[int]) -> str:
    marks, y = ["0.5 w", _text(_LEFT, _TOP + _LINE, page.title)], _TOP
    for row in page.rows:
        x, y = _LEFT, y - _LINE
        for place, (cell, width) in enumerate(zip(row, widths, strict=True), 1):
            indent = width - (len(cell) + 1) * _LETTER if place == len(row) else _LETTER
            marks += [f"{x} {y} {width} {_LINE} re S", _text(x + indent, y + 6, cell)]
            x += width
    marks += [_text(_LEFT, y - _LINE * place, note) for place, note in enumerate(page.notes, 1)]
    return "\n".join(marks)


def _text(x: int, y: int, text: str) -> str:
    escaped = text.replace("\\", r"\\").replace("(", r"\(").replace(")", r"\)")
    return f"BT /F 10 Tf {x} {y} Td ({escaped}) Tj ET"
