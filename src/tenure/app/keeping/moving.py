"""Moves a home's database from SQLite to PostgreSQL."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tenure.app import auditing, yamlfile
from tenure.app.keeping import address, backup
from tenure.app.system import DATABASE, JOURNAL_KEY
from tenure.core.errors import InputError, TenureError
from tenure.store import copying, occupancy
from tenure.store.database import Database


@dataclass(frozen=True)
class Moved:
    database: str  # without its password
    rows: dict[str, int]  # by table
    journal: auditing.Verified
    source: Path


def move(home: Path, url: str) -> Moved:
    """The SQLite file stays as it is."""
    if not (file := home / DATABASE).is_file():
        raise InputError(f"There is no {file} to move. To begin on PostgreSQL, only set database_url.")
    if address.in_force(home) not in ("", url):
        raise InputError("This home uses another PostgreSQL database. To go between two, use `backup` and `restore`.")
    address.with_url(home / address.CONFIG, yamlfile.read_text(home / address.CONFIG) or "", url)  # it can be set
    with occupancy.alone(home), closing(Database(file)) as source:
        occupancy.check_whole(home)
        source.check(thorough=True)
        before = backup.verified(source, home / JOURNAL_KEY)
        with closing(Database(url)) as target:
            rows = copying.copy(source, target)
            if (after := backup.verified(target, home / JOURNAL_KEY)) != before:
                raise TenureError(f"The journal reads differently in {target.name}. The home stays on SQLite.")
        address.store(home, url)
    return Moved(target.name, rows, after, file)
