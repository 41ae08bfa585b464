"""The work of each kind of errand, named after it. Each returns how it came out, in words, and may be run again."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenure.app import memory_changing
from tenure.app.services.jobs import LaterError
from tenure.app.system import System
from tenure.core.errors import TenureError
from tenure.core.text import counted

if TYPE_CHECKING:
    from tenure.learning.candidates import Judgement

Given = Mapping[str, Any]

_STATES = {"open": "waits for more cases", "proposed": "waits for you", "probation": "serves on probation"}


async def learn(system: System, agent: str, workspace: Path, given: Given) -> str:
    from tenure.app.learning.rounds import learn_all

    rounds = learn_all(system, workspace, agent, given["budget"], given["budget_tokens"], pool=given["pool"])
    [done] = [each async for each in rounds]
    if done.cause == "busy":
        raise LaterError(10)
    lines = list(map(_told, done.judgements))
    if done.halted:
        raise TenureError("\n".join([*lines, done.halted]))
    return "\n".join(lines) or "Nothing changed."


async def train(system: System, agent: str, workspace: Path, given: Given) -> str:
    from tenure.app.learning.casefile import read_cases
    from tenure.app.learning.training import prepared

    cases = await asyncio.to_thread(read_cases, Path(given["folder"], given["cases"]))
    training = await prepared(system, workspace, agent, given["budget"], given["budget_tokens"], given["pool"])
    await training.run(cases, limit=given["limit"], concurrency=given["concurrency"])
    tier = (await asyncio.to_thread(system.staff.get, agent)).standing.tier
    text = f"{training.summary}. Its tier is {tier.title()}."
    if training.halted:
        raise TenureError(f"{text}\nStopped early. {training.halted.fault}")
    return text


async def evolve(system: System, agent: str, workspace: Path, given: Given) -> str:
    from tenure.app import preparing
    from tenure.app.learning.evolving import Evolution
    from tenure.app.learning.studbook import Book, Limits, subject

    _, skill = await asyncio.to_thread(subject, system, agent, given["skill"])
    settings = await preparing.prepare(system, workspace, agent=agent)
    evolution = Evolution(system, settings, skill, concurrency=given["concurrency"])
    limits = Limits(given["variants"], given["budget"], given["budget_tokens"])
    plan, _ = await asyncio.to_thread(Book(system, agent, evolution.name).read)
    await evolution.run(limits, given["sample"], fresh=bool(plan and plan.id == given["abandons"]))
    unbeaten = f"No variant beat the version in use, so {evolution.name} stays as it is."
    return f"{_told(evolution.judgement) if evolution.judgement else unbeaten}\n{evolution.cut_short}".strip()


async def trial(system: System, agent: str, workspace: Path, given: Given) -> str:
    from tenure.app.learning.by_hand import try_folder

    places = workspace, given["skill"], Path(given["folder"], given["candidate"]), Path(given["folder"], given["cases"])
    done = await try_folder(
        system, *places, agent=agent, budget=given["budget"], budget_tokens=given["budget_tokens"], pool=given["pool"]
    )
    if done.halted:
        raise TenureError(_told(done))
    return _told(done)


async def extract(system: System, agent: str, workspace: Path, given: Given) -> str:
    done = await memory_changing.extract(system, workspace, lambda launched: launched.finish())
    text = f"It saved {counted(len(done.memories), 'fact')}."  # and not their words, which `forget` would miss here
    if done.error:
        raise TenureError(f"{text} {done.error}")
    return text


async def reindex(system: System, agent: str, workspace: Path, given: Given) -> str:
    counts, degraded = await asyncio.to_thread(memory_changing.reindex, system)
    text = " ".join(f"{name.capitalize()}: {count:,}." for name, count in counts.items())
    return text + f" Search is degraded. {degraded}" * bool(degraded)


def _told(judgement: "Judgement") -> str:
    state = _STATES.get(judgement.state, f"is {judgement.state}")
    trial = f" It won {judgement.wins} and lost {judgement.losses} of {counted(judgement.cases, 'sealed case')}."
    return (
        f"A change to {', '.join(judgement.after)} {state}.{trial * bool(judgement.cases)} {judgement.reason}".strip()
    )
