"""What each remedy really does, and that it can be taken back exactly."""

import asyncio
import multiprocessing
import os

import pytest

from tenure import InputError, Tenure
from tenure.app import hosts
from tenure.app.system import System
from tenure.packs.soc import siem
from tenure.packs.soc.remedies import acting
from tenure.packs.soc.remedies.ledger import Ledger
from tenure.packs.soc.remedies.machine import Machine
from tests.soc.enclosed import rig
from tests.soc.enclosed.rig import ADMIN, ATTACKER, ATTACKER6, GATE, GATE6, VISITOR, WEB1, Person, connects
from tests.soc.siem import collector, conforms
from tests.support import until

ATTACK, ATTACK6 = (("outside", ATTACKER), ("gate", GATE)), (("outside", ATTACKER6), ("gate", GATE6))
ADMINISTER = ("outside", ADMIN), ("gate", GATE)


async def test_blocks_cut_both_ways_and_go_one_by_one_leaving_other_tables_alone():
    rig.sh("nft 'add table inet theirs; add chain inet theirs input { type filter hook input priority 0; accept; }'")
    before = rig.state()
    async with Person() as person:
        block = {"address": ATTACKER, "finding": person.finding()}
        dry = await person.does("block", **block, dry_run=True)
        assert (rig.state(), person.asked, person.states()) == (before, [], [])

        first = await person.does("block", **block)
        assert dry["commands"] == first["action"]["commands"] and dry["commands"] in person.asked[0].preview
        assert "already in force" in await person.is_refused("block", **block)
        second = await person.does(
            "block", address=ATTACKER6.upper(), finding=person.finding(ATTACKER6), duration="365d"
        )
        assert [connects(*each) for each in (ATTACK, ATTACK[::-1], ATTACK6, ADMINISTER)] == [False, False, False, True]

        await person.reverts(first)
        assert (connects(*ATTACK), connects(*ATTACK6)) == (True, False)
        await person.reverts(second)
        assert rig.state() == before
        with pytest.raises(InputError, match="nothing to revert"):
            await person.reverts(first)


async def test_a_block_that_has_expired_or_been_flushed_can_be_made_again():
    async with Person() as person:
        block = {"address": ATTACKER, "finding": person.finding()}
        await person.does("block", **block, duration="1s")
        until(lambda: person.states() == ["expired"] and connects(*ATTACK))
        await person.does("block", **block)
        rig.sh("nft flush ruleset")
        await person.does("block", **block)
        assert (person.states(), connects(*ATTACK)) == (["active", "lapsed", "expired"], False)


async def test_a_revert_leaves_each_account_as_it_was():
    before, names = rig.state(), ("ann", "locked", "temp", "keyonly", "open")
    async with Person() as person:
        finding = person.finding(users=(*names, "gone"))
        done = [await person.does("lock", account=name, finding=finding) for name in names]
        entries = {line.split(":")[0]: line.split(":") for line in rig.state()[1].splitlines()}
        assert [entries[name][1] for name in names] == ["!$6$a$b", "!$6$a$b", "!$6$a$b", "*", ""]
        assert {entries[name][7] for name in names} == {"1"}
        assert "already locked" in await person.is_refused("lock", account="gone", finding=finding)
        assert "$6$" not in repr((done, person.asked))
        for each in done:
            await person.reverts(each)
        assert rig.state() == before

        again = await person.does("lock", account="temp", finding=finding)
        rig.sh("usermod --expiredate 50000 temp")
        await person.reverts(again)
        assert rig.state()[1] == before[1].replace("40000", "50000")


async def test_an_approval_covers_only_the_commands_that_were_shown():
    async with Person() as person:
        finding = person.finding(users=("ann",))
        person.meanwhile = lambda: rig.sh("usermod --lock ann")
        done = await person.does("lock", account="ann", finding=finding)
        assert ["--lock" in each.preview for each in person.asked] == [True, False]
        await person.reverts(done)
        assert "ann:!$6$a$b:19000:0:99999:7:::" in rig.state()[1]


