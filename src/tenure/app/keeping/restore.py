"""Puts a backup in a home's place. All is checked and made ready beside the home before anything of it changes."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from tenure.app import auditing
from tenure.app.keeping import address, archive, backup, holding, swapping
from tenure.app.system import DATABASE, JOURNAL_KEY, OWNER
from tenure.core.errors import ConflictError, InputError
from tenure.store import copying, occupancy, salvage
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.keys import load_key
from tenure.store.presence import Presence

SILENT_SECONDS = 60  # after which a process on another machine is taken to have stopped


@dataclass(frozen=True)
class Restored:
    made: str  # when the backup was, in ISO form
    made_in: str  # the home that it is of
    journal: auditing.Verified
    held: list[holding.Held]
    replaced: Path | None  # what the home held before
    dry_run: bool


def restore(home: Path, source: Path, *, dry_run: bool = False, accept_loss: bool = False) -> Restored:
    """`source` is an archive, or a folder that a restore set aside."""
    if not source.exists():
        raise InputError(f"There is no {source}.")
    home.mkdir(0o700, parents=True, exist_ok=True)
    with ExitStack() as held:
        if not dry_run:
            held.enter_context(occupancy.alone(home))
            swapping.finish(home)
        url, stage = address.in_force(home), held.enter_context(backup.scratch(home))
        try:
            restored = _prepare(home, _packed(source, stage) if source.is_dir() else source, stage, accept_loss)
        except InputError as error:
            raise InputError(f"{source} cannot be restored: {str(error).rstrip('.')}. Nothing was changed.") from None
        if dry_run:
            return restored
        return replace(restored, replaced=_replace(home, stage, url), dry_run=False)


def _packed(folder: Path, stage: Path) -> Path:
    if not (folder / DATABASE).is_file():
        raise InputError(f"it is a folder with no {DATABASE}. Name the backup's file")
    (stage / "packing").mkdir()
    with closing(Database(folder / DATABASE)) as database:
        database.snapshot(copy := stage / "packing" / DATABASE)
    home = folder.resolve().parents[1] if folder.resolve().parent.name == backup.REPLACED else folder.resolve()
    backup.write(folder, copy, path := stage / "packing" / "home.tar.gz", (folder / DATABASE).stat().st_mtime, home)
    return path


def _prepare(home: Path, path: Path, stage: Path, accept_loss: bool) -> Restored:
    """Leaves the files in `stage/ready`, and the database in `stage`. Only rows are taken from the archive's."""
    (ready := stage / swapping.READY).mkdir(0o700)
    manifest = archive.unpack(path, ready)
    names = set(backup.names_in(ready))
    if odd := [name for name in names - {DATABASE} if backup.is_database(name) or not backup.is_content(name)]:
        raise InputError(f"it holds {odd[0]!r}, which no backup does")
    if not (ready / DATABASE).is_file():
        raise InputError("it holds no database")
    salvage.inspect(given := (ready / DATABASE).rename(stage / "given.db"))
    address.store(ready, address.in_file(home))
    made = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(manifest.made))
    with closing(Database(stage / DATABASE)) as database:
        try:
            with closing(Database(given)) as source:
                copying.copy(source, database)
            journal = backup.verified(database, ready / JOURNAL_KEY)
            if journal.problems and not accept_loss:
                raise InputError(f"its journal does not verify. {journal.problems[0]} --accept-loss takes it as it is")
            chain = Chain(load_key(ready / JOURNAL_KEY))
            held = holding.hold(database, chain, f"The home was restored from a backup of {made}.")
        except (InputError, OSError):
            raise
        except Exception as error:  # rows from outside can hold anything
            if "disk is full" in str(error):
                raise
            raise InputError(f"its database is not Tenure's ({str(error.__cause__ or error)[:200]!r})") from None
        holding.note(database, chain, home, "home restored", f"from the backup of {made}")
    return Restored(made, manifest.home, journal, held, None, dry_run=True)


def _replace(home: Path, stage: Path, url: str) -> Path | None:
    leaving = [
        name for name in backup.names_in(home) if backup.is_content(name) and not (url and backup.is_database(name))
    ]
    if url:
        with closing(Database(url)) as database:
            _check_idle(database, home)
            backup.snapshot(database, stage / "before.db")
    else:
        (stage / DATABASE).rename(stage / swapping.READY / DATABASE)
    kept = swapping.aside(home)
    if url:
        (stage / "before.db").rename(kept / DATABASE)
    swapping.swap(home, stage, leaving, kept, url)
    if any(kept.iterdir()):
        return kept
    kept.rmdir()
    return None


def _check_idle(database: Database, home: Path) -> None:
    """The home's lock holds on this machine alone."""
    for peer in Presence(database, home / "locks", OWNER, "", SILENT_SECONDS).peers():
        if peer.state == "live":
            raise ConflictError(
                f"{database.name} is in use by process {peer.pid} on {peer.machine}. Stop it, and try again. "
                f"One that was killed counts for {SILENT_SECONDS} s. Nothing was changed."
            )
