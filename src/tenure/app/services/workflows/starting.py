"""Finds a workflow, checks it against what is installed, and starts a run of it."""

import asyncio
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tenure.agents.rights import may_use
from tenure.app import preparing, skills, yamlfile
from tenure.app.services.workflows import library, naming, queueing, reading, records, tools
from tenure.app.services.workflows.library import Definition
from tenure.app.services.workflows.records import Plan
from tenure.app.system import System
from tenure.app.users.confinement import check_checks, check_may_act, check_mode, read_own
from tenure.app.yamlfile import Document, Place, did_you_mean
from tenure.core.errors import InputError, TenureError, ToolError
from tenure.core.paths import expanded
from tenure.core.runs import ASSISTANT, Mode, RunSettings, SharedBudget
from tenure.core.text import map_text, valid_unicode
from tenure.policy.rules import Pattern
from tenure.workflows import templates, values
from tenure.workflows.definition import Task, Workflow


class _Misfit(InputError):
    """A task does not fit what is installed."""

    def __init__(self, problem: str, *place: str) -> None:
        super().__init__(problem)
        self.place: Place = place


def find(system: System, name_or_path: str | Path, workspace: Path) -> Definition:
    """A YAML file, relative to the workspace; or a stored workflow, as NAME or NAME@VERSION. Blocks."""
    given = str(name_or_path)
    if given.lower().endswith(".py"):
        raise InputError(f"A Python file is run only from your own command. Store it: tenure workflow add {given}")
    if isinstance(name_or_path, Path) or "/" in given or "." in given or _is_bare_file(system, given, workspace):
        if system.confined:
            path = workspace / given
            text = yamlfile.decoded(path, read_own(system, path, yamlfile.LARGEST_FILE + 1))
            return checked(system, yamlfile.from_text(given, text), text, workspace)
        return checked(system, *reading.load(workspace / expanded(given)), workspace)
    name, _, version = given.partition("@")
    if version and not (version.isdecimal() and len(version) < 9):
        raise InputError(f"A version is a number, as in {name}@2.")
    return stored(system, name, int(version) if version else None)


def stored(system: System, name: str, version: int | None = None) -> Definition:
    """As it would run. Blocks."""
    definition = library.get(system, name, version)
    # What was approved for a version that has been replaced no longer holds.
    is_current = not (version and (definition.removed or definition != library.history(system, name)[-1]))
    return definition if is_current else replace(definition, granted=())


def _is_bare_file(system: System, name: str, workspace: Path) -> bool:
    """A file never stands in for a stored workflow, even one that was removed."""
    return len(name) < 200 and (workspace / name).is_file() and not library.knows(system, name.partition("@")[0])


def from_text(system: System, source: str, workspace: Path) -> Definition:
    """A workflow that was sent. Blocks."""
    name = "workflow.yaml"
    return checked(system, yamlfile.from_text(name, source), yamlfile.as_saved(name, source), workspace)


def checked(system: System, document: Document, source: str, workspace: Path) -> Definition:
    """Raises InputError, with the line. Blocks."""
    workflow = reading.read(document)
    system.secrets.refresh(spared=(str(workspace), *system.toolbox.tools))
    for place, text in templates.texts(document.data):
        if system.redact(text) != text:
            advice = "Store it with `tenure secrets set`, and name it under `secrets` of a shell task."
            raise document.error(place, f"this holds a secret, which would be stored with the workflow. {advice}")
    check_checks(system, (check for task in workflow.tasks for check in task.checks))
    for index, task in enumerate(workflow.tasks):
        try:
            _needs_model(system, workflow, task, workspace)
        except _Misfit as misfit:
            raise document.error(("tasks", index, *misfit.place), str(misfit)) from None
    return Definition(workflow, source)


