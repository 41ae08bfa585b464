"""Connections and transactions, alike on SQLite and PostgreSQL.

Never open the SQLite file any other way: closing any descriptor of it drops this process's locks.
"""

import copy
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Table, create_engine, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from tenure import extras
from tenure.core.errors import DatabaseAwayError, ForbiddenError, InputError, TenureError
from tenure.store.schema import REVISION
from tenure.store.upgrade import revision, upgrade

BUSY_SECONDS = 30
IDLE_SECONDS = 10  # for which a worker that is paused can keep a transaction open on PostgreSQL
LARGEST_TO_REWRITE = 64_000_000  # bytes; writers wait meanwhile
_MARK = text(
    "SELECT set_config('idle_in_transaction_session_timeout', :idle, true), set_config('application_name', :name, true)"
)
_CUT_OFF = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = :name AND usename = current_user"
)
_MIGRATION_LOCK = 0x74656E757265


class Database:
    def __init__(self, place: Path | str) -> None:
        """Open a SQLite file or a PostgreSQL URL, creating or migrating the schema."""
        self._sqlite = isinstance(place, Path)
        self.shared = not self._sqlite  # other machines may use it
        self._joint = threading.local()  # its `connection`, inside `together`
        self._idle: list[Connection] = []
        self.worker = ""  # this process, while it is one
        self.refusal = ""  # why nothing may be written
        self._damage = damage_note(place) if isinstance(place, Path) else None
        if self._damage and not Path(place).exists():
            self._damage.unlink(missing_ok=True)
        self._engine = _sqlite_engine(place) if isinstance(place, Path) else _postgres_engine(place)
        self.name = str(place) if self._sqlite else self._engine.url.set(query={}).render_as_string()
        with self.read() as connection:
            current = revision(connection) == REVISION
        if not current:
            with self.write(durable=True, lock=_MIGRATION_LOCK) as connection:
                upgrade(connection)

    def read_only(self, refusal: str) -> "Database":
        """The same connections, for somebody who may change nothing."""
        view = copy.copy(self)
        view.refusal = refusal
        return view

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent snapshot."""
        if joint := getattr(self._joint, "connection", None):
            yield joint
            return
        with self._connection() as connection:
            if self._sqlite:
                _begin(connection, "BEGIN")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self, *, durable: bool = False, lock: int | None = None) -> Iterator[Connection]:
        """Every commit survives the death of the process. A `durable` one also survives a power cut.

        Transactions that name the same `lock` take turns. On SQLite all do.
        """
        if self.refusal:
            raise ForbiddenError(self.refusal)
        self.check_note()
        joint = getattr(self._joint, "connection", None)
        with _within(joint) if joint else self._connection() as connection:
            if self._sqlite and not joint:
                if connection.info.get("durable") != durable:
                    connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if durable else 'NORMAL'}")
                    connection.info["durable"] = durable
                # Take the lock now: upgrading from a read fails at once instead of waiting its turn.
                _begin(connection, "BEGIN IMMEDIATE")
            elif self.shared:
                if self.worker:
                    connection.execute(_MARK, {"idle": f"{IDLE_SECONDS}s", "name": f"tenure {self.worker}"})
                if lock:
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({lock:d})")
            yield connection

    @contextmanager
    def together(self) -> Iterator[None]:
        """This thread's writes meanwhile are stored all or none, as a change and its entry in the audit trail must be.

        Other writers wait, so the block must not await, take a file's lock or do anything slow.
        """
        outer = getattr(self._joint, "connection", None)
        with self.write(durable=True) as self._joint.connection:
            try:
                yield
            finally:
                self._joint.connection = outer

    def cut_off(self, worker: str) -> None:
        """End another worker's transactions. Left to time out, each that waits for a lock would hold it in turn."""
        if self.shared:
            with self._connection() as connection:
                connection.execute(_CUT_OFF, {"name": f"tenure {worker}"})

    def insert(self, table: Table) -> Any:
        """One that can say what to do on a conflict."""
        return import_module(f"sqlalchemy.dialects.{self._engine.dialect.name}").insert(table)

    def engine_address(self) -> str:
        """Where DBOS keeps its tables. SQLite has no schemas to keep their names from ours, so there it has a file."""
        if self.shared:
            return self._engine.url.set(drivername="postgresql").render_as_string(hide_password=False)
        beside = _sqlite_engine(Path(self.name).with_name("engine.db"))
        beside.connect().close()  # which makes it private, and switches it to WAL
        beside.dispose()
        return beside.url.render_as_string()

    def check(self, *, thorough: bool = False) -> None:
        """A `thorough` check also compares each index with its table."""
        self.check_note()
        with self.read() as connection:
            pragma = f"PRAGMA {'integrity' if thorough else 'quick'}_check(1)"
            verdict = connection.exec_driver_sql(pragma).scalar_one() if self._sqlite else "ok"
        if verdict != "ok":
            raise self._damaged(" ".join(verdict.split()))

    def check_note(self) -> None:
        """Once any process has met damage, none writes: that would spread it."""
        if self._damage and self._damage.exists():
            raise self._damaged(self._damage.read_text(errors="replace")[:200])

    def snapshot(self, path: Path) -> None:
        """Write a SQLite database's present state to a new file. Writers do not wait."""
        path.touch(0o600)
        with self._connection() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))

    def shred(self) -> bool:
        """Clear what was deleted out of the files. False if another program's reading keeps a copy there for now."""
        with self._connection(**{} if self._sqlite else {"isolation_level": "AUTOCOMMIT"}) as connection:
            run = connection.exec_driver_sql
            if not self._sqlite:
                run(
                    "VACUUM memories, memory_words, vectors, events, cases, canvas_blocks, "
                    "workflow_runs, workflow_steps, workflow_log, records, "
                    "notifications, mail, agent_inbox, gateway_inbox, gateway_outbox"
                )
                return True
            # Deleted rows are zeroed at once, but a page's free space can hold a row that has moved to another.
            if run("PRAGMA page_count").scalar_one() * run("PRAGMA page_size").scalar_one() <= LARGEST_TO_REWRITE:
                run("VACUUM")
            run("PRAGMA busy_timeout=2000")
            try:
                return not run("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                run(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")

    def close(self) -> None:
        while idle := self._take_idle():
            idle.close()
        self._engine.dispose()

    def _take_idle(self) -> Connection | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    @contextmanager
    def _borrowed(self) -> Iterator[Connection]:
        """One SQLite connection stays out of the pool, whose comings and goings cost as much as a small write.

        It also keeps its cached pages, which a connection drops whenever another has written.
        """
        pool, connection = self._engine.pool, self._take_idle() or self._engine.connect()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        if self._sqlite and not self._idle and self._engine.pool is pool:  # `close` replaces the pool
            self._idle.append(connection)
        else:
            connection.close()

    @contextmanager
    def _connection(self, **options: str) -> Iterator[Connection]:
        try:
            opening = self._engine.execution_options(**options).connect() if options else self._borrowed()
            with opening as connection, connection.begin():
                yield connection
        except DBAPIError as error:
            cause = " ".join(str(error.orig).split())
            code = getattr(error.orig, "sqlite_errorcode", 0)
            if code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) and code != sqlite3.SQLITE_CORRUPT_VTAB:
                raise self._damaged(cause) from error
            kind = DatabaseAwayError if _is_away(error, self.shared) else TenureError
            raise kind(f"The database {self.name} failed: {cause}. {_advice(cause)}") from error
        except UnicodeEncodeError as error:  # this and the next are the driver's, for a value that it cannot send
            raise InputError(f"{error.object[:80]!a} is not valid Unicode. Check its encoding.") from error
        except OverflowError as error:
            raise InputError("A number is too large for the database. Give a smaller one.") from error

    def _damaged(self, cause: str) -> TenureError:
        with suppress(OSError):
            if self._damage and not self._damage.exists():
                self._damage.write_text(cause)
        return TenureError(
            f"The database {self.name} is damaged ({cause}), so nothing more is written to it. "
            "Stop Tenure's processes, and run `tenure database repair`, or `tenure restore` with a backup."
        )


