"""Offers specialists, memory and workflows to other agents, as MCP tools. None of them answers an approval."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from tenure.app import approvals, direct, launch, locating, preparing
from tenure.app.live import Surface
from tenure.app.result import Result
from tenure.app.services.workflows import library, naming, reports, starting
from tenure.app.services.workflows.driving import Driver
from tenure.app.system import System
from tenure.core import events as ev
from tenure.core.effects import Effect
from tenure.core.errors import TenureError, translated
from tenure.core.progress import Progress
from tenure.core.runs import ASSISTANT
from tenure.store.canvas import OpenForm

Shown = dict[str, Any]

OFFERS = {
    "agents": ("list_agents", "ask", "get_run"),
    "memory": ("recall", "search_sessions", "remember"),
    "workflows": ("list_workflows", "run_workflow", "get_run"),
}
_CHANGE = ("ask", "remember", "run_workflow")
_INSTRUCTIONS = (
    "Tenure runs specialists that keep their skills and memory between tasks, and stored workflows. "
    "A run whose status is `waiting` needs a person's approval, which you cannot give: tell the user its `next`, "
    "and look again later with get_run."
)


def build(system: System, workspace: Path, offers: Collection[str], trusted: bool) -> MCPServer[Any]:
    server = MCPServer[Any]("tenure", instructions=_INSTRUCTIONS, version=version("tenure"), log_level=None)
    tools = Tools(system, workspace, trusted)
    for name in dict.fromkeys(name for offer in offers for name in OFFERS[offer]):
        hints = ToolAnnotations(read_only_hint=name not in _CHANGE)
        tool = translated(getattr(tools, name), lambda error: ToolError(system.redact(str(error))))
        server.add_tool(tool, annotations=hints)
    return server


@dataclass(frozen=True)
class Tools:
    system: System
    workspace: Path
    trusted: bool  # the caller's words count as the user's own

    async def list_agents(self) -> Shown:
        """List the specialists, with what each takes on and how far it is trusted."""
        staff = [each for each in await asyncio.to_thread(self.system.staff.all) if each.standing.state == "active"]
        listed = [{"name": it.position.name, "charter": it.position.charter, "tier": it.standing.tier} for it in staff]
        return {"agents": [{"name": ASSISTANT, "charter": "Any task; delegates to the others.", "tier": None}, *listed]}

    async def ask(
        self,
        context: Context[Any, Any],
        task: Annotated[str, Field(description="All that it needs to know: it sees none of your conversation")],
        agent: Annotated[str, Field(description="From list_agents, or `auto` to choose by charter")] = "",
        session: Annotated[str, Field(description="Of an earlier result, to follow it up")] = "",
    ) -> Shown:
        """Give a task to a specialist or the assistant, and wait for its result and the verdict of its checks."""
        system, steps = self.system, asyncio.Queue[str]()
        preparing.check_task(system, task, session or None)
        if session and not agent:
            agent = (await asyncio.to_thread(locating.last_run, system, session)).settings.agent
        settings = await preparing.prepare(system, self.workspace, agent=agent or None, task=task)

        def watch(event: ev.Event | Progress) -> None:
            if isinstance(event, ev.CallStarted):
                steps.put_nowait(f"{event.tool} {event.summary}")

        async def report() -> None:
            for step in range(1, 10**9):
                await context.report_progress(step, message=await steps.get())

        settings, reporting = replace(settings, untrusted_task=not self.trusted), asyncio.create_task(report())
        try:
            return _shown(await (await launch.start(system, Surface(watch), task, settings, session or None)).finish())
        finally:
            reporting.cancel()

    async def get_run(self, run: str) -> Shown:
        """See how a task or workflow stands, such as one that was waiting for approval."""
        system = self.system
        if await asyncio.to_thread(naming.runs_of(system).has, run):
            return _reported(await asyncio.to_thread(reports.status, system, run))
        return _shown(await asyncio.to_thread(lambda: approvals.result_on_record(system, system.journal.run(run))))

    async def recall(self, query: str) -> str:
        """Search the user's saved facts and preferences."""
        return await self._call("recall", query=query)

    async def search_sessions(self, query: str) -> str:
        """Search the user's past conversations with Tenure's assistant."""
        return await self._call("search_sessions", query=query)

    async def remember(self, text: str) -> str:
        """Save one lasting fact or preference of the user's."""
        return await self._call("remember", text=text)

    async def list_workflows(self) -> Shown:
        """List the stored workflows, with their inputs. An input with no default must be given."""
        stored = [each.workflow for each in await asyncio.to_thread(library.current, self.system)]
        return {
            "workflows": [
                {"name": it.name, "description": it.description, "inputs": {k: vars(v) for k, v in it.inputs.items()}}
                for it in stored
            ]
        }

    async def run_workflow(self, name: str, inputs: dict[str, Any] | None = None) -> Shown:
        """Run a stored workflow until it ends or waits for a person."""
        system = self.system
        stored = await asyncio.to_thread(library.get, system, name)  # never a file that the caller may have written
        run = await starting.start(
            system, stored, inputs, workspace=self.workspace, untrusted=not self.trusted, leased=True
        )
        await Driver(system, Surface()).drive(run)
        return await self.get_run(run)

    async def _call(self, tool: str, **arguments: str) -> str:
        system = self.system
        settings = replace(system.settings(self.workspace, ""), untrusted_task=not self.trusted)
        launched = await direct.perform(
            system, Surface(), f"{tool}, for an MCP client", settings, tool, arguments, approved=Effect.NONE
        )
        if (result := await launched.finish()).status != "done":
            raise TenureError(_next(result.approvals) or result.error or result.output)
        return result.output


def _shown(result: Result) -> Shown:
    shown: Shown = {name: getattr(result, name) for name in ("run", "session", "agent", "status", "output")}
    more = {
        "error": result.error,
        "warnings": result.warnings,
        "changes": result.changes,
        "next": _next(result.approvals, result.forms),
    }
    checked = {"check_passed": result.checks[-1].passed} if result.checks else {}
    return shown | checked | {"cost_usd": result.usage.cost_usd} | {name: it for name, it in more.items() if it}


def _reported(report: reports.Report) -> Shown:
    tasks = {id: {"status": task.status, "error": task.error} for id, task in report.tasks.items()}
    more = {"error": report.error, "next": _next(report.approvals)}
    shown = {"run": report.run, "status": report.status, "output": report.output, "tasks": tasks}
    return shown | {name: it for name, it in more.items() if it}


def _next(waiting: Collection[ev.ApprovalRequested], forms: Collection[OpenForm] = ()) -> str:
    steps = [f"To allow `{each.tool} {each.summary}`, the user runs: tenure approve {each.id}" for each in waiting]
    steps += [f"To fill in a form, the user runs: tenure canvas submit {e.session} {e.id} NAME=VALUE" for e in forms]
    return " ".join(steps)