async def start(
    system: System,
    workflow: str | Path | Definition,
    inputs: Mapping[str, Any] | None = None,
    *,
    id: str | None = None,
    workspace: Path | str,
    mode: Mode | None = None,
    model: str | None = None,
    allowed: Iterable[str] = (),
    budget: float | None = None,
    budget_tokens: int | None = None,
    untrusted: bool = False,
    leased: bool = False,
    service: str = "",
) -> str:
    """Start a run, unless one has that `id`, and return its id. Workers carry it on, unless it is `leased` to a Driver.

    `allowed` are rules that a person approved. Of the workflow's own, only those granted when it was stored hold.
    `untrusted` says that the inputs hold outside content. `service` is told of the run: see `jobs.FOLLOWERS`.
    """
    id, workspace = id or f"w{secrets.token_hex(6)[1:]}", Path(workspace)
    if await asyncio.to_thread(naming.runs_of(system).has, id):
        return id
    found = workflow if isinstance(workflow, Definition) else await asyncio.to_thread(find, system, workflow, workspace)
    preparing.check_budget(budget, budget_tokens)
    preparing.check_set_up(system)
    check_may_act(system)
    check_mode(system, mode)
    base = system.settings(workspace, system.config.model or "")
    system.context(base, id, id)  # refuses a folder that no run could work in
    given = values.settled(found.workflow, inputs or {})
    written = records.encode(found.workflow)
    if unused := [name for name in given if name not in written]:
        system.announce(f"Warning: no task uses the input {', '.join(unused)[:200]}.")
    if (redacted := map_text(map_text(given, valid_unicode), system.redact)) != map_text(given, valid_unicode):
        system.announce("An input held a secret, which was masked. Name secrets under `secrets` of a shell task.")
    rules = _rules([*found.granted, *allowed])
    base = replace(base, mode=mode or base.mode, allowed=rules, untrusted_task=untrusted, direct=True)
    base = replace(base, shared_budget=SharedBudget(f"workflow-{id}", budget, budget_tokens))
    agents = await _agents(system, found.workflow, workspace, mode, model, rules)
    plan = Plan(found.workflow, redacted, base, agents, found.version, system.machine, service)
    await queueing.hand_over(system, await asyncio.to_thread(records.create, system, id, plan, leased))
    return id


def _rules(given: list[str]) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(str(Pattern.parse(each)) for each in given))
    except ValueError as error:
        raise InputError(f"Cannot allow this: {error}.") from None


async def _agents(
    system: System, workflow: Workflow, workspace: Path, mode: Mode | None, model: str | None, rules: tuple[str, ...]
) -> dict[str, RunSettings]:
    """The settings of each task that needs a model. None is opened if there is no such task."""
    prepared: dict[tuple[str, str], RunSettings] = {}
    found = {}
    for task in workflow.tasks:
        try:
            if not await asyncio.to_thread(_needs_model, system, workflow, task, workspace):
                continue
        except _Misfit as misfit:
            raise InputError(f"The task `{task.id}` of {workflow.name} cannot run: {misfit}") from None
        agent = task.target.lower() if task.type == "agent" else ASSISTANT
        key = agent, str(task.arguments["prompt"]) if agent == "auto" else ""
        settings = prepared[key] = prepared.get(key) or await preparing.prepare(
            system, workspace, model=model, agent=agent, task=key[1]
        )
        if mode:
            settings = replace(settings, mode=system.staff.mode_for(settings.agent, mode))
        found[task.id] = replace(settings, allowed=rules)
    return found


def _needs_model(system: System, workflow: Workflow, task: Task, workspace: Path) -> bool:
    """Raises _Misfit if the task could not run."""
    try:
        if task.type == "agent":
            if task.target.lower() not in (ASSISTANT, "auto"):
                system.staff.get(task.target)
            return True
        if task.type == "skill" and not task.arguments.get("host"):
            entry = skills.catalog_at(system, workspace).find(task.target)
            if not entry.open().skill.entry:
                return True
        _check_call(system, workflow, task, workspace)
    except _Misfit:
        raise
    except TenureError as error:
        raise _Misfit(str(error), task.type) from None
    return False


def _check_call(system: System, workflow: Workflow, task: Task, workspace: Path) -> None:
    tool = tools.find(system, task, workspace)
    if not may_use(RunSettings("", ""), tool.name):
        raise _Misfit(f"a workflow cannot call `{tool.name}`.", task.type)
    if task.schema is not None or task.checks:
        raise _Misfit("this skill is a program, which takes no `schema` or `check`.", task.type)
    given, schema = tools.fitted(tool, workflow, task, task.arguments), tool.spec.parameters
    for name in given:
        if name not in (known := schema.get("properties", {})) and not schema.get("additionalProperties"):
            raise _Misfit(f"`{tool.name}` takes no `{name}`. {did_you_mean(name, known)}", "with", name)
    if missing := [name for name in schema.get("required", ()) if name not in given]:
        raise _Misfit(f"`{tool.name}` needs `{missing[0]}` under `with`.", task.type)
    templated = {at[0] for at, text in templates.texts(given) if templates.is_template(text)}
    fixed = {"notify": {"to"}, "approval": {"role"}}.get(task.type, {"secrets"} if task.is_shell else set())
    if name := next(iter(fixed & templated), ""):
        raise _Misfit(f"`{name}` cannot be a template: it is the author's own choice.", "with", name)
    try:
        if task.type == "notify":
            from tenure.app.services.notifying import destination

            destination(system, given.get("to", ""), workspace)
        if all(schema["properties"][each].get("type") == "string" for each in templated if each in known):
            tool.validate(given)
    except (InputError, ToolError) as error:
        raise _Misfit(str(error), "with") from None
