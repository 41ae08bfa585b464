"""A home and a workspace as they are after years of use, for harness.py. All is stored by Tenure's own code."""

import asyncio
import random
import re
import subprocess
from dataclasses import replace
from pathlib import Path

from checkpoint import build

from tenure.app import skills
from tenure.app.system import System
from tenure.core.events import Replied
from tenure.skills.bundle import MAIN, File
from tenure.skills.drafts import prepare
from tenure.store.spending import Account

RUNS, SKILLS, FILES, MEMORIES = 10_000, 1_000, 50_000, 1_000
CATEGORIES = 40
FITTING = 10  # of the skills fit the task, so that the first request carries as many suggestions as it can
WORDS = sorted(set(re.findall(r"\b[a-z]{3,12}\b", (Path(__file__).parents[1] / "docs/architecture.md").read_text())))


def prose(chance: random.Random, words: int) -> str:
    return " ".join(chance.choices(WORDS, k=words)).capitalize() + "."


def fill_workspace(workspace: Path) -> None:
    build(workspace, FILES)
    settings = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0"]
    settings += ["-c", "core.bigFileThreshold=1", "-c", "pack.compression=0"]  # one pack is quicker than many files
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run(["git", *settings, *arguments], cwd=workspace, check=True, capture_output=True)


def fill_home(home: Path, task: str) -> None:
    """It must hold one run, which the others are made after."""
    system, chance = System(announce=print, home=home), random.Random(0)
    _add_runs(system, chance)
    _add_skills(system, chance, task)
    asyncio.run(system.aclose())


def _add_runs(system: System, chance: random.Random) -> None:
    started, *later = (record.event for record in system.journal.records(run=system.journal.runs()[0].id))
    used = next(event.usage for event in later if isinstance(event, Replied))
    for number in range(RUNS):
        run, session = chance.randbytes(6).hex(), chance.randbytes(6).hex()
        system.journal.begin(run, session).append([replace(started, task=prose(chance, 12)), *later])
        account = Account(run, started.settings.agent, f"2025-{number % 12 + 1:02}-01", started.settings.model)
        system.meter.spending.settle(account, used, None)


def _add_skills(system: System, chance: random.Random, task: str) -> None:
    categories, drafts = ["-".join(chance.sample(WORDS, 2)) for _ in range(CATEGORIES)], []
    for number in range(SKILLS):
        description = f"{task} " * (number < FITTING) + prose(chance, 35)
        head = f"---\nname: {'-'.join(chance.sample(WORDS, 2))}-{number}\ndescription: {description}\n---\n"
        files = {MAIN: File((head + "\n\n".join(prose(chance, 40) for _ in range(12))).encode())}
        if number % 3 == 0:
            files["references/details.md"] = File(prose(chance, 400).encode())
        drafts.append(prepare(files, category=chance.choice(categories), scan=False))
    skills.library(system).add(*drafts)


def memories() -> str:
    chance = random.Random(0)
    return "\n".join(prose(chance, 20) for _ in range(MEMORIES))
