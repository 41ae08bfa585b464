"""What the tests of specialists share."""

from tenure.agents.terms import Terms
from tenure.app import launch, preparing
from tenure.app.agents.personnel import personnel_file
from tenure.app.live import Surface

# Every system builds its plugins' tools anew, which is most of what a short test costs.
LEAN = "retries: 0\ndisable: [memory, skills, web, tasks, search, mixture, history]"


async def give(system, workspace, task, *checks, agent="ada", prepared=None, changed=None, **terms):
    settings = await preparing.prepare(system, workspace, agent=agent, **prepared or {})
    settings = changed(settings) if changed else settings
    launched = await launch.start(system, Surface(), task, settings, terms=Terms(checks, **terms))
    return await launched.done


def record(system, agent="ada"):
    file = personnel_file(system, agent)
    return file.tier, file.successes, file.failures
