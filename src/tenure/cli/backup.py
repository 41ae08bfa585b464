"""`tenure backup` and `tenure restore`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import FAILED, AsJson, open_system
from tenure.cli.terminal import err, inert, out, out_json, paint
from tenure.core.errors import TenureError
from tenure.core.paths import expanded

if TYPE_CHECKING:
    from tenure.app.auditing import Verified
    from tenure.app.keeping.holding import Held

AcceptLoss = Annotated[bool, typer.Option("--accept-loss", help="Go on though rows are lost or do not verify.")]
MOST_SHOWN = 10


def backup(
    to: Annotated[
        Path | None, typer.Argument(help="A new file, or a folder. By default `backups` in the home.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the whole home to one file, while Tenure runs. It holds the keys and every user's data, unencrypted."""
    from tenure.app.keeping.backup import back_up

    with open_system() as system:
        made = back_up(system, to)
    if as_json:
        out_json(made)
    else:
        out(inert(f"Wrote and checked {made.path} ({made.bytes / 1e6:,.1f} MB; files: {made.files:,})."))
        show_journal(made.journal)
    advice = " Copy it to another disk." * made.path.is_relative_to(system.home)
    err(paint(f"It holds the keys, so every secret, and all users' data. It is not encrypted.{advice}", "yellow"))
    for each in made.skipped[:MOST_SHOWN]:
        err(paint(f"Left out: {each}", "red"))
    if made.skipped or made.journal.problems:
        raise typer.Exit(FAILED)


def restore(
    archive: Annotated[Path, typer.Argument(help="A backup, or a folder under `replaced` in the home.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check it and show what would be held.")] = False,
    accept_loss: AcceptLoss = False,
    as_json: AsJson = False,
) -> None:
    """Put a backup in this home's place. What is there is set aside, and work that was under way is held."""
    from tenure.app.keeping import restore as restoring

    with bare_home() as home:
        done = restoring.restore(home, expanded(archive), dry_run=dry_run, accept_loss=accept_loss)
    if as_json:
        out_json(done)
        return
    out(f"The backup of {done.made} can be restored." if dry_run else inert(f"Restored {home} as of {done.made}."))
    show_journal(done.journal)
    if done.replaced:
        out(inert(f"What it held is in {done.replaced}. Restore that folder to go back."))
    show_held(done.held)
    if done.made_in != str(home):
        err(paint(f"It was made in {done.made_in}. Runs and schedules that work there still name that path.", "yellow"))
    if not dry_run:
        err(paint("Tokens, users, rules and memories that were removed since then are back. Check them.", "yellow"))


@contextmanager
def bare_home() -> Iterator[Path]:
    """For a command that must work though the home's config or database does not."""
    from tenure.app.config import home_folder

    try:
        yield home_folder(os.environ)
    except OSError as error:
        raise TenureError(str(error)) from None


def show_journal(found: "Verified") -> None:
    if found.ok:
        out(f"The journal is intact. Runs: {found.runs:,}. Events: {found.events:,}.")
        return
    out(paint("The journal does not verify. `tenure audit verify --everyone` lists every break.", "red"))
    for problem in found.problems[:MOST_SHOWN]:
        out(paint(str(problem), "red"))


def show_held(held: Sequence["Held"]) -> None:
    if held:
        out("\nThis was under way, and may have happened since. Check before you repeat it.")
    several = any(each.user != "owner" for each in held)
    for each in held:
        out(inert(f"- {f'{each.user}: ' * several}{each}"))
