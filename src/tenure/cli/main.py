"""The `tenure` command: its subcommands, and how errors become messages and exit codes."""

import gc
import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from keyword import iskeyword
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from tenure.cli import (
    acp,
    backup,
    batch,
    command,
    completion,
    constitution,
    doctor,
    evolve,
    experiment,
    learn,
    plugins,
    processes,
    profiles,
    review,
    running,
    undo,
    usage,
    workers,
)
from tenure.cli.command import AsJson, ModeOption
from tenure.cli.overview import Overview
from tenure.cli.terminal import err, out, out_json, paint
from tenure.core.errors import InputError, TenureError, describe

if TYPE_CHECKING:
    from tenure.app.system import System

_RUNNING: tuple[Callable[..., None], ...] = (
    running.run,
    running.resume,
    running.approvals,
    running.approve,
    running.deny,
)
_RUNNING += (processes.ps, processes.kill, processes.send)
_COMMANDS: tuple[Callable[..., None], ...] = (
    *_RUNNING,
    batch.batch,
    workers.serve,
    workers.worker,
    workers.workers,
    workers.service,
    usage.usage,
    doctor.doctor,
    backup.backup,
    backup.restore,
    undo.undo,
    review.review,
    evolve.evolve,
    learn.learn,
    experiment.experiment,
    constitution.constitution,
    acp.acp,
    plugins.plugins,
    profiles.profiles,
    completion.completion,
)
_FOR_ALL = ("serve", "worker", "service", "doctor", "backup", "restore", "database")
_GROUPS = (
    "runs",
    "workflow",
    "cron",
    "hooks",
    "gateways",
    "agents",
    "cases",
    "memory",
    "skills",
    "hosts",
    "mcp",
    "policy",
    "secrets",
    "audit",
    "database",
    "notifications",
    "packs",
    "import",
    "canvas",
    "users",
    "share",
)


def chat(
    context: typer.Context,
    session: running.SessionOption = None,
    latest: running.ContinueOption = False,
    agent: running.AgentOption = None,
    model: running.ModelOption = None,
    mode: ModeOption = None,
    max_steps: running.MaxStepsOption = None,
    budget: running.BudgetOption = None,
    # Only for the help: `profiles.chosen` has taken it out of the arguments.
    profile: Annotated[str | None, typer.Option(metavar="NAME", help="Use a separate home, with any command.")] = None,
    user: Annotated[str | None, typer.Option("--as", metavar="USER", help="Act as another user of this home.")] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    as_json: AsJson = False,
) -> None:
    """An AI worker for the current folder. With no command, it opens a chat."""
    if user:
        os.environ[command.USER_VARIABLE] = user
    if context.invoked_subcommand in _FOR_ALL and command.named_user() not in ("", "owner"):
        raise InputError(f"`tenure {context.invoked_subcommand}` is for the whole home. Run it as no other user.")
    if context.invoked_subcommand:
        if session or latest or agent or model or mode or max_steps or budget is not None:
            raise InputError(f"Put options after the command: tenure {context.invoked_subcommand} [OPTIONS]")
        context.default_map = _json_everywhere(context.command) if as_json else None
    elif version:
        from importlib.metadata import version as version_of

        out_json({"version": version_of("tenure")}) if as_json else out(f"tenure {version_of('tenure')}")
    else:
        from tenure.cli.chat import converse

        async def work(system: "System") -> int:
            chosen = running.chosen_session(system, Path.cwd(), session, latest)
            return await converse(
                system, Path.cwd(), chosen, running.chosen_agent(system, agent, chosen), budget, as_json
            )

        command.with_system(work, model=model, mode=mode, max_steps=max_steps)


def build(named: str = "") -> typer.Typer:
    """If one command is `named`, the others are left out: building them all slows each start."""
    app = typer.Typer(
        cls=Overview,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(chat)
    own = {*_GROUPS, *(each.__name__ for each in _COMMANDS)}
    known = named in own or named in import_module("tenure.app.packs").installed()
    for each in _COMMANDS:
        if each.__name__ == named or not known:
            app.command()(each)
    for name in _GROUPS:
        if name == named or not known:
            app.add_typer(import_module(f"tenure.cli.{name}{'_' * iskeyword(name)}").app, name=name, cls=Overview)
    if named not in own:
        import_module("tenure.cli.packs").mount(app, named, own)
    return app


def main() -> NoReturn:
    # New imports hold no garbage, so the first search for some waits until start-up is well over.
    gc.set_threshold(500_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))
    sys.stdin = sys.stdin or io.StringIO()  # None if it was closed
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx's own command line: 40 ms to import
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # or it reads every installed package's entry points
    code = _dispatch(sys.argv[1:])
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # or Python tries again as it exits, and prints a traceback
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            code = code or command.FAILED * (stream is sys.stdout)
    if code == command.INTERRUPTED:  # a normal exit would wait for threads, which cannot be interrupted
        os._exit(code)
    gc.freeze()  # or the interpreter would search everything once more as it ends
    sys.exit(code)


def _dispatch(arguments: list[str]) -> int:
    try:
        completion.prepare()
        arguments = profiles.chosen(arguments)
        return typer.main.get_command(build(*arguments[:1])).main(arguments, "tenure", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return command.INTERRUPTED
    except typer.TyperException as error:
        hint = "" if "Usage:" in error.format_message() else " Add --help to see the usage."
        message, code = error.format_message() + hint, command.BAD_INPUT
    except TenureError as error:
        message, code = str(error), command.BAD_INPUT if isinstance(error, InputError) else command.FAILED
    except OSError as error:  # before the home is open, or while it closes
        message, code = describe(error), command.FAILED
    if "--json" in arguments:
        with suppress(OSError):
            out_json({"error": message})
    err(paint(message, "red"))
    return code


def _json_everywhere(parent: object) -> dict[str, object]:
    """Defaults that make `tenure --json COMMAND` mean `tenure COMMAND --json`."""
    return {"as_json": True} | {name: _json_everywhere(each) for name, each in getattr(parent, "commands", {}).items()}
