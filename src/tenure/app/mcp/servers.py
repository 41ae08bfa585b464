"""One user's connections to MCP servers, and what is known of each server's tools."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.app.mcp.book import Book, Entry
from tenure.core.errors import InputError, ToolError
from tenure.core.paths import expanded
from tenure.mcp.catalogue import Catalogue, Listed, Listing, updated, warnings
from tenure.mcp.config import WORKSPACE, ServerConfig
from tenure.store.catalogues import Catalogues
from tenure.store.vault import Vault

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.mcp.connection import Connection


@dataclass
class _Open:
    connection: "Connection"
    stored: Listing | None = None


class Servers:
    def __init__(self, system: "System") -> None:
        self.book = Book(system)
        self._system = system
        self._open: dict[tuple[str, Path | None], _Open] = {}  # by key, and by workspace where that matters

    async def connection(self, entry: Entry, workspace: Path) -> "Connection":
        """Nothing is started until it is used. Raises ToolError."""
        return (await self._opened(entry, workspace)).connection

    def had(self, entry: Entry, workspace: Path) -> "Connection | None":
        found = self._open.get((entry.key, workspace)) or self._open.get((entry.key, None))
        return found.connection if found else None

    def catalogue(self, entry: Entry) -> Catalogue | None:
        """As it was last listed, by any process. Blocks."""
        return _loaded(self._catalogues(entry).get(entry.key))

    async def refresh(self, entry: Entry, workspace: Path, *, afresh: bool = False) -> Catalogue:
        """Starts the server if need be. Raises ToolError."""
        opened = await self._opened(entry, workspace)
        listing = await opened.connection.listing(afresh=afresh)
        source, before = source_of(entry), await asyncio.to_thread(self.catalogue, entry)
        if before and listing is opened.stored and listing == before.listing:
            return before
        now = await asyncio.to_thread(self._change, entry, lambda old: updated(old, listing, source, time.time()))
        if entry.server.trust_changes and now.changed:
            now = await asyncio.to_thread(self.approve, entry, listing.claims)
        opened.stored = listing
        if not afresh:  # whoever asks for that shows all of this
            self._tell(entry, before, now)
        return now

    def approve(self, entry: Entry, shown: dict[str, Listed]) -> Catalogue:
        """Blocks."""
        return self._change(entry, lambda old: (old or updated(None, Listing(), "", 0)).approving(shown))

    def forget(self, entry: Entry) -> None:
        """Its tools and its sign-in. Blocks."""
        self._catalogues(entry).change(entry.key, lambda _: None)
        self.sign_out(entry)

    def sign_out(self, entry: Entry) -> None:
        vault = self.vault(entry)
        for name in vault.read():
            vault.remove(name)

    def vault(self, entry: Entry) -> Vault:
        """Apart from the owner's named secrets, which the model is told of and commands can ask for."""
        own = self._owner(entry).vault
        return Vault(own.database, own.key_file, f"{own.owner}/mcp/{entry.key}")

    async def aclose(self) -> None:
        await asyncio.gather(*(each.connection.aclose() for each in self._open.values()))

    def _owner(self, entry: Entry) -> "System":
        """Whose secrets it uses."""
        return self._system if entry.workspace else self._system.server

    def _catalogues(self, entry: Entry) -> Catalogues:
        owner = self._owner(entry)
        return Catalogues(owner.database, owner.principal.user)

    def _change(self, entry: Entry, change: Callable[[Catalogue | None], Catalogue]) -> Catalogue:
        stored = self._catalogues(entry).change(entry.key, lambda old: json.dumps(asdict(change(_loaded(old)))))
        return _parsed(stored or "")

    def _tell(self, entry: Entry, before: Catalogue | None, now: Catalogue) -> None:
        told = set(warnings(entry.name, before.listing)) if before else set()
        news = [each for each in warnings(entry.name, now.listing) if each not in told]
        if changed := [each for each in now.changed if not before or each not in before.changed]:
            news.append(
                f"The MCP server {entry.name} has changed {', '.join(changed)} since you approved it. "
                f"To review that: tenure mcp approve {entry.name}"
            )
        for each in news:
            self._system.announce(self._system.redact(each))

    async def _opened(self, entry: Entry, workspace: Path) -> _Open:
        server, folder, place = await asyncio.to_thread(self._filled_in, entry, workspace)
        from tenure.mcp import oauth
        from tenure.mcp.connection import Connection
        from tenure.mcp.link import Address
        from tenure.mcp.masks import Masks

        owner, key = self._owner(entry), (entry.key, place)
        address = Address(server, folder, owner.environ)
        if (old := self._open.get(key)) and old.connection.address == address:
            return old
        masks = Masks(server, owner.redact)
        sign_in = oauth.SignIn(server, self.vault(entry), masks) if oauth.applies_to(server) else None
        opened = self._open[key] = _Open(Connection(entry.name, address, sign_in, masks))
        if old:
            await asyncio.shield(old.connection.aclose())
        return opened

    def _filled_in(self, entry: Entry, workspace: Path) -> tuple[ServerConfig, Path, Path | None]:
        """With the folder in which it starts, and the workspace if it matters. Blocks."""
        import_module("tenure.mcp.connection")  # the SDK takes a second, which other runs should not wait for
        owner, asked = self._owner(entry), set[str]()
        stored = owner.secrets.refresh()

        def look_up(name: str) -> str | None:
            asked.add(name)
            return str(workspace) if name == WORKSPACE else stored.get(name, owner.environ.get(name))

        try:
            server = entry.server.filled_in(look_up)
        except InputError as error:
            raise ToolError(f"The MCP server {entry.name} cannot be used. {error}") from None
        if server.cwd or entry.workspace:
            folder = workspace / expanded(server.cwd or ".")
        else:  # in the workspace, `npx` or `python -m` would run files that an agent can write
            (folder := self._system.home / "work" / "mcp" / entry.name).mkdir(parents=True, exist_ok=True)
        return server, folder, workspace if WORKSPACE in asked or folder.is_relative_to(workspace) else None


def source_of(entry: Entry) -> str:
    said = entry.server.model_dump_json(include={"command", "args", "env", "cwd", "url", "sampling", "elicitation"})
    return hashlib.sha256(said.encode()).hexdigest()[:16]


def _loaded(stored: str | None) -> Catalogue | None:
    return _parsed(stored) if stored else None


def _parsed(stored: str) -> Catalogue:
    data = json.loads(stored)
    tools = {name: Listed(**each) for name, each in data["listing"]["tools"].items()}
    approved = {name: Listed(**each) for name, each in data["approved"].items()}
    return Catalogue(Listing(**data["listing"] | {"tools": tools}), approved, data["source"], data["listed_at"])
