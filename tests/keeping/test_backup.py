import gzip
import io
import json
import os
import sqlite3
import tarfile
import threading
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import text

from tenure.app.keeping import archive, backup
from tenure.store.jobs import Offer
from tenure.store.presence import Presence
from tests.inside import tenure, tenure_json
from tests.keeping.homes import files, opened, record, refusal
from tests.support import write_home

pytestmark = pytest.mark.usefixtures("workspace")


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("tenure.store.occupancy.PATIENCE", 0)


def runs():
    return sorted(each["run"] for each in tenure_json("runs", "list"))


def add(run):
    with opened() as system:
        record(system, run)


@pytest.fixture
def made(home):
    """A backup, and a home that has gone on since."""
    add("early")
    write_home("persona.md", "then")
    path = Path(tenure_json("backup")["path"])
    add("late")
    write_home("persona.md", "now")
    return path


def test_a_backup_taken_among_writers_is_one_moment_and_fits_a_new_machine(database_url, home, tmp_path, monkeypatch):
    stop, written = threading.Event(), []
    with opened() as system:
        system.vault.put("TOKEN", "hunter2hunter2")
        record(system, "first")

        def write():
            while not stop.wait(0.01):
                system.journal.begin(run := f"r{len(written):04}", run).append(events)
                written.append(run)

        events = [each.event for each in system.journal.records(run="first")]
        (writer := threading.Thread(target=write)).start()
        try:
            done = tenure("backup", path := tmp_path / "b.tar.gz")
        finally:
            stop.set()
            writer.join()
    assert done.returncode == 0
    assert "holds the keys" in done.stderr
    assert path.stat().st_mode & 0o777 == 0o600
    assert "exists" in refusal("backup", path)

    monkeypatch.setenv("TENURE_HOME", str(tmp_path / "new"))
    monkeypatch.delenv("TENURE_DATABASE_URL", raising=False)
    restored = tenure_json("restore", path)
    assert (restored["journal"]["ok"], restored["replaced"]) == (True, None)
    with opened() as system:
        kept = sorted(each.id for each in system.journal.runs() if each.id in written)
        assert kept == written[: len(kept)] != written
        assert system.vault.read() == {"TOKEN": "hunter2hunter2"}


def test_a_restore_loses_nothing_and_can_be_taken_back(database_url, made, home):
    assert tenure_json("restore", made, "--dry-run")["journal"]["runs"] == 1
    assert runs() == ["early", "late"]

    replaced = tenure_json("restore", made)["replaced"]
    assert (runs(), (home / "persona.md").read_text()) == (["early"], "then")
    assert "home restored" in tenure("audit", "export").stdout

    tenure_json("restore", replaced)
    assert (runs(), (home / "persona.md").read_text()) == (["early", "late"], "now")
    assert tenure_json("database", "check")["ok"]


def test_files_come_back_as_they_were_and_no_link_is_followed_out(home, tmp_path):
    add("r")
    (outside := tmp_path / "outside").write_text("the machine's own")
    (dotfile := tmp_path / "persona").write_text("linked")
    (home / "persona.md").symlink_to(dotfile)
    (work := home / "workspaces/ann/empty").mkdir(parents=True)
    work = work.parent
    odd = work / os.fsdecode(b"caf\xe9 \n" + b"x" * 200)
    odd.write_text("#!/bin/sh")
    odd.chmod(0o4755)
    os.utime(odd, (1e9, 1e9 + 0.5))
    (work / "out").symlink_to(outside)
    os.mkfifo(work / "pipe")
    (home / "profiles/other").mkdir(parents=True)
    path = Path(tenure_json("backup", work)["path"])
    assert b"the machine's own" not in gzip.decompress(path.read_bytes())

    tenure_json("restore", path)
    assert sorted(work.iterdir()) == [odd, work / "empty", work / "out"]
    assert (odd.read_text(), odd.stat().st_mode & 0o7777, odd.stat().st_mtime) == ("#!/bin/sh", 0o755, 1e9 + 0.5)
    assert (work / "out").readlink() == outside
    assert (home / "persona.md").read_text() == "linked"
    assert (home / "profiles/other").is_dir()


