"""Every spelling of a log gives the same findings."""

import bz2
import gzip
import json
import lzma
import os
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from tenure import InputError
from tenure.packs.soc.logs import overlap, reading
from tenure.packs.soc.logs.clock import Clock
from tenure.packs.soc.scanning import Scanner, Settings, scan
from tenure.packs.soc.triaging import SAMPLE
from tests.soc.logs import ATTACKER, brief, failure, fed, guesses, request, scanned, success, syslog, written

FAILURE = failure()
TEN = datetime(2025, 3, 3, 10, tzinfo=UTC)
JOURNAL = {"__REALTIME_TIMESTAMP": "1740996000000000", "_HOSTNAME": "web1", "SYSLOG_IDENTIFIER": "sshd", "_PID": "7"}
SPELLINGS = {
    "classic": f"Mar  3 10:00:00 web1 sshd[7]: {FAILURE}",
    "padded day": f"Mar 03 10:00:00 web1 sshd[7]: {FAILURE}",
    "no pid": f"Mar  3 10:00:00 web1 sshd: {FAILURE}",
    "french": f"mars 03 10:00:00 web1 sshd[7]: {FAILURE}",
    "priority": f"<38>Mar  3 10:00:00 web1 sshd[7]: {FAILURE}",
    "busybox": f"Mar  3 10:00:00 web1 auth.info sshd[7]: {FAILURE}",
    "openwrt": f"Mon Mar  3 10:00:00 2025 authpriv.info sshd[7]: {FAILURE}",
    "solaris": f"Mar  3 10:00:00 web1 sshd[7]: [ID 800047 auth.info] {FAILURE}",
    "rfc 3339": f"2025-03-03T11:00:00.000000+01:00 web1 sshd-session[7]: {FAILURE}",
    "short-iso": f"2025-03-03T05:00:00-0500 web1 sshd[7]: {FAILURE}",
    "short-full": f"Mon 2025-03-03 10:00:00 UTC web1 ssh.service[7]: {FAILURE}",
    "short-unix": f"1740996000.000000 web1 sshd[7]: {FAILURE}",
    "rfc 5424": f"<38>1 2025-03-03T10:00:00Z web1 sshd 7 - - {FAILURE}",
    "rfc 5424 with data": f'<38>1 2025-03-03T10:00:00Z web1 sshd - - [a b="[c\\"]"][d] \ufeff{FAILURE}',
    "container": f"2025-03-03T10:00:00.000000000Z stderr F {FAILURE}",
    "journal": json.dumps(JOURNAL | {"MESSAGE": FAILURE}),
    "journal bytes": json.dumps(JOURNAL | {"MESSAGE": list(FAILURE.encode())}),
    "json-seq": "\x1e" + json.dumps(JOURNAL | {"MESSAGE": FAILURE}),
    "docker": json.dumps({"log": f"{FAILURE}\r\n", "stream": "stderr", "time": "2025-03-03T10:00:00Z"}),
    "shipped": json.dumps({"message": f"Mar  3 10:00:00 web1 sshd[7]: {FAILURE}"}),
    "fields": json.dumps({"ts": 1740996000000, "process": {"name": "sshd"}, "message": FAILURE}),
    "ecs": json.dumps(
        {"@timestamp": "2025-03-03T10:00:00Z", "source": {"ip": ATTACKER}, "user": {"name": "root"}}
        | {"event": {"category": ["authentication"], "outcome": "failure"}}
    ),
    "basic auth": request("/", 401, user="root").replace("+0100", "+0000"),
    "apache": f"[Mon Mar 03 10:00:00.000000 2025] [auth_basic:error] [pid 7] [client {ATTACKER}:4022] "
    'AH01617: user root: authentication failure for "/": Password Mismatch',
    "nginx": f'2025/03/03 10:00:00 [error] 7#0: *1 user "root": password mismatch, client: {ATTACKER}, server: a',
}


@pytest.mark.parametrize("line", SPELLINGS.values(), ids=SPELLINGS)
def test_a_spelling_gives_its_source_user_and_time(line, tmp_path):
    (found,) = scanned(written(tmp_path / "log", [line] * 5), year=2025).findings
    assert (found.kind, found.source, found.count, found.users) == ("brute_force", ATTACKER, 5, ("root",))
    assert (found.first, found.lines, found.technique) == (TEN, (1, 2, 3, 4, 5), "T1110.001")


