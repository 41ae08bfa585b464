"""Checks an image before it joins a conversation, where one that a provider rejects would fail every later turn."""

import base64
import io
import logging
import warnings
import zlib
from typing import BinaryIO

import PIL.Image
import PIL.ImageOps
from PIL.ExifTags import Base

from tenure.core.errors import ToolError
from tenure.core.messages import Image

MAX_SIDE = 2000
MAX_BYTES = 3_700_000  # under 5 MB as base64
MAX_MEGAPIXELS = 80

# Named, because for some other formats Pillow starts a program.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "ICO", "AVIF")


def load_image(file: BinaryIO, name: str) -> tuple[Image, str]:
    """The image as a PNG or JPEG that every provider takes, and a description."""
    # What matters is raised, and the rest would litter the user's terminal.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    logging.getLogger("PIL").setLevel(logging.CRITICAL)
    file.seek(0)
    data = _without_damaged_notes(file.read())
    try:
        source = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
        if source.width * source.height > MAX_MEGAPIXELS * 1_000_000:
            raise PIL.Image.DecompressionBombError
        frames = getattr(source, "n_frames", 1)
        source.load()
        as_it_is = (
            source.format in ("PNG", "JPEG")
            and source.mode in ("RGB", "L")
            and frames == 1
            and max(source.size) <= MAX_SIDE
            and len(data) <= MAX_BYTES
            and source.getexif().get(Base.Orientation, 1) == 1
        )
        picture = source if as_it_is else _flattened(PIL.ImageOps.exif_transpose(source))
    except PIL.Image.DecompressionBombError:
        raise ToolError(f"{name} is over the limit of {MAX_MEGAPIXELS} megapixels. Scale it down first.") from None
    except Exception as error:  # each format's decoder fails in its own way
        cause = "its header is not valid" if isinstance(error, PIL.UnidentifiedImageError) else error
        raise ToolError(f"{name} is a damaged image ({cause}). Export it again as PNG or JPEG.") from None

    about = f"{source.format} image, {picture.width}x{picture.height}"
    kind = "JPEG" if source.format in ("JPEG", "MPO") else "PNG"
    if not as_it_is:
        size = picture.size
        kind, data = _fitted(picture, kind)
        about += f", scaled to {picture.width}x{picture.height}" * (picture.size != size)
        about += f", first of {frames} frames" * (frames > 1)
    return Image(f"image/{kind.lower()}", base64.b64encode(data).decode()), about


def _without_damaged_notes(data: bytes) -> bytes:
    """Viewers skip an optional chunk of a PNG whose checksum is wrong, but Pillow refuses the file."""
    if not data.startswith(b"\x89PNG"):
        return data
    kept, at = [data[:8]], 8
    while at < len(data) and data[at + 4 : at + 8] != b"IDAT" and len(kept) < 1000:
        chunk = data[at : at + 12 + int.from_bytes(data[at : at + 4])]
        damaged = chunk[4:5].islower() and zlib.crc32(chunk[4:-4]).to_bytes(4) != chunk[-4:]
        kept.append(b"" if damaged else chunk)
        at += len(chunk)
    return b"".join([*kept, data[at:]])


def _flattened(picture: PIL.Image.Image) -> PIL.Image.Image:
    if picture.mode.startswith("I;16"):
        # A plain conversion would clip 16-bit greys to white.
        return picture.convert("I").point(lambda level: level / 257).convert("L")
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    # Providers differ on what lies behind a transparent pixel, and dark text on black is lost.
    white = PIL.Image.new("RGBA", picture.size, "white")
    return PIL.Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB")


def _fitted(picture: PIL.Image.Image, kind: str) -> tuple[str, bytes]:
    """Shrinks `picture` in place until it is within both limits."""
    side = MAX_SIDE
    while True:
        picture.thumbnail((side, side), PIL.Image.Resampling.LANCZOS)
        saved = io.BytesIO()
        picture.save(saved, kind, quality=85)
        if saved.tell() <= MAX_BYTES:
            return kind, saved.getvalue()
        side = side * 3 // 4 if kind == "JPEG" else side
        kind = "JPEG"