def test_a_backup_says_what_it_left_out_or_found_broken(home):
    add("r")
    (home / "workspaces" / "/".join("d" * 120)).mkdir(parents=True)
    with opened() as system, system.database.write() as connection:
        connection.execute(text("UPDATE events SET at = 1 WHERE seq = 1"))
    done = tenure_json("backup", code=1)
    assert "too long" in done["skipped"][0]
    assert done["journal"]["problems"][0]["run"] == "r"
    assert "does not verify" in refusal("restore", done["path"])
    assert not tenure_json("restore", done["path"], "--accept-loss")["journal"]["ok"]


def test_a_restore_waits_for_no_process_and_none_starts_meanwhile(made, home, monkeypatch):
    with opened() as system:
        assert system.journal.runs()
        assert f"in use by process {os.getpid()}" in refusal("restore", made)
        assert tenure_json("restore", made, "--dry-run")["dry_run"]
    seen, unpack = [], archive.unpack

    def meanwhile(*given):
        with opened() as system, pytest.raises(Exception, match="being restored") as error:
            system.journal.runs()
        seen.append(error)
        return unpack(*given)

    monkeypatch.setattr(archive, "unpack", meanwhile)
    tenure_json("restore", made)
    assert seen


def test_a_worker_on_another_machine_stops_a_restore(new_postgres_database, home, tmp_path):
    write_home("config.yaml", f"database_url: {new_postgres_database()}")
    add("early")
    path = tenure_json("backup")["path"]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "config.yaml").write_text((home / "config.yaml").read_text())
    with opened(elsewhere) as system, closing(Presence(system.database, elsewhere, "owner", "far", 15)) as worker:
        worker.join(Offer([], "far"), "")
        assert "on far" in refusal("restore", path)


def test_a_backup_never_says_where_the_database_is(new_postgres_database, home, tmp_path, monkeypatch):
    write_home("config.yaml", f"max_steps: 7\ndatabase_url: {new_postgres_database()}")
    add("early")
    path = tenure_json("backup")["path"]
    add("late")
    monkeypatch.setenv("TENURE_HOME", str(tmp_path / "rehearsal"))
    write_home("config.yaml", "broken: [")
    tenure_json("restore", path)
    assert (runs(), (tmp_path / "rehearsal/config.yaml").read_text()) == (["early"], "max_steps: 7\n")
    monkeypatch.setenv("TENURE_HOME", str(home))
    assert runs() == ["early", "late"]


def test_a_restore_that_is_cut_short_at_any_move_is_finished_by_a_repair(made, home, monkeypatch):
    class Killed(BaseException):
        pass

    rename, cuts = Path.rename, 0
    for fatal in count():
        moves = count()

        def dying(path, target, fatal=fatal, moves=moves):
            if {".swap", "replaced"} & {*path.parts, *target.parts} and next(moves) == fatal * 2 + 1:
                raise Killed
            return rename(path, target)

        write_home("persona.md", f"now {fatal}")
        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", dying)
            try:
                tenure_json("restore", made)
                break
            except Killed:
                cuts += 1
        assert "cut short" in refusal("runs", "list")
        kept = Path(tenure_json("database", "repair")["replaced"])
        assert (runs(), (home / "persona.md").read_text()) == (["early"], "then")
        assert (kept / "persona.md").read_text() == f"now {fatal}"
        assert (kept / "tenure.db").exists()
    assert cuts >= 3


def test_a_home_with_a_file_that_cannot_be_moved_is_put_back(database_url, made, home, monkeypatch):
    rename = Path.rename

    def mounted(path, target):
        if path == home / "persona.md":
            raise OSError(16, "Device or resource busy", str(path))
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", mounted)
    assert "persona.md'. The home is as it was" in refusal("restore", made, code=1)
    assert runs() == ["early", "late"]
    assert tenure_json("audit", "verify")["ok"]


def entry(name, kind=tarfile.REGTYPE, link="", **more):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, link
    for key, value in more.items():
        setattr(info, key, value)
    return info


