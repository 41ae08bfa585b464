"""A trial's outcome, as lines for the terminal."""

import sys
from typing import TYPE_CHECKING

from tenure.cli import view
from tenure.cli.command import FAILED, STOPPED
from tenure.cli.terminal import announce, inert, paint

if TYPE_CHECKING:
    from tenure.learning.candidates import Judgement

_STYLES = {"proven": "green", "accepted": "green", "probation": "yellow", "rejected": "red", "rolled back": "red"}
_WORDS = {"open": "undecided", "probation": "on probation"}


def state(judgement: "Judgement") -> str:
    return paint(_WORDS.get(judgement.state, judgement.state), _STYLES.get(judgement.state, "bold"))


def evidence(judgement: "Judgement") -> str:
    if not judgement.cases:
        return "no sealed case was counted"
    ties = judgement.cases - judgement.wins - judgement.losses
    claim = "cheaper and no worse" if judgement.on_cost else "better"
    counts = f"{judgement.wins} won, {judgement.losses} lost, {ties} tied"
    return f"{counts}; evidence that it is {claim}: {judgement.evidence:.3g} (20 proves it)"


def progress(judgement: "Judgement") -> None:
    if judgement.cases % 10 == 0 or (judgement.cases < 10 and sys.stderr.isatty()):
        announce(f"{', '.join(judgement.after)}, after {judgement.cases} cases: {evidence(judgement)}")


def exit_code(cause: str) -> int:
    """For what halted a trial or a round, if anything did."""
    return FAILED if cause in ("outage", "busy") else STOPPED if cause else 0


def diff(text: str, most: int | None = None) -> list[str]:
    lines = view.painted_diff(text) if text else []
    more = [paint(f"… {len(lines) - most} more lines; --full shows them", "dim")] if most and len(lines) > most else []
    return [f"    {line}" for line in (*lines[:most], *more)]


def reason(judgement: "Judgement") -> list[str]:
    return [f"  {inert(line)}" for line in judgement.reason.split("\n") if line]
