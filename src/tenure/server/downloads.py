"""Answers that a browser saves as a file."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from fastapi.responses import StreamingResponse

CSV, JSON_LINES = "text/csv", "application/x-ndjson"
_AT_ONCE = 200  # pieces; each trip to a thread has a cost


def offering(*kinds: str) -> dict[str, Any]:
    """A route's arguments, so that OpenAPI describes it."""
    content = {kind: {"schema": {"type": "string"}} for kind in kinds}
    return {"response_class": StreamingResponse, "responses": {200: {"content": content}}}


def download(name: str, kind: str, pieces: Iterable[str]) -> StreamingResponse:
    """`name` is ours, and never a user's text."""

    def chunks(rest: Iterator[str]) -> Iterator[str]:
        while chunk := "".join(islice(rest, _AT_ONCE)):
            yield chunk

    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(chunks(iter(pieces)), media_type=kind, headers=headers)
