import pytest
from sqlalchemy import text

from tenure.app.keeping import address
from tenure.core.errors import InputError, TenureError
from tenure.store import copying, schema
from tenure.store.database import Database
from tests.inside import tenure, tenure_json
from tests.keeping.homes import counts, opened, record, refusal
from tests.support import write_home

SAMPLES = {str: "é ' %s \\ 😀", int: 2**31 - 2, float: 1798710655.483889, bool: True, bytes: b"\0\xff"}


def test_a_row_of_every_table_gets_to_postgresql_and_back(tmp_path, new_postgres_database):
    first, middle, last = map(Database, (tmp_path / "a.db", new_postgres_database(), tmp_path / "b.db"))
    with first.write() as connection:
        for table in schema.metadata.sorted_tables:
            row = {column.name: SAMPLES[column.type.python_type] for column in table.c}
            connection.execute(table.insert(), row | ({"folder": "/user", "given_id": None} if "gist" in row else {}))
        connection.execute(text("UPDATE rests SET until = 7.75"))
        connection.execute(text("UPDATE sqlite_sequence SET seq = seq + 5"))
    copied = copying.copy(first, middle)
    assert copied == copying.copy(middle, last)
    assert copied == dict.fromkeys(schema.metadata.tables.keys() - {"processes", "leases", "word_totals"}, 1)
    with first.read() as before, last.read() as after:
        for table in (schema.metadata.tables[name] for name in copied if name != "rests"):
            assert before.execute(table.select()).all() == after.execute(table.select()).all()
        assert after.scalar(text("SELECT until FROM rests")) == 8
        assert after.scalars(text("SELECT seq FROM sqlite_sequence")).all() == [2**31 + 3] * 2
    for each in (first, middle, last):
        each.close()


def test_a_copy_that_reads_back_differently_is_not_kept(tmp_path, workspace):
    target = Database(tmp_path / "target.db")
    with target.write() as connection:
        connection.execute(text("CREATE TRIGGER t AFTER INSERT ON events BEGIN UPDATE events SET at = 1; END"))
    with opened() as system, pytest.raises(TenureError, match="events is not the same"):
        record(system, "r")
        copying.copy(system.database, target)
    with target.read() as connection:
        assert connection.scalar(text("SELECT count(*) FROM runs")) == 0
    target.close()


def test_a_move_refuses_a_home_or_a_database_that_is_in_use(home, workspace, new_postgres_database, monkeypatch):
    monkeypatch.setattr("tenure.store.occupancy.PATIENCE", 0)
    url = new_postgres_database()
    assert "There is no" in refusal("database", "move", url)
    with opened() as system:
        record(system, "mine")
        assert "in use by process" in refusal("database", "move", url)
    assert "must look like" in refusal("database", "move", "mysql://nowhere/db")
    assert tenure("database", "move", "-", input=f"{url}\r\n").returncode == 0
    assert (home / "config.yaml").stat().st_mode & 0o777 == 0o600

    monkeypatch.setenv("TENURE_HOME", str(other := home.with_name("other")))
    with opened() as system:
        record(system, "theirs")
    assert "in use already" in refusal("database", "move", url)
    assert not (other / "config.yaml").exists()
    with opened(home) as system:
        assert counts(system)["runs"] == 1
    assert [each["run"] for each in tenure_json("runs", "list")] == ["theirs"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line", ["database_url: old", "Database-URL:\r\n  old", "'database_url': old # note", ""])
def test_the_address_changes_and_the_other_settings_stay(home, line, encoding):
    write_home("config.yaml", f"# Mine.\r\n{line}\r\nmax_steps: 7".encode(encoding))
    address.store(home, "postgresql://u:p#x@h/d")
    with opened() as system:
        assert (system.config.database_url, system.config.max_steps) == ("postgresql://u:p#x@h/d", 7)
    assert "# Mine." in (home / "config.yaml").read_text()


def test_a_config_that_cannot_take_the_address_is_left_alone(home):
    write_home("config.yaml", "{max_steps: 7}")
    with pytest.raises(InputError, match="start of a line"):
        address.store(home, "postgresql://h/d")
    assert (home / "config.yaml").read_text() == "{max_steps: 7}"
