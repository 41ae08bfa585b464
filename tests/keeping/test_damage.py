"""A database that is locked or damaged."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from tenure.app.keeping import repair
from tenure.core.errors import ConflictError, TenureError
from tenure.core.events import Steered
from tenure.store import salvage
from tests.inside import tenure, tenure_json
from tests.keeping.homes import counts, opened, record, refusal


@pytest.fixture
def filled(home, workspace, monkeypatch):
    monkeypatch.setattr("tenure.store.occupancy.PATIENCE", 0)
    (home.mkdir(0o700), (home / "config.yaml").write_text("memory: {embedder: null, reranker: null}"))
    tenure_json("memory", "add", "The harbour closes at five.")
    with opened() as system:
        for number in range(20):
            record(system, f"r{number}", Steered(f"mark{number:02} " * 200))
        return counts(system)


def spoil(home, *, root_of="", holding=b""):
    """Overwrite one page."""
    with closing(sqlite3.connect(path := home / "tenure.db")) as database:
        found = database.execute("SELECT rootpage - 1 FROM sqlite_master WHERE name = ?", (root_of,)).fetchone()
    data = bytearray(path.read_bytes())
    start = 4096 * (found[0] if found else data.index(holding) // 4096)
    data[start : start + 4096] = b"\xff" * 4096
    path.write_bytes(data)
    return bytes(data)


def test_once_one_process_meets_damage_none_writes_and_a_repair_loses_nothing(filled, home):
    spoilt = spoil(home, root_of="ix_runs_owner_session_number")
    with opened() as other:
        assert other.vault.read() == {}
        assert "tenure database repair" in refusal("run", "--session", "s-r1", "go on", code=1)
        with pytest.raises(TenureError, match="nothing more is written"):
            other.vault.put("NAME", "value")
        assert "in use by" in refusal("database", "repair")
    assert "damaged" in refusal("backup", code=1)
    assert "database repair" in tenure("doctor").stdout
    assert ((home / "tenure.db").read_bytes(), list((home / "backups").iterdir())) == (spoilt, [])

    done = tenure_json("database", "repair")

    assert (done["torn"], done["held"], done["journal"]["ok"]) == ([], [], True)
    assert Path(done["replaced"], "tenure.db").read_bytes() == spoilt
    with opened() as system:
        assert counts(system) == filled | {"runs": filled["runs"] + 1, "events": filled["events"] + 3}
    assert tenure_json("database", "check")["ok"]


@pytest.mark.parametrize("part", ["memory_words_data", "memory_words_content", "word_totals"])
def test_the_index_of_words_is_made_anew_from_the_memories(filled, home, part):
    spoil(home, root_of=part)
    assert "database repair" in refusal("database", "check", code=1)
    assert tenure_json("database", "repair")["torn"] == []
    assert tenure_json("memory", "search", "harbour")["hits"][0]["text"] == "The harbour closes at five."


def test_rows_are_given_up_only_on_request_and_only_those_of_the_bad_page(filled, home):
    with opened() as system:
        record(system, "open", end=None)
        with system.database.write() as connection:  # as after years of retention
            connection.exec_driver_sql("UPDATE events SET rowid = rowid * 1000000")
    spoilt = spoil(home, holding=b"mark10")
    assert "Rows of events cannot be read" in refusal("database", "repair", code=1)
    assert (home / "tenure.db").read_bytes() == spoilt

    done = tenure_json("database", "repair", "--accept-loss")

    broken = {each["run"] for each in done["journal"]["problems"]}
    assert "r10" in broken
    assert broken <= {"r9", "r10", "r11"}
    assert [each["ids"] for each in done["held"]] == [["open"]]
    assert tenure_json("runs", "show", "r19")["status"] == "done"


def test_a_file_past_repair_is_restored_from_a_backup_and_kept(filled, home):
    path = tenure_json("backup")["path"]
    spoilt = spoil(home, holding=b"SQLite format")
    assert "damaged" in refusal("runs", "list", code=1)
    assert "tenure restore" in refusal("database", "repair", "--accept-loss", code=1)
    assert Path(tenure_json("restore", path)["replaced"], "tenure.db").read_bytes() == spoilt
    tenure_json("memory", "add", "It takes writes again.")


def test_two_do_not_repair_at_once(filled, home, monkeypatch):
    begun, refused, real = threading.Event(), threading.Event(), salvage.salvage
    monkeypatch.setattr(salvage, "salvage", lambda *given: (begun.set(), refused.wait(30), real(*given))[-1])
    (first := threading.Thread(target=repair.repair, args=(home,))).start()
    begun.wait(30)
    with pytest.raises(ConflictError, match="in use"):
        repair.repair(home)
    refused.set()
    first.join()
    assert len(list((home / "replaced").iterdir())) == 1


def test_a_lock_is_named_and_is_no_damage(filled, home, monkeypatch):
    monkeypatch.setattr("tenure.store.database.BUSY_SECONDS", 0.05)
    with closing(sqlite3.connect(home / "tenure.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert "close that program" in refusal("memory", "add", "Kept out.", code=1)
        assert tenure_json("backup")["journal"]["ok"]
    tenure_json("memory", "add", "Let in.")
