import asyncio
import gzip
import json
import time
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tenure import InputError
from tenure.app.system import System
from tenure.packs.soc import commands, record, scanning, siem
from tenure.packs.soc.remedies.ledger import Action, Ledger
from tenure.packs.soc.team import incidents, verdicts
from tenure.packs.soc.triaging import SAMPLE
from tenure.packs.soc.watch import arranging, settings, watching
from tenure.packs.soc.watch.settings import Settings
from tests.soc.siem import collector, conforms
from tests.soc.test_following import append
from tests.support import tenure


def failures(ports, source="203.0.113.9", day=3):
    line = "2026-03-{:02}T09:00:00Z web sshd[{port}]: Failed password for root from {} port {port} ssh2\n"
    return "".join(line.format(day, source, port=port) for port in ports)


class Watch:
    def __init__(self, host, log):
        self.host, self.log, self.told = host, log, {}

    def notify(self, key, title, text):
        self.told.setdefault(key, f"{title}\n{text}")

    def __call__(self, text="", **options):
        append(self.log, text)
        return watching.scan(self.host, Settings(logs=[str(self.log)], **options), self.notify)


@pytest.fixture
def watch(tmp_path):
    system = System(announce=print)
    yield Watch(system.host({}), tmp_path / "auth.log")
    asyncio.run(system.aclose())


def test_guessing_over_scans_and_rotations_is_one_finding_told_once(watch):
    with collector() as server:
        siem.point_at(watch.host, siem.sink_of(watch.host, server.url))
        assert watch(failures([1, 2])).new == []
        append(watch.log, failures([3]))
        Path(f"{watch.log}.1.gz").write_bytes(gzip.compress(watch.log.read_bytes()))
        watch.log.unlink()
        [found] = watch(failures([4, 5])).new
        assert (found.count, found.file, found.lines) == (5, f"{watch.log}.1.gz", (1, 2, 3))
        assert found.other_files == {str(watch.log): (1, 2)}
        server.status = 503
        assert watch(failures(range(6, 200))).pushed.waiting == 1
        server.status = 200
        later = watch()
    assert (later.new, later.updated, later.lines_read, later.pushed.sent) == ([], [], 0, 1)
    events = [
        (each["finding_info"]["uid"], each["activity_name"], each["count"]) for each in map(conforms, server.events)
    ]
    assert events == [(found.id, "Create", 5), (found.id, "Update", 199)]
    assert (len(watch.told), record.find(watch.host, found.id).finding.count) == (1, 199)
    [breach] = watch("2026-03-03T09:01:00Z web sshd[9]: Accepted password for root from 203.0.113.9 port 9 ssh2\n").new
    assert f"critical: {breach.title}" in list(watch.told.values())[1]


def test_a_log_watched_in_pieces_gives_the_findings_of_a_triage(watch):
    text = SAMPLE.read_text()
    for start in range(0, len(text), 700):
        watch(text[start : start + 700])
    stored = {each.finding.id: each.finding for each in record.latest(watch.host)}
    assert stored == {each.id: each for each in scanning.scan([watch.log]).findings} != {}


def test_an_event_in_two_logs_counts_once_but_its_like_across_a_rotation_does_not(watch):
    def scan():
        return watching.scan(watch.host, Settings(logs=[str(watch.log.parent)]), watch.notify)

    scan()
    for name, ports in (("auth.log.1", [1, 2, 3]), ("auth.log", [3, 4]), ("syslog", [4, 2])):
        append(watch.log.with_name(name), failures(ports))
    assert scan().new[0].count == 5


def test_rotated_copies_that_were_there_at_first_are_history(watch):
    Path(f"{watch.log}.1").write_text(failures(range(9), "198.51.100.1"))
    assert (watch(failures([1])).lines_read, watch().lines_read) == (1, 0)


def test_a_source_that_returns_after_a_quiet_day_is_told_of_again(watch):
    [first] = watch(failures(range(5))).new
    watch(failures([1], "198.51.100.1", day=5))
    [second] = watch(failures(range(5), day=5)).new
    assert (second.count, len(watch.told)) == (5, 2) and second.id != first.id


def test_a_finding_is_told_when_it_becomes_grave_enough(watch):
    assert watch(failures(range(5)), notify_from="high").new and not watch.told
    assert watch(failures(range(100)), notify_from="high").updated and len(watch.told) == 1


@pytest.mark.parametrize("where", ["tenure.packs.soc.record.store", "tenure.packs.soc.scanning.Scanner.state"])
def test_a_crash_loses_and_repeats_nothing(watch, where):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(where, lambda *_, **__: 1 / 0)
        watch(failures(range(5)))
    watch(failures([6]))
    assert ([each.finding.count for each in record.latest(watch.host)], len(watch.told)) == ([6], 1)