def test_one_file_may_mix_formats_and_what_is_not_read_is_reported():
    result = fed([SPELLINGS["classic"], "rubbish", "", SPELLINGS["journal"], "{", FAILURE], threshold=3)
    assert [each.lines for each in result.findings] == [(1, 4, 6)]
    assert (result.lines_read, result.lines_unread, result.unread) == (3, 2, ("test.log:2", "test.log:5"))


ENTRIES = [JOURNAL | {"MESSAGE": failure('"},{')}] * 5
DOCUMENTS = {
    "an array on one line": (json.dumps(ENTRIES), (1, 2, 3, 4, 5)),
    "an entry a line": ("[\n" + ",\n".join(map(json.dumps, ENTRIES)) + "\n]\n", (2, 3, 4, 5, 6)),
    "an indented array": (json.dumps(ENTRIES, indent=2), (2, 9, 16, 23, 30)),
    "json-pretty": ("".join(json.dumps(each, indent="\t") + "\n" for each in ENTRIES), (1, 8, 15, 22, 29)),
}


@pytest.mark.parametrize(("text", "lines"), DOCUMENTS.values(), ids=DOCUMENTS)
def test_json_need_not_be_one_entry_a_line(text, lines, tmp_path, monkeypatch):
    for block, codec, end in ((2**19, "utf-8", "\n"), (64, "utf-8-sig", "\r\n"), (100, "utf-16", "\n")):
        monkeypatch.setattr(reading, "_BLOCK", block)
        (path := tmp_path / "log").write_text(text, codec, newline=end)
        result = scanned(path)
        assert [(each.source, each.count, each.lines) for each in result.findings] == [(ATTACKER, 5, lines)]
        assert (result.lines_read, result.lines_unread, result.warnings) == (5, 0, ())
    path.write_text(text[:-20])
    cut = scanned(path, threshold=4)
    assert (cut.findings[0].count, "JSON entry is cut short" in cut.warnings[0]) == (4, True)


