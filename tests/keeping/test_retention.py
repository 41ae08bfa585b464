import time

import pytest
from sqlalchemy import text

from tenure.app.services import notifying
from tenure.app.services.jobs import Job, jobs_of
from tenure.core.model import Usage
from tenure.core.runs import Desk, Parent
from tenure.memory import episodes
from tenure.store.expiry import Expiry
from tenure.store.spending import Account, Scope, Spending
from tenure.testing import call
from tests.inside import tenure, tenure_json
from tests.keeping.homes import ago, counts, opened, record, refusal
from tests.keeping.test_holding import work_until
from tests.support import write_home

pytestmark = pytest.mark.usefixtures("workspace")
PLAIN = "memory: {embedder: null, reranker: null}\n"


def keep(ages="runs: 30d", more=""):
    write_home("config.yaml", f"{PLAIN}retention: {{{ages}}}\n{more}")


def left():
    with opened() as system:
        return {each.id for each in system.journal.runs() if not each.task.startswith("history expired")}


def sql(statement):
    with opened() as system, system.database.write() as connection:
        connection.execute(text(statement))


def test_it_is_off_until_it_is_configured():
    with opened() as system:
        record(system, "old", days_ago=9000)
    assert "Everything is kept" in refusal("database", "prune")
    keep("runs: 30")
    assert "with its unit" in refusal("database", "prune")


def test_old_history_goes_and_all_that_is_unfinished_or_needed_stays(database_url, workspace):
    keep()
    with opened() as system:
        for run, options in {
            "done": {},
            "parked": {"end": "approval"},
            "child": {"parent": Parent("parked", 1, "c"), "session": "child-1"},
            "dead": {"end": None},
            "stopped": {"end": "budget"},
            "row": {"session": "batch-1"},
            "cron": {"end": "model_error", "session": "cron-1"},
            "opening": {"session": "talk"},
            "origin": {},
            "job": {},
            "desk": {"desk": Desk("copy", str(workspace), "")},
            "family": {},
            "its-child": {"parent": Parent("family", 1, "c"), "session": "child-2"},
        }.items():
            record(system, run, days_ago=40, **options)
        record(system, "reply", session="talk", days_ago=29)
        record(system, "fork", parent=Parent("origin", 1, through=1))
        jobs_of(system).add(Job("ended", "j", {"run": "job"}))
    before = left()

    planned = tenure_json("database", "prune", "--dry-run")
    assert left() == before
    assert tenure_json("database", "prune") == planned | {"dry_run": False}
    assert before - left() == {"done", "cron", "family", "its-child"}
    assert planned["kept"] == {"unfinished": 3, "resumable": 2, "needed": 1, "changes": 1}

    keep("runs: 30d, resumable: 35d")
    tenure_json("database", "prune")
    assert before - left() == {"done", "cron", "family", "its-child", "stopped", "row"}
    verified = tenure_json("audit", "verify")
    assert (verified["ok"], verified["expired"]) == (True, 6)
    assert "history expired" in tenure("audit", "export").stdout


def test_retention_is_no_cover_for_tampering():
    keep()
    with opened() as system:
        for run in ("a", "edited", "b", "removed", "c"):
            record(system, run, days_ago=40)
    sql("UPDATE events SET at = at + 1 WHERE run = 'edited' AND seq = 1")
    sql("DELETE FROM events WHERE run = 'removed'")
    sql("DELETE FROM runs WHERE id = 'removed'")
    assert tenure_json("database", "prune")["kept"] == {"broken": 1}
    problems = tenure_json("audit", "verify", code=1)["problems"]
    assert [each["run"] or each["text"][:17] for each in problems] == ["edited", "a run was removed"]
    sql("UPDATE expired_runs SET high = 4 WHERE low = 3")
    assert "2 runs were removed" in tenure("audit", "verify").stdout


def test_nothing_goes_before_the_audit_sinks_have_it():
    keep(more="plugins: {audit: {file: audit.jsonl}}")
    with opened() as system:
        record(system, "old", days_ago=40)
    assert tenure_json("database", "prune")["kept"] == {"unsent": 1}
    tenure_json("audit", "flush")
    assert tenure_json("database", "prune")["runs"] == 1


