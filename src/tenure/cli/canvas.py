"""`tenure canvas`: a conversation's blocks as text, and its forms."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, group, open_system, with_system
from tenure.cli.running import QueueOption, follow, leave
from tenure.cli.terminal import inert, out, out_json, table
from tenure.core.errors import InputError

if TYPE_CHECKING:
    from tenure.app.live import Launched, Surface
    from tenure.app.system import System

app = group("Read what is on a conversation's canvas, and answer its forms.")

Session = Annotated[str, typer.Argument(metavar="SESSION", help="The conversation.")]


@app.command()
def show(
    session: Session,
    block: Annotated[str | None, typer.Argument(help="One block, in full.")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="That table or chart as CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the blocks, with the filters and edits that were made in the browser."""
    from tenure.app import locating
    from tenure.app.canvas import board
    from tenure.canvas import shown, text

    if csv and (as_json or not block):
        raise InputError("--csv takes one block, and no --json: tenure canvas show SESSION BLOCK --csv")
    with open_system() as system:
        found = [board.get(system, session, block)] if block else board.blocks(system, session)
        if not found:
            locating.last_run(system, session)
    if as_json:
        out_json([shown.of(each).model_dump(mode="json") for each in found])
    elif csv:
        written = board.csv_of(found[0])
        sys.stdout.write(inert(written) if sys.stdout.isatty() else written)
    else:
        parts = [f"[{each.id}] {text.render(each, whole=bool(block))}" for each in found]
        out(inert("\n\n".join(parts)) or "The canvas is empty.")


@app.command()
def forms(as_json: AsJson = False) -> None:
    """List the forms for which a run waits."""
    from tenure.app.canvas.forms import waiting
    from tenure.cli.view import moment

    with open_system() as system:
        found = waiting(system)
    if as_json:
        out_json(found)
        return
    rows = [(each.session, each.id, moment(each.since), each.title) for each in found]
    out(table(["Session", "Form", "Since", "Title"], rows) if rows else "No form is waiting.")


@app.command()
def submit(
    session: Session,
    form: Annotated[str, typer.Argument(help="From `tenure canvas forms`.")],
    values: Annotated[list[str] | None, typer.Argument(metavar="[NAME=VALUE]...")] = None,
    queue: QueueOption = False,
    as_json: AsJson = False,
) -> None:
    """Fill in a form, submit it and carry its run on. A field that is not named keeps its value."""
    from tenure.app.canvas import forms
    from tenure.app.canvas.plugin import takers
    from tenure.cli import filling
    from tenure.store.locks import BusyError

    async def work(system: "System") -> int:
        filling.submit(system, session, form, values or ())
        later = "It is submitted." if form in takers(system) else "The agent gets it when its run goes on."
        try:
            said = "" if forms.carrier(system, session, form) else later
        except BusyError as error:
            said = str(error)
        if said:
            out_json({"session": session, "form": form, "status": "submitted"}) if as_json else out(said)
            return 0

        async def begin(surface: "Surface") -> "Launched":
            if not (launched := await forms.hand_over(system, surface, session, form, queued=queue)):
                raise InputError("It is submitted, and another process has carried its run on.")
            return launched

        return await (leave if queue else follow)(system, as_json, begin)

    with_system(work)
