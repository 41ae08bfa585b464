"""What is checked and settled before a run starts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tenure.agents.terms import Terms
from tenure.app.hazards import hazard
from tenure.app.locating import agent_of
from tenure.app.system import System
from tenure.app.users.confinement import own_path
from tenure.core import events as ev
from tenure.core.errors import InputError, TenureError
from tenure.core.runs import ASSISTANT, IN_A_COPY, Mode, RunSettings

LONGEST_TASK = 1_000_000  # characters
LARGEST_INPUTS = 200_000_000  # bytes


def check_text(text: str) -> None:
    if not text.strip():
        raise InputError("The message is empty. Say what you want done.")
    if len(text) > LONGEST_TASK:
        raise InputError(f"The message is longer than {LONGEST_TASK:,} characters. Put it in a file and name the file.")


def check_task(system: System, task: str, session: str | None) -> None:
    """Everything that can be refused before a model is opened, which may take a download."""
    check_text(task)
    if session is not None:
        agent_of(system, session)
    check_set_up(system)


def check_set_up(system: System) -> None:
    _ = system.toolbox, system.policy
    if system.config.sandbox.kind != "auto":
        _ = system.sandbox.gap  # raises if the chosen kind does not work


def attach(system: System, paths: Iterable[Path]) -> list[ev.Attached]:
    from tenure.tools import files

    return [files.attach(path, system.installer, own_path(system, path)) for path in paths]


def with_inputs(terms: Terms | None, settings: RunSettings, attached: Sequence[Path]) -> Terms | None:
    """Attachments are a task's inputs, for its checks and its case."""
    if not attached or not (terms or settings.agent != ASSISTANT):
        return terms
    if sum(path.stat().st_size for path in attached) > LARGEST_INPUTS:
        raise InputError(
            f"A checked task takes {LARGEST_INPUTS // 10**6} MB of attachments. Name the file in the task instead."
        )
    return replace(terms or Terms(), files={path.name: path.read_bytes() for path in attached})


async def prepare(
    system: System,
    workspace: Path,
    *,
    model: str | None = None,
    agent: str | None = None,
    task: str = "",
    mode: Mode | None = None,
    budget: float | None = None,
    budget_tokens: int | None = None,
) -> RunSettings:
    """The settings of a new run. This opens its model, which may take a download. `task` is for the agent `auto`."""
    named = model or system.flag("model")
    if agent is None or agent.strip().lower() == ASSISTANT:
        base = await prepare_base(system, workspace, model)
        settings = replace(base, one_off_model=bool(named), mode=mode or base.mode)
    else:
        from tenure.app.agents.appointing import appoint, available

        specialist = available(system, agent, task)
        base = await prepare_base(system, workspace, model if named else specialist.position.model)
        base = replace(base, one_off_model=bool(named), mode=mode or base.mode)
        settings = appoint(system, specialist, base, bool(mode) or system.mode_is_given)
        settings = replace(settings, max_steps=system.config.max_steps) if system.flag("max_steps") else settings
    changes_files = settings.mode in ("auto", "accept-edits") and settings.tier not in IN_A_COPY
    if changes_files and (warning := hazard(workspace)):
        system.announce(f"Warning: {warning}")
    return with_budget(settings, budget, budget_tokens)


async def prepare_base(system: System, workspace: Path, model: str | None) -> RunSettings:
    if not model and (own := system.config_at(workspace).model) != system.config.model:
        model = own
    try:
        name = (await (system.models.open(model) if model else system.models.default())).name
    except TenureError:
        if not (system.config.fallback and (name := model or system.config.model or "")):
            raise  # with a fallback, the run itself reports the fault and goes on down the chain
    return system.settings(workspace, name)


def check_budget(usd: float | None, tokens: int | None) -> None:
    if not (usd is None or 0 <= usd <= 1e9) or not (tokens is None or tokens > 0):
        raise InputError("A budget is a number of US dollars from 0 up, or of tokens from 1 up.")


def with_budget(settings: RunSettings, usd: float | None, tokens: int | None) -> RunSettings:
    check_budget(usd, tokens)
    given: dict[str, Any] = {"budget_usd": usd, "budget_tokens": tokens}
    return replace(settings, **{key: value for key, value in given.items() if value is not None})


async def changes(
    system: System,
    *,
    model: str | None = None,
    mode: Mode | None = None,
    max_steps: int | None = None,
    budget: float | None = None,
    budget_tokens: int | None = None,
) -> Callable[[RunSettings], RunSettings]:
    """What the user asks to have different when a run is resumed or forked."""
    given: dict[str, Any] = {key: value for key, value in (("mode", mode), ("max_steps", max_steps)) if value}
    if model:
        name = (await system.models.open(model)).name
        given |= {"model": name, "base_url": system.models.address_to_store(name), "route_easy_turns": False}

    def change(had: RunSettings) -> RunSettings:
        one_off = had.one_off_model or given.get("model", had.model) != had.model
        return with_budget(replace(had, **given, one_off_model=one_off), budget, budget_tokens)

    return change