def test_a_conversation_that_is_carried_on_meanwhile_stays(database_url):
    with opened() as system:
        record(system, "old", session="talk", days_ago=40)
        chosen = Expiry(system.journal).runs()
        record(system, "new", session="talk")
        assert Expiry(system.journal).remove_runs(chosen) is None
    assert left() == {"old", "new"}


def test_real_work_leaves_no_words_behind_but_ledgers_and_cases_stay(home, workspace, model):
    keep("runs: 1s, notifications: 1s")
    (workspace / "a.txt").write_text("zebra-attached")
    (workspace / "b.txt").write_text("zebra-before")
    (workspace / "done.yaml").write_text("name: done\ntasks: [{id: a, notify: zebra-told}]")
    (workspace / "waits.yaml").write_text(
        "name: waits\ntasks: [{id: a, memory: {recall: x}}, {id: b, approval: go, depends_on: [a]}]"
    )
    block = {"type": "document", "title": "t", "text": "zebra-canvas"}
    model.add(call("read_file", path="b.txt"), call("write_file", path="b.txt", content="new"))
    model.add(call("canvas_present", id="d", block=block), "zebra-said", "6")
    tenure_json("run", "zebra-asked", "--file", "a.txt", "--mode", "auto")
    tenure_json("agents", "new", "clerk", "--charter", "Adds.")
    task = tenure_json("run", "3 + 3", "--agent", "clerk", "--expect", "6")["run"]
    tenure_json("workflow", "run", "done.yaml")
    waits = tenure_json("workflow", "run", "waits.yaml", code=3)["run"]
    with opened() as system:
        episodes.catch_up(system.memory)
    shown = [("agents", "show", "clerk"), ("cases", "list", "clerk"), ("workflow", "status", waits), ("usage",)]
    before = [tenure_json(*each) for each in shown]

    def traces():
        return [each.name for each in home.rglob("*") if each.is_file() and b"zebra" in each.read_bytes()]

    assert len(traces()) > 1
    with ago(-0.01):
        done = tenure_json("database", "prune")

    assert (done["workflow_runs"], done["notifications"], traces()) == (1, 1, [])
    assert [tenure_json(*each) for each in shown] == before
    assert task in left()
    assert tenure_json("approve", tenure_json("approvals")[0]["id"])["status"] == "done"
    assert tenure_json("database", "check")["ok"]

    sql("DELETE FROM cases")
    with ago(-3):
        tenure_json("database", "prune")
    assert (task in left(), tenure_json(*shown[0])) == (False, before[0])


def test_no_table_grows_under_steady_work_but_a_row_of_spending_a_day(database_url, monkeypatch):
    monkeypatch.setattr("tenure.store.expiry.KEPT_WITHDRAWALS", 2)
    keep("runs: 36h, notifications: 36h")
    sizes = []
    for day in range(7, 0, -1):
        with ago(day), opened() as system:
            for run in (f"{day}-{number}" for number in range(3)):
                record(system, run)
                account = Account(run, "assistant", time.strftime("%F", time.gmtime(time.time())), "m")
                (spending := Spending(system.database, "owner")).settle(account, Usage(1, 10, 5), None)
                notifying.outbox(system).add(notifying.compose(system, run, "title", "text"))
            episodes.catch_up(system.memory)
            tenure_json("database", "prune")
            sizes.append(counts(system))
            with spending.reading() as books:
                assert books.lines("agent", Scope())[0].usage.input_tokens == 30 * len(sizes)
    assert sizes[-1] == sizes[-3] | {"spend": sizes[-3]["spend"] + 2}
    assert sizes[-1]["expired_runs"] == 1


def test_a_worker_prunes_for_every_user():
    keep()
    tenure_json("users", "add", "ann")
    with opened() as system:
        record(ann := system.acting_for("ann"), "hers", days_ago=40)
        work_until(lambda: not ann.journal.find("hers"))
    assert tenure_json("audit", "verify", "--everyone")["expired"] == 1
