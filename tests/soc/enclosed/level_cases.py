"""Who may do what, and to which target."""

import json
from pathlib import Path

import pytest

from tenure import InputError, Tenure, flows
from tenure.app.system import System
from tenure.app.users import accounts
from tenure.packs.soc import options, record, responding, siem
from tenure.packs.soc.remedies import planning
from tenure.testing import call
from tests.soc.enclosed import rig
from tests.soc.enclosed.rig import ADMIN, ATTACKER, GATE, RESOLVER, ROUTER, WEB1, Person, tenure
from tests.support import results, write_home


async def test_a_target_out_of_scope_is_refused_with_no_packet_whatever_its_spelling():
    rig.configure(scope=f"{WEB1}/31, web1.example, rebound.example, ::/127, 224.0.0.0/4")
    packets = rig.packet_counter()
    outside = [ATTACKER, f"::ffff:{ATTACKER}", "[::FFFF:cb00:7142]", "3405803842", "0xcb007142", "0313.0.0161.0102"]
    outside += ["203.0.28994", "192.0.2.010", f"{WEB1}.", f"{WEB1}/8", f"{WEB1}:22", f"{WEB1} {ATTACKER}", "127.1"]
    outside += [f"{WEB1}@{ATTACKER}", f"{WEB1}.evil.example", "a.web1.example", "web1.example.evil", "localhost", ""]
    outside += ["\uff11\uff19\uff12.0.2.10", "web1.example\0.evil", "::", "0.0.0.0", "224.0.0.1", "::1%lo", "-h"]
    async with Person() as person:
        for target in outside:
            assert "refused in every mode" in await person.is_refused("probe", target=target)
        for ports in ([0], [65536], list(range(1, 102))):
            with pytest.raises(InputError, match="up to 100 ports"):
                await person.does("probe", target=WEB1, ports=ports)
        assert (await person.does("probe", target="web1.example", dry_run=True))["role"] == "analyst"
        assert "leads to 127.0.0.1" in (await person.agent.call("soc_probe", {"target": "rebound.example"})).error
        assert packets() == 0

        with rig.socket_on("web1", WEB1) as server:
            server.listen()
            port = server.getsockname()[1]
            for target in (f" ::ffff:{WEB1} ", "Web1.Example."):
                found = await person.does("probe", target=target, ports=[port, 9, port])
                assert found["ports"] == [{"port": 9, "state": "closed"}, {"port": port, "state": "open"}]
        assert packets() > 0


@pytest.fixture
def autonomous_hand():
    position = write_home("hand.yaml", "name: hand\ncharter: Blocks.\ntools: [soc_block]\ngrants: [soc_block]")
    tenure("agents", "new", "hand", "--file", position)
    tenure("agents", "grant", "hand", "autonomous")


async def test_no_mode_rule_tier_or_way_in_spares_the_question(model, autonomous_hand):
    rig.configure(roles=[], scope=[WEB1])
    rules = ["soc_*", "soc_block", "soc_probe", f"soc_probe(host:{WEB1})"]
    write_home("policy.yaml", json.dumps([{"allow": each} for each in rules]))
    async with Person(mode="auto") as person:
        agent, before = person.agent, rig.state()
        block = {"address": ATTACKER, "finding": person.finding()}
        waiting = [await agent.call("soc_probe", {"target": WEB1}), await agent.call("soc_block", block)]

        for name in (None, "hand"):
            model.add(call("call_tool", name="soc_block", arguments=block))
            waiting.append(await agent.run("Block it.", agent=name))
        flow = flows.Workflow("blocking", [flows.Task("block", tool="soc_block", with_=block)])
        assert (await flows.run(flow, mode="auto", allow=["soc_block"])).status == "waiting"

        assert [each.status for each in waiting] == ["waiting"] * 4
        asked = await agent.approvals()
        assert [(each.role, each.always) for each in asked] == [("analyst", ())] + [("ciso", ())] * 4
        with pytest.raises(InputError, match="role `ciso`"):
            await agent.approve(asked[1].id)
        assert (person.asked, rig.state()) == ([], before)

    write_home("policy.yaml", json.dumps([{"ask": "soc_block", "role": "admin"}]))
    async with Person() as admin:
        assert "different approvers" in await admin.is_refused("block", **block)

    write_home("policy.yaml", "[]")
    async with Person(mode="plan") as planner:
        assert "plan mode" in await planner.is_refused("block", **block)
        assert ATTACKER in (await planner.does("block", **block, dry_run=True))["commands"]


async def test_the_tools_do_nothing_without_their_guard():
    async with Person() as person:
        block, before = {"address": ATTACKER, "finding": person.finding()}, rig.state()
        tools = responding.tools(person.host, options.of(person.host).response)
        async with Person(tools=tools, disable=["soc"]) as unguarded:
            assert "Nobody with the role `ciso`" in (await unguarded.agent.call("soc_block", block)).error
    assert rig.state() == before


