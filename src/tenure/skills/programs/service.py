"""Plans each run, test and deployment: what the gate is told, and what is done once it agrees."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tenure.core.context import Context
from tenure.core.effects import Effects
from tenure.core.errors import InputError, ToolError
from tenure.core.plugins import Host
from tenure.core.text import one_line
from tenure.core.tools import ToolResult
from tenure.sandbox.boundary import is_inside, locate, open_file
from tenure.skills.format import slug
from tenure.skills.hub.archives import pack
from tenure.skills.programs import access, local, remote
from tenure.skills.programs.checks import Outcome, run_tests
from tenure.skills.programs.jobs import MOST_INPUT, Job, Ran, Runner, bounded
from tenure.skills.programs.program import Launch, Program
from tenure.store.skill_places import Deployment, Places, SshHost


@dataclass(frozen=True)
class Plan:
    effects: Effects
    work: Callable[[], Awaitable[ToolResult]]

    async def carry_out(self, context: Context) -> ToolResult:
        allowed, now = (each.preview and each.preview() for each in (context.effects, self.effects))
        if allowed != now:
            raise ToolError("The skill has changed since this call was allowed. Make the call again.")
        return await self.work()


@dataclass(frozen=True)
class _Copy:
    """One version of a program, in the place where it would run."""

    title: str
    digest: str
    launch: Launch
    runner: Callable[[], AbstractAsyncContextManager[Runner]]
    place: Program | SshHost


@dataclass(frozen=True)
class Programs:
    host: Host
    places: Places
    find: Callable[[Context, str], Program]
    reach: Callable[[SshHost], AbstractAsyncContextManager[remote.Remote]]
    inputs: Callable[[Context], Mapping[str, bytes]] = lambda _: {}  # the files of the run's task

    def run(self, context: Context, name: str, text: str, file: str | None, on: str | None) -> Plan:
        if text and file:
            raise ToolError("Give input or input_file, not both.")
        copy, given = self._copy(context, name, on), bounded(text.encode(errors="replace"))
        launch = copy.launch
        secrets = access.secrets_for(name, launch, self.host.secrets)
        effects = _effects("run", copy, launch.network, secrets, file or one_line(text, 500))
        path = None
        if file:
            path, effect = locate(context.boundary, file, write=False)
            read = Effects(effect=effect, summary=f"read {file}", paths=(path,))
            source = effects.source if is_inside(context.boundary, path) else "outside"
            effects = replace(effects, parts=(read, *effects.parts), source=source)

        async def work() -> ToolResult:
            job = Job(
                command=launch.command,
                timeout=launch.timeout,
                input=await asyncio.to_thread(_read, path) if path else given,
                inputs={} if on else await asyncio.to_thread(self.inputs, context),
                secrets={each: self.host.secrets[each] for each in secrets},
                network=launch.network,
                read_only=launch.read_only,
            )
            async with copy.runner() as run:
                return replace(
                    _result(await run(job)), cites=copy.place.cites if isinstance(copy.place, Program) else ()
                )

        return Plan(effects, work)

    def test(self, context: Context, name: str, on: str | None) -> Plan:
        copy = self._copy(context, name, on)

        async def work() -> ToolResult:
            async with copy.runner() as run:
                return _verdict(name, await run_tests(run, copy.launch))

        return Plan(_effects("test", copy), work)

    def deploy(self, context: Context, name: str, on: str, remove: bool) -> Plan:
        host = self.places.host(on)
        if remove:
            return self._withdraw(self._deployment(name, host), host)
        program = self.find(context, name)
        summary = f"deploy {program.name} v{program.version} to {host.name}"
        lines = [summary, f"Host: {host}", f"Files: {', '.join(sorted(program.files))}", f"Hash: {program.digest}"]

        async def work() -> ToolResult:
            async with self.reach(host) as there:
                archive = await there.upload(program.name, pack(program.files))
                before = self.places.deployments.get(skill=program.name, host=host.name)
                facts = {"digest": program.digest, "archive": archive, "launch": program.launch.stored()}
                at = time.time_ns() // 1000
                now = Deployment(skill=program.name, host=host.name, version=program.version, at=at, **facts)
                self.places.deployments.put(now)
                if before and before.archive != archive:
                    with suppress(ToolError):  # the new version is in place, and the old one can no longer be run
                        await there.remove(program.name, before.archive)
            shown = {"skill": program.name, "host": host.name, "version": program.version, "hash": program.digest}
            return ToolResult(f"Deployed {program.name} v{program.version} to {host.name}.", shown)

        effects = access.on_host(summary, f"it copies a program to {host.name}", host)
        return Plan(replace(effects, idempotent=True, source=None, preview=lambda: "\n".join(lines)), work)

    def _withdraw(self, deployed: Deployment, host: SshHost) -> Plan:
        title = f"{deployed.skill} v{deployed.version}"

        async def work() -> ToolResult:
            async with self.reach(host) as there:
                await there.remove(deployed.skill, deployed.archive)
            self.places.deployments.remove(skill=deployed.skill, host=host.name, archive=deployed.archive)
            return ToolResult(f"Removed {title} from {host.name}.", {"skill": deployed.skill, "host": host.name})

        summary = f"remove {title} from {host.name}"
        effects = access.on_host(summary, f"it deletes a program on {host.name}", host)
        return Plan(replace(effects, source=None, preview=lambda: f"{summary}\nHost: {host}"), work)

    def _copy(self, context: Context, name: str, on: str | None) -> _Copy:
        if not on:
            program = self.find(context, name)
            run = partial(local.run, self.host.sandbox, context.boundary, program.files)
            title = f"{program.name} v{program.version}"
            return _Copy(title, program.digest, program.launch, lambda: nullcontext(run), program)
        host = self.places.host(on)
        deployed = self._deployment(name, host)

        @asynccontextmanager
        async def runner() -> AsyncIterator[Runner]:
            async with self.reach(host) as there:
                yield partial(there.run, deployed.skill, deployed.archive)

        title = f"{deployed.skill} v{deployed.version} on {host.name}"
        return _Copy(title, deployed.digest, Launch.load(deployed.launch), runner, host)

    def _deployment(self, name: str, host: SshHost) -> Deployment:
        if found := self.places.deployments.get(skill=slug(name), host=host.name):
            return found
        raise InputError(f"{name} is not deployed on {host.name}. `tenure skills deployments` lists what is where.")


def _effects(verb: str, copy: _Copy, network: bool = False, secrets: Sequence[str] = (), given: str = "") -> Effects:
    summary = f"{verb} {copy.title}"
    if isinstance(copy.place, SshHost):
        effects = access.on_host(summary, f"it runs a program on {copy.place.name}, in no sandbox", copy.place, secrets)
    else:
        effects = access.in_sandbox(summary, copy.place, network, secrets)
    where = f"Host: {copy.place}" if isinstance(copy.place, SshHost) else f"From: {copy.place.folder}"
    lines = [summary, where, f"Hash: {copy.digest}", given and f"Input: {given}"]
    lines += [f"It may {part.summary}." for part in effects.parts[1:]]
    return replace(effects, preview=lambda: "\n".join(filter(None, lines)))


def _read(path: Path) -> bytes:
    try:
        with open_file(path) as file:
            return bounded(file.read(MOST_INPUT + 1))
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None


def _result(ran: Ran) -> ToolResult:
    """After a plain success the text is the program's stdout, exactly; otherwise the display has that."""
    display = {"code": ran.code, "stderr": ran.stderr, "note": " ".join([*ran.notes, ran.failure]).strip()}
    if ran.stdout and not display["note"]:
        return ToolResult(ran.text, display)
    parts = [ran.text.rstrip("\n"), ran.stderr.strip() and f"stderr: {ran.stderr.strip()}", *ran.notes, ran.failure]
    return ToolResult("\n".join(filter(None, parts)), display | {"stdout": ran.text}, is_error=bool(ran.failure))


def _verdict(name: str, outcomes: Sequence[Outcome]) -> ToolResult:
    if not outcomes:
        raise ToolError(f"{name} has no tests. Add tests/cases.jsonl, or a script such as tests/test_run.py.")
    failed = [each for each in outcomes if not each.passed]
    count = f"{len(outcomes) - len(failed)} passed, {len(failed)} failed."
    text = "\n\n".join([*(f"FAILED {each.name}\n{each.detail}" for each in failed), count])
    return ToolResult(text, {"note": count, "tests": [vars(each) for each in outcomes]}, is_error=bool(failed))