def test_an_applications_own_log_is_not_taken_for_syslog_but_lists_apply(tmp_path):
    levels = ("INFO [main] a.B:", "- WARN  [Peer@7] -", "ERROR shop:", "[main] [DEBUG]")
    lines = [f"2025-03-03 10:00:00,747 {each} lost {ATTACKER}" for each in levels]
    result = fed(lines, indicators=[written(tmp_path / "list", [ATTACKER])])
    assert (result.lines_read, result.lines_unread, brief(result)) == (0, 4, [("indicator", ATTACKER, 4)])


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no last end": lambda text: text.rstrip().encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda text: gzip.compress(text[:999].encode()) + gzip.compress(text[999:].encode()),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "after a hole": lambda text: bytes(2**20 + 5) + text.encode(),
} | {
    codec: lambda text, codec=codec: text.encode(codec)
    for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_line_ends_encodings_and_compression_change_nothing(save, tmp_path):
    text, path = SAMPLE.read_text().replace("oracle", "andré"), tmp_path / "log"
    path.write_bytes(text.encode())
    clean = scanned(path)
    path.write_bytes(save(text))
    assert scanned(path) == clean
    assert any("andré" in each.users for each in clean.findings)


def test_a_log_with_no_years_ends_before_its_file_was_last_written(tmp_path):
    path = written(tmp_path / "log", [*guesses(5, at="Dec 31 23:59:00"), syslog(success(), at="Jan  1 00:00:10")])
    os.utime(path, (TEN.timestamp(),) * 2)
    breach = scanned(path).findings[0]
    assert (breach.kind, breach.first.year, breach.last.year) == ("success_after_failures", 2024, 2025)
    assert scanned(path, year=2019).first == datetime(2018, 12, 31, 23, 59, tzinfo=UTC)
    paris = scan([path], Settings(zone=ZoneInfo("Europe/Paris")))
    assert paris.first == datetime(2024, 12, 31, 22, 59, tzinfo=UTC)


def test_a_pipe_whose_year_was_guessed_wrong_still_shows_a_login_after_new_year():
    scanner, december = Scanner(), datetime(2025, 12, 30, tzinfo=UTC).timestamp()
    lines = [*guesses(5, at="Dec 29 23:59:00"), syslog(success(), at="Jan  2 00:00:10")]
    scanner.feed(lines, "stdin", clock=Clock(UTC, december))
    assert scanner.result().findings[0].kind == "success_after_failures"


def test_a_leap_day_is_read_and_an_impossible_day_is_not():
    result = fed([syslog(FAILURE, at="Feb 29 10:00:00"), syslog(FAILURE, at="Feb 30 10:00:00")])
    assert (result.lines_read, result.unread) == (1, ("test.log:2",))


def test_a_rotated_set_is_read_oldest_first_and_each_file_is_cited(tmp_path):
    oldest = tmp_path / "auth.log.10.gz"
    oldest.write_bytes(gzip.compress("\n".join(guesses(3, at="Dec 30 10:00:00")).encode()))
    older = written(tmp_path / "auth.log.2", guesses(2, at="Jan  2 10:00:00"))
    newest = written(tmp_path / "auth.log", [syslog(success(), at="Jan  3 10:00:00")])
    (tmp_path / "wtmp").write_bytes(bytes(range(256)))
    result = scanned(tmp_path)
    assert result.files == (str(oldest), str(older), str(newest))
    breach, guessing = result.findings
    assert (breach.kind, guessing.count) == ("success_after_failures", 5)
    assert (guessing.file, guessing.lines, guessing.other_files) == (str(oldest), (1, 2, 3), {str(older): (1, 2)})
    assert result.warnings == (f"{tmp_path / 'wtmp'} was skipped: it is in no known format (2 lines).",)


def test_a_file_given_twice_or_beside_its_compressed_copy_counts_once(tmp_path):
    path = written(tmp_path / "auth.log", guesses(5))
    (tmp_path / "copy.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert brief(scanned(path, path, tmp_path)) == [("brute_force", ATTACKER, 5)]


def test_what_the_journal_and_a_text_log_both_tell_counts_once(tmp_path, monkeypatch):
    repeated = syslog(f"message repeated 5 times: [ {FAILURE}]", at="Mar  3 10:00:09")
    text = written(tmp_path / "auth.log", [syslog(FAILURE), repeated])
    entries = [JOURNAL | {"MESSAGE": FAILURE, "__REALTIME_TIMESTAMP": f"174099600{n}000000"} for n in range(7)]
    entries[-1]["_PID"] = "8"  # which only the journal has
    journal = written(tmp_path / "journal.json", map(json.dumps, entries))
    result = scanned(text, journal, year=2025)
    assert brief(result) == [("brute_force", ATTACKER, 7)]
    assert "counted once" in result.warnings[0]
    monkeypatch.setattr(overlap, "MOST_EVENTS", 1)
    assert "may be too high" in scanned(text, journal, year=2025).warnings[0]


def test_two_machines_attacked_at_once_both_count(tmp_path):
    for host in ("web1", "web2"):
        written(tmp_path / host, [*guesses(2, host=host), *guesses(1, pid=9, host=host, at="Mar  3 10:05:00")])
    (found,) = scanned(tmp_path).findings
    assert (found.count, sorted(found.hosts)) == (6, ["web1", "web2"])


def test_a_cut_archive_gives_what_it_has_and_says_so(tmp_path):
    (path := tmp_path / "log.gz").write_bytes(gzip.compress("\n".join([*guesses(9), ""]).encode())[:-8])
    result = scanned(path)
    assert brief(result) == [("brute_force", ATTACKER, 9)]
    assert "is damaged after 9 lines" in result.warnings[0]


@pytest.mark.parametrize(("start", "advice"), [(b"LPKSHHRH", "journalctl --file"), (b"\x28\xb5\x2f\xfd", "zstdcat")])
def test_a_binary_format_is_named_with_the_way_to_read_it(start, advice, tmp_path):
    (path := tmp_path / "log").write_bytes(start + bytes(20))
    with pytest.raises(InputError, match=advice):
        scanned(path)


def test_stopping_after_any_line_and_going_on_changes_nothing():
    lines, state = SAMPLE.read_text().splitlines(), None
    for start in range(0, len(lines), 3):
        scanner = Scanner(Settings(zone=UTC), state)
        scanner.feed(lines[start : start + 3], "test.log", start + 1)
        result, state = scanner.result(), json.loads(json.dumps(scanner.state()))
    assert result == fed(lines)
