"""How events and results look in a terminal."""

import datetime
import json
import time
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from tenure.cli.terminal import inert, paint
from tenure.core.effects import Effect
from tenure.core.events import (
    ApprovalAnswered,
    ApprovalRequested,
    CallFinished,
    Checked,
    Compacted,
    CompactionFailed,
    Event,
    FailedOver,
    Intervened,
    Steered,
    TierChanged,
    Violated,
)
from tenure.core.model import Usage
from tenure.core.progress import FromChild, Notice, Progress, Retrying
from tenure.core.runs import ASSISTANT
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.result import Result
    from tenure.store.canvas import OpenForm

MOST_DIFF_LINES = 40
MOST_OUTPUT_LINES = 5

_MARKS = {"ok": ("✓", "green"), "denied": ("⊘", "yellow"), "skipped": ("-", "dim"), "unknown": ("?", "yellow")}
_BOXES = {"todo": ("☐", "dim"), "doing": ("▸", "cyan"), "done": ("☑", "green")}


def describe(event: Event | Progress) -> str | None:
    """The lines that an event leaves on the screen, if any."""
    match event:
        case CallFinished():
            return _call(event)
        case Retrying():
            return paint(f"{event.reason} Retry {event.attempt} in {event.wait_seconds:.1f} s.", "yellow")
        case Notice():
            return paint(event.text, "yellow")
        case FailedOver():
            return paint(f"Switching to {event.successor}. {event.reason}", "yellow")
        case Compacted(method="collapse" | "summarise"):
            return paint(f"Older steps were {'summarised' if event.summary else 'collapsed'} to make room.", "dim")
        case CompactionFailed():
            return paint(f"Could not summarise older steps. {event.reason}", "yellow")
        case ApprovalAnswered():
            return paint(f"    {'Approved' if event.approved else 'Denied'} by {event.by}.", "dim")
    return _of_agents(event)


def _of_agents(event: Event | Progress) -> str | None:
    match event:
        case FromChild(event=inner) if lines := describe(inner):
            return f"  {paint(event.agent, 'cyan')} {lines.partition(chr(10))[0].strip()}"
        case Steered(sender=sender) if sender:
            return paint(one_line(event.text.partition("\n")[0] if event.final else event.text, 160), "dim")
        case Checked(passed=True):
            return paint("The check passed.", "green")
        case Checked():
            return paint(
                f"The check {'could not be run' if event.fault else 'failed'}. {one_line(event.output, 160)}", "yellow"
            )
        case Intervened(on="prompt", verdict="deny"):
            return paint(f"Your message was refused by {event.by}: {event.text}", "red")
        case Violated():
            return paint(f"Violation ({event.severity}): {event.rule}", "red")
        case TierChanged():
            return paint(f"{event.agent} is now {event.tier.capitalize()}: {event.why}", "cyan")
    return None


def call_title(tool: str, summary: str) -> str:
    return f"{paint(tool, 'bold')} {inert(one_line(summary, 100))}".rstrip()


def question(request: ApprovalRequested) -> str:
    """All of the diff or the command, however long: an approval covers exactly this."""
    repeated = request.preview.startswith(request.summary.removesuffix("…")[:20])
    asker = f"{paint(request.agent, 'cyan')} " * (request.agent != ASSISTANT)
    lines = [f"{paint('?', 'yellow')} {asker}{call_title(request.tool, '' if repeated else request.summary)}"]
    body = request.preview or json.dumps(request.arguments, indent=2, ensure_ascii=False)
    lines += _indented(painted_diff(body) if body.startswith("--- ") else map(inert, body.rstrip("\n").split("\n")))
    lines += _indented(paint(f"Danger: {danger}", "red") for danger in request.dangers)
    terms = [f"{'Asking' if request.effect is Effect.NONE else request.effect.capitalize()}: {request.reason}"]
    if request.role:
        terms.append(f"Needs the role {request.role}.")
    if request.expires:
        terms.append(f"{'Expires' if request.expires > time.time() else 'Expired'} {moment(request.expires)}.")
    return "\n".join([*lines, *_indented([paint(" ".join(terms), "dim")])])


def choices(request: ApprovalRequested) -> str:
    always = f" · {paint('a', 'bold')}lways allow {inert(', '.join(request.always))} here" if request.always else ""
    return f"{paint('y', 'bold')}es · {paint('n', 'bold')}o{always} · or say what to do instead"


def how_to_answer(request: ApprovalRequested) -> str:
    return f"  tenure approve {request.id}\n  tenure deny {request.id} --reason TEXT"


def how_to_submit(form: "OpenForm") -> str:
    return (
        f"  tenure canvas show {form.session} {form.id}\n  tenure canvas submit {form.session} {form.id} NAME=VALUE..."
    )


def outcome(result: "Result", resume: str) -> list[str]:
    """What to say after the answer, or in place of one. `resume` is the command that would carry the run on."""
    lines = [paint(f"Warning: {warning}", "yellow") for warning in result.warnings]
    lines += [inert(result.changes)] * bool(result.changes)
    for request in result.approvals:
        lines += [question(request), paint("Waiting for approval:", "yellow"), how_to_answer(request)]
    for form in result.forms:
        lines += [paint(f"Waiting for the form {one_line(form.title)}:", "yellow"), how_to_submit(form)]
    if result.error:
        lines.append(paint(result.error, "red" if result.status == "failed" else "yellow"))
        lines.append(paint(f"To carry on: {resume}", "dim"))
    return lines


def closing(result: "Result") -> list[str]:
    """The last lines of a command that followed one run."""
    totals = paint(f"run {result.run} · session {result.session} · {spend(result.usage)}", "dim")
    return [*outcome(result, f"tenure resume {result.run}"), totals]


def spend(usage: Usage) -> str:
    cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
    cost = "price unknown" if usage.cost_usd is None else f"${usage.cost_usd:.{4 if 0 < usage.cost_usd < 1 else 2}f}"
    return f"{usage.input_tokens:,} in{cached}, {usage.output_tokens:,} out · {cost}"


def moment(unix_time: float) -> str:
    return f"{datetime.datetime.fromtimestamp(unix_time):%F %R}"


def task_list(tasks: Iterable[Mapping[str, Any]]) -> list[str]:
    return [
        f"{paint(*_BOXES.get(task.get('status', ''), _BOXES['todo']))} {inert(str(task.get('text')))}" for task in tasks
    ]


def _call(event: CallFinished) -> str:
    display = event.display
    note = display.get("note") or ("" if event.outcome == "ok" else event.text.partition("\n")[0])
    summary = "" if "tasks" in display else event.summary
    line = f"{paint(*_MARKS.get(event.outcome, ('✗', 'red')))} {call_title(event.tool, summary)}"
    details = task_list(display.get("tasks", ()))
    details += inert(str(display.get("rendering", ""))).splitlines()[1:]  # its title is the note
    diff = painted_diff(str(display.get("diff", "")))[2:]
    details += diff[:MOST_DIFF_LINES]
    if len(diff) > MOST_DIFF_LINES:
        details.append(paint(f"… {len(diff) - MOST_DIFF_LINES} more lines", "dim"))
    details += [paint(each[:200], "dim") for each in str(display.get("output", "")).splitlines()[-MOST_OUTPUT_LINES:]]
    return "\n".join([f"{line}  {paint(one_line(str(note), 160), 'dim')}" if note else line, *_indented(details)])


def painted_diff(text: str) -> list[str]:
    styles = {"+": "green", "-": "red", "@": "cyan"}
    lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
    return [paint(line, styles.get(line[:1], "dim") if index > 1 else "bold") for index, line in enumerate(lines)]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]
