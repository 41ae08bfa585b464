"""Adds servers to config.yaml and removes them, leaving the rest of the file as it was written. All of this blocks."""

import json
import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import yaml

from tenure.app import atomic, yamlfile
from tenure.app.direct import put_on_record
from tenure.app.mcp import reading
from tenure.app.system import System
from tenure.app.users.confinement import admins_only
from tenure.core.errors import InputError, NotFoundError
from tenure.core.events import Administered
from tenure.core.runs import ASSISTANT
from tenure.mcp.config import ServerConfig, plain_name
from tenure.policy.redaction.values import in_settings


def add(system: System, name: str, given: Mapping[str, Any] | ServerConfig, *, replace: bool = False) -> str:
    """Returns the name that it goes by. Credentials go to the vault, and the file gets their names."""
    admins_only(system, "set up MCP servers")
    name, server = reading.server_of(name, given.model_dump() if isinstance(given, ServerConfig) else given)
    entry, path = server.model_dump(mode="json", exclude_defaults=True), system.server.home / "config.yaml"

    def changed(text: str) -> str:
        _check_free(name, () if replace else reading.in_config(yamlfile.parse(path, text)))
        for key in ("env", "headers", "oauth"):
            for field, value in entry.get(key, {}).items():
                entry[key][field] = _by_name(system.server, name, field, value)
        return _with_entry(path, text, name, entry)

    path.touch(0o600)
    detail = f"{server.kind} {server.command or server.host}"
    atomic.rewrite(path, changed, record=lambda: note(system, "added", name, detail))
    return name


def add_all(system: System, given: Mapping[str, Mapping[str, Any]], *, replace: bool) -> list[str]:
    """If one would be refused, none is added."""
    there = reading.in_config(yamlfile.load(system.server.home / "config.yaml"))
    for name, entry in given.items():
        _check_free(reading.server_of(name, entry)[0], () if replace else there)
    return [add(system, name, entry, replace=replace) for name, entry in given.items()]


def remove(system: System, name: str) -> None:
    admins_only(system, "set up MCP servers")
    path = system.server.home / "config.yaml"

    def changed(text: str) -> str:
        if name not in (known := reading.in_config(yamlfile.parse(path, text))):
            advice = yamlfile.did_you_mean(name, known) if known else ""
            raise NotFoundError(f"{path} has no MCP server named {name[:80]!r}. {advice}".strip())
        return _with_entry(path, text, name, None)

    atomic.rewrite(path, changed, record=lambda: note(system, "removed", name))


def note(system: System, action: str, name: str, detail: str = "") -> None:
    noted = Administered(ASSISTANT, f"MCP server {action}", f"{name} {detail}".strip(), system.principal.user)
    put_on_record(system, f"MCP server {name} {action}", noted)


def _check_free(name: str, taken: Container[str]) -> None:
    if name in taken:
        raise InputError(f"There is already an MCP server named {name}. Replace it with --force.")


def _by_name(system: System, server: str, field: str, value: Any) -> Any:
    if not isinstance(value, str) or "${" in value:
        return value
    for secret in in_settings({field: value}):
        name = re.sub(r"[^A-Z0-9]+", "_", f"MCP_{server}_{field}".upper())
        stored = system.secrets.refresh()
        while stored.get(name, secret) != secret:  # which another server may use
            name += "_NEW"
        if secret in value:
            system.vault.put(name, secret)
            system.secrets.refresh()
            return value.replace(secret, f"${{{name}}}")
    return value


def _with_entry(path: Path, text: str, name: str, entry: dict[str, Any] | None) -> str:
    before = yamlfile.parse(path, text)
    key = reading.section_key(before) or reading.SECTION
    servers = reading.in_config(before)
    servers.pop(name, None)
    wanted = servers | ({name: reading.server_of(name, entry)[1]} if entry else {})
    for attempt in (_spliced, _rewritten):
        try:
            after = yamlfile.parse(path, changed := attempt(text, key, name, entry, wanted))
            if reading.in_config(after) == wanted and _rest(after, key) == _rest(before, key):
                return changed
        except (InputError, yaml.YAMLError):
            continue
    raise InputError(f"{path} is laid out in a way that cannot be changed safely. Edit its `{key}` by hand.")


def _rest(document: yamlfile.Document, key: str) -> dict[str, Any]:
    return {name: value for name, value in (document.data or {}).items() if name != key}


def _spliced(text: str, key: str, name: str, entry: dict[str, Any] | None, _: object) -> str:
    """One entry's lines, taken out and put in."""
    lines, found = text.splitlines(), _child(yaml.compose(text, yaml.BaseLoader), key)
    if not found:
        return "\n".join([*lines, f"{key}:", *_lines(name, entry, 2), ""])
    head, section = found
    indent, start, end = 2, _end(lines, head), _end(lines, head)
    for inner, _value in section.value if isinstance(section, yaml.MappingNode) else ():
        indent = inner.start_mark.column
        if plain_name(inner.value) == name:
            start, end = inner.start_mark.line, _end(lines, inner)
    return "\n".join([*lines[:start], *_lines(name, entry, indent), *lines[end:], ""])


def _rewritten(text: str, key: str, _name: str, _entry: object, wanted: Mapping[str, ServerConfig]) -> str:
    """The whole section, for one that is written in braces."""
    entries = {name: each.model_dump(mode="json", exclude_defaults=True) for name, each in wanted.items()}
    root = yaml.compose(text, yaml.BaseLoader)
    if isinstance(root, yaml.MappingNode) and root.flow_style:
        return json.dumps(yamlfile.parse(Path(), text).data | {key: entries}, indent=2) + "\n"
    lines, found = text.splitlines(), _child(root, key)
    start, end = (found[0].start_mark.line, found[1].end_mark.line + 1) if found else (len(lines), len(lines))
    written = [line for name, entry in entries.items() for line in _lines(name, entry, 2)]
    return "\n".join([*lines[:start], f"{key}:", *written, *lines[end:], ""])


def _child(root: Any, key: str) -> tuple[Any, Any] | None:
    return next((pair for pair in (root.value if root else ()) if pair[0].value == key), None)


def _end(lines: list[str], key: Any) -> int:
    """The line after the last that is indented under a key."""
    end = key.start_mark.line + 1
    for number, line in enumerate(lines[end:], end):
        if line.strip() and len(line) - len(line.lstrip()) > key.start_mark.column:
            end = number + 1
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return int(end)


def _lines(name: str, entry: dict[str, Any] | None, indent: int) -> list[str]:
    if not entry:
        return []
    return [" " * indent + line for line in yaml.safe_dump({name: entry}, sort_keys=False, width=10**6).splitlines()]
