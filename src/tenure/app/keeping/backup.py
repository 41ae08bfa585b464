"""Writes a whole home to one file, while it is at work."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tenure.app import auditing
from tenure.app.keeping import archive
from tenure.app.system import DATABASE, JOURNAL_KEY, System
from tenure.core.errors import InputError, TenureError
from tenure.core.paths import expanded
from tenure.store import copying, occupancy
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.keys import load_key
from tenure.store.trail import all_owners

BACKUPS, REPLACED, SCRATCH = "backups", "replaced", ".keeping-"
STAYING = (BACKUPS, REPLACED, "profiles", "locks", "lost+found", occupancy.LOCK, occupancy.UNFINISHED)
_MADE_AGAIN = ("indexes", "skills.seen", "server.url")
STALE_SECONDS = 86400  # after which a scratch folder was left by a kill


@dataclass(frozen=True)
class Backup:
    path: Path
    bytes: int
    sha256: str
    files: int
    journal: auditing.Verified
    skipped: list[str]  # files that could not be read, each with why


def back_up(system: System, given: Path | None) -> Backup:
    path, database = _destination(system.home, given), system.database
    _ = system.journal  # which makes the key of a home that has none
    database.check(thorough=True)
    with scratch(system.home) as folder:
        made = time.time()
        snapshot(database, folder / DATABASE)
        with closing(Database(folder / DATABASE)) as copy:
            copy.check(thorough=True)
            journal = verified(copy, system.home / JOURNAL_KEY)
        packer = write(system.home, folder / DATABASE, path, made)
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return Backup(path, path.stat().st_size, digest, packer.files, journal, packer.skipped)


def snapshot(database: Database, path: Path) -> None:
    """Always to a SQLite file, so that any backup fits any home, and needs no program of PostgreSQL's."""
    if not database.shared:
        database.snapshot(path)
        return
    with closing(Database(path)) as file:
        copying.copy(database, file)


def verified(database: Database, key: Path) -> auditing.Verified:
    """Everybody's journal. With no key, each run is reported as sealed with another."""
    return auditing.verify_in(database, Chain(load_key(key) if key.is_file() else b""), all_owners(database))


def write(home: Path, database: Path, path: Path, made: float, of: Path | None = None) -> archive.Packer:
    """The file appears whole and read back, or not at all. `database` is a snapshot, in a scratch folder."""
    manifest = archive.Manifest(archive.FORMAT, made, str(of or home), version("tenure"))
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name[:100]}.") as draft:
        with archive.packing(draft, manifest, database.parent, _spared(os.fstat(draft.fileno()))) as packer:
            packer.add(None, str(database), DATABASE)
            for name in names_in(home):
                if is_content(name) and not is_database(name) and name not in _MADE_AGAIN:
                    packer.add(None, str(home / name), name)
        draft.flush()
        os.fsync(draft.fileno())
        try:
            archive.unpack(Path(draft.name), None)
        except InputError as error:
            raise TenureError(f"The backup did not read back: {error}. Try another disk.") from None
        Path(draft.name).rename(path)
        Path(draft.name).touch()  # for `draft` to remove
    return packer


def names_in(folder: Path) -> list[str]:
    return sorted(each.name for each in folder.iterdir())


def is_content(name: str) -> bool:
    """Whether something at the top of a home is replaced by a restore."""
    return name not in STAYING and not name.startswith(SCRATCH)


def is_database(name: str) -> bool:
    return name.removesuffix("-wal").removesuffix("-shm").removesuffix(".damaged") in (DATABASE, "engine.db")


@contextmanager
def scratch(home: Path) -> Iterator[Path]:
    """In the home, which is private, hidden from runs, and on the disk that the files are for."""
    for left in home.glob(f"{SCRATCH}*"):
        with suppress(FileNotFoundError):
            if time.time() - left.stat().st_mtime > STALE_SECONDS:
                shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=SCRATCH, dir=home, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """A name with the time in it."""
    stem += time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    names = (folder / f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in range(1, 10**6))
    return next(each for each in names if not os.path.lexists(each))


def _destination(home: Path, given: Path | None) -> Path:
    if given is None:
        (given := home / BACKUPS).mkdir(0o700, exist_ok=True)
    if (path := expanded(given).absolute()).is_dir():
        return unused(path, "tenure-", ".tar.gz")
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and a backup replaces nothing. Name a new file, or a folder.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path.parent} is not a folder that can be written. Create it, or name another.")
    return path


def _spared(draft: os.stat_result) -> Callable[[str, os.stat_result], bool]:
    def spared(inside: str, found: os.stat_result) -> bool:
        parts = inside.split("/")
        return os.path.samestat(found, draft) or (parts[0] == "users" and len(parts) == 3 and parts[2] in _MADE_AGAIN)

    return spared
