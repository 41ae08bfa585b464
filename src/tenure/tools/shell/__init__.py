"""The `shell` tool, and `job` for the commands that it leaves running."""

import asyncio
import re
import threading
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import TenureError, ToolError
from tenure.core.events import Assigned, Event, Replied, RunEnded, RunStarted
from tenure.core.plugins import Host, Plugin
from tenure.core.tools import ToolResult, tool
from tenure.tools.shell import access, jobs
from tenure.tools.shell.jobs import Job

TIMEOUT, JOB_TIMEOUT, LONGEST_TIMEOUT = 120, 4 * 3600, 24 * 3600
MOST_JOBS = 8  # running at once in one session
KEPT = 24 * 3600  # seconds for which a job that has ended can still be read
_GONE = "Jobs end when Tenure exits, and are forgotten a day after they end."
_FIRST_LOOK = 0.25  # seconds for which a new job is watched, so that one that fails at once says so
_LEAVES_A_CHILD = re.compile(r"(?<![&>|])&[ \t]*(?:$|\)|disown\b|echo\b)|\b(?:nohup|setsid)\b", re.MULTILINE)


def plugin(host: Host) -> Plugin:
    shells = Shells(host)
    shell = tool(effect=shells.assess)(shells.shell)
    job = tool(effect=shells.assess_job, rare=True)(shells.job)
    return Plugin(tools=[shell, job], listener=shells.listener, close=shells.close)