def test_a_damaged_or_hostile_archive_is_refused_and_changes_nothing(made, home, tmp_path):
    good, outside, path = made.read_bytes(), tmp_path / "outside", tmp_path / "bad.tar.gz"
    outside.mkdir()
    plain = gzip.decompress(good)

    def before_all(*entries):
        return gzip.compress(b"".join(each.tobuf() for each in entries) + plain, 1)

    def manifest(content):
        return gzip.compress(entry("backup.json", size=len(content)).tobuf() + content.ljust(2048, b"\0"))

    def resealed(statement="SELECT 1", extra="", change=lambda data: data):
        """With a true manifest."""
        (folder := tmp_path / f"forged{next(numbers)}").mkdir()
        archive.unpack(made, folder)
        with closing(sqlite3.connect(folder / "tenure.db", isolation_level=None)) as database:
            database.execute(statement)
        (folder / "tenure.db").write_bytes(change((folder / "tenure.db").read_bytes()))
        (folder / (extra or "persona.md")).touch()
        with archive.packing(
            file := io.BytesIO(), archive.Manifest(1, 1.0, "", ""), folder, lambda *_: False
        ) as packer:
            for name in backup.names_in(folder):
                packer.add(None, str(folder / name), name)
        return file.getvalue()

    numbers, folder = count(), entry("home/a", tarfile.DIRTYPE)
    cases = [
        ("cut short", b""),
        ("no backup", b"PK\3\4" * 200),
        ("cut short", good[: len(good) // 2]),
        ("cut short", good[:-4]),
        ("damaged", good[:-6] + bytes([good[-6] ^ 1]) + good[-5:]),
        ("vouches for", gzip.compress(plain.replace(b"task of early", b"task of EARLY"), 1)),
        ("vouches for", before_all(entry("home/hooks.yaml"))),
        ("follows", gzip.compress(plain + entry("home/more").tobuf(), 1)),
        ("not in the home", before_all(entry("home/../outside/x"))),
        ("not in the home", before_all(entry(f"{outside}/x"))),
        ("not in the home", before_all(folder, entry("home/a/l", tarfile.SYMTYPE, str(outside)), entry("home/a/l/x"))),
        ("twice", before_all(folder, entry("home/a/l", tarfile.SYMTYPE, f"{outside}/x"), entry("home/a/l"))),
        ("kind of file", before_all(entry("home/skills", tarfile.SYMTYPE, str(outside)))),
        ("kind of file", before_all(entry("home/x", tarfile.LNKTYPE, str(home / "journal.key")))),
        ("kind of file", before_all(entry("home/x", tarfile.FIFOTYPE))),
        ("too long", before_all(entry("home/" + "x" * 300))),
        (" header", before_all(entry("x", tarfile.XHDTYPE, size=2**32))),  # newer Pythons refuse it themselves
        ("later Tenure", manifest(json.dumps({"format": 2}).encode())),
        ("no backup", manifest(b"[" * 1500)),
        ("no backup does", resealed(extra=".swap")),
        ("no backup does", resealed(extra="tenure.db-wal")),
        ("has a trigger", resealed("CREATE TRIGGER t AFTER INSERT ON runs BEGIN DELETE FROM events; END")),
        ("Upgrade Tenure", resealed("UPDATE alembic_version SET version_num = '9999'")),
        ("not Tenure's", resealed("DROP TABLE secrets")),
        ("does not verify", resealed("DELETE FROM events WHERE seq = 2")),
        ("database is damaged", resealed(change=lambda data: data[:-8192] + b"\xff" * 8192)),
    ]
    before = files(home)
    for expected, data in cases:
        path.write_bytes(data)
        assert expected in refusal("restore", path), expected
    path.write_bytes(before_all(entry("home/huge", size=2**60)))
    assert "Free some space" in refusal("restore", path, code=1)
    assert (files(home), list(outside.iterdir())) == (before, [])


def test_only_the_owner_backs_up_or_restores(made, monkeypatch):
    monkeypatch.setenv("TENURE_USER", "ann")
    for command in (["backup"], ["restore", made], ["database", "prune"], ["database", "repair"]):
        assert "for the whole home" in refusal(*command)
