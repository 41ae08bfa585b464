"""What an editor sends as a prompt: the task, and files to attach."""

import base64
import mimetypes
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from acp import schema

from tenure.core.errors import InputError


def unpack(blocks: Sequence[object], folder: Path) -> tuple[str, dict[Path, str]]:
    """Writes what is embedded into `folder`. Returns the task, and each file with the name that the editor gave it."""
    words, files = list[str](), dict[Path, str]()

    def keep(name: str, data: bytes) -> None:
        path = folder / str(len(files)) / (PurePosixPath(name).name.strip(".").replace("\0", "")[-60:] or "file")
        path.parent.mkdir()
        path.write_bytes(data)
        files[path] = name
        words.append(name)

    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ResourceContentBlock():
                words.append(_named(block.uri))
            case schema.ImageContentBlock():
                keep(f"image{mimetypes.guess_extension(block.mime_type) or ''}", _decoded(block.data))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as text):
                keep(_named(text.uri), text.text.encode(errors="replace"))
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as blob):
                keep(_named(blob.uri), _decoded(blob.blob))
            case _:
                raise InputError("Tenure takes text, images and files, but no audio.")
    return " ".join(each.strip(" ") for each in words), files


def _named(uri: str) -> str:
    if not uri.startswith("file://"):
        return uri
    parts = urlsplit(uri)
    return unquote(parts.path) + f"#{parts.fragment}" * bool(parts.fragment)


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data)
    except ValueError:
        raise InputError("An attachment is not valid base64.") from None