class Shells:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._jobs: dict[tuple[str, str], dict[int, Job]] = {}
        self._probing: threading.Thread | None = None

    def _probe(self) -> None:
        with suppress(TenureError):  # the command meets it again
            _ = self._host.sandbox.gap

    def assess(
        self,
        context: Context,
        command: str,
        timeout: float | None,
        network: bool,
        write_to: list[str] | None,
        secrets: list[str] | None,
    ) -> Effects:
        if timeout is not None and not 0 < timeout <= LONGEST_TIMEOUT:
            raise ToolError(f"timeout is in seconds: above 0 and at most {LONGEST_TIMEOUT}.")
        self._check_secrets(secrets or [])
        if not (self._probing or context.boundary.host):  # the sandbox starts while the classifier loads
            self._probing = threading.Thread(target=self._probe)
            self._probing.start()
        return access.assess(command, context.boundary, network=network, write_to=write_to or (), secrets=secrets or ())

    async def shell(
        self,
        context: Context,
        command: str,
        timeout: Annotated[float | None, f"Seconds; default {TIMEOUT}"] = None,
        background: Annotated[bool, "For servers and long work; returns a job id"] = False,
        network: Annotated[bool, "Open the network, localhost included"] = False,
        write_to: Annotated[list[str] | None, "Paths outside the workspace to make writable"] = None,
        secrets: Annotated[list[str] | None, "Names of stored secrets to set as variables"] = None,
    ) -> ToolResult:
        """Run a bash command. Each starts afresh in the workspace, with no stdin, and ends all it started on exit.
        The sandbox has no network and allows writes only in the workspace and $TMPDIR (use that, not /tmp).
        If it needs more, set network, write_to or secrets: the call itself then asks the user."""
        own = self._jobs_of(context)
        if background and sum(not each.ended.done() for each in own.values()) >= MOST_JOBS:
            raise ToolError(f"{MOST_JOBS} jobs are running already. Stop one first, with job(id, stop=true).")
        self._check_secrets(secrets or [])
        values = {name: self._host.secrets[name] for name in secrets or ()}
        # A job such as `server &` lasts as long as what it started.
        allowed = access.allowed(f"trap wait EXIT; {command}" if background else command, context, values)
        timeout = timeout or (JOB_TIMEOUT if background else TIMEOUT)
        job = await jobs.start(self._host.sandbox, context.effects, allowed, timeout, secret=bool(values))
        try:
            await asyncio.wait([job.ended], timeout=_FIRST_LOOK if background else None)
        except asyncio.CancelledError:
            await job.stop()
            raise
        hints = _news(self._jobs_of(context))
        if background:
            number = self._keep(context, job)
            if not job.ended.done():
                hints.append(f'Follow it with call_tool("job", {{"id": {number}, "wait": 30}}); "stop": true ends it.')
            if not job.ended.done() and job.sandbox and not allowed.network:
                hints.append("To reach a server in it from another command, both need network=true.")
            return job.read(f"Job {number}: ", tuple(hints))
        if job.cut_short:
            hints.append("If it needs longer, raise timeout or use background=true.")
        elif _LEAVES_A_CHILD.search(command) and not re.search(r"\b(wait|kill)\b", command):
            hints.append("Whatever it left running was ended. Use background=true to keep something running.")
        return job.read(hints=tuple(hints))

    def assess_job(self, context: Context, id: int | None, stop: bool) -> Effects:
        if id is None:
            if stop:
                raise ToolError("Give the id of the job to stop.")
            return Effects(effect=Effect.NONE, summary="list jobs", idempotent=True)
        job = self._job(context, id)
        return Effects(
            effect=Effect.NONE,
            summary=f"{'stop' if stop else 'read'} job {id}: {job.summary}",
            source=job.source,
        )

    async def job(
        self,
        context: Context,
        id: int | None = None,
        wait: Annotated[float, "Seconds to wait for it to end", Field(ge=0, le=3600)] = 0,
        stop: bool = False,
    ) -> ToolResult:
        """Read the new output of a background shell job, or stop it. With no id, list the jobs."""
        if id is None:
            lines = [f"{number}: {each.summary} ({each.status})" for number, each in self._jobs_of(context).items()]
            return ToolResult("\n".join(lines) or "There are no jobs.")
        job = self._job(context, id)
        await asyncio.wait([job.ended], timeout=wait)
        if stop:
            await job.stop()
        return job.read(f"Job {id}: ")

    async def listener(self, context: Context, event: Event) -> None:
        """No job goes on changing files while they are checked, or after a desk has been handed back."""
        settings = context.settings
        if isinstance(event, Replied) and not event.message.calls:
            latest = (each for each in reversed(context.events) if isinstance(each, Assigned | RunStarted))
            assigned = next(latest, None)
            over = bool(settings.guarded or (isinstance(assigned, Assigned) and assigned.checks))
        else:
            over = isinstance(event, RunEnded) and event.status != "waiting" and bool(settings.desk or settings.guarded)
        if over:
            await asyncio.gather(*(job.stop() for job in self._jobs_of(context).values()))

    async def close(self) -> None:
        every = [job for own in self._jobs.values() for job in own.values()]
        await asyncio.gather(*(job.stop() for job in every))
        for job in every:
            job.output.take()  # closes its file
        self._jobs.clear()
        if self._probing and self._probing.is_alive():
            await asyncio.to_thread(self._probing.join)

    def _jobs_of(self, context: Context) -> dict[int, Job]:
        return self._jobs.get((context.principal.user, context.session), {})

    def _keep(self, context: Context, job: Job) -> int:
        """Returns its number."""
        own = self._jobs.setdefault(key := (context.principal.user, context.session), {})
        own[number := max(own, default=0) + 1] = job

        def forget() -> None:
            own.pop(number).output.take()  # closes its file
            if not own:
                self._jobs.pop(key, None)

        job.ended.add_done_callback(lambda ended: ended.get_loop().call_later(KEPT, forget))
        return number

    def _job(self, context: Context, number: int) -> Job:
        own = self._jobs_of(context)
        if number not in own:
            known = f"The jobs are: {', '.join(map(str, own))}." if own else _GONE
            raise ToolError(f"There is no job {number}. {known}")
        return own[number]

    def _check_secrets(self, names: list[str]) -> None:
        for name in names:
            if name not in self._host.secrets:
                known = ", ".join(sorted(self._host.secrets)) or "none"
                raise ToolError(
                    f"There is no secret named {name}. The stored ones are: {known}. "
                    f"The user adds one with `tenure secrets set {name}`."
                )
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in self._host.secrets[name]:
                raise ToolError(
                    f"The secret {name} cannot be a variable. It needs a name such as API_TOKEN, and no NUL."
                )


def _news(own: dict[int, Job]) -> list[str]:
    ended = {number: job for number, job in own.items() if job.ended.done() and not job.reported}
    for job in ended.values():
        job.reported = True
    return [
        " ".join([f"Job {number} has ended: {job.status}", *job.ended.result().notes]) for number, job in ended.items()
    ]
