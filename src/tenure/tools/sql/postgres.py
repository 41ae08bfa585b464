"""One statement on a PostgreSQL database."""

import re
from collections.abc import Sequence
from typing import Any

import psycopg

from tenure.tools.sql.lite import MOST_ROWS, SECONDS, answer

TABLES = """
SELECT table_schema || '.' || table_name AS "table",
       string_agg(column_name || ' ' || data_type, ', ' ORDER BY ordinal_position) AS columns
FROM information_schema.columns WHERE table_schema NOT IN ('pg_catalog', 'information_schema') GROUP BY 1 ORDER BY 1"""

# Compiled functions can act outside the transaction, and those that do are marked volatile.
VOLATILE = """
SELECT proname::text FROM pg_catalog.pg_proc JOIN pg_catalog.pg_language l ON l.oid = prolang
WHERE provolatile = 'v' AND lanname IN ('internal', 'c') AND proname::text = ANY($1::text[])
  AND NOT 'internal'::regtype = ANY(proargtypes)
  AND NOT EXISTS (SELECT FROM pg_catalog.pg_class WHERE relname = proname)"""
_HARMLESS = re.compile(
    r"random(_normal)?|gen_random_\w+|uuid\w+|array_(shuffle|sample)|clock_timestamp|timeofday|current_query|currval"
    r"|pg_(\w+_size|is_\w+|current_wal_\w+|last_\w+|partition_\w+|stat_get_\w+|blocking_pids|sequence_last_value)"
)


async def run(url: str, statement: str, parameters: Sequence[object], write: bool) -> dict[str, Any]:
    try:
        connecting = psycopg.AsyncConnection.connect(url, connect_timeout=10, cursor_factory=psycopg.AsyncRawCursor)
        async with await connecting as connection:
            await connection.set_read_only(not write)
            await connection.execute(f"SET LOCAL statement_timeout = {SECONDS * 1000}")
            if not write and (refusal := await _refusal(connection, statement)):
                return {"error": refusal}
            # A cursor takes only a query, and sends no more rows than are fetched. Either way the statement is
            # prepared, which refuses a second one: that could have begun a transaction that is not read-only.
            cursor: psycopg.AsyncCursor[Any]
            if write or re.match(r"(?i)(explain|show)\b", statement):
                cursor = await connection.execute(statement.encode(), parameters or None, prepare=True)
            else:
                declared = f"DECLARE asked NO SCROLL CURSOR FOR {statement or TABLES}"
                await connection.execute(declared.encode(), parameters or None, prepare=True)
                cursor = await connection.execute(f"FETCH {MOST_ROWS + 1} FROM asked")
            rows = await cursor.fetchmany(MOST_ROWS + 1) if cursor.description else []
            if not write:
                await connection.rollback()  # a read-only transaction may still have sent a NOTIFY
            return answer([each.name for each in cursor.description or ()], rows, cursor.rowcount * write)
    except psycopg.Error as error:
        said = error.diag.message_primary or str(error)
        if not write and re.search(r'(?i)at or near "(insert|update|delete|merge|create|alter|drop|truncate)"', said):
            said += ", in a read-only query"
        return {"error": ". ".join(filter(None, (said, error.diag.message_detail, error.diag.message_hint)))}


async def _refusal(connection: psycopg.AsyncConnection[Any], statement: str) -> str:
    """Any word counts, even in a string, since a function can be called without brackets."""
    if re.search(r'(?i)u&"', statement):
        return 'a read-only query cannot spell a name as U&"..."'
    words = list(set(re.findall(r"[a-z_][a-z0-9_]*", statement.lower())))
    found = await (await connection.execute(VOLATILE, [words])).fetchall()
    acting = sorted(name for (name,) in found if not _HARMLESS.fullmatch(name))
    return f"{acting[0]} can act outside a read-only transaction" if acting else ""
