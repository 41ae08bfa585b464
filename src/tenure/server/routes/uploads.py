"""Files for a message."""

from fastapi import APIRouter, UploadFile

from tenure.app import uploads
from tenure.server.access import Me

router = APIRouter(prefix="/api/uploads", tags=["conversations"])


@router.post("", status_code=201)
def upload(me: Me, file: UploadFile) -> uploads.Upload:
    """Keep a file for a day. A message that names its id attaches it, and copies it to `uploads/` in the workspace."""
    return uploads.keep(me, file.filename or "", file.file)


@router.delete("/{upload}", status_code=204)
def discard(me: Me, upload: str) -> None:
    """Drop one that was not sent."""
    uploads.remove(me, upload)
