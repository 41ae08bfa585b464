"""How a request names the uploads that it uses as files."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from tenure.app import uploads
from tenure.app.system import System
from tenure.core.errors import InputError
from tenure.server.shapes import Body

UploadId = Annotated[str, Field(max_length=64, description="From `POST /api/uploads`. It is used up.")]


class Parcel(Body):
    upload: UploadId
    path: str | None = Field(
        default=None, max_length=255, description="Relative to the other files. By default, its name."
    )


Parcels = Annotated[list[Parcel], Field(max_length=uploads.MOST_FILES)]


def by_path(me: System, parcels: Iterable[Parcel], below: str = "") -> dict[str, str]:
    """What `received` takes. Blocks."""
    found: dict[str, str] = {}
    for each in parcels:
        path = each.path or uploads.path_of(me, each.upload).name
        if found.setdefault(below + path, each.upload) != each.upload:
            raise InputError(f"Two of the files are named {path[:80]!a}. Rename one.")
    return found
