"""What a plugin or a program does with no model: one gated call, and a program on an SSH host."""

import pytest

from tenure import InputError, Tenure, TenureError, ToolResult, tool
from tenure.app import hosts
from tenure.app.system import System
from tenure.app.users import accounts
from tests.support import write_home


async def test_a_programs_call_passes_the_gate(workspace):
    made = []

    @tool(effect="write")
    def stamp(name: str) -> ToolResult:
        made.append(name)
        return ToolResult("Stamped.", {"name": name})

    async with Tenure(tools=[stamp]) as agent:
        parked = await agent.call("stamp", {"name": "a"})
        assert (parked.status, made) == ("waiting", [])
        assert (await agent.approve(parked.approvals[0].id)).output == "Stamped."
    async with Tenure(tools=[stamp], mode="auto") as agent:
        assert (await agent.call("stamp", {"name": "b"})).data == {"name": "b"}
        write_home("policy.yaml", "- deny: stamp")
        assert "Denied" in (await agent.call("stamp", {"name": "c"})).error
        with pytest.raises(InputError, match="name"):
            await agent.call("stamp", {})
        with pytest.raises(InputError, match=r"no tool `stump`.*stamp"):
            await agent.call("stump", {})
    assert made == ["a", "b"]


async def test_a_plugin_runs_a_program_on_a_registered_host(sshd, tmp_path):
    async with System(announce=print) as system:
        await hosts.add(system, "box", sshd["target"], tmp_path / sshd["key"], tmp_path / sshd["known_hosts"])
        host, words = system.host({}), ["a b", "$(echo c)", "'; echo d", "-e", ""]
        assert host.ssh_hosts() == {"box": sshd["target"]}

        done = await host.ssh("box", ["sh", "-c", 'cat; printf "<%s>" "$@"; echo no >&2; exit 3', "sh", *words], "é\n")
        assert (done.returncode, done.stderr) == (3, "no\n")
        assert done.stdout == "é\n" + "".join(f"<{each}>" for each in words)

        with pytest.raises(TenureError, match="more than 5,000,000 bytes"):
            await host.ssh("box", ["head", "-c", "5000001", "/dev/zero"])
        accounts.add(system, "ann")
        with pytest.raises(InputError, match="SSH hosts"):
            await system.acting_for("ann").host({}).ssh("box", ["true"])
