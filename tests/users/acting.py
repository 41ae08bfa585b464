import asyncio
from dataclasses import replace

from tenure.app import launch, preparing
from tenure.app.live import Surface
from tenure.app.users import accounts
from tenure.core.memory import Memory, Scope
from tenure.memory import facts
from tenure.skills.bundle import File
from tests.support import results


def user(server, name, role="member", **more):
    return server.acting_for(accounts.add(server, name, role, **more).name)


async def yes(_):
    return True


async def run(system, task="Work.", *, approver=None, agent=None, session=None, **changes):
    settings = replace(await preparing.prepare(system, system.workspace, agent=agent), **changes)
    return await (await launch.start(system, Surface(approver=approver), task, settings, session)).finish()


async def told(system, model, *calls, **changes):
    """What the model is told about its calls, when the user approves all that they can."""
    model.add(list(calls), "Done.")
    result = await run(system, approver=yes, **changes)
    assert result.status == "done", result
    return results(model.requests[-1])


def skill(name, body):
    return {"SKILL.md": File(f"---\nname: {name}\ndescription: About {body}\n---\n{body}\n".encode())}


def remember(system, text, folder="/user"):
    return facts.keep(system.memory, Memory(folder=folder, name="", text=text), Scope(("/user",))).memory


async def eventually(condition):
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value
