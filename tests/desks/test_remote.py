import asyncio
from pathlib import Path

import pytest

from tenure.app import hosts
from tenure.app.agents import desks
from tenure.app.system import System
from tenure.core.effects import Effect, Effects
from tenure.core.errors import InputError
from tests.desks.trees import committed
from tests.sandbox.rigs import sshd
from tests.support import program


async def register(section):
    async with System(announce=print) as system:
        target = f"{section['user']}@{section['host']}:{section['port']}"
        await hosts.add(system, "far", target, Path(section["key"]), Path(section["known_hosts"]))


@pytest.fixture
def far(tmp_path_factory):
    pytest.importorskip("asyncssh")
    program("bwrap")
    return tmp_path_factory.mktemp("sshd")


async def test_one_run_works_on_a_host_while_another_stays_here(seat, workspace, far):
    committed(workspace, {"a": "one\n"})
    with sshd(far) as section:
        await register(section)
        remote, local = seat("remote", host="far"), seat("local")
        local.system = remote.system
        ran = await asyncio.gather(remote.sh("git log --format=%s; echo x > there"), local.sh("echo x > here"))
        assert [each.output for each in ran] == ["first\n", ""]
        assert [path.name for path in far.glob("home/.cache/tenure-ssh/*/*here")] == ["there"]
        assert (remote.changes.paths, local.changes.paths) == (("there",), ("here",))
        desks.discard(remote.system, remote.settings)
        await remote.system.aclose()
        assert not list(far.glob("home/.cache/tenure-ssh/*/there"))


async def test_the_policy_knows_which_host_has_no_sandbox(seat, far):
    (far / "bin").mkdir()
    (far / "bin/bwrap").symlink_to(program("false"))
    with sshd(far, f"{far}/bin:/usr/bin:/bin") as section:
        await register(section)
        remote, local = seat(desk=None, host="far", mode="auto"), seat(desk=None, mode="auto")
        decide, code = remote.system.policy.decide, Effects(effect=Effect.EXECUTE)
        assert decide(remote.context, "shell", code).rule == "no sandbox"
        assert decide(local.context, "shell", code).verdict == "allow"
    with pytest.raises(InputError, match="The host far cannot be used"):
        seat(host="far")
    with pytest.raises(InputError, match=r"no host named 'near'\. The hosts are: far"):
        seat(host="near")
