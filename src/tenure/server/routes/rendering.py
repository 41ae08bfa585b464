"""Markdown as the web UI shows it."""

from dataclasses import dataclass

from fastapi import APIRouter
from pydantic import Field

from tenure.core.errors import InputError
from tenure.server import rendering
from tenure.server.shapes import Body

MOST_CHARACTERS = 200_000

router = APIRouter(prefix="/api/render", tags=["rendering"])


class Texts(Body):
    texts: list[str] = Field(max_length=100, description=f"Up to {MOST_CHARACTERS:,} characters in all.")


@dataclass(frozen=True)
class Rendered:
    html: list[str]


@router.post("")
def render(given: Texts) -> Rendered:
    """Turn Markdown into HTML that can run nothing and load nothing. It reads and changes nothing of yours."""
    if (size := sum(map(len, given.texts))) > MOST_CHARACTERS:
        raise InputError(f"That is {size:,} characters. Send up to {MOST_CHARACTERS:,} at a time.")
    return Rendered([rendering.render(text) for text in given.texts])
