"""What a person does with MCP servers: looks at them, tries them, approves their changes and signs in."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tenure.app import direct
from tenure.app.live import Launched, Surface
from tenure.app.mcp import editing
from tenure.app.mcp.book import Entry, OwnServers
from tenure.app.mcp.tools import Offer
from tenure.app.system import System
from tenure.app.users.confinement import admins_only
from tenure.core.effects import Effect
from tenure.core.errors import InputError, TenureError, ToolError
from tenure.core.runs import RunSettings
from tenure.mcp.catalogue import Catalogue, prefix, warnings


@dataclass(frozen=True)
class Shown:
    name: str
    transport: str
    target: str  # its command, or its host; never the arguments or the URL, which may hold credentials
    source: str
    state: str  # on, off or untrusted
    tools: int | None  # as last listed; None if it never was
    changed: list[str]  # and waiting for approval
    users: tuple[str, ...]


@dataclass(frozen=True)
class ShownTool:
    name: str
    original: str  # as the server names it
    effect: Effect
    description: str


@dataclass(frozen=True)
class Tried:
    name: str
    ok: bool
    error: str = ""
    server: str = ""  # what it calls itself
    protocol: str = ""
    tools: list[ShownTool] = field(default_factory=list)
    resources: bool = False
    prompts: bool = False
    changed: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def listing(system: System, workspace: Path) -> list[Shown]:
    """Starts nothing. Blocks."""
    found = []
    for name, entry in sorted(system.mcp.book.all(workspace).items()):
        server, known = entry.server, system.mcp.catalogue(entry)
        state = "untrusted" if not entry.trusted else "on" if server.enabled else "off"
        count = len(_tools(system, entry, workspace, known)) if known else None
        changed, target = known.changed if known else [], server.command or server.host
        found.append(Shown(name, server.kind, target, entry.source, state, count, changed, server.users))
    return found


async def try_out(system: System, workspace: Path, name: str) -> Tried:
    entry = system.mcp.book.get(workspace, name)
    try:
        known = await system.mcp.refresh(entry, workspace, afresh=True)
        client = (await (await system.mcp.connection(entry, workspace)).connect()).client
    except ToolError as error:
        return Tried(name, False, system.redact(str(error)))
    info, listed = client.server_info, known.listing
    return Tried(
        name,
        True,
        server=f"{info.name} {info.version}".strip() if info else "",
        protocol=client.protocol_version,
        tools=_tools(system, entry, workspace, known),
        resources=listed.resources,
        prompts=listed.prompts,
        changed=known.changed,
        warnings=list(warnings(name, listed)),
    )


async def changes(system: System, workspace: Path, name: str) -> Catalogue:
    """To show, and then to `approve`."""
    admins_only(system, "approve what an MCP server has changed")
    return await system.mcp.refresh(system.mcp.book.get(workspace, name), workspace, afresh=True)


def approve(system: System, workspace: Path, name: str, shown: Catalogue, chosen: list[str]) -> None:
    """Blocks."""
    admins_only(system, "approve what an MCP server has changed")
    system.mcp.approve(system.mcp.book.get(workspace, name), {each: shown.listing.claims[each] for each in chosen})
    editing.note(system, "changes approved", name, ", ".join(chosen))


def trust(system: System, shown: OwnServers) -> None:
    """Blocks."""
    system.mcp.book.trust(shown)
    editing.note(system, "trusted", ", ".join(shown.servers), f"{shown.path}, {shown.digest}")


def distrust(system: System, workspace: Path) -> None:
    """Blocks."""
    if (standing := system.workspaces.standing(workspace)) and standing.servers:
        system.mcp.book.distrust(workspace)
        editing.note(system, "no longer trusted", str(workspace))


async def remove(system: System, workspace: Path, name: str) -> None:
    entry = system.mcp.book.all(workspace).get(name)
    if entry and Path(entry.source).name != "config.yaml":
        raise InputError(f"{name} comes from {entry.source}, which other programs may share. Take it out of that file.")
    await asyncio.to_thread(editing.remove, system, name)
    if entry:
        await _revoke(system, workspace, entry)
        await asyncio.to_thread(system.mcp.forget, entry)


async def sign_in(
    system: System, workspace: Path, name: str, visit: Callable[[str], Awaitable[str]] | None = None
) -> Tried:
    """In this machine's browser, unless `visit` takes the person there and returns where they ended."""
    admins_only(system, "sign in to an MCP server")
    connection = await system.mcp.connection(system.mcp.book.get(workspace, name), workspace)
    if not (signing := connection.sign_in):
        raise InputError(
            f"{name} has no sign-in: it {'has a credential' if connection.address.server.url else 'is a program'}."
        )
    from mcp.client.oauth import OAuthError

    from tenure.mcp.faults import of_sign_in

    if signing.needs_a_person:
        await try_out(system, workspace, name)  # its refusal says where to sign in, and for what
        try:
            await (signing.by_hand(visit) if visit else signing.in_browser())
        except OAuthError as error:
            raise TenureError(connection.masks.in_error(of_sign_in(name, error))) from None
        await asyncio.to_thread(editing.note, system, "signed in", name)
    return await try_out(system, workspace, name)


async def sign_out(system: System, workspace: Path, name: str) -> None:
    admins_only(system, "sign out of an MCP server")
    await _revoke(system, workspace, entry := system.mcp.book.get(workspace, name))
    await asyncio.to_thread(system.mcp.sign_out, entry)
    await asyncio.to_thread(editing.note, system, "signed out", name)


async def perform(
    system: System, surface: Surface, settings: RunSettings, name: str, tool: str, arguments: Mapping[str, object]
) -> Launched:
    """One call that a person typed, through the gate. `tool` may be as the server names it."""
    entry = system.mcp.book.get(Path(settings.workspace), name)
    known, short = await asyncio.to_thread(system.mcp.catalogue, entry), tool.removeprefix(prefix(name))
    if known and short not in known.listing.tools:
        short = next((key for key, each in known.listing.tools.items() if each.name == short), short)
    task, settings = f"mcp {name} {short}", replace(settings, desk=None)
    return await direct.perform(
        system, surface, task, settings, prefix(name) + short, arguments, approved=Effect.EXTERNAL
    )


async def _revoke(system: System, workspace: Path, entry: Entry) -> None:
    """Where the issuer can be reached. The tokens are deleted either way."""
    if not await asyncio.to_thread(system.mcp.vault(entry).read):
        return
    from mcp.client.oauth import OAuthError

    with suppress(ToolError, OAuthError):
        if signing := (await system.mcp.connection(entry, workspace)).sign_in:
            await signing.auth.delete_tokens()


def _tools(system: System, entry: Entry, workspace: Path, known: Catalogue) -> list[ShownTool]:
    offer = Offer(system, entry, workspace, known)
    return [
        ShownTool(prefix(entry.name) + short, each.name, offer.effect(short, each), each.description)
        for short, each in known.listing.tools.items()
        if not each.fault and entry.server.offers(short, each.name)
    ]
