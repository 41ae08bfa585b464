"""From a line in a log to a block and back, by the commands that people type."""

import json
import re
import shlex
from datetime import UTC, datetime

from tests.soc.enclosed import rig
from tests.soc.enclosed.rig import ADMIN, ATTACKER, GATE, WEB1, connects, tenure
from tests.soc.siem import collector, conforms

ATTACK, ADMINISTER = (("outside", ATTACKER), ("gate", GATE)), (("outside", ADMIN), ("gate", GATE))


def guess(log, times):
    with log.open("a") as file:
        for port in range(times):
            said = f"Failed password for ann from {ATTACKER} port {40000 + port} ssh2"
            print(f"{datetime.now(UTC).isoformat()} gate sshd[{700 + port}]: {said}", file=file)


def as_json(*arguments, **expected):
    return json.JSONDecoder().raw_decode(tenure(*arguments, "--json", **expected))[0]


def asked_for(*arguments):
    [request] = as_json("soc", *arguments, code=3)["approvals"]
    return request


def approved(request, by):
    """A worker would carry the run on by itself."""
    tenure("--as", by, "approve", request["id"])
    return tenure("resume", request["id"].rpartition("-")[0])


def test_a_team_goes_from_a_new_log_line_to_a_block_and_back(workspace):
    rig.configure(roles=[], scope=[WEB1])
    tenure("users", "add", "ana", "--approves", "analyst")
    tenure("users", "add", "cyd", "--role", "viewer", "--approves", "ciso")
    (log := workspace / "auth.log").touch()
    with collector() as siem, rig.socket_on("web1", WEB1) as shop:
        tenure("soc", "init", log, "--siem", siem.url)
        guess(log, 9)
        [finding] = as_json("soc", "scan")["new"]
        assert (finding["source"], finding["count"]) == (ATTACKER, 9)
        assert "confidence of 0.7" in tenure("soc", "block", ATTACKER, code=1)
        guess(log, 1)
        tenure("soc", "scan")

        shop.listen()
        packets, port = rig.packet_counter(), shop.getsockname()[1]
        for target in (ATTACKER, "elsewhere.example"):
            assert "outside the scope" in tenure("soc", "probe", target, code=1)
        probe = asked_for("probe", WEB1, port)
        tenure("--as", "cyd", "approve", probe["id"], code=2)
        assert packets() == 0
        assert f"{port}/tcp open" in approved(probe, by="ana")
        assert packets() > 0

        before, block = rig.state(), asked_for("block", ATTACKER)
        assert f"blocked4 {{ {ATTACKER} }}" in block["preview"] and finding["id"] in block["reason"]
        for lacking_the_role in ("ana", "owner"):
            tenure("--as", lacking_the_role, "approve", block["id"], code=2)
        assert (rig.state(), connects(*ATTACK)) == (before, True)
        guess(log, 1)  # an attack that goes on does not outdate the request
        tenure("soc", "scan")
        approved(block, by="cyd")
        assert (connects(*ATTACK), connects(*ADMINISTER)) == (False, True)

        [action] = as_json("soc", "actions", "--check")
        assert (action["state"], action["finding"], action["approved_by"]) == ("active", finding["id"], "cyd")
        revert = asked_for("revert", action["id"])
        tenure("--as", "ana", "approve", revert["id"], code=2)
        assert not connects(*ATTACK)
        approved(revert, by="cyd")
        assert (rig.state(), connects(*ATTACK)) == (before, True)

    *found, blocked, restored = map(conforms, siem.events)
    assert [each["finding_info"]["uid"] for each in found] == [finding["id"]] * 3
    told = [(each["activity_name"], each["status"], each["command_uid"]) for each in (blocked, restored)]
    assert told == [("Isolate", "Success", action["id"]), ("Restore", "Success", action["id"])]
    assert (blocked["unmapped"]["target"], restored["unmapped"]["revert_approved_by"]) == (ATTACKER, "cyd")
    tenure("audit", "verify")


def test_a_lone_owner_is_told_each_next_step(workspace):
    rig.configure(roles=[])
    guess(log := workspace / "auth.log", 5)
    tenure("soc", "triage", log)
    doubt = tenure("soc", "block", ATTACKER, code=1)
    tenure(*re.search(r"tenure (soc verdict \w+ malicious)", doubt)[1].split())
    said = tenure("soc", "block", ATTACKER, "--for", "2 hours", code=3)
    tenure(*shlex.split(re.search(r"Nobody has the role ciso.*: tenure (.*)", said)[1]))
    tenure("approve", re.search(r"tenure approve (\S+)", said)[1])
    assert not connects(*ATTACK) and "timeout 2h" in rig.state()[0]
