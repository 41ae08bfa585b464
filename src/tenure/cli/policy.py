"""`tenure policy`: why a call would be allowed, asked about or denied."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenure.cli.command import BAD_INPUT, AsJson, ModeOption, agrees, group, open_system
from tenure.cli.stdin import read_line
from tenure.cli.terminal import inert, is_attended, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.explain import Explainer

app = group("Explain decisions, list the standing rules, and trust a folder.")

_COLOURS = {"allow": "green", "ask": "yellow", "deny": "red"}


@app.command()
def check(
    command: Annotated[str, typer.Argument(help="A shell command; - reads one JSON string a line.")],
    tool: Annotated[str | None, typer.Option(help="Check a call to this tool; COMMAND is its JSON arguments.")] = None,
    mode: ModeOption = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="As if in this conversation.")] = None,
    as_json: AsJson = False,
) -> None:
    """Explain the decision on a command, without running it."""
    from tenure.app.explain import Explainer

    with open_system(mode=mode) as system:
        explainer = Explainer(system, Path.cwd(), session)
        if command == "-":
            good = [_check_line(explainer, tool, line) for line in iter(read_line, "") if line.strip()]
            raise typer.Exit(0 if all(good) else BAD_INPUT)
        found = explainer.explain(command, tool)
    if as_json:
        out_json(found)
        return
    grounds = inert(f"({found.effect}, {found.rule}): {found.reason}")
    out(f"{paint(found.decision, _COLOURS[found.decision])} {grounds}")
    for danger in found.dangers:
        out(paint(f"Danger: {danger}", "red"))
    if len(found.parts) > 1:
        out(
            table(
                ["Part", "Effect", "Decision", "Why"],
                [(one_line(p.command, 40), p.effect, p.decision, p.reason) for p in found.parts],
            )
        )
    if found.always:
        out(paint(f"Always allowing it would save: {', '.join(found.always)}", "dim"))


@app.command("list")
def list_rules(as_json: AsJson = False) -> None:
    """List the standing rules in policy.yaml."""
    from tenure.app.rulebook import shown

    with open_system() as system:
        rules = system.rulebook.rules()
    if as_json:
        out_json(list(map(shown, rules)))
    elif rules:
        rows = [(str(rule), str(rule.workspace or "everywhere"), rule.role or "", rule.reason) for rule in rules]
        out(table(["Rule", "Where", "Role", "Reason"], rows))
    else:
        out(f"There are no standing rules. They go in {system.rulebook.path}.")


@app.command()
def trust(
    mode: Annotated[str | None, typer.Option(help="The mode to use here when none is given.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop trusting it.")] = False,
    as_json: AsJson = False,
) -> None:
    """Trust the files in the current folder, so that reading them does not taint a conversation.

    At a terminal and without --mode, it also asks about the folder's own hooks and config.
    """
    from tenure.app import trusting

    with open_system(mode=mode) as system:
        workspace, chosen = Path.cwd(), system.config.mode if mode else None
        if revoke:
            standing = trusting.distrust(system, workspace, chosen)
        else:
            asks = not (mode or as_json) and is_attended(sys.stdin, sys.stdout)  # a script means only the files
            offered = trusting.offer(system, workspace) if asks else None
            agreed = offered and agrees(offered.listing(), "Let these run?", as_json)
            standing = trusting.trust(system, workspace, chosen, offered if agreed else None)
            system.workspaces.in_force(workspace)  # says so, if they are off
    if as_json:
        out_json({"workspace": workspace, "trusted": standing.trusted, "mode": standing.mode})
    else:
        out(inert(f"{workspace} is {'not ' * revoke}trusted{f', in {standing.mode} mode' if mode else ''}."))


def _check_line(explainer: "Explainer", tool: str | None, line: str) -> bool:
    try:
        command: Any = json.loads(line.removeprefix("\ufeff"))
        if not isinstance(command, str):
            raise ValueError("found another kind of value")
        out_json(explainer.explain(command, tool))
    except (ValueError, RecursionError) as error:
        out_json({"command": None, "error": f"Each line must be one JSON string: {error}"})
    except InputError as error:
        out_json({"command": command, "error": str(error)})
    else:
        return True
    return False
