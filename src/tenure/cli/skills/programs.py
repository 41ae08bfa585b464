"""The commands that run, test and deploy a skill that is a program. Each is one call through the gate."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, ModeOption, open_system, with_system
from tenure.cli.running import exit_code
from tenure.cli.terminal import err, inert, out, out_json, paint, table
from tenure.core.errors import InputError

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.core.events import CallFinished

HostOption = Annotated[str | None, typer.Option("--host", metavar="HOST", help="Use the version deployed there.")]
HostArgument = Annotated[str, typer.Argument(help="From `tenure hosts`.")]

Show = Callable[["CallFinished"], None]


def run(
    name: str,
    text: Annotated[str | None, typer.Option("--input", "-i", metavar="TEXT", help="In place of stdin.")] = None,
    file: Annotated[str | None, typer.Option("--file", "-f", metavar="FILE", help="In place of stdin.")] = None,
    host: HostOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Grant the network and secrets that it declares.")] = False,
    mode: ModeOption = None,
    as_json: AsJson = False,
) -> None:
    """Run a skill's program, from stdin to stdout, with no model."""
    arguments = {"name": name, "input": _stdin() if text is None and not file else text, "input_file": file}
    _call("run", arguments | {"host": host}, _printed, as_json, mode, yes)


def test(name: str, host: HostOption = None, mode: ModeOption = None, as_json: AsJson = False) -> None:
    """Run a program's own tests."""
    _call("test", {"name": name, "host": host}, _tested, as_json, mode, yes=True)


def deploy(name: str, host: HostArgument, as_json: AsJson = False) -> None:
    """Copy a program to an SSH host, in place of the version that is there."""
    _call("deploy", {"name": name, "host": host}, _said, as_json, yes=True)


def undeploy(name: str, host: HostArgument, as_json: AsJson = False) -> None:
    """Remove a program from an SSH host."""
    _call("deploy", {"name": name, "host": host, "remove": True}, _said, as_json, yes=True)


def deployments(name: Annotated[str | None, typer.Argument()] = None, as_json: AsJson = False) -> None:
    """List which version of each program is on which host."""
    from tenure.app.skill_programs import deployed
    from tenure.cli.view import moment

    with open_system() as system:
        found = deployed(system, Path.cwd(), name)
    if as_json:
        out_json(found)
    elif found:
        rows = [[e.skill, e.host, str(e.version), e.hash[7:19], moment(e.time), e.state] for e in found]
        out(table(["SKILL", "HOST", "VERSION", "HASH", "DEPLOYED", "STATE"], rows))
    else:
        out("Nothing is deployed. Start with: tenure skills deploy NAME HOST")


def _call(
    verb: str, given: dict[str, object], show: Show, as_json: bool, mode: str | None = None, yes: bool = False
) -> None:
    from tenure.app import skill_programs
    from tenure.cli import view
    from tenure.cli.front import only_asking, stopped_by_signals

    async def work(system: "System") -> int:
        launched = await skill_programs.call(system, only_asking(as_json), Path.cwd(), verb, given, yes)
        with stopped_by_signals(launched):
            result = await launched.done
        finished = skill_programs.finished(launched)
        if as_json:
            out_json(skill_programs.report(result, finished))
        elif finished:
            show(finished)
        elif result.approvals:
            err("\n".join(view.outcome(result, "")))
        else:
            err(paint(result.error or "It was interrupted.", "red"))
        return exit_code(result)

    with_system(work, mode=mode)


def _printed(call: "CallFinished") -> None:
    for stream, text in ((sys.stderr, call.display["stderr"]), (sys.stdout, call.display.get("stdout", call.text))):
        print(inert(text) if stream.isatty() else text, end="", file=stream, flush=True)
    if note := call.display["note"]:
        err(paint(note, "red" if call.outcome == "error" else "yellow"))


def _tested(call: "CallFinished") -> None:
    for each in call.display["tests"]:
        out(f"{paint('✓', 'green') if each['passed'] else paint('✗', 'red')} {inert(each['name'])}")
        if each["detail"]:
            out("\n".join(f"    {line}" for line in inert(each["detail"]).split("\n")))
    out(call.display["note"])


def _said(call: "CallFinished") -> None:
    out(inert(call.text))


def _stdin() -> str:
    from tenure.core.encoding import detect
    from tenure.skills.programs.jobs import MOST_INPUT, bounded

    if sys.stdin.isatty() or not hasattr(sys.stdin, "buffer"):
        return ""
    data = bounded(sys.stdin.buffer.read(MOST_INPUT + 1))
    if not (encoding := detect(data)):
        raise InputError("The input is not text. Give it with --file, which passes any bytes.")
    return data.removeprefix(encoding.bom).decode(encoding.codec, "replace")
