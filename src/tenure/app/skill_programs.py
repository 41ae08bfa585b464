"""Wires programs to the skills that apply, and to the registered hosts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tenure.app import hosts, skills
from tenure.app.agents.assigning import GIVEN, inputs_folder
from tenure.app.system import System
from tenure.core.context import Context
from tenure.core.effects import Effect
from tenure.core.errors import InputError
from tenure.core.events import CallFinished
from tenure.core.runs import ASSISTANT
from tenure.sandbox.boundary import is_inside, real
from tenure.skills.format import slug
from tenure.skills.offering import cite
from tenure.skills.programs.program import Launch, Program, program_of
from tenure.skills.programs.service import Programs

if TYPE_CHECKING:
    from tenure.app.live import Launched, Surface
    from tenure.app.result import Result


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


async def call(
    system: System, surface: "Surface", workspace: Path, verb: str, given: Mapping[str, object], yes: bool = False
) -> "Launched":
    """Runs, tests or deploys a program, by one call through the gate. `yes` grants the network and its secrets."""
    from tenure.app.direct import perform

    if f"{verb}_skill" not in system.toolbox.tools:
        raise InputError(f"The tool {verb}_skill is switched off by `disable` in {system.home / 'config.yaml'}.")
    arguments, name, host = {key: each for key, each in given.items() if each}, given["name"], given["host"] or ""
    task = f"skills {'undeploy' if 'remove' in given else verb} {name} {host and f'on {host}'}".strip()
    approved = Effect.EXTERNAL if yes or (host and _sends_no_secret(system, str(name), str(host))) else Effect.EXECUTE
    settings = system.settings(workspace, "")
    return await perform(system, surface, task, settings, f"{verb}_skill", arguments, approved=approved)


def finished(launched: "Launched") -> CallFinished | None:
    """Its call, if that was made. Raises InputError if it made no sense."""
    from tenure.app.direct import call_of

    made = call_of(launched)
    return made if made and made.outcome in ("ok", "error") and made.display else None


def report(result: "Result", made: CallFinished | None) -> dict[str, object]:
    facts = {"run": result.run, "status": result.status, "error": result.error, "approvals": result.approvals}
    if not made:
        return dict(facts)
    shown = dict(made.display)
    note = shown.pop("note", "")
    if made.tool == "run_skill":
        shown.setdefault("stdout", made.text)
    return facts | shown | {"error": note if made.outcome == "error" else ""}


def _sends_no_secret(system: System, name: str, host: str) -> bool:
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
