"""One statement on a SQLite file. This file also runs alone in the sandbox, so it imports nothing of Tenure's."""

import json
import os
import sqlite3
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

SECONDS = 30
MOST_ROWS = 200
LONGEST_VALUE = 2000  # characters

TABLES = "SELECT sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%' ORDER BY name"
_PRAGMAS = ("table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list", "data_version")


def answer(columns: Sequence[str], rows: Iterable[Sequence[object]], changed: int) -> dict[str, Any]:
    """`rows` may hold one more than the limit, to show that there are more."""
    return {"columns": list(columns), "rows": [list(map(_shown, row)) for row in rows], "changed": max(changed, 0)}


def _shown(value: object) -> object:
    if value is None or isinstance(value, (int, float)):
        return value
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    text = json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, (dict, list)) else str(value)
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}... ({len(text):,} characters)"


def _judge(action: int, first: str, *_: object) -> int:
    """ATTACH, which VACUUM INTO also needs, would reach other files."""
    refused = action == sqlite3.SQLITE_ATTACH or (action == sqlite3.SQLITE_PRAGMA and first.lower() not in _PRAGMAS)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


def run(path: str, statement: str, parameters: Sequence[object], write: bool, frozen: bool = False) -> dict[str, Any]:
    """A file on a `frozen` file system cannot be given the two others that a write-ahead log needs."""
    mode = "rw" if write else "ro" + "&immutable=1" * (frozen and not Path(f"{path}-wal").exists())
    deadline = time.monotonic() + SECONDS
    try:
        with (
            closing(sqlite3.connect(f"{Path(path).absolute().as_uri()}?mode={mode}", uri=True)) as connection,
            connection,
        ):
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.execute(f"PRAGMA query_only = {int(not write)}")
            connection.execute("PRAGMA foreign_keys = 1")
            connection.set_authorizer(_judge)  # type: ignore[arg-type]
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            if sys.version_info >= (3, 11):  # noqa: UP036 - the sandbox may have an older one
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 50_000_000)
            with closing(connection.execute(statement or TABLES, parameters)) as cursor:
                rows = (row for _, row in zip(range(MOST_ROWS + 1), cursor))  # noqa: B905
                shown = answer([each[0] for each in cursor.description or ()], rows, 0)
            return {**shown, "changed": connection.total_changes}
    except (sqlite3.Error, sqlite3.Warning, OverflowError, ValueError) as error:
        return {"error": f"it ran for more than {SECONDS} seconds" if str(error) == "interrupted" else str(error)}


if __name__ == "__main__":
    print(json.dumps(run(**json.loads(os.environ["TENURE_SQL"]))))
