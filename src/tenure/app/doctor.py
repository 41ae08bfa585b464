"""Finds what is wrong with a set-up, without downloading, installing or spending anything."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tenure import extras
from tenure.app.hazards import hazard
from tenure.app.secrets import key_trouble
from tenure.app.services.overview import overview
from tenure.app.services.working import check_key
from tenure.app.skills import catalog_at
from tenure.app.system import System
from tenure.app.yamlfile import did_you_mean
from tenure.core.errors import InputError, TenureError
from tenure.memory import facts, paths

LEAST_FREE_BYTES = 200_000_000


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "error"]
    detail: str


class _Doubt(Exception):
    """Tenure works, but not as well as it could."""


async def examine() -> list[Check]:
    try:
        system = System(announce=lambda _: None, flags={"auto_install": False})
    except TenureError as error:
        return [Check("config", "error", str(error))]
    async with system:
        return await examine_in(system)


async def examine_in(system: System) -> list[Check]:
    checks = (_config, _home, _database, _workers, _secrets, _model, _routing, _plugins, _skills, _policy, _hooks)
    return [await _run(check, system) for check in (*checks, _mcp, _sandbox, _memory, _extras)]


async def _run(check: Callable[[System], Awaitable[str]], system: System) -> Check:
    name = check.__name__.lstrip("_")
    try:
        return Check(name, "ok", system.redact(await check(system)))
    except (_Doubt, TenureError, OSError) as error:
        return Check(name, "warning" if isinstance(error, _Doubt) else "error", system.redact(str(error)))


async def _config(system: System) -> str:
    path = system.home / "config.yaml"
    if not path.exists() and path.with_suffix(".yml").exists():
        raise _Doubt(f"{path.with_suffix('.yml')} is not read. Rename it to config.yaml.")
    return str(path) if path.exists() else f"defaults (there is no {path})"


async def _home(system: System) -> str:
    if not os.access(system.home, os.W_OK):
        raise InputError(f"{system.home} is not writable. Mend its permissions, or set TENURE_HOME.")
    if (free := shutil.disk_usage(system.home).free) < LEAST_FREE_BYTES:
        raise _Doubt(f"Only {free / 1e6:.0f} MB are free under {system.home}. Free some space.")
    if system.home.stat().st_mode & 0o077:
        raise _Doubt(f"Other users can look into your home. Run: chmod 700 {system.home}")
    return str(system.home)


async def _database(system: System) -> str:
    await asyncio.to_thread(system.journal.database.check)
    return system.database.name


async def _workers(system: System) -> str:
    try:
        found = await asyncio.to_thread(overview, system)
    except TenureError:
        raise _Doubt("Unknown, since the database cannot be read.") from None
    await asyncio.to_thread(check_key, system)
    if found.failed or found.stranded:
        raise _Doubt("Some jobs have failed, or no worker can take them. `tenure workers` says why.")
    if found.queues and not found.workers:
        raise _Doubt("Jobs are waiting, and no worker is running. Start one with `tenure serve` or `tenure service`.")
    return f"{len(found.workers)} running"


async def _model(system: System) -> str:
    choice = await system.models.choice()
    state = f"{choice.name} ({choice.why}): {await system.models.diagnose(choice.name)}"
    if resting := system.router.resting([choice.name]):
        raise _Doubt(f"{state}. {resting[choice.name]}")
    return state


async def _routing(system: System) -> str:
    config = system.config
    names = list(dict.fromkeys(filter(None, (config.small_model, config.summariser_model, *config.fallback))))
    for name in names:
        await system.models.diagnose(name)
    if resting := system.router.resting(names):
        raise _Doubt(" ".join(resting.values()))
    return ", ".join(names) or "no other models"


async def _secrets(system: System) -> str:
    found = system.vault.read()
    if unreadable := [name for name, value in found.items() if value is None]:
        raise InputError(key_trouble(system.vault.key_file, unreadable))
    return f"{len(found)} stored"


async def _plugins(system: System) -> str:
    return f"{', '.join(system.plugins)}; {len(system.toolbox.tools)} tools"


async def _skills(system: System) -> str:
    catalog = await asyncio.to_thread(catalog_at, system, Path.cwd())
    if faults := catalog.faults:
        raise _Doubt(f"{len(faults)} skipped; `tenure skills list` says why. {faults[0].path}: {faults[0].reason}")
    return f"{len(catalog.entries)} here"


async def _policy(system: System) -> str:
    for rule in system.rulebook.rules():
        if not system.toolbox_at(rule.workspace or Path.cwd()).may_have(rule.pattern.tool):
            hint = did_you_mean(rule.pattern.tool, system.toolbox.tools)
            raise _Doubt(f"The rule `{rule}` in {system.rulebook.path} names no installed tool. {hint}")
    mode = system.settings(Path.cwd(), "local").mode
    return f"mode {mode} here; standing rules: {len(system.rulebook.rules())}"


async def _hooks(system: System) -> str:
    from tenure.app.services.hooks import managing

    if doubts := await asyncio.to_thread(managing.doubts, system, Path.cwd()):
        raise _Doubt(doubts[0] + f" `tenure hooks check` lists {len(doubts) - 1} more." * (len(doubts) > 1))
    return f"{len(managing.listing(system, Path.cwd()))} here"


async def _mcp(system: System) -> str:
    from tenure.app.mcp import managing

    found = await asyncio.to_thread(managing.listing, system, Path.cwd())
    if faults := system.mcp.book.faults(Path.cwd()):
        raise _Doubt(faults[0])
    if changed := next((each.name for each in found if each.changed), ""):
        raise _Doubt(f"{changed} has changed its tools. To review that: tenure mcp approve {changed}")
    return f"{sum(each.state == 'on' for each in found)} on here" + "; `tenure mcp test` tries them" * bool(found)


async def _sandbox(system: System) -> str:
    if system.sandbox.gap:
        raise _Doubt(f"Running code asks in every mode: {system.sandbox.gap}")
    if warning := hazard(Path.cwd()):
        raise _Doubt(f"{system.sandbox.name}. {warning}")
    return system.sandbox.name


async def _memory(system: System) -> str:
    status = await asyncio.to_thread(system.memory.retriever.status)
    with system.memory.memories.reading() as shelf:
        spaces = shelf.spaces()
    count = sum(spaces[each] for each in paths.lasting(spaces))
    if warning := facts.overflow(system.memory, str(Path.cwd())):
        raise _Doubt(warning)
    if count and status.degraded and system.config.memory.embedder:
        raise _Doubt(f"Search is degraded. {status.degraded}")
    return f"{count:,} stored"


async def _extras(system: System) -> str:
    return f"installed: {', '.join(filter(extras.installed, extras.EXTRAS)) or 'none'}"
