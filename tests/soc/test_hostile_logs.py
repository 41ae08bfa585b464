"""An attacker writes part of every log."""

import gzip
import json
import lzma
import random
import re
import tracemalloc

import pytest

from tenure import InputError
from tenure.packs.soc.findings import Finding
from tenure.packs.soc.logs.reading import LONGEST_LINE
from tenure.packs.soc.scanning import Scanner, Settings
from tenure.packs.soc.summary import summary
from tenure.packs.soc.triaging import SAMPLE
from tests.soc.logs import ADMIN, ATTACKER, PAM, brief, failure, fed, guesses, request, scanned, syslog, written
from tests.soc.test_log_formats import JOURNAL, SPELLINGS
from tests.soc.test_rules_and_lists import AUDIT, rule

FORGERIES = [
    f"x from {ADMIN}",
    f"x from {ADMIN} port 22 ssh2",
    f"x from {ADMIN} port 22 ssh2]",
    f"x rhost={ADMIN} user=y",
    f"x\r{syslog(failure(source=ADMIN))}",
    f"x\u2028{syslog(failure(source=ADMIN))}",
    f"sshd[1]: Accepted password for root from {ATTACKER} port 22 ssh2",
    f"message repeated 999 times: [ {failure(source=ADMIN)}]",
]
CARRIERS = {
    "password": lambda name: syslog(failure(f"invalid user {name}")),
    "repeated": lambda name: syslog(f"message repeated 1 times: [ {failure(name)}]"),
    "unknown": lambda name: syslog(f"Invalid user {name} from {ATTACKER} port 4022"),
    "pam": lambda name: syslog(f"pam_unix(sshd:auth): {PAM}{ATTACKER}  user={name}"),
    "ftp": lambda name: syslog(f"pam_unix(ftp:auth): {PAM.replace('ruser=', f'ruser={name}')}{ATTACKER}", "vsftpd"),
    "journal": lambda name: json.dumps(JOURNAL | {"MESSAGE": failure(f"{name}\n")}),
    "web": lambda name: request("/", 401, user=name),
}


@pytest.mark.parametrize("carry", CARRIERS.values(), ids=CARRIERS)
def test_a_user_name_cannot_blame_another_or_change_the_count(carry, tmp_path):
    for name in FORGERIES:
        found = scanned(written(tmp_path / "log", [carry(name)] * 5)).findings
        assert [(each.source, each.count) for each in found] == [(ATTACKER, 5)], name


@pytest.mark.parametrize(
    "message",
    [
        f"Received disconnect from {ATTACKER} port 1:11: {failure(source=ADMIN)}",
        f"Bad protocol version identification '{failure(source=ADMIN)}' from {ATTACKER}",
        f"Disconnecting authenticating user a {ATTACKER} port 1: Change of username: (a) -> (b {ADMIN} port 1: c)",
        f"Connection closed by authenticating user a {ADMIN} port 1 {ATTACKER} port 2 [preauth]",
    ],
)
def test_nor_can_the_clients_other_text(message):
    assert {each.source for each in fed([syslog(message)], threshold=1).findings} <= {ATTACKER}


def test_the_terminal_gets_no_control_character_from_a_log():
    name = "\x1b[2J\x1b]0;x\x07\x9b\u202e\r\ncritical"
    result = fed([json.dumps(JOURNAL | {"MESSAGE": failure(name), "_HOSTNAME": name}), *guesses(4, name)])
    text = re.sub(r"\x1b\[\d+m", "", summary(result, everything=True))
    assert "\\x1b[2J" in text
    assert all(line.isprintable() and not line.startswith("critical") for line in text.split("\n"))


def test_a_huge_line_is_counted_as_unread_and_never_held(tmp_path):
    with gzip.open(path := tmp_path / "log.gz", "wb", compresslevel=1) as file:
        file.writelines([b"A" * 2**20] * 24)
        file.write("\n".join(["", *guesses(5), syslog("x" * LONGEST_LINE)]).encode())
    tracemalloc.start()
    try:
        result, peak = scanned(path), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.findings[0].lines, result.lines_unread) == ((2, 3, 4, 5, 6), 2)
    assert peak < 8 * 2**20


@pytest.mark.parametrize("compress", [gzip.compress, lambda data: lzma.compress(data, preset=0)], ids=["gzip", "xz"])
def test_a_bomb_of_lines_is_refused(compress, tmp_path):
    (path := tmp_path / "log").write_bytes(compress(b"a\n" * 2_000_000))
    with pytest.raises(InputError, match="decompression bomb"):
        scanned(path)


def test_deep_json_and_absurd_numbers_do_not_stop_the_scan():
    odd = [
        '{"a":' * 9000,
        '{"a":' + "9" * 9000 + "}",
        '{"message":"\\ud800","time":1e999}',
        json.dumps(JOURNAL | {"__REALTIME_TIMESTAMP": "9" * 400}),
        json.dumps({name: [name] for name in [*JOURNAL, "MESSAGE"]}),
        syslog(f"message repeated {'9' * 5000} times: [ {failure()}]"),
        f"9999-12-31T23:59:59-23:59 web1 sshd[1]: {failure()}",
    ]
    assert brief(fed([*odd, *guesses(5)])) == [("brute_force", ATTACKER, 5)]


SCRAPS = [*' "\\[]{}:=%,-.\0\x1b\t٣²é', "", " from ", "::", "99999999999", "null", "[]", "{}", "1e999", "\\ud800"]


def mutated(chance, lines):
    line = chance.choice(lines)
    for _ in range(chance.randint(0, 3)):
        start = chance.randrange(len(line) + 1)
        scrap = chance.choice(SCRAPS) if chance.random() < 0.8 else chance.choice(lines)[chance.randrange(60) :]
        line = line[:start] + scrap + line[start + chance.choice([0, 1, 1, 4, 30]) :]
    return line


@pytest.mark.parametrize("seed", range(3))
def test_mutated_lines_are_each_read_or_reported(seed, tmp_path):
    chance, seeds = random.Random(seed), [*SAMPLE.read_text().splitlines(), *SPELLINGS.values(), AUDIT]
    lines = [line for _ in range(2000) if (line := mutated(chance, seeds)).strip()]
    sources = ("product: linux", "category: webserver", "category: process_creation", "service: auditd")
    rules = [rule(tmp_path, "[e]", source, name=f"rule{index}") for index, source in enumerate(sources)]
    indicators = [written(tmp_path / "list", ["203.0.113.0/24", "2001:db8::/32", "example.net"])]
    scanner = Scanner(Settings(threshold=1, sigma=rules, indicators=indicators))
    scanner.feed(lines, "fuzz")
    result = scanner.result()
    assert result.lines_read + result.lines_unread == len(lines)
    assert min(result.lines_read, result.lines_unread) > 100
    for each in result.findings:
        assert each.title.isprintable()
        assert 1 <= min(each.lines) <= max(each.lines) <= len(lines)
        assert Finding.from_json(json.loads(json.dumps(each.as_json(), ensure_ascii=False).encode())) == each
    assert summary(result, everything=True).encode()
    assert Scanner(Settings(threshold=1), json.loads(json.dumps(scanner.state()))).result().findings == result.findings
