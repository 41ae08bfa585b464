"""Paths as users type them. Path's own methods raise RuntimeError for `~nobody`, and for a loop of links."""

import os
from pathlib import Path


def expanded(path: str | Path) -> Path:
    """As in a shell, a `~` that names no user stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def resolved(path: str | Path) -> Path:
    """Expanded, absolute, and with its links followed as far as they lead."""
    return Path(os.path.realpath(expanded(path)))
