"""The commands that show specialists, and change their standing."""

import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.runs import TIERS
from tenure.core.text import counted, one_line

if TYPE_CHECKING:
    from tenure.agents.position import Position
    from tenure.app.agents.personnel import PersonnelFile, Stretch, Summary
    from tenure.app.system import System
    from tenure.core.events import TierChanged

MOST_ROWS = 8
_BARS = "▁▂▃▄▅▆▇█"
_LABEL = 12  # columns


def list_agents(
    retired: Annotated[bool, typer.Option("--all", help="Retired ones too.")] = False, as_json: AsJson = False
) -> None:
    """List the specialists."""
    from tenure.app.agents.personnel import summary

    with open_system() as system:
        found = [summary(system, each) for each in system.staff.all(retired=retired)]
    if as_json:
        out_json(found)
    elif found:
        rows = [(each.name, _tier(each), _figure(each.readiness), one_line(each.charter, 50)) for each in found]
        out(table(["Agent", "Tier", "Readiness", "Charter"], rows))
    else:
        out("There are no specialists yet. See `tenure agents templates`, or: tenure agents new NAME --charter TEXT")


def show(name: str, as_json: AsJson = False) -> None:
    """Show a specialist's personnel file."""
    from tenure.app.agents.personnel import personnel_file

    with open_system() as system:
        file = personnel_file(system, name)
    if as_json:
        out_json(file)
        return
    position = file.position
    about = [("Charter", position.charter), ("Declines", position.declines)]
    about += [("Model", position.model or f"the default ({file.model or 'no task yet'})"), *terms_of(position)]
    parts = ([paint(f"{file.name} · {_tier(file)}", "bold")], labelled(about), labelled(record(file)))
    out("\n\n".join("\n".join(part) for part in (*parts, labelled(_past(file)))))


def grant(
    name: str,
    tier: Annotated[str, typer.Argument(help="student, intern, supervised or autonomous.")],
    as_json: AsJson = False,
) -> None:
    """Give a tier that was not earned. It is audited, shown as granted, and can be lost."""
    if not (chosen := next((each for each in TIERS if each == tier.strip().lower()), None)):
        raise InputError(f"There is no tier {tier[:40]!r}. Use one of: {', '.join(TIERS)}.")
    with open_system() as system:
        before = system.staff.get(name)
        system.staff.grant(name, chosen)
        how = "already" if before.standing.tier == chosen else "now, by your grant"
        report(system, name, f"{before.position.name} is {chosen.title()} {how}.", as_json)


def sign_off(name: str, as_json: AsJson = False) -> None:
    """Make a Supervised specialist Autonomous, once it is ready."""
    with open_system() as system:
        position = system.staff.sign_off(name).position
        grants = f"It may now do this unasked: {', '.join(position.grants)}" if position.grants else "It has no grants."
        report(system, name, inert(f"{position.name} is now Autonomous. {grants}"), as_json)


def pause(name: str, as_json: AsJson = False) -> None:
    """Stop giving a specialist new tasks. Its inbox still takes them."""
    with open_system() as system:
        found = system.staff.set_state(name, "paused").position.name
        report(system, name, f"{found} is paused. To put it back to work: tenure agents resume {found}", as_json)


def resume(name: str, as_json: AsJson = False) -> None:
    """Put a paused or retired specialist back to work."""
    with open_system() as system:
        report(system, name, f"{system.staff.set_state(name, 'active').position.name} is at work.", as_json)


def retire(name: str, as_json: AsJson = False) -> None:
    """Take a specialist off the staff. It keeps its name, record, memory and skills."""
    with open_system() as system:
        found = system.staff.set_state(name, "retired").position.name
        report(system, name, f"{found} is retired. `tenure agents show {found}` still has its record.", as_json)


def report(
    system: "System", name: str, text: str, as_json: bool, change: "TierChanged | None" = None, **more: object
) -> None:
    """`text` is already inert or painted."""
    from tenure.app.agents.personnel import personnel_file

    if as_json:
        out_json(vars(personnel_file(system, name)) | more)
    else:
        out("\n".join([text, *([moved(change)] if change else [])]))


def moved(change: "TierChanged") -> str:
    from tenure.cli import view

    return view.describe(change) or ""


