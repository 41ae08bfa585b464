from tenure.testing import call
from tests.inside import tenure, tenure_json
from tests.support import tenure as apart


def test_next_needs_no_database(home):
    found = tenure_json("cron", "next", "0 9 * * MON-FRI", "--tz", "Europe/Berlin", "--after", "2026-10-23T08:00Z")
    assert (found[0], len(found), home.exists()) == ("2026-10-26T09:00:00+01:00", 5, False)
    assert "never comes" in tenure_json("cron", "next", "0 0 30 2 *", code=2)["error"]


def test_s3_a_schedule_keeps_its_zone_and_runs_with_no_worker(model, workspace, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    added = tenure("cron", "add", "daily at noon", "Report the tide \x1b[2J")
    assert "12:00 JST" in added.stdout and "No worker is running" in added.stderr and "\x1b" not in added.stdout
    monkeypatch.setenv("TZ", "UTC")
    model.add(call("write_file", path="note.txt", content="Tide"), "Noted.")
    parked = tenure_json("cron", "run", "report-the-tide-2j", code=3)
    tenure_json("approve", f"{parked['run']}-1")
    (listed,) = tenure_json("cron", "list")
    assert (listed["timezone"], listed["enabled"], listed["last"]) == ("Asia/Tokyo", True, "done")
    assert listed["next"].endswith("T12:00:00+09:00")
    chat = apart()
    assert "2 new notifications" in chat.stdout + chat.stderr
    assert "no conversation" in tenure_json("run", "--continue", "And then?", code=2)["error"]
    model.add("High.", "Low.")
    session = tenure_json("run", "--session", f"cron-{parked['run']}", "How high?")["session"]
    assert tenure_json("run", "--continue", "And then?")["session"] == session
    assert "delivered to inbox" in tenure("cron", "history", listed["id"]).stdout
