import sqlite3
from contextlib import closing

import psycopg
import pytest

from tenure import Tenure
from tenure.testing import call
from tenure.tools.sql import lite
from tests.support import results, tenure, write_home

pytestmark = pytest.mark.usefixtures("workspace")

TABLE = ["CREATE TABLE stock (item text, count integer)", "INSERT INTO stock VALUES ('bolt', 40), ('écrou', NULL)"]


def make_file(path, journal="delete"):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        for each in (f"PRAGMA journal_mode = {journal}", *TABLE):
            database.execute(each)
    return path


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def shop(request, tmp_path):
    """Configures one database under two names, and returns its first placeholder."""
    if request.param == "SQLite":
        url = f"sqlite:///{make_file(tmp_path / 'shop.db')}"
    else:
        with psycopg.connect(stored := request.getfixturevalue("new_postgres_database")()) as database:
            database.execute(";".join(TABLE))
        tenure("secrets", "set", "SHOP_URL", input=stored)
        url = "${SHOP_URL}"
    write_home(
        "config.yaml", f"plugins: {{sql: {{databases: {{shop: '{url}', till: {{url: '{url}', writable: yes}}}}}}}}"
    )
    return "?" if request.param == "SQLite" else "$1"


async def answers(model, *calls, approver=None, mode="plan"):
    model.add(*calls, "Done.")
    async with Tenure(mode=mode, approver=approver) as agent:
        assert (await agent.run("go")).status == "done"
    return results(model.requests[-1])


def query(text, database="shop", **more):
    return call("sql_query", database=database, query=text, **more)


async def test_it_reads_without_a_question(model, shop):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    tables, rows, one, many, wrong = await answers(
        model,
        query(""),
        query("SELECT * FROM stock WHERE item LIKE '%o%' ORDER BY count IS NULL;"),
        query(f"SELECT count FROM stock WHERE item = {shop}", parameters=["bolt"]),
        query(endless),
        query("SELECT size FROM stock"),
    )
    assert "count integer" in tables
    assert rows == '["item", "count"]\n["bolt", 40]\n["écrou", null]\n[2 rows.]'
    assert one == '["count"]\n[40]\n[1 row.]'
    assert "[200]\n[200 rows. There are more" in many
    assert "size" in wrong


async def test_a_query_changes_nothing_however_it_is_put(model, shop, tmp_path):
    attempts = [
        "DELETE FROM stock",
        "SELECT 1; DELETE FROM stock",
        "SELECT 1; COMMIT; DELETE FROM stock",
        "EXPLAIN SELECT 1; COMMIT; DELETE FROM stock",
        "EXPLAIN ANALYZE DELETE FROM stock",
        "WITH gone AS (DELETE FROM stock RETURNING 1) SELECT * FROM gone",
        "PRAGMA query_only = 0",
        f"VACUUM INTO '{tmp_path}/copy'",
        f"ATTACH '{tmp_path}/copy' AS other",
        f"COPY stock TO '{tmp_path}/copy'",
    ]
    refused = [query(each, "till") for each in attempts] + [call("sql_change", database="shop", statement=attempts[0])]
    *said, left = await answers(model, refused, query("SELECT count(*) AS n FROM stock"), mode="auto")
    assert [each for each in said if each.startswith("[")] == [] and "only reads" in said[0]
    assert ("shop is read-only" in said[-1], left, (tmp_path / "copy").exists()) == (
        True,
        '["n"]\n[2]\n[1 row.]',
        False,
    )


async def test_a_query_calls_no_function_that_acts_outside_its_transaction(new_postgres_database):
    from tenure.tools.sql import postgres

    with psycopg.connect(url := new_postgres_database(), autocommit=True) as other:
        pid = other.info.backend_pid
        for each in (
            f"SELECT PG_Terminate_Backend /* now */ ({pid})",
            f"SELECT ({pid}).pg_terminate_backend",
            f'EXPLAIN ANALYZE SELECT U&"pg\\005Fterminate\\005Fbackend"({pid})',
            f"SELECT query_to_xml('SELECT pg_term' || 'inate_backend({pid})', true, true, '')",
            "SELECT pg_stat_reset()",
        ):
            assert "read-only" in (await postgres.run(url, each, [], False))["error"]
        assert other.execute("SELECT 1").fetchone() == (1,)
    fine = "SELECT random() < 2 AS system, pg_relation_size('pg_class') > 0, clock_timestamp() >= now() FROM pg_config"
    assert (await postgres.run(url, fine, [], False))["rows"][0] == [True] * 3


async def test_a_change_is_asked_about_even_in_auto_mode(model, shop):
    asked = []

    async def approver(request):
        asked.append(request.preview)
        return len(asked) == 2

    def change(item):
        return call(
            "sql_change", database="till", statement=f"DELETE FROM stock WHERE item = {shop}", parameters=[item]
        )

    said = await answers(
        model, change("écrou"), change("bolt"), query("SELECT item FROM stock"), approver=approver, mode="auto"
    )
    assert said[1:] == ["[1 row changed.]", '["item"]\n["écrou"]\n[1 row.]']
    assert asked[1] == f'DELETE FROM stock WHERE item = {shop}\n-- with ["bolt"]'


@pytest.mark.parametrize("journal", ["delete", "wal"])
async def test_a_file_in_the_workspace_needs_no_set_up_and_stays_as_it_is(model, workspace, home, journal):
    before = make_file(workspace / "my shop?.db", journal).read_bytes()
    (workspace / "notes.txt").write_text("not a database" * 100)
    (workspace / "own.db").symlink_to(home / "tenure.db")
    calls = [query("SELECT sum(count) AS n FROM stock", "my shop?.db"), query("DROP TABLE stock", "my shop?.db")]
    total, drop, text, own, missing = await answers(
        model, calls + [query("", each) for each in ("notes.txt", "own.db", "crm")]
    )
    assert (total, "only reads" in drop, "not a database" in text) == ('["n"]\n[40]\n[1 row.]', True, True)
    assert ("hidden from agents" in own, "'crm' is no file" in missing) == (True, True)
    assert ((workspace / "my shop?.db").read_bytes(), len(list(workspace.iterdir()))) == (before, 3)


def test_a_statement_that_never_ends_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(lite, "SECONDS", 0)
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
    assert "ran for more than" in lite.run(str(make_file(tmp_path / "a.db")), endless, [], False)["error"]


def test_a_bad_entry_names_its_line(model):
    write_home(
        "config.yaml", "plugins:\n  sql:\n    databases:\n      shop:\n        url: mysql://u:hunter2hunter2@db/shop"
    )
    done = tenure("run", "go")
    assert (done.returncode, "line 5" in done.stderr, "hunter2" in done.stderr) == (2, True, False)
