"""`tenure review`: a person marks specialists' work good or bad."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import inert, is_attended, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import counted, one_line

if TYPE_CHECKING:
    from tenure.app.agents.reviews import Piece, Reviewed
    from tenure.app.system import System

MOST_LINES = 60  # of each part, until all of it is asked for
_KEYS = {"g": "good", "b": "bad", "c": "correct it (bad, with the right answer)", "s": "skip", "q": "quit"}


def review(
    run: Annotated[str | None, typer.Argument(help="By default, each that was drawn for review.")] = None,
    good: Annotated[bool, typer.Option("--good", help="Mark the run good.")] = False,
    bad: Annotated[bool, typer.Option("--bad", help="Mark the run bad.")] = False,
    correction: Annotated[str, typer.Option(metavar="TEXT", help="What would have been right.")] = "",
    expected: Annotated[str | None, typer.Option(metavar="TEXT", help="The one right answer, for trials.")] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Only this specialist's work.")] = None,
    as_json: AsJson = False,
) -> None:
    """Mark specialists' work good or bad, with one key each."""
    from tenure.app.agents import reviews
    from tenure.app.traces.past import find

    if good and bad:
        raise InputError("Give --good or --bad, not both.")
    marks = good or bad or correction or expected is not None
    if marks and not run:
        raise InputError("Name the run to mark. `tenure review --json` lists those that wait.")
    with open_system() as system:
        runs = [find(system, run).id] if run else reviews.waiting(system, agent)
        if marks:
            done = reviews.review(system, runs[0], "good" if good else "bad", correction, expected)
            out_json(done) if as_json else out(_outcome(system, done))
        elif as_json:
            pieces = [reviews.piece(system, each) for each in runs]
            out_json(pieces[0] if run else pieces)
        elif not runs:
            out("Nothing waits for review.")
        elif is_attended(sys.stdin, sys.stdout):
            _sit(system, runs)
        elif run:
            out(_shown(reviews.piece(system, runs[0]), None))
        else:
            pieces = [reviews.piece(system, each) for each in runs]
            rows = [(each.run, each.agent, one_line(each.task, 40), one_line(each.answer, 40)) for each in pieces]
            out(table(["Run", "Agent", "Task", "Answer"], rows))
            out("To mark one: tenure review RUN --good, or --bad [--correction TEXT]")


def _sit(system: "System", runs: list[str]) -> None:
    from tenure.app.agents import reviews

    for number, run in enumerate(runs, 1):
        piece = reviews.piece(system, run)
        out(f"\n{paint(f'{number} of {len(runs)}', 'cyan')} {_shown(piece, MOST_LINES)}")
        cut = _shown(piece, MOST_LINES) != _shown(piece, None)
        if (key := _choose(_KEYS | ({"a": "all of it"} if cut else {}))) == "a":
            out(_shown(piece, None))
            key = _choose(_KEYS)
        if key == "q":
            return
        if key != "s":
            correction = (
                typer.prompt("What would have been right?", "", show_default=False, prompt_suffix=" ")
                if key == "c"
                else ""
            )
            try:
                out(_outcome(system, reviews.review(system, run, "good" if key == "g" else "bad", correction)))
            except InputError as error:
                out(paint(str(error), "red"))


def _choose(keys: dict[str, str]) -> str:
    """Whatever was typed before the work was shown is thrown away, so that a held key marks nothing unseen."""
    import termios
    import tty

    before = termios.tcgetattr(0)
    try:
        tty.setcbreak(0, termios.TCSAFLUSH)
        out(" · ".join(f"[{paint(key, 'bold')}]{text[1:]}" for key, text in keys.items()))
        while (key := os.read(0, 64).decode(errors="replace").lower()) not in keys:  # an arrow key is several bytes
            if key in ("", "\x04", "\x1b"):
                return "q"
        return key
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, before)


def _shown(piece: "Piece", most: int | None) -> str:
    from tenure.cli import view

    checked = {None: "", True: " · passed its check", False: " · failed its check at first"}[piece.passed]
    lines = [f"{paint(piece.agent, 'bold')} {paint(f'run {piece.run} · {view.moment(piece.at)}{checked}', 'dim')}"]
    parts = {
        "Task": inert(piece.task).splitlines(),
        "Calls": [inert(one_line(each, 200)) for each in piece.calls],
        "Changes": view.painted_diff(piece.diff) if piece.diff else [],
        "Answer": inert(piece.answer).splitlines() or ["(none)"],
    }
    for title, body in parts.items():
        more = [paint(f"… {len(body) - most:,} more lines", "dim")] if most and len(body) > most else []
        lines += [paint(title, "bold"), *(f"    {line}" for line in [*body[:most], *more])] if body else []
    return "\n".join(lines)


def _outcome(system: "System", done: "Reviewed") -> str:
    from tenure.app.agents.personnel import summary
    from tenure.cli.agents.records import moved

    counts = {
        "success": "It counts as a success.",
        "failure": "It counts as a failure.",
        "strike": "It counts toward demotion only.",
        "note": f"The ledger is unchanged: {done.why}.",
    }
    text = inert(f"Marked {done.verdict}. {counts[done.weight]}")
    if done.change:
        return f"{text}\n{moved(done.change)}"
    goal = summary(system, system.staff.get(done.agent)).next
    if goal and goal.successes and done.weight in ("success", "failure"):
        return f"{text} {done.agent} needs {counted(goal.successes, 'more success')} for {goal.tier.title()}."
    return text
