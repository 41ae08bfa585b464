"""Makes a damaged database anew from the rows that can still be read."""

import shutil
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from tenure.app import auditing
from tenure.app.keeping import address, backup, holding, swapping
from tenure.app.system import DATABASE, JOURNAL_KEY
from tenure.core.errors import InputError, TenureError
from tenure.store import occupancy, salvage, words
from tenure.store.chain import Chain
from tenure.store.database import Database
from tenure.store.keys import load_key


@dataclass(frozen=True)
class Repaired:
    journal: auditing.Verified
    replaced: Path | None = None  # where the old files are
    torn: list[str] = field(default_factory=list)  # the tables that have lost rows
    held: list[holding.Held] = field(default_factory=list)
    finished: bool = False  # it only finished a restore or repair that was cut short


def repair(home: Path, *, accept_loss: bool = False) -> Repaired:
    if not home.is_dir():
        raise InputError(f"There is no home at {home}.")
    with occupancy.alone(home):
        kept, url = swapping.finish(home), address.in_force(home)
        if not (url or (home / DATABASE).exists()):
            raise InputError(f"There is no database in {home}.")
        if not (kept or url):
            return _salvage(home, accept_loss)
        with closing(Database(url or home / DATABASE)) as database:
            if not kept:
                _reindex(database, home)
            return Repaired(backup.verified(database, home / JOURNAL_KEY), kept, finished=bool(kept))


def _salvage(home: Path, accept_loss: bool) -> Repaired:
    with backup.scratch(home) as stage:
        (ready := stage / swapping.READY).mkdir()
        torn, held = salvage.salvage(home / DATABASE, ready / DATABASE), []
        with closing(Database(ready / DATABASE)) as database:
            journal = backup.verified(database, home / JOURNAL_KEY)
            if (torn or journal.problems) and not accept_loss:
                lost = f"Rows of {', '.join(torn)} cannot be read." if torn else str(journal.problems[0])
                raise TenureError(
                    f"{lost} Nothing was changed. Use `tenure restore` with a backup, "
                    "or keep what is left with `tenure database repair --accept-loss`."
                )
            _reindex(database, home)
            chain = Chain(load_key(home / JOURNAL_KEY))
            if torn or journal.problems:
                held = holding.hold(database, chain, "The database was repaired, and has lost some of its rows.")
            holding.note(database, chain, home, "database repaired", f"rows lost: {', '.join(torn) or 'none'}")
            database.check(thorough=True)
        swapping.swap(home, stage, filter(backup.is_database, backup.names_in(home)), kept := swapping.aside(home))
    return Repaired(journal, kept, torn, held)


def _reindex(database: Database, home: Path) -> None:
    with database.write() as connection:
        words.rebuild_all(connection)
    for folder in (home / "indexes", *home.glob("users/*/indexes")):  # the next search fills them from the database
        shutil.rmtree(folder, ignore_errors=True)
