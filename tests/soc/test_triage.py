"""`tenure soc triage`, as a user runs it."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import pytest

from tenure.packs.soc.findings import TECHNIQUES
from tenure.packs.soc.triaging import SAMPLE
from tests.soc.logs import written
from tests.soc.team import soc
from tests.support import TENURE, tenure, tenure_json

FOUND = [
    ("success_after_failures", "203.0.113.45", 21, [21, 22, 24, 25, 26, 27, 28, 29, 30]),
    ("privilege_change", "support", 1, [34]),
    ("brute_force", "203.0.113.45", 21, [21, 22, 24, 25, 26, 27, 28, 29]),
    ("brute_force", "198.51.100.23", 6, [9, 10, 11, 12, 13, 14]),
    ("password_spray", "198.51.100.23", 6, [9, 10, 11, 12, 13, 14]),
    ("new_account", "support", 1, [33]),
    ("web_scan", "198.51.100.77", 4, [15, 16, 17, 18]),
]


def test_it_needs_no_model_and_no_set_up(monkeypatch):
    monkeypatch.delenv("TENURE_MODEL")
    found = tenure_json("soc", "triage", SAMPLE)["findings"]
    assert [(each["kind"], each["source"], each["count"], each["lines"]) for each in found] == FOUND
    assert all(each["technique"] in TECHNIQUES for each in found)


def test_a_compressed_pipe():
    done = subprocess.run([TENURE, "soc", "triage", "-"], input=gzip.compress(SAMPLE.read_bytes()), capture_output=True)
    assert b"7 findings: 1 critical, 1 high, 4 medium, 1 low." in done.stdout


def test_the_manual_shows_what_it_prints():
    page = (Path(__file__).parents[2] / "docs" / "soc-triage.md").read_text()
    command, shown = re.search(r"(?s)```console\n\$ tenure (.*?)\n(.*?)```", page).groups()
    printed = tenure(*command.split()).stdout
    assert all(part in printed for part in shown.split("...\n"))


def test_unread_lines_are_pointed_at(workspace):
    written(workspace / "log", [SAMPLE.read_text(), "rubbish"])
    assert "1 line could not be read, starting at log:38." in tenure("soc", "triage", "log").stdout


def test_a_script_is_told_how_many_lines_of_an_unknown_format_there_were(workspace):
    done = soc("triage", written(workspace / "log", ["rubbish"] * 3), "--json")
    told = json.loads(done.stdout)
    assert (done.exit_code, told["findings"], told["lines_unread"], told["error"][:7]) == (2, [], 3, "3 lines")


def test_an_empty_log_has_no_findings():
    assert tenure_json("soc", "triage", "-", input="")["findings"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name a log"),
        (["missing.log"], "missing.log cannot be read"),
        (["-"], "1 line could not be read. No line is in a known format"),
        (["--sample", "--tz", "Mars"], "not a time zone"),
        (["--sample", "--ignore", "192.0.2.0/40"], "is not an address"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    done = tenure("soc", "triage", *arguments, input="rubbish\n")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
