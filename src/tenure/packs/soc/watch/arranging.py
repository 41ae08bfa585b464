"""Checks what `tenure soc init` was told, and sets the watch up."""

import asyncio
import os
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tenure import Host, InputError, Tenure
from tenure.packs.soc import scanning
from tenure.packs.soc.sweep import advisories, inventory
from tenure.packs.soc.watch import members, settings, watching
from tenure.packs.soc.watch.settings import Settings

SCAN, SWEEP = "soc-scan", "soc-sweep"
USUAL_LOGS = ("/var/log/auth.log", "/var/log/secure", "/var/log/nginx/access.log", "/var/log/apache2/access.log")


@dataclass
class Arranged:
    added: list[str] = field(default_factory=list)  # such as "agent recon"
    schedules: dict[str, dict[str, Any]] = field(default_factory=dict)
    worker: bool = False


def check(chosen: Settings, before: Settings) -> None:
    """A log that is watched already may be missing for now."""
    if not (chosen.logs or chosen.advisories or before.logs or before.advisories):
        usual = " ".join(filter(os.path.exists, USUAL_LOGS)) or "LOG..."
        raise InputError(f"Name the logs to watch: tenure soc init {usual}")
    faults: list[str] = []
    with ExitStack() as closing:
        for log in (each for each in chosen.logs if each not in before.logs):
            present = members.gather([log], (), closing, found := list[str]())
            faults += [] if present and Path(log).is_dir() else [each for each in found if not present or log in each]
    if faults:
        advice = " Join the group that may read it, often adm." * any("Permission denied" in each for each in faults)
        raise InputError("\n".join(faults) + advice)
    scanning.Scanner(watching.detecting(chosen))
    if chosen.advisories and not next(advisories.read(Path(chosen.advisories), lambda _: None), None):
        raise InputError(f"{chosen.advisories} holds no OSV advisory.")
    inventory.check([chosen.root, *chosen.python])


async def arrange(host: Host, chosen: Settings, before: Settings) -> Arranged:
    # The tasks use no workspace, and this one is always there.
    async with Tenure(workspace="/", user=host.user) as tenure:
        added = await tenure.add_pack("soc")
        try:
            schedules = await _schedule(tenure, chosen)
        except InputError:
            await _schedule(tenure, before)
            raise
        deliver = next((each["deliver"] for each in schedules.values()), chosen.deliver)  # as it was checked
        await asyncio.to_thread(settings.save, host, replace(chosen, deliver=deliver))
        return Arranged(added, schedules, await tenure.has_worker())


async def _schedule(tenure: Tenure, chosen: Settings) -> dict[str, dict[str, Any]]:
    made = {}
    for name, wanted, when in (SCAN, chosen.logs, chosen.every), (SWEEP, chosen.advisories, chosen.sweep_at):
        if not wanted:
            await tenure.unschedule(name)
            continue
        grant = [f"task__{name.replace('-', '_')}"]
        made[name] = await tenure.schedule(
            name, when, workflow=name, mode="default", allow=grant, missed="run", deliver=chosen.deliver
        )
    return made


async def standing(host: Host) -> Arranged:
    async with Tenure(workspace="/", user=host.user) as tenure:
        own = {each["name"]: each for each in await tenure.schedules() if each["name"] in (SCAN, SWEEP)}
        return Arranged(schedules=own, worker=await tenure.has_worker())