def _begin(connection: Connection, statement: str) -> None:
    """Straight to SQLite: a step of a run begins six transactions, and SQLAlchemy's way takes many times as long."""
    driver: Any = connection.connection.driver_connection
    try:
        driver.execute(statement)
    except sqlite3.Error as error:
        raise OperationalError(statement, None, error) from error


def damage_note(path: Path) -> Path:
    return path.with_name(f"{path.name}.damaged")


@contextmanager
def _within(connection: Connection) -> Iterator[Connection]:
    with connection.begin_nested():
        yield connection


def _is_away(error: DBAPIError, shared: bool) -> bool:
    if not shared:
        code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        return code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
    state = getattr(error.orig, "sqlstate", None)  # a connection that was refused has none
    refused = state is None and isinstance(error, OperationalError)
    return error.connection_invalidated or refused or str(state).startswith(("08", "57P", "25P03", "53100", "55P03"))


def _advice(cause: str) -> str:
    if "locked" in cause:
        return f"Another program has held it for {BUSY_SECONDS} s; close that program."
    if "full" in cause or "No space" in cause:
        return "Free some disk space."
    if "malformed" in cause or "vtable" in cause:
        return "Its index of words is damaged. Run `tenure database repair`."
    if "disk I/O" in cause:  # also what SQLite says if it has no room for its shared memory
        return "Its disk is full or failing. Free some disk space."
    return "Check that it can be reached and written."


def _sqlite_engine(path: Path) -> Engine:
    def connect() -> sqlite3.Connection:
        fresh = not path.exists()
        connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        if fresh:
            path.chmod(0o600)
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA secure_delete=ON")
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                return connection
            except sqlite3.OperationalError as error:  # the switch to WAL ignores the busy time-out
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    return create_engine(URL.create("sqlite", database=str(path)), creator=connect, max_overflow=-1)


def _postgres_engine(url: str) -> Engine:
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        parsed = None
    if not parsed or parsed.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError("The database URL must look like postgresql://USER:PASSWORD@HOST/NAME. Unset it for SQLite.")
    extras.require("postgres")
    parsed = parsed.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **parsed.query})
    return create_engine(parsed, pool_pre_ping=True, max_overflow=-1)
