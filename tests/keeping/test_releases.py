"""What a release stored opens whole in this one: as it lay, from its backup, and moved to PostgreSQL."""

import json
import os

import pytest

from tenure.store.schema import REVISION
from tests.inside import tenure_json
from tests.keeping.homes import RELEASES, counts, opened, unpack
from tests.keeping.releases import make

NAMES = sorted(each.stem for each in RELEASES.glob("*.json"))


@pytest.fixture
def home(monkeypatch):
    with make.own_root():
        monkeypatch.setenv("TENURE_HOME", str(make.HOME))
        monkeypatch.setenv("TENURE_MACHINE", "release")
        monkeypatch.chdir(make.WORK)
        yield make.HOME


def lost(then, now, place=""):
    """Where an output no longer says what it did. It may have gained fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [each for key in then for each in lost(then[key], now.get(key, "(missing)"), f"{place}.{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [each for at, pair in enumerate(zip(then, now, strict=True)) for each in lost(*pair, f"{place}[{at}]")]
    return [] if then == now else [(place, then, now)]


def assert_whole(name, model, but=""):
    for each in json.loads((RELEASES / f"{name}.json").read_text()):
        if each["command"][0] != but:
            assert lost(each["output"], tenure_json(*each["command"])) == [], each["command"]
            os.environ.pop("TENURE_USER", None)  # which --as sets
    journal = tenure_json("database", "check")
    assert journal["ok"]
    assert journal["amended"]
    assert "harbour" in tenure_json("memory", "search", "港口")["hits"][0]["text"]
    with opened() as system:
        assert system.vault.read() == {"DEPLOY_TOKEN": make.SECRET}
    assert tenure_json("cron", "list")[0]["timezone"] == "Europe/Lisbon"

    waiting = {each["tool"]: each["id"] for each in tenure_json("approvals")}
    model.add("Written.")
    assert tenure_json("approve", waiting["write_file"])["output"] == "Written."
    assert (make.WORK / "plan.txt").read_text() == "Sail at six.\n"
    assert tenure_json("approve", waiting["approval"])["status"] == "done"
    assert "The report is sent." in [each["text"] for each in tenure_json("notifications", "--all")]
    tenure_json("memory", "add", "A new one gets a new key.")
    assert tenure_json("audit", "verify", "--everyone")["ok"]


@pytest.mark.parametrize("name", NAMES)
def test_a_home_of_each_release_opens_whole_and_its_parked_work_goes_on(name, home, model):
    assert name <= REVISION
    unpack(RELEASES / f"{name}.tar.gz", home)
    assert_whole(name, model)


@pytest.mark.parametrize("name", [each for each in NAMES if each >= "0024"])
def test_a_backup_of_each_release_is_restored_whole(name, home, model):
    held = tenure_json("restore", RELEASES / f"{name}.tar.gz")["held"]
    assert [len(each["ids"]) for each in held if each["kind"] == "approvals"] == [2]
    assert (home / "workspaces/ann/log.txt").read_text() == "Rowed 5 km.\n"
    assert_whole(name, model, but="notifications")


def test_a_home_moves_to_postgresql_whole_and_its_source_stays(home, model, new_postgres_database):
    unpack(RELEASES / f"{NAMES[-1]}.tar.gz", home)
    with opened() as system:
        before = counts(system)
    source, url = (home / "tenure.db").read_bytes(), new_postgres_database()

    assert tenure_json("database", "move", url)["rows"]["events"] == before["events"]

    with opened() as system:
        assert system.database.shared
        assert counts(system) == before
    assert (home / "config.yaml").read_text().startswith("# Mine.\n")
    assert_whole(NAMES[-1], model)
    assert (home / "tenure.db").read_bytes() == source
