"""The commands that start a run or carry one on."""

import gc
import sys
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenure.cli import command
from tenure.cli.command import AsJson, ModeOption, open_system, with_system
from tenure.cli.terminal import err, out, out_json, paint
from tenure.core.errors import DatabaseAwayError, InputError
from tenure.core.runs import NOT_THE_USERS

if TYPE_CHECKING:
    from tenure.app.approvals import Answer
    from tenure.app.live import Launched, Surface
    from tenure.app.result import Result
    from tenure.app.system import System

MOST_WAITING = 100

ModelOption = Annotated[str | None, typer.Option("--model", "-m", help="PROVIDER:NAME, or local.")]
SessionOption = Annotated[str | None, typer.Option("--session", metavar="ID", help="Continue this conversation.")]
ContinueOption = Annotated[bool, typer.Option("--continue", "-c", help="Continue this folder's latest conversation.")]
MaxStepsOption = Annotated[int | None, typer.Option("--max-steps", min=1, help="The most replies in one run.")]
AgentOption = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="A specialist, or auto: by charter.")]
SchemaOption = Annotated[Path | None, typer.Option("--schema", metavar="FILE", help="A JSON Schema for the answer.")]
BudgetOption = Annotated[float | None, typer.Option("--budget", metavar="USD", help="The most that a run may cost.")]
TokensOption = Annotated[int | None, typer.Option("--budget-tokens", metavar="N", help="The most tokens in a run.")]
QueueOption = Annotated[bool, typer.Option("--queue", help="Leave the run to a worker, and return at once.")]
AllOption = Annotated[bool, typer.Option("--all", help=f"List more than {MOST_WAITING} that wait.")]
ApprovalId = Annotated[str, typer.Argument(metavar="ID", help="From `tenure approvals`.")]


def run(
    task: Annotated[str, typer.Argument(help="What to do; - reads it from standard input.")],
    session: SessionOption = None,
    latest: ContinueOption = False,
    model: ModelOption = None,
    mode: ModeOption = None,
    file: Annotated[list[Path] | None, typer.Option("--file", "-f", help="Attach text, a PDF or an image.")] = None,
    schema: SchemaOption = None,
    agent: AgentOption = None,
    check: Annotated[list[str] | None, typer.Option(metavar="COMMAND", help="Must pass, given the answer.")] = None,
    check_files: Annotated[list[str] | None, typer.Option(metavar="GLOB", help="What the check relies on.")] = None,
    expect: Annotated[str | None, typer.Option(metavar="TEXT", help="The right answer, to check against.")] = None,
    retries: Annotated[int | None, typer.Option(min=0, max=10, help="After a failed check; by default 2.")] = None,
    max_steps: MaxStepsOption = None,
    budget: BudgetOption = None,
    budget_tokens: TokensOption = None,
    queue: QueueOption = False,
    as_json: AsJson = False,
) -> None:
    """Run a task in the current folder and print the answer."""
    from tenure.app import launch, preparing
    from tenure.app.structured import load_shape

    text = sys.stdin.read(preparing.LONGEST_TASK + 1).removeprefix("\ufeff") if task == "-" else task

    async def work(system: "System") -> int:
        workspace = Path.cwd()
        chosen = chosen_session(system, workspace, session, latest)
        preparing.check_task(system, text, chosen)
        attached, shape = preparing.attach(system, file or ()), load_shape(schema) if schema else None
        terms = None
        if check or check_files or expect is not None or retries is not None:
            from tenure.app.agents.checkfile import terms_from

            terms = terms_from(check, expect, files=check_files, retries=retries)
        who = chosen_agent(system, agent, chosen)
        settings = await preparing.prepare(
            system, workspace, agent=who, task=text, budget=budget, budget_tokens=budget_tokens
        )
        terms = preparing.with_inputs(terms, settings, file or ())
        return await (leave if queue else follow)(
            system,
            as_json,
            lambda surface: launch.start(
                system, surface, text, settings, chosen, attached, shape, terms=terms, queued=queue
            ),
        )

    with_system(work, model=model, mode=mode, max_steps=max_steps)


def resume(
    run: Annotated[str | None, typer.Argument(help="By default, the latest unfinished one.")] = None,
    model: ModelOption = None,
    mode: ModeOption = None,
    max_steps: MaxStepsOption = None,
    budget: BudgetOption = None,
    budget_tokens: TokensOption = None,
    queue: QueueOption = False,
    as_json: AsJson = False,
) -> None:
    """Carry on a run or workflow that was killed, stopped or failed, with its settings unless others are given."""
    from tenure.app import launch, locating, preparing
    from tenure.app.services.workflows import naming

    async def work(system: "System") -> int:
        if flow := naming.to_resume(system, run):
            from tenure.app.services.workflows.control import check_unchanged
            from tenure.cli.workflow.following import Follower

            check_unchanged(model, max_steps)
            follower = Follower(system, as_json, queue)
            return await follower.rerun(flow, system.config.mode if mode else None, budget, budget_tokens)
        chosen = run or locating.latest_unfinished(system).id
        limits: dict[str, Any] = {"max_steps": max_steps, "budget": budget, "budget_tokens": budget_tokens}
        if run and not (model or mode or any(each is not None for each in limits.values())):
            info = system.journal.run(run)
            chosen = locating.outermost(system, info).id if info.status in ("running", "waiting") else run
        change = await preparing.changes(system, model=model, mode=system.config.mode if mode else None, **limits)
        return await (leave if queue else follow)(
            system, as_json, partial(launch.resume, system, run_id=chosen, change=change, queued=queue)
        )

    with_system(work, model=model, mode=mode)


