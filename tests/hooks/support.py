import json
from pathlib import Path

from tenure import Tenure
from tenure.app.agents import positionfile
from tenure.app.services.hooks.firing import log_of
from tenure.app.services.notifying import outbox
from tenure.app.system import System
from tests.support import write_home


def hooks(*entries):
    write_home("hooks.yaml", json.dumps(entries))


def opened(announce=lambda _: None):
    return System(announce=announce)


async def run(task="Go.", **options):
    async with Tenure(mode=options.pop("mode", "auto"), approver=options.pop("approver", None)) as tenure:
        return await tenure.run(task, **options)


async def fired():
    """Oldest first."""
    async with opened() as system:
        return log_of(system).find()[::-1]


async def outcomes():
    return [(each.hook, each.state) for each in await fired()]


async def notified():
    async with opened() as system:
        return sorted(each.text for each in outbox(system).latest(100))


async def events(run_id):
    async with opened() as system:
        return [record.event for record in system.journal.records(run=run_id)]


async def hire(name):
    async with opened() as system:
        system.staff.hire(positionfile.read(positionfile.Given({"name": name, "charter": "Writes code."})))


async def yes(_):
    return True


def own(name, text):
    path = Path(".tenure", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