async def test_only_a_stored_finding_that_names_the_target_and_passes_the_gate_will_do(model):
    async with Person() as person:
        planted = person.finding(ADMIN, users=(ATTACKER,), evidence=(f"Invalid user ann from {ATTACKER} from {ADMIN}",))
        assert "does not name" in await person.is_refused("block", address=ATTACKER, finding=planted)
        assert "does not name" in await person.is_refused("lock", account="ann", finding=planted)
        assert "does not name" in await person.is_refused("block", address=ATTACKER[:-1], finding=person.finding())

        weak = {"address": ATTACKER, "finding": person.finding(confidence=0.79)}
        assert "confidence of 0.79" in await person.is_refused("block", **weak)
        model.add(call("call_tool", name="soc_block", arguments=weak | {"confidence": 1}), "No.")
        await person.agent.run("Block it.")
        assert "Bad arguments" in results(model.requests[-1])[0]

        made_up = {"address": ATTACKER, "finding": person.finding(by_agent=True)}
        assert "an agent chose" in await person.is_refused("block", **made_up)
        verdicts = person.host.records(record.JUDGED)
        for doubted in (weak, made_up):
            verdicts.put(doubted["finding"], {"verdict": "malicious"})
            assert "judged malicious" in (await person.agent.call("soc_block", doubted | {"dry_run": True})).output
        person.meanwhile = lambda: verdicts.put(made_up["finding"], {"verdict": "benign"})
        assert "judged benign" in (await person.agent.call("soc_block", made_up)).error
        assert (len(person.asked), person.states()) == (1, [])


async def test_a_lock_rests_on_the_login_rather_than_on_the_guesses_before_it():
    async with Person() as person:
        guesses = person.finding(kind="brute_force", users=("ann",), confidence=0.99)
        dry = await person.agent.call("soc_lock", {"account": "ann", "finding": guesses, "dry_run": True})
        assert "only attempts" in dry.output
        login, request = person.finding(users=("ann",), confidence=0.7), planning.Request("lock", "ann", "")
        assert planning.surest(person.host, options.of(person.host).response, request) == login


async def test_protected_assets_are_refused_though_a_finding_names_them(monkeypatch):
    protected = {"addresses": ["198.18.0.0/24", "::ffff:198.18.1.1"], "accounts": "Temp"}
    rig.configure(protected=protected, management=["198.18.2.0/28"])
    monkeypatch.setenv("SSH_CONNECTION", f"{ADMIN} 50000 {GATE} 22")
    monkeypatch.setenv("SUDO_USER", "ann")
    addresses = {"198.18.0.9": "listed", "::ffff:198.18.0.9": "listed", "198.18.1.1": "listed", "198.0.0.0/8": "listed"}
    addresses |= {"198.18.2.1": "management", "127.0.0.2": "loopback", "::1": "loopback", "::/0": "loopback"}
    addresses |= {GATE: "own", rig.GATE6: "own", ROUTER: "gateway", RESOLVER: "name server", ADMIN: "SSH connection"}
    addresses |= {"203.0.113.64/30": "a network", f"{ATTACKER} }}; flush ruleset": "standard spelling"}
    names = {"root": "root", "toor": "root", "temp": "listed", "ann": "Tenure itself", "nobody": "no local account"}
    names |= dict.fromkeys(["-R", "--help", "0", "ann\n", "a b", "$(true)", "ann:x", "../ann"], "well-formed")
    async with Person() as person:
        before, addresses[WEB1] = rig.state(), "the SIEM"
        siem.point_at(person.host, siem.sink_of(person.host, "tcp://web1.example:514"))
        for address, why in addresses.items():
            assert why in await person.is_refused("block", address=address, finding=person.finding(address))
        finding = person.finding(users=tuple(names), hosts=("gate",))
        for name, why in names.items():
            assert why in await person.is_refused("lock", account=name, finding=finding)
        assert "cut your SSH session" in await person.is_refused("isolate", finding=finding)
    assert rig.state() == before


def test_the_ssh_session_is_known_though_sudo_has_dropped_its_variable():
    survey, session = Path(planning.__file__).with_name("survey.sh"), f"{ADMIN} 50000 {GATE} 22"
    as_by_sudo = f"env -u SSH_CONNECTION SUDO_USER=ann sh -c 'sh {survey}; :'; :"
    assert f"\nssh {session}\n" in rig.sh(f'SSH_CONNECTION="{session}" sh -c "{as_by_sudo}"')
    assert "\nssh \n" in rig.sh(as_by_sudo)


async def test_a_member_reaches_nothing_until_an_admin_says_so():
    async with System(announce=print) as system:
        accounts.add(system, "mel", approves=["analyst", "ciso"])
    rig.configure(scope=[WEB1])
    place = {"user": "mel", "workspace": system.home / "workspaces" / "mel"}
    async with Person(**place) as mel:
        block = {"address": ATTACKER, "finding": mel.finding()}
        calls = {
            "probe": {"target": WEB1},
            "block": block | {"dry_run": True},
            "revert": {"action": "a"},
            "actions": {},
        }
        for verb, arguments in calls.items():
            assert "no admin" in await mel.is_refused(verb, **arguments)

    rig.configure(members=["Mel"])
    async with Person(**place) as mel, Tenure() as owner:
        done = await mel.does("block", **block)
        assert done["action"]["id"] in (await owner.call("soc_actions", {})).output
