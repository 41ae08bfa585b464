"""Work that a real process does once, and that thousands of tests would each repeat with the same result.

Only preparation is remembered. Every statement still runs, in a new database, and every plugin is still loaded.
"""

from functools import partial
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
import sqlalchemy
from sqlalchemy import event
from sqlalchemy.util import LRUCache

from tenure.store import database
from tenure.store.schema import metadata

INSTALLED = Path(pytest.__file__).parents[1]


def start():
    database.create_engine = partial(sqlalchemy.create_engine, execution_options={"compiled_cache": _Compiled(5000)})
    metadata.create_all = partial(_create_all, metadata.create_all, {})
    PathDistribution.entry_points = property(partial(_entry_points, PathDistribution.entry_points.fget, {}))


class _Compiled(LRUCache):
    """SQLAlchemy's keys begin with the engine's own dialect object. These hold for every engine of that kind."""

    def get(self, key, default=None):
        return super().get((type(key[0]), *key[1:]), default)

    def __setitem__(self, key, value):
        super().__setitem__((type(key[0]), *key[1:]), value)


def _create_all(create_all, known, connection, **options):
    if (key := (connection.dialect.name, *options.items())) in known:
        for statement in known[key]:
            connection.exec_driver_sql(statement)
        return
    statements = []
    event.listen(connection, "before_cursor_execute", lambda _, __, statement, *___: statements.append(statement))
    create_all(connection, **options)
    known[key] = tuple(statements)


def _entry_points(read, known, distribution):
    """Those of a package that a test made are read each time."""
    if (path := distribution._path) in known:
        return known[path]
    return known.setdefault(path, read(distribution)) if path.parent == INSTALLED else read(distribution)
