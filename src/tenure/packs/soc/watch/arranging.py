"""Checks what `tenure soc init` was told, and sets the watch up."""

import asyncio
import os
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tenure import Host, InputError, Tenure
from tenure.packs.soc import scanning
from tenure.packs.soc.sweep import advisories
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
    if not (chosen.logs or chosen.advisories):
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
    for folder in (chosen.root, *chosen.python):
        if not Path(folder).is_dir():
            raise InputError(f"There is no folder {folder}.")


async def arrange(host: Host, chosen: Settings) -> Arranged:
    done = Arranged()
    wanted = {SCAN: chosen.logs and chosen.every, SWEEP: chosen.advisories and chosen.sweep_at}
    # The tasks use no workspace, and this one is always there.
    async with Tenure(workspace="/", user=host.user) as tenure:
        done.added = await tenure.add_pack("soc")
        for name, when in wanted.items():
            if not when:
                await tenure.unschedule(name)
                continue
            grant = [f"task__{name.replace('-', '_')}"]
            done.schedules[name] = made = await tenure.schedule(
                name, when, workflow=name, mode="default", allow=grant, missed="run", deliver=chosen.deliver
            )
            chosen = replace(chosen, deliver=made["deliver"] or "")
        await asyncio.to_thread(settings.save, host, chosen)
        done.worker = await tenure.has_worker()
    return done


async def standing(host: Host) -> Arranged:
    async with Tenure(workspace="/", user=host.user) as tenure:
        own = {each["name"]: each for each in await tenure.schedules() if each["name"] in (SCAN, SWEEP)}
        return Arranged(schedules=own, worker=await tenure.has_worker())
