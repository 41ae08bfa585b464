"""Wires programs to the skills that apply, and to the registered hosts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from tenure.app import hosts, skills
from tenure.app.agents.assigning import GIVEN, inputs_folder
from tenure.app.system import System
from tenure.core.context import Context
from tenure.core.runs import ASSISTANT
from tenure.sandbox.boundary import is_inside, real
from tenure.skills.format import slug
from tenure.skills.offering import cite
from tenure.skills.programs.program import Launch, Program, program_of
from tenure.skills.programs.service import Programs


@dataclass(frozen=True)
class Deployed:
    skill: str
    host: str
    version: int
    hash: str
    time: float  # Unix seconds
    state: Literal["current", "differs", "missing"]  # beside the skill of that name here


def programs(system: System) -> Programs:
    find, reach = partial(_find, system), partial(hosts.reach, system)
    return Programs(system.host({}), hosts.places(system), find, reach, partial(given, system))


def given(system: System, context: Context) -> Mapping[str, bytes]:
    """The input files of a run's task. Blocks."""
    if not (folder := inputs_folder(system, context.run) / GIVEN).is_dir():
        return {}
    from tenure.agents.checks.inputs import load

    return load(folder)


def deployed(system: System, workspace: Path, name: str | None = None) -> list[Deployed]:
    """From the records: no host is contacted."""
    found = hosts.places(system).deployments.find(**{"skill": slug(name)} if name else {})
    here = {name: each.stock.digest(name) for name, each in skills.catalog_at(system, workspace).entries.items()}
    return [
        Deployed(
            each.skill,
            each.host,
            each.version,
            each.digest,
            each.at / 1e6,
            "missing" if each.skill not in here else "current" if here[each.skill] == each.digest else "differs",
        )
        for each in found
    ]


def sends_no_secret(system: System, name: str, host: str) -> bool:
    found = hosts.places(system).deployments.get(skill=slug(name), host=host.lower())
    return bool(found and not Launch.load(found.launch).secrets)


def _find(system: System, context: Context, name: str) -> Program:
    entry, agent = skills.catalog_for(system, context, slug(name)).find(name), context.settings.agent
    stored = entry.open()
    # One that is in the database alone has the path by which a rule would name it.
    shelf = system.home / ("skills" if agent == ASSISTANT else f"agents/{agent}/skills")
    folder = real(shelf / entry.name if entry.source.kind == "own" else entry.path)
    in_workspace = entry.source.kind == "workspace" or is_inside(context.boundary, folder)
    program = program_of(stored.skill, stored.files, folder, entry.version, in_workspace)
    if context.settings.trying:  # a trial has no external effects
        program = replace(program, launch=replace(program.launch, network=False, secrets=()))
    return replace(program, cites=(cite(entry),))
