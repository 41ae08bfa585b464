"""The `database_url` of config.yaml, which says where a home's database is and so belongs to no backup."""

import json
import os
import re
from pathlib import Path

from tenure.app import atomic, yamlfile
from tenure.core.errors import InputError

CONFIG = "config.yaml"
_KEY = "database_url"


def in_file(home: Path) -> str:
    """Whatever else is wrong with the file, since a restore may be how that gets mended."""
    try:
        return _in(home / CONFIG, yamlfile.read_text(home / CONFIG) or "")
    except InputError:
        if re.search(rb"(?i)database.?url", (home / CONFIG).read_bytes().replace(b"\0", b"")):
            raise
        return ""


def in_force(home: Path) -> str:
    return os.environ.get("TENURE_DATABASE_URL", "").strip() or in_file(home)


def with_url(path: Path, text: str, url: str) -> str:
    """The same settings and comments, with another address or none."""
    kept = re.sub(r"""(?im)^["']?database[ _-]?url["']? *:.*\n?(?:[ \t]+\S.*\n?)*""", "", text)
    new = kept.rstrip("\n") + "\n" * bool(kept.strip()) + f"{_KEY}: {json.dumps(url)}\n" * bool(url)
    had = _settings(path, text)
    try:
        if _settings(path, new) == {key: had[key] for key in had if key != _KEY} | ({_KEY: url} if url else {}):
            return new
    except InputError:
        pass
    raise InputError(f"{_KEY} cannot be set in {path}. Write that file with each key at the start of a line.")


def store(home: Path, url: str) -> None:
    if in_file(home) != url:
        (path := home / CONFIG).touch()
        path.chmod(0o600)  # it may hold a password
        atomic.rewrite(path, lambda text: with_url(path, text, url))


def _in(path: Path, text: str) -> str:
    return str(_settings(path, text).get(_KEY) or "").strip()


def _settings(path: Path, text: str) -> dict[str, object]:
    document = yamlfile.parse(path, text)
    found = yamlfile.with_plain_keys(document, (), document.data or {})
    return found if isinstance(found, dict) else {}
