"""What a `.tenure` folder would have Tenure do: its hooks, their scripts, and its config."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tenure.app.yamlfile import read_text
from tenure.core.errors import InputError, TenureError
from tenure.skills.bundle import Bundle

HOOKS, CONFIG, SCRIPTS = "hooks.yaml", "config.yaml", "hooks"


@dataclass(frozen=True)
class OwnFiles:
    """Read once, so that what runs is what was trusted."""

    folder: Path
    hooks: str
    config: str
    scripts: Bundle

    @cached_property
    def digest(self) -> str:
        scripts = sorted((name, hashlib.sha256(file.data).hexdigest()) for name, file in self.scripts.items())
        return hashlib.sha256(ascii((self.hooks, self.config, scripts)).encode()).hexdigest()

    def listing(self) -> str:
        """For the person who is asked to trust them."""
        texts = {HOOKS: self.hooks, CONFIG: self.config}
        texts |= {f"{SCRIPTS}/{name}": file.text or f"({len(file.data):,} bytes)" for name, file in self.scripts.items()}
        shown = ((name, text.strip().replace("\n", "\n    ")) for name, text in texts.items() if text)
        return "\n".join(f"{self.folder / name}:\n    {text}" for name, text in shown)


def read(folder: Path, *, config: bool = True) -> OwnFiles | None:
    hooks, settings = _text(folder / HOOKS), _text(folder / CONFIG) if config else ""
    if not (hooks or settings):
        return None
    if not (hooks and (folder / SCRIPTS).is_dir()):
        return OwnFiles(folder, hooks, settings, {})
    from tenure.skills import folders

    try:
        return OwnFiles(folder, hooks, settings, folders.read(folder / SCRIPTS))
    except TenureError as error:
        raise InputError(f"{folder / SCRIPTS} is read as a skill's folder is, and cannot be. {error}") from None


def _text(path: Path) -> str:
    if not os.path.lexists(path):
        return ""
    if not path.is_file():  # reading a pipe would never end
        raise InputError(f"{path} is not a file, or is a broken link. Mend or remove it.")
    return read_text(path) or ""
