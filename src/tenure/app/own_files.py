"""What a `.tenure` folder would have Tenure do: its hooks, their scripts, and its config."""

import hashlib
import os
import stat
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from tenure.app.yamlfile import read_text
from tenure.core.errors import InputError
from tenure.skills.bundle import Bundle, File, is_litter

HOOKS, CONFIG, SCRIPTS = "hooks.yaml", "config.yaml", "hooks"
MOST_SCRIPTS, LARGEST_SCRIPTS = 100, 2_000_000  # files, and bytes in all


@dataclass(frozen=True)
class OwnFiles:
    """Read once, so that what runs is what was trusted."""

    folder: Path
    hooks: str
    config: str
    scripts: Bundle
    outdated: bool = False  # the folder has changed since these were trusted, so only what restrains still counts

    @cached_property
    def digest(self) -> str:
        scripts = sorted((name, hashlib.sha256(e.data).hexdigest(), e.executable) for name, e in self.scripts.items())
        return hashlib.sha256(ascii((self.hooks, self.config, scripts)).encode()).hexdigest()

    def bundle(self) -> Bundle:
        texts = {HOOKS: File(self.hooks.encode()), CONFIG: File(self.config.encode())}
        return texts | {f"{SCRIPTS}/{name}": file for name, file in self.scripts.items()}

    def listing(self) -> str:
        """For the person who is asked to trust them."""
        texts = {name: file.text or f"({len(file.data):,} bytes)" for name, file in self.bundle().items() if file.data}
        shown = ((name, text.strip().replace("\n", "\n    ")) for name, text in texts.items())
        return "\n".join(f"{self.folder / name}:\n    {text}" for name, text in shown)


def read(folder: Path, *, of_home: bool = False) -> OwnFiles | None:
    """The home's config is read elsewhere, and only its scripts may be links."""
    hooks, config = _text(folder / HOOKS), "" if of_home else _text(folder / CONFIG)
    if not (hooks or config):
        return None
    try:
        return OwnFiles(folder, hooks, config, _scripts(folder / SCRIPTS, of_home) if hooks else {})
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _scripts(top: Path, links: bool) -> Bundle:
    found: dict[str, File] = {}
    paths, size = [top] if os.path.lexists(top) else [], 0
    for path in paths:
        status = path.stat(follow_symlinks=links)
        size += status.st_size
        if len(paths) > MOST_SCRIPTS or size > LARGEST_SCRIPTS:
            raise InputError(f"{top} may hold {MOST_SCRIPTS} files and {LARGEST_SCRIPTS // 10**6} MB at most.")
        if stat.S_ISDIR(status.st_mode):
            paths += (each for each in islice(path.iterdir(), MOST_SCRIPTS + 1) if not is_litter(each.name))
        elif stat.S_ISREG(status.st_mode) and path != top:
            found[str(path.relative_to(top))] = File(path.read_bytes(), bool(status.st_mode & stat.S_IXUSR))
        else:
            raise InputError(f"{path} should be a plain {'folder' if path == top else 'file'}, and no link.")
    return dict(sorted(found.items()))


def _text(path: Path) -> str:
    if not os.path.lexists(path):
        return ""
    if not path.is_file():  # reading a pipe would never end
        raise InputError(f"{path} is not a file, or is a broken link. Mend or remove it.")
    return read_text(path) or ""
