"""Hermes's MCP servers."""

import re
from typing import Any

from tenure.app import yamlfile
from tenure.app.hermes.source import Source, mapping
from tenure.app.mcp import editing, reading
from tenure.app.secrets import check_name
from tenure.core.errors import InputError
from tenure.tools.named import secrets_in

_SAME = ("command", "args", "env", "cwd", "url", "headers", "transport", "enabled", "timeout", "connect_timeout")
_NEARBY = re.compile(r"\.\.?/.*|\w[\w./-]*\.(py|[cm]?js|ts|sh|jar)")  # a file, by a relative path


def carry(source: Source) -> None:
    source.used.add("mcp_servers")
    for name, given in mapping(source.config.get("mcp_servers")).items():
        with source.trying("mcp_server", name):
            _one(source, name, mapping(given))


def _one(source: Source, name: str, given: dict[str, Any]) -> None:
    system, entry = source.system, {key: given[key] for key in _SAME if key in given}
    sampling, tools = given.get("sampling"), mapping(given.get("tools"))
    entry |= {"tools": tools.get("include"), "exclude_tools": tools.get("exclude")}
    entry["sampling"] = mapping(sampling).get("enabled") if isinstance(sampling, dict) else sampling
    name, server = reading.server_of(name, entry)
    had = reading.in_config(yamlfile.load(system.home / "config.yaml")).get(name)
    if had and (had.command, had.args, had.url) != (server.command, server.args, server.url):
        raise InputError("Tenure has another server of that name, which stays.")
    stored, wanted = system.secrets.refresh(), [each for each in secrets_in(repr(entry)) if each in source.env]
    source.used.update(wanted)
    for each in wanted:
        check_name(each)
    dropped = sorted(given.keys() - {*_SAME, "sampling", "tools"})
    notes = [f"without {', '.join(dropped)}"] * bool(dropped)
    for each in filter(_NEARBY.fullmatch, () if server.cwd else server.command_line):
        notes.append(f"it starts in an empty folder, so give {each} its full path in config.yaml")
    if source.takes("mcp_server", name, "; ".join(notes), present=had):
        editing.add(system, name, server)
    for each in wanted:
        if stored.get(each, source.env[each]) != source.env[each]:
            source.skip("secret", each, f"Tenure has a secret of that name, which {name} will get instead.")
        elif source.takes("secret", each, "stored encrypted", present=each in stored):
            system.vault.put(each, source.env[each])
