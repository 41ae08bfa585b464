"""Changes a small settings file so that neither a crash nor another process loses anything."""

import fcntl
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tenure.app.yamlfile import LARGEST_FILE, read_text


def rewrite(
    path: Path, change: Callable[[str], str], largest: int = LARGEST_FILE, record: Callable[[], None] = lambda: None
) -> None:
    """`record` is called once only the renaming is left, so that no change goes without its entry in the trail."""
    path = path.resolve()  # people keep their settings as links into a dotfiles repository
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        text, draft = change(read_text(path, largest) or ""), path.with_name(f".{path.name}.new")
        try:
            with draft.open("w", encoding="utf-8") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            record()
            draft.replace(path)
        except OSError as error:
            error.filename = error.filename or str(path)  # a failed write names none
            raise
        finally:
            with suppress(OSError):
                draft.unlink()
    finally:
        os.close(folder)
