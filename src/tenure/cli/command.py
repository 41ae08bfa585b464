"""What the commands share. Heavy imports wait until a command runs, so that --help is quick."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.terminal import announce, err, inert, is_attended, out
from tenure.core.errors import InputError, TenureError, describe, is_full

if TYPE_CHECKING:
    from tenure.app.system import System

AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
_MODES = ["plan", "default", "accept-edits", "auto", "bubble"]
ModeOption = Annotated[
    str | None,
    typer.Option("--mode", help=f"{', '.join(_MODES[:-1])} or {_MODES[-1]}.", autocompletion=lambda: _MODES),
]

Listing = Callable[[bool], None]  # told whether to print JSON
USER_VARIABLE = "TENURE_USER"
FAILED, BAD_INPUT, WAITING, STOPPED, INTERRUPTED = 1, 2, 3, 4, 130


def group(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, rich_markup_mode=None)


def listing_of(app: typer.Typer) -> Callable[[Listing], Listing]:
    """Makes a function the group's `list`, which also runs when no command is named."""

    def register(listing: Listing) -> Listing:
        @app.callback(invoke_without_command=True)
        def bare(context: typer.Context, as_json: AsJson = False) -> None:
            if not context.invoked_subcommand:
                listing(as_json)
            elif as_json:
                context.default_map = {context.invoked_subcommand: {"as_json": True}}

        return app.command("list")(listing)

    return register


@contextmanager
def open_system(**flags: object) -> Iterator["System"]:
    """For a command that needs no event loop."""
    server = _system(flags)
    try:
        with _redacted_errors(server), _acting(server) as system:
            yield system
    finally:
        asyncio.run(server.aclose())


def with_system(work: Callable[["System"], Awaitable[int]], **flags: object) -> None:
    """Run an async command and exit with its code."""

    async def main() -> int:
        async with _system(flags) as server:
            with _redacted_errors(server), _acting(server) as system:
                return await work(system)

    # Not asyncio.run, which would wait for the thread of an interrupted tool.
    raise typer.Exit(asyncio.new_event_loop().run_until_complete(main()))


def _system(flags: dict[str, object]) -> "System":
    from tenure.app.system import System
    from tenure.cli.logs import start_logging

    system = System(announce=announce, flags=flags)
    start_logging(system.redact, system.environ.get("TENURE_LOG"))
    return system


@contextmanager
def _acting(server: "System") -> Iterator["System"]:
    """As the user whom --as names. One who is confined works in their own workspace, wherever this was typed."""
    if (system := server.acting_for(named_user() or server.principal.user)) is server:
        yield server
        return
    from tenure.app.users.confinement import check_model
    from tenure.cli.logs import start_logging

    start_logging(lambda text: server.redact(system.redact(text)), server.environ.get("TENURE_LOG"))
    with chdir(system.workspace) if system.confined else nullcontext(), _redacted_errors(system):
        if model := server.flag("model"):  # it has become the default, which anybody may use
            check_model(system, str(model))
        yield system


def named_user() -> str:
    return os.environ.get(USER_VARIABLE, "").strip().lower()


@contextmanager
def _redacted_errors(system: "System") -> Iterator[None]:
    try:
        yield
    except (typer.Exit, typer.Abort, BrokenPipeError):
        raise
    except TenureError as error:
        error.args = (system.redact(str(error)),)
        raise
    except OSError as error:
        raise TenureError(system.redact(describe(error) if is_full(error) else str(error))) from None
    except Exception:
        import traceback

        raise TenureError(f"This is a bug; please report it.\n{system.redact(traceback.format_exc())}") from None


def agrees(shown: str, question: str, as_json: bool) -> bool:
    """Shows something, and asks whoever is at the terminal. In a script, typing the command is the answer."""
    (err if as_json else out)(inert(shown))
    return bool(question) and (as_json or not is_attended(sys.stdin, sys.stdout) or typer.confirm(question))


def inputs(pairs: list[str] | None) -> dict[str, str]:
    """What was given with --input."""
    found: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (equals and name.strip()) or name.strip() in found:
            raise InputError(f"Give each input once, as --input NAME=VALUE. {name[:40]!r} is not given so.")
        found[name.strip()] = value
    return found
