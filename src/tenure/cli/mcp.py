"""`tenure mcp`: the MCP servers whose tools, resources and prompts agents may use."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenure.cli import mcp_server
from tenure.cli.command import (
    BAD_INPUT,
    FAILED,
    AsJson,
    ModeOption,
    agrees,
    inputs,
    listing_of,
    open_system,
    with_system,
)
from tenure.cli.terminal import err, inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.jsontext import from_json
from tenure.core.text import counted, one_line

if TYPE_CHECKING:
    from tenure.app.mcp.managing import Tried
    from tenure.app.system import System

app = typer.Typer(help="Connect MCP servers, and use what they offer.", rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="SERVER")]
Given = Annotated[list[str] | None, typer.Option("--input", "-i", metavar="NAME=VALUE", help="One of its arguments.")]


@listing_of(app)
def list_servers(as_json: AsJson = False) -> None:
    """List the servers that this folder has. None is started."""
    from tenure.app.mcp import managing

    with open_system() as system:
        faults = system.mcp.book.faults(Path.cwd())
        out_json(managing.listing(system, Path.cwd())) if as_json else out(described(system, Path.cwd()))
    if faults:
        err(paint("\n".join(map(system.redact, faults)), "red"))
        raise typer.Exit(BAD_INPUT)


def described(system: "System", workspace: Path) -> str:
    from tenure.app.mcp import managing

    rows = []
    for each in managing.listing(system, workspace):
        state = f"{len(each.changed)} changed" if each.changed and each.state == "on" else each.state
        count = "?" if each.tools is None else str(each.tools)
        rows.append([each.name, state, count, each.transport, each.target, Path(each.source).name])
    none = "There are no MCP servers yet. Add one with: tenure mcp add NAME -- COMMAND, or tenure mcp add NAME URL"
    return table(["SERVER", "STATE", "TOOLS", "TRANSPORT", "AT", "FROM"], rows) if rows else none


@app.command()
def add(
    name: Annotated[str | None, typer.Argument(metavar="SERVER")] = None,
    target: Annotated[list[str] | None, typer.Argument(metavar="URL | -- COMMAND [ARGS]...")] = None,
    env: Annotated[list[str] | None, typer.Option("--env", "-e", metavar="NAME=VALUE", help="Or NAME alone.")] = None,
    header: Annotated[list[str] | None, typer.Option("--header", "-H", metavar="'NAME: VALUE'")] = None,
    transport: Annotated[str | None, typer.Option(help="stdio, http, or sse for an older server.")] = None,
    cwd: Annotated[str | None, typer.Option(metavar="FOLDER", help="Where it starts; . is each workspace.")] = None,
    description: Annotated[str | None, typer.Option(metavar="TEXT", help="Tells the model what it is for.")] = None,
    trust_hints: Annotated[bool, typer.Option("--trust-hints", help="Believe that a tool only reads.")] = False,
    users: Annotated[str | None, typer.Option(metavar="NAMES", help="The members who get it, or all.")] = None,
    file: Annotated[Path | None, typer.Option("--from", metavar="FILE", help="Take them from a .mcp.json.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a server of that name.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a server to config.yaml. ${NAME} in a value stands for a stored secret."""
    from tenure.app.mcp import editing

    given: dict[str, Any] = {
        "env": _pairs(env, "="),
        "headers": _pairs(header, ":"),
        "transport": transport,
        "cwd": cwd,
    }
    given |= {"description": description, "trust_hints": trust_hints, "users": users}
    given = {key: value for key, value in given.items() if value}
    if bool(file) == bool(target):
        raise InputError("Give one of: tenure mcp add NAME -- COMMAND; tenure mcp add NAME URL; or --from FILE.")
    with open_system() as system:
        found = _in_file(file, name) if file else {name or "": _reached_by(target or [])}
        found = {each: _anchored(entry | given, file.parent if file else Path()) for each, entry in found.items()}
        added = editing.add_all(system, found, replace=force)
    if as_json:
        out_json({"added": added})
    else:
        out(f"Added {', '.join(added)}. Try it with: tenure mcp test {' '.join(added)}")


