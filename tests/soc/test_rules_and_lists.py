"""The user's Sigma rules and indicator lists."""

import json

import pytest

from tenure import InputError
from tests.soc.logs import ADMIN, ATTACKER, brief, failure, fed, request, syslog, written

SUDO = syslog("eve : TTY=pts/0 ; PWD=/ ; USER=root ; COMMAND=/usr/bin/shred -u /var/log/wtmp", "sudo")
AUDIT = 'type=EXECVE msg=audit(1740996000.000:9): argc=2 a0="shred" a1=2F7661722F6C6F672F77746D70'
EVENT = json.dumps({"user": {"name": "Eve"}, "port": 22, "ip": ATTACKER, "tags": ["a", "b"]})
PROCESS = "product: linux, category: process_creation"


def rule(folder, selection, source="product: linux", condition="it", name="rule"):
    text = f"title: {name}\nauthor: Ada Example\nlevel: high\ntags: [attack.stealth, attack.t1070.002]\n"
    text += f"logsource: {{{source}}}\ndetection:\n  it: {selection}\n  condition: {condition}"
    return written(folder / f"{name}.yml", [text])


def test_a_match_names_the_rule_its_author_and_its_technique(tmp_path):
    path = rule(tmp_path, "['failed PASS*root']", "product: linux, service: sshd")
    (found,) = fed([syslog(failure(), "other"), syslog(failure(), "sshd-session")], sigma=[path]).findings
    assert (found.kind, found.rule, found.author, found.technique) == ("sigma", "rule", "Ada Example", "T1070.002")
    assert (found.source, found.severity, found.lines) == (ATTACKER, "high", (2,))


@pytest.mark.parametrize(
    ("source", "line", "matching", "missing"),
    [
        (PROCESS, SUDO, "{Image|endswith: /shred}", "{Image|endswith: /sudo}"),
        (PROCESS, AUDIT, "{CommandLine|contains|all: [shred, wtmp]}", "{CommandLine|contains|all: [shred, btmp]}"),
        ("product: linux, service: auditd", AUDIT, "{type: EXECVE, a0: shred}", "{type: PATH, a0: shred}"),
        ("category: webserver", request("/a?b"), "{cs-method: GET, sc-status: 404}", "{sc-status: 200}"),
        ("product: shop", EVENT, "{user.name: 'e?e'}", "{user.name|cased: eve}"),
        ("product: shop", EVENT, "{user.name|re: '^E'}", "{user.name|re: '^v'}"),
        ("product: shop", EVENT, "{ip|cidr: 203.0.113.0/24}", "{ip|cidr: 192.0.2.0/24}"),
        ("product: shop", EVENT, "{port|lt: 23, tags: b}", "{port|gt: 22}"),
        ("product: shop", EVENT, "{port|exists: true, other: null}", "{port: null}"),
    ],
)
def test_log_sources_and_modifiers(source, line, matching, missing, tmp_path):
    rule(tmp_path, matching, source, name="matching")
    rule(tmp_path, missing, source, name="missing")
    result = fed([line], sigma=[tmp_path])
    assert ([each.rule for each in result.findings], result.sigma_rules) == (["matching"], 2)


def test_a_bad_rule_is_refused_by_name_and_the_others_run(tmp_path):
    rule(tmp_path, "[shred]")
    bad = [rule(tmp_path, "[x]", condition="nothing", name="a"), written(tmp_path / "b.yml", ["title: ["])]
    result = fed([SUDO], sigma=[tmp_path])
    assert len(result.findings) == 1
    assert all(any(f"{path} was refused" in each for each in result.warnings) for path in bad)
    with pytest.raises(InputError, match="No Sigma rule could be loaded"):
        fed([], sigma=bad)


def test_a_rule_whose_aliases_multiply_is_refused(tmp_path):
    levels = [f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(6)]
    path = rule(tmp_path, "*l6")
    written(path, ["l0: &l0 [x]", *levels, path.read_text()])
    with pytest.raises(InputError, match="more than 20 YAML aliases"):
        fed([], sigma=[path])


def test_a_rule_that_backtracks_without_end_is_switched_off(tmp_path):
    path = rule(tmp_path, "{message|re: '^(a|aa)+$'}")
    assert "switched off" in fed([syslog("a" * 90 + "!")] * 50, sigma=[path]).warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        f"# a feed\n{ATTACKER}  # seen in March",
        "203.0.113[.]9",
        "203.0.113.0/24 ; SBL1",
        "203.0.113.1 - 203.0.113.20",
        f"first_seen,dst_ip,reporter\n2025-03-03,{ATTACKER},{ADMIN}",
        f'Our list\n"Note";"Indicator"\n"not {ADMIN}";"{ATTACKER}"',
        f"hxxp://{ATTACKER}/payload",
    ],
)
def test_a_list_as_people_write_it(text, tmp_path):
    lines = [syslog(failure(source=each)) for each in (ATTACKER, ADMIN, "203.0.114.9")]
    (found,) = fed(lines, indicators=[written(tmp_path / "list", [text])]).findings
    assert (found.kind, found.source, found.lines, found.confidence) == ("indicator", ATTACKER, (1,), 0.9)


def test_domains_and_hashes_match_whole_words(tmp_path):
    path = written(tmp_path / "list", ["0.0.0.0 bad.example", "AB" * 16, "2001:db8::/64", "192.0.2.1"])
    words = ["cdn.BAD.example", "notbad.example", "bad.example.org", "ab" * 16, "ab" * 32, "2001:db8::5", ADMIN]
    found = fed([syslog(f"saw {word}.", "app") for word in words], indicators=[path]).findings
    assert {each.rule: each.lines for each in found} == {"bad.example": (1,), "ab" * 16: (4,), "2001:db8::/64": (6,)}


def test_a_listed_address_in_a_user_name_is_not_blamed(tmp_path):
    path = written(tmp_path / "list", [ADMIN])
    assert brief(fed([syslog(failure(f"x from {ADMIN} port 1"))], indicators=[path])) == [("indicator", ATTACKER, 1)]
    cut = "Connection closed by invalid user " + "\\001" * 111 + f" {ADMIN} port 1 [preauth]"
    assert brief(fed([syslog(cut)], indicators=[path])) == [("indicator", "web1", 1)]


def test_lines_with_no_indicator_are_reported_and_a_list_of_none_is_refused(tmp_path):
    assert "starting at line 2" in fed([], indicators=[written(tmp_path / "a", [ADMIN, "192.0.2.0/40"])]).warnings[0]
    with pytest.raises(InputError, match="holds no address"):
        fed([], indicators=[written(tmp_path / "b", ["nothing here"])])
