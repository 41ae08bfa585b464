"""How an explanation, a replay and a request look in a terminal."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from tenure.app.traces.tree import Call
from tenure.app.traces.why import Said, Why
from tenure.cli import view
from tenure.cli.runs.drawing import answer_to, title
from tenure.cli.terminal import inert, paint
from tenure.core.events import Cited
from tenure.core.text import counted, one_line

if TYPE_CHECKING:
    from tenure.app.traces.replay import Difference, Replay

MOST_SEEN = 8
MOST_DIFFERENCES = 30


def why(run: str, found: Sequence[Why], cites: Sequence[Cited]) -> str:
    if not found:
        return _block(f"Run {run} did no more than read. For any one step: tenure runs why {run} STEP", _cited(cites))
    blocks = []
    for each in found:
        head = title(each.call) if each.call else paint(f"step {each.step}: a reply without calls", "bold")
        blocks.append(_block(head, _rows(each)))
    return "\n\n".join(blocks)


def _block(head: str, rows: Iterable[tuple[str, str]]) -> str:
    lines = (f"  {paint(label.ljust(10), 'dim')} {inert(one_line(text, 400))}" for label, text in rows)
    return "\n".join([head, *lines])


def _cited(cites: Sequence[Cited]) -> list[tuple[str, str]]:
    return [(each.kind.capitalize(), f"{each.name}, version {each.version}") for each in cites]


def replay(found: "Replay") -> str:
    lines = [*_listed(found.divergences, "", "red"), *_listed(found.notes, "note: ", "dim")]
    verdict = "replays clean" if found.ok else f"has {counted(len(found.divergences), 'divergence')}"
    checked = f"{counted(found.steps, 'step')} and {counted(found.calls, 'call')} checked"
    return "\n".join([*lines, f"Run {found.run} {verdict}: {checked}."])


def request(body: object) -> str:
    """Still JSON: a character that a terminal would obey stays an escape."""
    text = json.dumps(body, indent=2, ensure_ascii=False)
    return text if inert(text) == text else json.dumps(body, indent=2).replace("\x7f", "\\u007f")


def _listed(differences: Sequence["Difference"], prefix: str, style: str) -> Iterator[str]:
    for each in differences[:MOST_DIFFERENCES]:
        place = each.kind if each.step is None else f"step {each.step}, {each.kind}"
        excuse = f" Not a divergence: {each.excuse}." if each.excuse else ""
        yield paint(one_line(f"{prefix}{place}: {each.text}{excuse}", 600), style)
    if len(differences) > MOST_DIFFERENCES:
        yield paint(f"… {len(differences) - MOST_DIFFERENCES:,} more; --json has them all.", style)


def _rows(each: Why) -> Iterator[tuple[str, str]]:
    yield "Task", _said(each.task)
    if each.message != each.task:
        yield "Steered", _said(each.message)
    for seen in each.seen[:MOST_SEEN]:
        yield "Had seen", f"{one_line(seen.source)}{' (untrusted)' * seen.untrusted}: {one_line(seen.excerpt, 160)}"
    if len(each.seen) > MOST_SEEN:
        yield "Had seen", f"… and {len(each.seen) - MOST_SEEN} more"
    yield "Model", f"{each.model}, {view.moment(each.at)}"
    yield from ((label, text) for label, text in (("Thought", each.thinking), ("Said", each.said)) if text.strip())
    yield "Prompt", ", ".join(f"{section.name} {section.digest}" for section in each.sections)
    yield from _cited(each.cites)
    yield "Taint", each.taint or "none"
    yield "Mode", each.mode
    if each.call:
        yield from _gate(each.call)
    yield from (("Verdict", text) for text in each.verdicts)


def _gate(call: Call) -> Iterator[tuple[str, str]]:
    yield "Arguments", call.arguments
    if call.effect:
        yield "Effect", call.effect
    for approval in call.approvals:
        role = f" Needs the role {approval.role}." if approval.role else ""
        yield "Asked by", f"{approval.rule or 'the policy'}: {approval.question}{role}"
        yield "Answer", answer_to(approval)
    if call.rule:
        yield "Denied by" if call.outcome == "denied" else "Allowed by", call.rule
    yield "Outcome", ": ".join(filter(None, (call.outcome or "no result yet", call.note)))


def _said(said: Said) -> str:
    return f"{one_line(said.text, 300)} ({view.moment(said.at)}, run {said.run})"
