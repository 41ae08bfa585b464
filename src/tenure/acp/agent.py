"""The Agent Client Protocol's methods."""

import asyncio
import datetime
import inspect
from collections.abc import Sequence
from contextlib import AsyncExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import acp
from acp import RequestError, schema

from tenure.acp.session import Session
from tenure.app import conversations
from tenure.app.conversations import Conversation
from tenure.app.mcp.reading import server_of
from tenure.app.system import System
from tenure.core.errors import ForbiddenError, InputError, NotFoundError, TenureError, translated
from tenure.core.runs import ASSISTANT, Mode
from tenure.mcp.config import ServerConfig

PAGE = 50
MODES = {
    "plan": ("Plan", "Only reads"),
    "default": ("Ask", "Asks before it changes or runs anything"),
    "accept-edits": ("Accept edits", "Edits freely, and asks before it runs code"),
    "auto": ("Auto", "Edits and runs code in the sandbox; asks for the network and what cannot be undone"),
}
_STOPS: dict[object, Any] = {"interrupted": "cancelled", "context_full": "max_tokens", "refused": "refusal"}
_STOPS |= dict.fromkeys(("max_steps", "budget", "repeating"), "max_turn_requests")


async def serve(system: System, agent: str | None) -> None:
    """Until the editor closes stdin."""
    async with AsyncExitStack() as opened:
        await acp.run_agent(cast(acp.Agent, Editor(system, agent, opened)))


class Editor:
    def __init__(self, system: System, agent: str | None, opened: AsyncExitStack) -> None:
        self.system = system
        self._agent = agent
        self._opened = opened
        self._sessions: dict[str, Session] = {}
        for name, method in inspect.getmembers(self, inspect.iscoroutinefunction):
            setattr(self, name, translated(method, self._refusal))

    def on_connect(self, client: acp.Client) -> None:
        self._client = client

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
            session_capabilities=schema.SessionCapabilities(list=schema.SessionListCapabilities()),
        )
        about = schema.Implementation(name="tenure", title="Tenure", version=version("tenure"))
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION, agent_capabilities=capabilities, agent_info=about
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        workspace = _folder(cwd)
        begun = await asyncio.to_thread(conversations.begin, self.system, agent=self._agent)
        session = self._open(begun.id, workspace, mcp_servers or ())
        modes, options = await asyncio.to_thread(self._choices, session)
        return schema.NewSessionResponse(session_id=begun.id, modes=modes, config_options=options)

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[object] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        await asyncio.to_thread(conversations.find, self.system, session_id)
        session = self._sessions.get(session_id) or self._open(session_id, _folder(cwd), mcp_servers or ())
        await session.replay()
        modes, options = await asyncio.to_thread(self._choices, session)
        return schema.LoadSessionResponse(modes=modes, config_options=options)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        try:
            before = float(cursor) if cursor else None
        except ValueError:
            raise InputError("That cursor is not one that Tenure gave.") from None
        page, wanted = await asyncio.to_thread(conversations.listed, self.system, PAGE, before), cwd and _folder(cwd)
        found = [_info(each) for each in page if each.run and (not wanted or Path(each.workspace) == wanted)]
        onward = repr(page[-1].updated) if len(page) == PAGE else None
        return schema.ListSessionsResponse(sessions=found, next_cursor=onward)

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> schema.SetSessionModeResponse:
        await self.set_config_option("mode", session_id, mode_id)
        return schema.SetSessionModeResponse()

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        """It holds from the next message on."""
        session = self._session(session_id)
        if not (config_id == "agent" or (config_id == "mode" and value in MODES)):
            raise InputError(f"Set `agent`, or `mode` to one of: {', '.join(MODES)}.")
        agent, mode = (str(value), None) if config_id == "agent" else (None, cast(Mode, value))
        await asyncio.to_thread(conversations.change, self.system, session_id, None, agent, mode)
        return schema.SetSessionConfigOptionResponse(
            config_options=(await asyncio.to_thread(self._choices, session))[1]
        )

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: Any) -> schema.PromptResponse:
        result = await self._session(session_id).turn(prompt)
        if result.stop_reason in ("model_error", "internal_error"):
            raise TenureError(result.error)
        return schema.PromptResponse(stop_reason=_STOPS.get(result.stop_reason, "end_turn"))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            session.cancel()

    def _refusal(self, error: TenureError) -> RequestError:
        code = -32002 if isinstance(error, NotFoundError) else -32602 if isinstance(error, InputError) else -32603
        return RequestError(code, self.system.redact(str(error)))

    def _open(self, id: str, workspace: Path, servers: Sequence[object]) -> Session:
        self._sessions[id] = session = Session(self.system, self._client, id, workspace)
        for fault in self._borrow(workspace, servers) if servers else ():
            session.warnings.append(warning := self.system.redact(f"An MCP server is left out. {fault}"))
            self.system.announce(warning)
        self._opened.push_async_callback(session.aclose)
        return session

    def _borrow(self, workspace: Path, servers: Sequence[object]) -> list[InputError]:
        """Returns why any of the editor's servers cannot be used."""
        sound, faults = [], []
        for given in servers:
            try:
                sound.append(_server(given))
            except InputError as error:
                faults.append(error)
        try:
            self.system.mcp.book.lend(workspace, dict(sound))
        except ForbiddenError as error:
            faults.append(error)
        return faults

    def _session(self, id: str) -> Session:
        if id not in self._sessions:
            raise NotFoundError(f"No conversation {id[:80]!r} is open. Load it first.")
        return self._sessions[id]

    def _choices(self, session: Session) -> tuple[schema.SessionModeState, list[Any]]:
        """The mode is offered in both of the protocol's ways, since editors know one or the other."""
        had = conversations.find(self.system, session.id)
        mode = conversations.row_of(self.system, session.id).mode or self.system.mode_at(session.workspace)
        mode = mode if mode in MODES else "default"
        agents = {ASSISTANT: (ASSISTANT, "Does the work, or delegates it")}
        agents |= {each.position.name: (each.position.name, each.position.charter) for each in self.system.staff.all()}
        modes = [schema.SessionMode(id=id, name=name, description=about) for id, (name, about) in MODES.items()]
        options = [_select("mode", mode, MODES), _select("agent", had.agent, agents)]
        return schema.SessionModeState(current_mode_id=mode, available_modes=modes), options


def _select(id: str, current: str, choices: dict[str, tuple[str, str]]) -> schema.SessionConfigOptionSelect:
    options = [
        schema.SessionConfigSelectOption(value=value, name=name, description=about)
        for value, (name, about) in choices.items()
    ]
    category = "mode" if id == "mode" else None
    return schema.SessionConfigOptionSelect(
        id=id, name=id.capitalize(), category=category, current_value=current, options=options
    )


def _server(given: Any) -> tuple[str, ServerConfig]:
    entry = given.model_dump()
    for key in entry.keys() & {"env", "headers"}:
        entry[key] = {each["name"]: each["value"] for each in entry[key]}
    return server_of(given.name, entry, foreign=True)


def _folder(cwd: str) -> Path:
    if "\0" in cwd or not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
        raise InputError(f"{cwd[:200]!r} is not the full path of a folder.")
    return Path(cwd).resolve()


def _info(conversation: Conversation) -> schema.SessionInfo:
    at = datetime.datetime.fromtimestamp(conversation.updated, datetime.UTC).isoformat(timespec="seconds")
    return schema.SessionInfo(
        session_id=conversation.id, cwd=conversation.workspace, title=conversation.title, updated_at=at
    )
