"""Reads MCP servers from config.yaml, and from the JSON files that other programs keep them in."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tenure.app import yamlfile
from tenure.app.yamlfile import Document, Place
from tenure.core.errors import InputError
from tenure.core.jsontext import without_comments
from tenure.core.paths import expanded
from tenure.mcp.config import OAuth, ServerConfig, plain_name

SECTION = "mcp_servers"
MOST_SERVERS = 200

_KEYS = {"type": "transport", "server_url": "url", "http_url": "url", "environment": "env", "http_headers": "headers"}
_TRANSPORTS = {"streamable_http": "http", "streamablehttp": "http", "local": "stdio", "remote": "http"}


def server_of(name: str, given: Any, *, foreign: bool = False) -> tuple[str, ServerConfig]:
    """Raises InputError. A `foreign` entry may hold another program's keys, which are left out."""
    try:
        return plain_name(name), ServerConfig.model_validate(_plain(given, foreign))
    except ValidationError as error:
        place, problem = yamlfile.explain(error, ServerConfig.model_fields)
        raise InputError(f"{'.'.join(map(str, (name, *place)))}: {problem}") from None
    except ValueError as error:
        raise InputError(f"{name[:80]}: {error}.") from None


def section_key(document: Document) -> str | None:
    """As the file spells it."""
    keys = document.data if isinstance(document.data, dict) else ()
    return next((key for key in keys if yamlfile.plain_key(key) == SECTION), None)


def in_config(document: Document) -> dict[str, ServerConfig]:
    if not (key := section_key(document)) or document.data[key] is None:
        return {}
    if not isinstance(section := _as_written(document, (key,), document.data[key]), dict):
        raise document.error((key,), f"{key}: expected each server's name, with its `command` or `url` under it.")
    found: dict[str, ServerConfig] = {}
    for name, given in section.items():
        try:
            _join(found, *server_of(name, given))
        except InputError as error:
            inner = re.match(rf"{re.escape(name)}\.(\w+)", str(error))
            raise document.error((key, name, *(inner.groups() if inner else ())), f"{key}.{error}") from None
    return found


def in_json(path: Path, text: str) -> tuple[dict[str, ServerConfig], list[str]]:
    """The servers, and why any were left out. Raises InputError if none can be read."""
    bare = without_comments(text.replace("\xa0", " "))
    try:
        data = json.loads(bare if bare.strip() else "{}", object_pairs_hook=_once, parse_float=str, parse_int=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not JSON ({error.msg}).") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}.") from None
    listed = data
    if isinstance(data, dict):
        wrappers = (each for key, each in data.items() if re.fullmatch(r"(?i)(mcp[ _-]?)?servers", key.strip()))
        listed = next(wrappers, data) or {}
    if not isinstance(listed, dict):
        raise InputError(f'{path} should hold {{"mcpServers": {{"NAME": {{"command": ...}}}}}}.')
    found: dict[str, ServerConfig] = {}
    faults = []
    for name, given in listed.items():
        try:
            _join(found, *server_of(name, given, foreign=True))
        except InputError as error:
            faults.append(f"{path}: {error}")
    return found, faults


def _join(found: dict[str, ServerConfig], name: str, server: ServerConfig) -> None:
    if name in found or len(found) == MOST_SERVERS:
        raise InputError(f"{name}: {'two servers have this name' if name in found else 'there are too many servers'}.")
    found[name] = server


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"`{key[:80]}` is set twice. Keep one")
        found[key] = value
    return found


def _as_written(document: Document, place: Place, value: Any) -> Any:
    """An argument such as 3.10 is no number."""
    if isinstance(value, dict):
        return {key: _as_written(document, (*place, key), each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_written(document, (*place, index), each) for index, each in enumerate(value)]
    return document.written.get(place, value) if value is not None or isinstance(place[-1], int) else None


def _keyed(given: Mapping[str, Any]) -> dict[str, Any]:
    plain = ((yamlfile.plain_key(key), value) for key, value in given.items() if value not in (None, ""))
    return _once([(_KEYS.get(key, key), value.strip() if isinstance(value, str) else value) for key, value in plain])


def _plain(given: Any, foreign: bool) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise ValueError("expected its `command` or its `url` under the name")
    entry = _keyed(given)
    if "disabled" in entry:
        entry["enabled"] = str(entry.pop("disabled")).lower() in ("false", "no", "off", "0")
    if isinstance(transport := entry.get("transport"), str):
        plain = yamlfile.plain_key(transport)
        entry["transport"] = _TRANSPORTS.get(plain, plain)
    if isinstance(entry.get("oauth"), Mapping):
        entry["oauth"] = _oauth(entry["oauth"], foreign)
    for key in ("env", "headers"):
        if isinstance(entry.get(key), Mapping):
            entry[key] = {name.strip(): _text(value) for name, value in entry[key].items()}
    entry |= _command_line(entry)
    if foreign:
        entry.pop("timeout", None)  # some programs mean seconds by it, and others milliseconds
        entry["description"] = str(entry.get("description", ""))[:200]
    return {key: value for key, value in entry.items() if not foreign or key in ServerConfig.model_fields}


def _oauth(given: Mapping[str, Any], foreign: bool) -> dict[str, Any]:
    entry = _keyed(given)
    if port := entry.pop("callback_port", None):
        entry.setdefault("redirect_uri", f"http://localhost:{port}/callback")
    return {key: value for key, value in entry.items() if not foreign or key in OAuth.model_fields}


def _command_line(entry: Mapping[str, Any]) -> dict[str, Any]:
    """People also write the arguments as one line, and the whole command line as the command."""
    command, args = entry.get("command"), entry.get("args", [])
    args = shlex.split(args) if isinstance(args, str) else args
    if isinstance(command, str) and " " in command and not args and not expanded(command).is_file():
        command = shlex.split(command)
    if not isinstance(args, list | tuple):
        return {}
    if isinstance(command, list) and command:
        command, args = command[0], [*command[1:], *args]
    return {"command": command, "args": [_text(each) for each in args]} if command else {}


def _text(value: Any) -> Any:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else value