def approve(
    approval: ApprovalId,
    always: Annotated[bool, typer.Option("--always", help="Also save a rule that allows such calls there.")] = False,
    reason: Annotated[str, typer.Option(help="Kept in the journal.")] = "",
    queue: QueueOption = False,
    as_json: AsJson = False,
) -> None:
    """Allow a waiting call, once, and carry its run on."""
    from tenure.app.approvals import Answer

    _answer(approval, Answer(True, reason, always), queue, as_json)


def deny(
    approval: ApprovalId,
    reason: Annotated[str, typer.Option(help="The model is told this.")] = "",
    queue: QueueOption = False,
    as_json: AsJson = False,
) -> None:
    """Refuse a waiting call and carry its run on."""
    from tenure.app.approvals import Answer

    _answer(approval, Answer(False, reason), queue, as_json)


def approvals(everything: AllOption = False, as_json: AsJson = False) -> None:
    """List the calls that wait for an answer."""
    from tenure.app.canvas.plugin import canvases
    from tenure.app.users.approving import waiting_for
    from tenure.cli import view
    from tenure.core.text import one_line

    with open_system() as system:
        found, forms, me = waiting_for(system), canvases(system).awaited(), system.principal.user
    if as_json:
        shown = ((each, {"run": each.run.id, "workspace": each.run.settings.workspace}) for each in found)
        out_json([{**vars(e.request), **run, "owner": e.owner, "may_approve": e.may_approve} for e, run in shown])
        return
    for each in found if everything else found[:MOST_WAITING]:
        info, request = each.run, each.request
        where = f"in {info.settings.workspace}" if each.owner == me else f"for {each.owner}"
        out(paint(f"{view.moment(info.updated)} {where}: {one_line(info.task)}", "dim"))
        out(f"{view.question(request)}\n{view.how_to_answer(request)}\n")
    if len(found) > MOST_WAITING and not everything:
        out(f"These are the oldest {MOST_WAITING} of {len(found):,}. --all lists the rest too.")
    for form in forms if everything else forms[:MOST_WAITING]:
        title = paint(one_line(form.title), "bold")
        out(f"{paint('?', 'yellow')} The form {title}, since {view.moment(form.since)}\n{view.how_to_submit(form)}\n")
    if not (found or forms):
        out("Nothing is waiting.")


def chosen_session(system: "System", workspace: Path, session: str | None, latest: bool) -> str | None:
    if not latest:
        return session
    if session:
        raise InputError("Give --session or --continue, not both.")
    if found := system.journal.runs(workspace=str(workspace), without=NOT_THE_USERS, joined=True, limit=1):
        return found[0].session
    raise InputError("There is no conversation in this folder to continue.")


def chosen_agent(system: "System", agent: str | None, session: str | None) -> str | None:
    """A conversation goes on with the agent that it had."""
    from tenure.app.locating import agent_of

    return agent_of(system, session) if session and not agent else agent


def exit_code(result: "Result") -> int:
    if result.stop_reason == "interrupted":
        return command.INTERRUPTED
    return {"done": 0, "waiting": command.WAITING, "stopped": command.STOPPED}.get(result.status, command.FAILED)


def _answer(approval: str, answer: "Answer", queue: bool, as_json: bool) -> None:
    from tenure.app import launch
    from tenure.app.approvals import run_of
    from tenure.app.services.workflows import naming
    from tenure.app.users import approving

    async def work(system: "System") -> int:
        if (owner := approving.owner_of(system, approval)) != system.principal.user:
            return await _answer_for(system, owner, approval, answer, as_json)
        if not queue and (flow := naming.behind(system, run_of(approval))):
            from tenure.cli.workflow.following import Follower

            return await Follower(system, as_json).answer(flow, approval, answer)
        begin = partial(launch.answer, system, approval=approval, given=answer, queued=queue)
        return await (leave if queue else follow)(system, as_json, begin)

    with_system(work)


async def _answer_for(system: "System", owner: str, approval: str, answer: "Answer", as_json: bool) -> int:
    """Another user's request. What their run does next is not for its approver to see."""
    from tenure.app.approvals import run_of
    from tenure.app.live import Surface
    from tenure.app.services.working import warning
    from tenure.app.users import approving

    await approving.answer(system, Surface(), approval, answer)
    said = f"{'Approved' if answer.approved else 'Denied'}. {owner}'s run is queued."
    out_json({"run": run_of(approval), "owner": owner, "status": "queued"}) if as_json else out(said)
    if missing := warning(system):
        err(paint(missing, "yellow"))
    return 0


async def leave(system: "System", as_json: bool, begin: Callable[["Surface"], Awaitable["Launched"]]) -> int:
    """Like `follow`, for a run that is queued."""
    from tenure.app.live import Surface
    from tenure.app.services.working import warning

    result = await (await begin(Surface())).done
    said = f"Run {result.run} is queued. `tenure runs show {result.run}` shows how it goes."
    out_json({**vars(result), "status": "queued"}) if as_json else out(said)
    if missing := warning(system):
        err(paint(missing, "yellow"))
    return 0


async def follow(system: "System", as_json: bool, begin: Callable[["Surface"], Awaitable["Launched"]]) -> int:
    from tenure.cli import view
    from tenure.cli.front import open_front, see_through

    async with open_front(system, as_json, {}) as front:
        async with front.suspended():
            launched = await begin(front.surface)
        gc.freeze()  # what was imported stays, so spare the collector a look at it
        try:
            _, result = await see_through(system, front, launched)
        except DatabaseAwayError as error:
            raise DatabaseAwayError(f"{error} Then go on with: tenure resume {launched.run.context.run}") from None
        for line in view.closing(result):
            front.say(line)
    return exit_code(result)