def terms_of(position: "Position") -> list[tuple[str, str]]:
    """What a position may do, and what judges it."""
    budgets = (
        " and ".join(
            [f"${each.usd or 0:g}"] * (each.usd is not None) + [f"{each.tokens or 0:,} tokens"] * bool(each.tokens)
        )
        + (" in all" if each.per == "ever" else f" a {each.per}")
        for each in position.budgets
    )
    enforced = (check for article in position.constitution for check in article.must_pass)
    return [
        ("Tools", "all" if position.tools is None else ", ".join(position.tools) or "none"),
        ("Host", position.host or ""),
        ("MCP servers", ", ".join(position.servers)),
        ("Checks", "\n".join(f"{each.kind}: {each.value}" for each in (*position.checks, *enforced))),
        ("Grants", "\n".join(position.grants)),
        ("Rules", "\n".join(f"{each.rule} ({each.severity})" for each in position.constitution)),
        ("Budget", ", ".join(budgets)),
    ]


def labelled(rows: Iterable[tuple[str, str]]) -> list[str]:
    """Rows with no text are left out."""
    width, lines = max(shutil.get_terminal_size((120, 0)).columns - _LABEL, 30), []
    for label, text in rows:
        wrapped = (
            each
            for line in inert(text).splitlines()
            for each in textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
        )
        lines += [paint(f"{'' if index else label:{_LABEL}}", "dim") + each for index, each in enumerate(wrapped)]
    return lines


def _tier(found: "Summary") -> str:
    notes = ["granted"] * found.granted + [found.state] * (found.state != "active")
    return found.tier.title() + f" ({', '.join(notes)})" * bool(notes)


def _figure(readiness: float) -> str:
    """Rounded down, so that it never shows a bar that has not been reached."""
    return f"{readiness:.4f}"[:4]


def record(file: "PersonnelFile") -> Iterator[tuple[str, str]]:
    tasks = f"{counted(file.successes, 'success')} and {counted(file.failures, 'failure')} as {file.tier.title()}"
    ever = f"; {file.total_successes:,} and {file.total_failures:,} in all" * (len(file.history) > 1)
    yield "Readiness", f"{_figure(file.readiness)}, from {tasks}{ever}"
    if goal := file.next:
        needs = [f"{counted(goal.successes, 'more success')} with no failure"] * bool(goal.successes)
        needs += [f"your sign-off (tenure agents sign-off {file.name})"] * goal.sign_off
        again = ", with twice the evidence on a second attempt" * goal.second_attempt
        yield "Next tier", f"{goal.tier.title()}, at {goal.bar:.2f}{again}. It needs {', then '.join(needs)}."
    if file.failures_to_demotion:
        more = counted(file.failures_to_demotion, "failure")
        yield "Demotion", f"{more} in a row away (alarm at {file.alarm:g} of {file.alarm_limit:g})"
    yield "Cost", _cost(file.costs)
    yield "Notices", "\n".join(file.notices)
    yield (
        "Review",
        f"{counted(file.reviews, 'task')} to look at: tenure review --agent {file.name}" * bool(file.reviews),
    )
    yield "Inbox", _some([f"{item.id}  {one_line(item.task, 70)}" for item in file.inbox])


def _past(file: "PersonnelFile") -> Iterator[tuple[str, str]]:
    from tenure.cli.view import moment

    broken = [
        f"{moment(each.at)}  {each.rule}{' (critical)' * each.critical}, run {each.run}" for each in file.violations
    ]
    yield "Violations", _some(broken[::-1]) or "none"
    late = " (after it had begun)"
    back = [
        f"{moment(each.at / 1e6)}  {one_line(each.note, 60)}{late * (each.weight != 'note')}, run {each.run}"
        for each in file.hand_backs
    ]
    yield "Handed back", _some(back[::-1])
    lines = []
    for term in reversed(file.history):
        how = {"granted": f"granted by {term.person}", "model": term.why, "hired": f"hired {term.why}"}
        lines.append(f"{moment(term.at / 1e6)}  {term.tier.title():10}  {how.get(term.how, f'{term.how}: {term.why}')}")
    yield "History", _some(lines)


def _some(lines: Sequence[str]) -> str:
    return "\n".join([*lines[:MOST_ROWS], *[f"and {len(lines) - MOST_ROWS:,} more"] * (len(lines) > MOST_ROWS)])


def _cost(stretches: Sequence["Stretch"]) -> str:
    """In money where there is a price, and otherwise in tokens."""
    if not stretches:
        return ""
    priced = all(each.usd is not None for each in stretches) and any(each.usd for each in stretches)
    values = [(each.usd or 0) if priced else each.tokens for each in stretches]
    first, last = (f"${value:.4f}" if priced else f"{value:,.0f} tokens" for value in (values[0], values[-1]))
    if len(values) == 1:
        return f"{first} for its one task"
    line = sparks(values, max(values) or 1)
    return f"{line}  {first} a task at first and {last} lately, over {sum(each.tasks for each in stretches):,} tasks"


def sparks(values: Sequence[float | None], top: float) -> str:
    return "".join(" " if each is None else _BARS[round(each / top * (len(_BARS) - 1))] for each in values)
