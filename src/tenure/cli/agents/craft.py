"""The commands that show what an agent has learned, and put its proposals to its owner."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli import judgements, view
from tenure.cli.agents.records import sparks
from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import announce, inert, out, out_json, paint
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.learning.portfolio import Edition, Point, Portfolio
    from tenure.learning.candidates import Judgement

DIFF_LINES = 20
FAILURES = 3


def craft(
    name: str,
    full: Annotated[bool, typer.Option("--full", help="Whole diffs, and every case behind a change.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show how an agent's skills have changed, on what evidence, and how its success and cost have gone."""
    from tenure.app.learning.portfolio import portfolio
    from tenure.app.skills import agent_named

    with open_system() as system:
        found = portfolio(system, agent_named(system, name))
    out_json(found) if as_json else out("\n".join(_story(found, full)))


def proposals(
    name: str,
    accept: Annotated[str | None, typer.Option(metavar="ID", help="Make this change.")] = None,
    reject: Annotated[str | None, typer.Option(metavar="ID", help="Refuse this one for good.")] = None,
    why: Annotated[str, typer.Option(metavar="TEXT", help="With --reject: the agent learns from it.")] = "",
    as_json: AsJson = False,
) -> None:
    """List the changes to skills that wait for you, or answer one."""
    from tenure.app.learning import verdicts
    from tenure.app.skills import agent_named

    if accept and reject:
        raise InputError("Give --accept or --reject, not both.")
    with open_system() as system:
        agent = agent_named(system, name)
        if accept or reject:
            done = (
                verdicts.accept(system, agent, accept) if accept else verdicts.decline(system, agent, reject or "", why)
            )
            out_json(done) if as_json else out(f"{inert(', '.join(done.after))}: {judgements.state(done)}.")
            return
        waiting = verdicts.proposals(system, agent)
    if as_json:
        out_json(waiting)
        return
    for each in waiting:
        shared = [skill for skill, base in each.before.items() if base and base.shelf == "user" and each.home == "own"]
        notes = [f"  This changes your own {' and '.join(shared)}, for every agent."] * bool(shared)
        notes += ["  It was drawn from untrusted content. Read it with care."] * each.tainted
        out("\n".join([*_candidate(each), *(paint(note, "yellow") for note in notes), *judgements.diff(each.diff), ""]))
    out(f"Answer with: tenure agents proposals {agent} --accept ID, or --reject ID" if waiting else "Nothing waits.")


def publish(
    name: str,
    skill: str,
    to: Annotated[str | None, typer.Option(metavar="AGENT", help="By default, your own skills.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a skill of that name. Its versions stay.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Copy a specialist's proven skill to your own skills, or to another specialist."""
    from tenure.app.learning import by_hand
    from tenure.app.skills import agent_named

    with open_system() as system:
        made = by_hand.publish(system, name, skill, to, overwrite=replace)
        receiver = agent_named(system, to)
    whose = f" --agent {receiver}" if to else ""
    warning = f"Its lessons may quote private work. Read it: tenure skills show {made.name}{whose}"
    if as_json:
        out_json({"name": made.name, "version": made.version, "to": receiver, "warning": warning})
        return
    out(inert(f"Published {made.name} to {receiver if to else 'your own skills'}, as version {made.version}."))
    announce(warning)


def _story(found: "Portfolio", full: bool) -> Iterator[str]:
    from tenure.learning.candidates import Judgement

    yield paint(found.agent, "bold")
    yield from _curves(found.curve)
    yield from ["", paint("Lessons in use", "bold")] * bool(found.lessons)
    for lesson in found.lessons:
        shared = f", with {lesson.together - 1} more tried together" * (lesson.together > 1)
        source = f"; from {', '.join(lesson.cases[: None if full else FAILURES])}" * bool(lesson.cases)
        yield inert(f"  {lesson.skill}: {lesson.text}")
        yield paint(f"    Helped {lesson.helped} and hurt {lesson.hurt}{shared}{source}", "dim")
    by_id = {each.id: each for each in found.candidates}
    told = {each.trial for each in found.versions}
    entries: list[Edition | Judgement] = [*found.versions, *(each for each in found.candidates if each.id not in told)]
    for entry in sorted(entries, key=lambda each: each.created):
        yield ""
        if isinstance(entry, Judgement):
            judgement: Judgement | None = entry
            yield from _candidate(entry)
        else:
            judgement = by_id.pop(entry.trial, None)
            yield from _edition(entry, judgement)
        failures = found.failures[judgement.id] if judgement else ()
        for each in failures if full else failures[:FAILURES]:
            yield paint(
                f"  Case {each.case}: {one_line(each.task, 60)}{each.cause and ' → '}{one_line(each.cause)}", "dim"
            )
        yield from judgements.diff(entry.diff, None if full else DIFF_LINES)
    if not entries:
        yield "It has no skills of its own yet, and has tried none."


def _edition(edition: "Edition", judgement: "Judgement | None") -> Iterator[str]:
    facts = [edition.note, f"by {edition.author}", view.moment(edition.created), "in use" * edition.in_use]
    state = judgements.state(judgement) if judgement else "on probation" * (edition.state == "probation")
    title = paint(f"{edition.skill} v{edition.version}", "bold")
    yield f"{title}  {state}{state and '  '}{paint(', '.join(filter(None, facts)), 'dim')}"
    if judgement:
        yield from _grounds(judgement)
    if edition.passed or edition.failed:
        yield f"  Live: {edition.passed} passed, {edition.failed} failed"


def _candidate(judgement: "Judgement") -> Iterator[str]:
    facts = f"{judgement.kind}, by {judgement.author}, {view.moment(judgement.created)}"
    title = paint(f"{judgement.id} {', '.join(judgement.after)}", "bold")
    yield f"{title}  {judgements.state(judgement)}  {paint(facts, 'dim')}"
    yield from _grounds(judgement)


def _grounds(judgement: "Judgement") -> Iterator[str]:
    if judgement.why:
        yield inert(f"  Why: {one_line(judgement.why, 400)}")
    yield f"  Trial: {judgements.evidence(judgement)}"
    yield from judgements.reason(judgement)


def _curves(points: Sequence["Point"]) -> Iterator[str]:
    if not points:
        return
    rates = [each.success for each in points if each.success is not None]
    yield f"Over {sum(each.tasks for each in points)} tasks, oldest first:"
    if rates:
        yield f"  Success  {sparks([each.success for each in points], 1)}  {rates[0]:.0%} → {rates[-1]:.0%}"
    tokens, first, last = [each.tokens for each in points], points[0], points[-1]
    money = f", ${first.usd:.4f} → ${last.usd:.4f}" if first.usd and last.usd is not None else ""
    line = sparks(tokens, max(tokens) or 1)
    yield f"  Cost     {line}  {first.tokens:,.0f} → {last.tokens:,.0f} tokens a task{money}"