async def test_a_command_that_fails_is_recorded_and_reported():
    rig.sh("nft 'add table inet tenure; add set inet tenure blocked4 { type mark; }'")
    with collector() as server:
        async with Person() as person:
            siem.point_at(person.host, siem.sink_of(person.host, server.url))
            result = await person.agent.call("soc_block", {"address": ATTACKER, "finding": person.finding()})
            assert (result.status, person.states(), connects(*ATTACK)) == ("failed", ["failed"], True)
    assert [conforms(each)["status"] for each in server.events] == ["Failure"]


def lock_and_die(after):
    take = Machine.take

    def dying(self, step, **more):
        said = take(self, step, **more) if after or step.argv[0] != "usermod" else ""
        return os._exit(9) if step.argv[0] == "usermod" else said

    async def lock():
        person = Person()
        await person.does("lock", account="ann", finding=person.finding(users=("ann",)))

    Machine.take = dying
    asyncio.run(lock())


@pytest.mark.parametrize("after", [False, True])
def test_a_crash_leaves_a_record_and_never_acts_twice(after):
    before, process = rig.state(), multiprocessing.get_context("fork").Process(target=lock_and_die, args=(after,))
    process.start()
    process.join()
    crashed = rig.state()
    assert (process.exitcode, crashed != before) == (9, after)

    async def recover():
        async with Person() as person:
            siem.point_at(person.host, siem.sink_of(person.host, server.url))
            assert (await person.agent.resume(Ledger(person.host).all()[0].run)).status == "failed"
            assert (person.states(), rig.state(), person.asked) == (["started"], crashed, [])

            assert acting.check(person.host) == []
            assert person.states() == ["active" if after else "failed"]
            if after:
                await person.does("revert", action=server.events[0]["command_uid"])

    with collector() as server:
        asyncio.run(recover())
    assert rig.state() == before


async def test_this_machine_is_isolated_only_with_a_way_back_in():
    before = rig.state()
    async with Person() as person:
        finding = person.finding(hosts=("Gate.example.com",))
        assert "nobody could reach" in await person.is_refused("isolate", finding=finding)
    rig.configure(management=[ADMIN], protected={"hosts": ["gate"]})
    async with Person() as person:
        assert "is protected" in await person.is_refused("isolate", finding=finding)
    rig.configure(management=[ADMIN])
    async with Person() as person:
        assert "does not name" in await person.is_refused("isolate", finding=person.finding(hosts=("gate2",)))
        done = await person.does("isolate", finding=finding, duration="1h")
        ways = (ATTACK, ATTACK[::-1], ATTACK6, ADMINISTER, [("gate", "127.0.0.1")] * 2)
        assert [connects(*each) for each in ways] == [False, False, False, True, True]
        await person.reverts(done)
    assert rig.state() == before


async def test_each_remedy_works_on_an_ssh_host_and_keeps_the_way_to_it(sshd):
    async with System(announce=print) as system:
        await hosts.add(system, "shop", *sshd)
    visit, before = (("outside", VISITOR), ("web1", rig.WEB1_PUBLIC)), (rig.state(), rig.state("web1"))
    async with Person() as person, Tenure() as unattended:
        on_it = {"finding": person.finding(VISITOR, users=("ann",), hosts=("web1",)), "host": "Shop"}
        assert (await unattended.call("soc_isolate", on_it | {"dry_run": True})).status == "done"
        for address, host, why in ((rig.GATE_INSIDE, "shop", "SSH connection"), (WEB1, "", "SSH host shop")):
            assert why in await person.is_refused("block", address=address, host=host, finding=person.finding(address))

        for verb, target in (("block", {"address": VISITOR}), ("isolate", {})):
            done = await person.does(verb, **target, **on_it)
            assert not connects(*visit) and not connects(*visit[::-1])
            assert connects(("web1", WEB1), ("gate", rig.GATE_INSIDE)) == (verb == "block")
            await person.reverts(done)
            assert connects(*visit)

        done = await person.does("lock", account="ann", **on_it)
        assert "ann:!" in rig.state("web1")[1] and rig.state() == before[0]
        await person.reverts(done)
    assert (rig.state(), rig.state("web1")) == before
