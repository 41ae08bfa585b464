from dataclasses import replace

from tenure.app import launch, preparing
from tenure.app.live import Surface
from tenure.app.users import accounts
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
