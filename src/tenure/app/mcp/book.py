"""Which servers one user has in a workspace: from config.yaml, from `.mcp.json` files, and from an editor."""

import hashlib
import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tenure.app import yamlfile
from tenure.app.mcp import FILE, HOME_FILES, NAME, reading
from tenure.app.users.confinement import admins_only
from tenure.core.errors import InputError, NotFoundError
from tenure.mcp.config import EVERYONE, ServerConfig, plain_name

if TYPE_CHECKING:
    from tenure.app.system import System

Read = tuple[dict[str, ServerConfig], list[str]]  # servers, and why others were left out


@dataclass(frozen=True)
class Entry:
    name: str
    server: ServerConfig
    source: str  # a file, or the program that lent it
    workspace: Path | None = None  # if it is that one's own
    trusted: bool = True

    @property
    def key(self) -> str:
        """Under which its tools and its sign-in are stored."""
        return f"{self.name}@{self.workspace}" if self.workspace else self.name


@dataclass(frozen=True)
class OwnServers:
    """A workspace's `.mcp.json`, read once, so that what runs is what was trusted."""

    path: Path
    servers: dict[str, ServerConfig]
    faults: list[str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.listing().encode(errors="backslashreplace")).hexdigest()

    def listing(self) -> str:
        """For the person who is asked to trust it."""
        lines = [f"{self.path} would start or contact these MCP servers, outside the sandbox:"]
        for name, server in self.servers.items():
            rest = server.model_dump(mode="json", exclude_defaults=True, exclude={"command", "args", "url"})
            lines.append(f"    {name}: {server.url or shlex.join(server.command_line)!r}")
            lines += [f"        {key}: {value!r}" for key, value in sorted(rest.items())]
        return "\n".join(lines)


class Book:
    def __init__(self, system: "System") -> None:
        self._system = system
        self._lent: dict[Path, dict[str, ServerConfig]] = {}
        self._read: dict[Path, tuple[str, Read]] = {}

    def lend(self, workspace: Path, servers: Mapping[str, ServerConfig]) -> None:
        """An editor's servers, for that workspace's runs in this process."""
        admins_only(self._system, "set up MCP servers")
        self._lent[workspace.resolve()] = {plain_name(name): each for name, each in servers.items()}

    def all(self, workspace: Path) -> dict[str, Entry]:
        """Also those that are off. The home's come first, so that no workspace takes a name that rules speak of."""
        system, found = self._system, dict[str, Entry]()
        for path in (system.server.home / name for name in ("config.yaml", *HOME_FILES)):
            for name, server in self._said(self._in_file(path)).items():
                if not system.confined or {EVERYONE, system.principal.user} & {*server.users}:
                    found.setdefault(name, Entry(name, server, str(path)))
        for name, server in self._lent.get(workspace, {}).items():
            found.setdefault(name, Entry(name, server, "the editor", workspace))
        if own := self.own(workspace):
            standing = system.workspaces.standing(workspace)
            trusted = bool(standing and standing.trusted and standing.servers == own.digest)
            for name, server in self._said((own.servers, own.faults)).items():
                found.setdefault(name, Entry(name, server, str(own.path), workspace, trusted))
            if not trusted and any(not each.trusted for each in found.values()):
                system.workspaces.say_once(own.digest, why_off(own.path))
        return found

    def in_force(self, workspace: Path) -> dict[str, Entry]:
        if NAME in self._system.config.disable:
            return {}
        return {name: each for name, each in self.all(workspace).items() if each.trusted and each.server.enabled}

    def get(self, workspace: Path, name: str) -> Entry:
        """Raises InputError unless it is in force."""
        if NAME in self._system.config.disable:
            raise InputError("MCP is switched off by `disable` in config.yaml.")
        if not (entry := (found := self.all(workspace)).get(name)):
            adding = "An admin can give you one." if self._system.confined else "Add it with `tenure mcp add`."
            advice = yamlfile.did_you_mean(name, found) if found else adding
            raise NotFoundError(f"There is no MCP server named {name[:80]!r}. {advice}")
        if not entry.trusted:
            raise InputError(why_off(Path(entry.source)))
        if not entry.server.enabled:
            raise InputError(f"The MCP server {name} is switched off in {entry.source}.")
        return entry

    def own(self, workspace: Path) -> OwnServers | None:
        """Trusted or not. A member's workspace has none: it could start anything on this machine."""
        system, path = self._system, workspace / FILE
        if system.confined or workspace == system.server.home or not os.path.lexists(path):
            return None
        return OwnServers(path, *self._in_file(path))

    def trust(self, shown: OwnServers) -> None:
        self._mark(shown.path.parent, shown.digest)

    def distrust(self, workspace: Path) -> None:
        self._mark(workspace, "")

    def _mark(self, workspace: Path, digest: str) -> None:
        from tenure.app.workspaces import Standing

        had = self._system.workspaces.standing(workspace) or Standing(False)
        self._system.workspaces.remember(workspace, replace(had, trusted=had.trusted or bool(digest), servers=digest))

    def _said(self, read: Read) -> dict[str, ServerConfig]:
        for fault in read[1]:
            self._system.workspaces.say_once(fault, f"An MCP server is left out. {fault}")
        return read[0]

    def faults(self, workspace: Path) -> list[str]:
        paths = [*(self._system.server.home / name for name in HOME_FILES), workspace / FILE]
        return [fault for path in dict.fromkeys(paths) for fault in self._in_file(path)[1]]

    def _in_file(self, path: Path) -> Read:
        """A fault in another program's file stops no run, and neither does one made in config.yaml since the start."""
        try:
            if os.path.lexists(path) and not path.is_file():  # reading a pipe would never end
                raise InputError(f"{path} is not a file.")
            text = yamlfile.read_text(path) or ""
            if path not in self._read or self._read[path][0] != text:
                in_yaml = path.suffix == ".yaml"
                read = (reading.in_config(yamlfile.parse(path, text)), []) if in_yaml else reading.in_json(path, text)
                self._read[path] = text, read
        except InputError as error:
            return {}, [str(error)]
        return self._read[path][1]


def why_off(path: Path) -> str:
    return f"The MCP servers in {path} are off: you have not trusted them as they are. Run `tenure mcp trust` there."