def test_trouble_is_told_once_and_the_scan_goes_on(watch):
    missing = {"indicators": [str(watch.log.with_name("gone.txt"))]}
    assert watch(failures(range(5)), **missing).new
    assert "gone.txt" in watch(**missing).warnings[0] and watch(failures([9]), **missing).updated
    watch.log.write_text("")
    watch(**missing)
    troubles = [each for each in watch.told.values() if each.startswith("The log watch")]
    assert len(troubles) == 2 and "without its lists" in troubles[0] and "was emptied" in troubles[1]


def test_no_text_in_a_log_stops_the_watch_or_reaches_a_notification(database_url, watch):
    message = "Failed password for invalid user \ud800\0@everyone from 203.0.113.9 port 1 ssh2"
    entry = {"MESSAGE": message, "SYSLOG_IDENTIFIER": "sshd", "_HOSTNAME": "\udfff"}
    siem.point_at(watch.host, {"file": str(watch.log.with_name("events"))})
    watch("".join(json.dumps(entry | {"_PID": str(n)}) + "\n" for n in range(5)))
    assert watch(failures([1])).updated[0].count == 6
    assert len(watch.told) == 1 and "everyone" not in str(watch.told)


def test_only_an_admin_has_a_watch(watch):
    with pytest.raises(InputError, match="Only an admin"):
        settings.load(replace(watch.host, confined=True))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"logs": []}, "Name the logs"),
        ({"logs": ["absent.log"]}, "no log at absent.log"),
        ({"logs": ["*.absent"]}, "no log at"),
        ({"logs": ["/dev/null"]}, "not a regular file"),
        ({"ignore": ["1.2.3.4/99"]}, "not an address"),
        ({"tz": "Mars"}, "not a time zone"),
        ({"advisories": "a.log"}, "holds no OSV advisory"),
        ({"python": ["venv"]}, "no folder venv"),
    ],
)
def test_init_checks_what_it_is_told(workspace, options, cause):
    Path("a.log").touch()
    with pytest.raises(InputError, match=cause):
        arranging.check(Settings(**{"logs": ["a.log"]} | options), Settings())


def test_init_sets_up_a_schedule_that_scans_with_no_model_and_can_be_repeated(workspace):
    def soc(*arguments):
        return CliRunner().invoke(commands.app, arguments)

    Path("osv.json").write_text('{"id": "A", "affected": []}')
    (log := workspace / "auth.log").write_text(failures([1, 2]))
    first = soc("init", "auth.log", "--siem", "file:events.jsonl", "--deliver", "file:told.jsonl")
    assert first.exit_code == 0 and "No worker is running" in first.stderr and "Read 2 new lines" in first.stdout
    again = json.loads(soc("init", "--threshold", "3", "--json").stdout)
    assert (again["added"], again["settings"]["logs"], again["scan"]["lines_read"]) == ([], [str(log)], 0)
    assert [(each["name"], each["enabled"]) for each in again["schedules"]] == [("soc-scan", True)]
    assert "Hired coordinator, forensics, recon, remediation." in first.stdout
    refused = soc("init", "--every", "1h", "--advisories", "osv.json", "--sweep-at", "at 5")
    assert "night or afternoon" in str(refused.exception)
    assert [each["schedule"] for each in json.loads(soc("status", "--json").stdout)["schedules"]] == ["5m"]
    append(log, failures([3]))
    assert "nothing to report" in tenure("cron", "run", "soc-scan").stderr
    assert json.loads(Path("events.jsonl").read_text())["count"] == 3
    assert json.loads(Path("told.jsonl").read_text())["title"].startswith("Security: 3 failed password attempts")


def test_old_findings_expire_if_asked_unless_something_rests_on_them(watch, monkeypatch):
    old, judged, studied, blocked = watch("".join(failures(range(5), f"192.0.2.{n}") for n in range(4))).new
    verdicts.give(watch.host, [judged.id], "benign")
    incidents.begin(watch.host, [studied])
    Ledger(watch.host).put(Action(id="a", kind="block", target="", host="", place="", finding=blocked.id))
    later = time.time() + 8 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    [recent] = watch(failures(range(5))).new
    assert len(record.latest(watch.host)) == 5
    watch(keep_days=7)
    assert {each.finding for each in record.latest(watch.host)} == {judged, studied, blocked, recent}
    assert record.about(watch.host, old.source) == []


def test_guessing_from_many_sources_stays_one_finding_while_they_come_and_go(watch):
    def crowd(start, day):
        return "".join(failures([1], f"192.0.2.{n}", day) for n in range(start, start + 10))

    [found] = watch(crowd(0, day=3)).new
    later = [watch(crowd(10 * day, day)) for day in (4, 5, 6)]
    assert [(each.new, [e.id for e in each.updated]) for each in later] == [([], [found.id])] * 3