@app.command()
def test(
    names: Annotated[list[str] | None, typer.Argument(metavar="[SERVER]...", help="By default, all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Connect, and list the tools with their effects."""
    import asyncio

    from tenure.app.mcp import managing

    async def work(system: "System") -> int:
        chosen = [system.mcp.book.get(Path.cwd(), each).name for each in names or system.mcp.book.in_force(Path.cwd())]
        if not chosen:
            raise InputError("No MCP server is on here. `tenure mcp list` shows what there is.")
        found = await asyncio.gather(*(managing.try_out(system, Path.cwd(), each) for each in chosen))
        out_json(found) if as_json else out("\n\n".join(map(_tried, found)))
        return 0 if all(each.ok for each in found) else FAILED

    with_system(work)


@app.command()
def remove(name: Name, as_json: AsJson = False) -> None:
    """Take a server out of config.yaml, and forget its tools and its sign-in."""
    from tenure.app.mcp import managing

    async def work(system: "System") -> int:
        await managing.remove(system, Path.cwd(), name)
        out_json({"name": name, "removed": True}) if as_json else out(f"Removed {name}.")
        return 0

    with_system(work)


@app.command()
def trust(
    revoke: Annotated[bool, typer.Option("--revoke", help="Switch them off.")] = False, as_json: AsJson = False
) -> None:
    """Show the servers in this folder's .mcp.json, and trust them as they are now, with the folder's files."""
    from tenure.app.mcp import managing

    with open_system() as system:
        workspace = Path.cwd()
        if revoke:
            managing.distrust(system, workspace)
        elif not ((own := system.mcp.book.own(workspace)) and own.servers):
            raise InputError(own.faults[0] if own and own.faults else "This folder has no .mcp.json with servers.")
        elif agrees(own.listing(), "Let these run?", as_json):
            managing.trust(system, own)
        else:
            raise typer.Exit(FAILED)
    if as_json:
        out_json({"workspace": workspace, "trusted": not revoke})
    else:
        out("This folder's own MCP servers are " + ("off." if revoke else "on, until they change."))


@app.command()
def approve(
    name: Name,
    tools: Annotated[list[str] | None, typer.Argument(metavar="[TOOL]...", help="By default, all.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show how a server has changed its tools since they were approved, and approve that."""
    from tenure.app.mcp import managing
    from tenure.mcp.catalogue import prefix

    async def work(system: "System") -> int:
        shown = await managing.changes(system, Path.cwd(), name)
        chosen = [each.removeprefix(prefix(name)) for each in tools or shown.changed]
        if unchanged := [each for each in chosen if each not in shown.changed]:
            raise InputError(f"{name} has no changed tool named {unchanged[0][:80]!r}.")
        diffs = {each: shown.diff(each) for each in chosen}
        agreed = bool(diffs) and agrees("\n\n".join(diffs.values()), "" if dry_run else "Approve?", as_json)
        if agreed:
            managing.approve(system, Path.cwd(), name, shown, chosen)
        if as_json:
            out_json({"name": name, "changes": diffs, "approved": chosen if agreed else []})
        elif agreed or not diffs:
            out(f"Approved {', '.join(chosen)}." if agreed else f"{name} has changed nothing.")
        return FAILED if diffs and not (agreed or dry_run) else 0

    with_system(work)


@app.command()
def login(
    name: Name,
    paste: Annotated[bool, typer.Option("--paste", help="Use a browser on another machine.")] = False,
    as_json: AsJson = False,
) -> None:
    """Sign in to a server with OAuth. The tokens are kept in the vault."""
    from tenure.app.mcp import managing
    from tenure.core.threads import in_daemon

    async def visit(url: str) -> str:
        err(inert(f"Open this in a browser:\n{url}\nIt ends on a page that does not load. Paste that page's address:"))
        return (await in_daemon(sys.stdin.readline)).strip()

    async def work(system: "System") -> int:
        found = await managing.sign_in(system, Path.cwd(), name, visit if paste else None)
        out_json(found) if as_json else out(_tried(found))
        return 0 if found.ok else FAILED

    with_system(work)


@app.command()
def logout(name: Name, as_json: AsJson = False) -> None:
    """Revoke and delete a server's tokens."""
    from tenure.app.mcp import managing

    async def work(system: "System") -> int:
        await managing.sign_out(system, Path.cwd(), name)
        out_json({"name": name, "signed_in": False}) if as_json else out(f"Signed out of {name}.")
        return 0

    with_system(work)


@app.command()
def call(
    name: Name,
    tool: str,
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="Its arguments, as an object.")] = "{}",
    mode: ModeOption = None,
    as_json: AsJson = False,
) -> None:
    """Call one tool, through the gate."""
    try:
        if not isinstance(given := from_json(arguments), dict):
            raise ValueError("found another kind of value")
    except ValueError as error:
        raise InputError(f'The arguments should be a JSON object, such as \'{{"path": "a"}}\': {error}') from None
    _perform(name, tool, given, as_json, mode)


@app.command()
def resources(name: Name, uri: Annotated[str | None, typer.Argument()] = None, as_json: AsJson = False) -> None:
    """List a server's resources, or print one."""
    _perform(name, *asking_for("resources", uri, []), as_json)


@app.command()
def prompts(
    name: Name, prompt: Annotated[str | None, typer.Argument()] = None, given: Given = None, as_json: AsJson = False
) -> None:
    """List a server's prompts, or print one."""
    _perform(name, *asking_for("prompts", prompt, given), as_json)


app.command()(mcp_server.serve)


def asking_for(kind: str, which: str | None, given: list[str] | None) -> tuple[str, dict[str, Any]]:
    """The tool that lists or fetches resources or prompts, and its arguments."""
    if not which:
        return f"{kind}-list", {}
    if kind == "resources":
        return "resources-read", {"uri": which}
    return "prompts-get", {"name": which, "arguments": inputs(given)}


def as_text(text: str, display: dict[str, Any]) -> str:
    if found := display.get("resources"):
        return table(
            ["URI", "TYPE", ""], [[e["uri"], e["type"], one_line(e["description"] or e["name"])] for e in found]
        )
    if found := display.get("prompts"):
        takes = [" ".join(a["name"] if a["required"] else f"[{a['name']}]" for a in e["arguments"]) for e in found]
        rows = [[each["name"], names, one_line(each["description"])] for each, names in zip(found, takes, strict=True)]
        return table(["PROMPT", "ARGUMENTS", ""], rows)
    return text


def _perform(name: str, tool: str, arguments: dict[str, Any], as_json: bool, mode: str | None = None) -> None:
    from tenure.app import direct
    from tenure.app.mcp import managing
    from tenure.cli import view
    from tenure.cli.front import only_asking, stopped_by_signals
    from tenure.cli.running import exit_code

    async def work(system: "System") -> int:
        settings = system.settings(Path.cwd(), system.config.model or "")  # the model is for a server that samples
        launched = await managing.perform(system, only_asking(as_json), settings, name, tool, arguments)
        with stopped_by_signals(launched):
            result = await launched.done
        display = made.display if (made := direct.call_of(launched)) else {}
        if as_json:
            facts = {key: getattr(result, key) for key in ("run", "status", "output", "error", "approvals")}
            out_json(facts | {key: display[key] for key in ("resources", "prompts") if key in display})
        elif result.status == "done":
            out(as_text(inert(result.output) if sys.stdout.isatty() else result.output, display))
        else:
            err("\n".join(view.outcome(result, "")) if result.approvals else paint(result.error or "Stopped.", "red"))
        return exit_code(result)

    with_system(work, mode=mode)


def _tried(found: "Tried") -> str:
    if not found.ok:
        return paint(f"✗ {found.error}", "red")
    offers = [counted(len(found.tools), "tool"), *["resources"] * found.resources, *["prompts"] * found.prompts]
    lines = [
        f"{paint('✓', 'green')} {found.name}: {inert(found.server)}, protocol {found.protocol}; {', '.join(offers)}"
    ]
    rows = [[each.name, each.effect.value, one_line(each.description, 60)] for each in found.tools]
    lines += [table(["TOOL", "EFFECT", ""], rows)] * bool(rows)
    changed = f"Changed since approved: {', '.join(found.changed)}. To review: tenure mcp approve {found.name}"
    return "\n".join([*lines, *(paint(each, "yellow") for each in [*found.warnings, *[changed] * bool(found.changed)])])


def _pairs(given: list[str] | None, sign: str) -> dict[str, str]:
    found = {}
    for each in given or ():
        if not (pair := re.fullmatch(r"(?s)\s*([\w.-]+)\s*(?:[:=](.*))?", each)) or (pair[2] is None and sign == ":"):
            raise InputError("Write --env NAME=VALUE, and --header 'Name: value'.")
        found[pair[1]] = f"${{{pair[1]}}}" if pair[2] is None else pair[2].strip()
    return found


def _reached_by(target: list[str]) -> dict[str, Any]:
    if re.match(r"(?i)https?://", target[0]):
        if target[1:]:
            raise InputError("A URL takes no arguments. Give headers with --header.")
        return {"url": target[0]}
    return {"command": target[0], "args": target[1:]}


def _anchored(entry: dict[str, Any], folder: Path) -> dict[str, Any]:
    """It will start elsewhere, so a word that is a path in `folder` is made a whole one."""
    if not entry.get("command") or entry.get("cwd"):
        return entry
    words = [
        str(folder.absolute() / each) if re.search(r"[./]", each) and os.path.lexists(folder / each) else each
        for each in (entry["command"], *entry["args"])
    ]
    return entry | {"command": words[0], "args": words[1:]}


def _in_file(file: Path, name: str | None) -> dict[str, dict[str, Any]]:
    from tenure.app.mcp.reading import in_json
    from tenure.app.yamlfile import did_you_mean, read_text

    if (text := read_text(file)) is None:
        raise InputError(f"There is no file {file}.")
    found, faults = in_json(file, text)
    if (faults and name not in found) or not found:
        raise InputError("\n".join(faults) or f"{file} has no servers.")
    if name and name not in found:
        raise InputError(f"{file} has no server named {name[:80]!r}. {did_you_mean(name, found)}")
    return {key: each.model_dump() for key, each in found.items() if name in (None, key)}
