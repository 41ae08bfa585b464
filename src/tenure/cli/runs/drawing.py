"""How a run's tree looks in a terminal."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import groupby

from tenure.app.result import Result
from tenure.app.traces.past import check_step
from tenure.app.traces.tree import Approval, Call, Child, Incident, Step, Tree, usage_of
from tenure.cli import view
from tenure.cli.terminal import inert, paint
from tenure.core.errors import InputError
from tenure.core.model import Usage
from tenure.core.text import counted, one_line
from tenure.store.journal import RunInfo

# A longer run shows its first and last steps and some notable ones, and sums up the stretches between.
MOST_STEPS, FIRST, LAST, MOST_NOTABLE = 40, 5, 10, 15
MOST_LINES = 12  # of a task or an answer

Node = list[str]  # a line, and the lines that hang from it

_MARKS = {"ok": ("✓", "green"), "denied": ("⊘", "yellow"), "error": ("✗", "red"), "invalid": ("✗", "red")}
_ROUTINE = ("compacted", "spent")
_PLAIN = ("attached", "run_resumed", "assigned", "probed", "delegated")


def span(run: str, given: str, count: int) -> range:
    found = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", given.strip())
    if not found or int(found[1]) > int(found[2] or found[1]):
        raise InputError("--steps takes a step or a range of them, such as 12 or 10-20.")
    check_step(run, int(found[1]), 1, count)
    return range(int(found[1]), int(found[2] or found[1]) + 1)


def run(
    info: RunInfo,
    status: str,
    began: float,
    result: Result,
    tree: Tree,
    children: Sequence[Child],
    chosen: range | None,
    whole: bool,
) -> Iterator[str]:
    settings, parent = info.settings, info.parent
    yield paint(f"run {info.id} · {view.moment(began)} · {settings.mode} · {one_line(settings.workspace, 200)}", "dim")
    if settings.tier:
        yield paint(f"by {settings.agent}, as {settings.tier.title()}", "dim")
    if parent:
        yield paint(f"{'forked from' if parent.through else 'started by'} step {parent.step} of {parent.run}", "dim")
    yield from (paint(f"> {line}", "bold") for line in _lines(info.task, whole))
    shown = chosen or (range(len(tree.steps) + 1) if whole else _worth_showing(tree.steps, children))
    nodes = [*map(_incident, tree.opening), *(_child(child) for child in children if child.parent.step == 0)]
    for is_shown, steps in groupby(tree.steps, lambda step: step.number in shown):
        if is_shown:
            nodes += [
                _step(step, children, whole, result.status == "done" and step is tree.steps[-1]) for step in steps
            ]
        else:
            nodes.append(_folded(list(steps), children))
    yield from _branches(nodes)
    yield from map(inert, _lines(result.output, whole))
    yield from (paint(f"Warning: {warning}", "yellow") for warning in result.warnings)
    counts = f"{counted(len(tree.steps), 'step')}, {counted(sum(len(step.calls) for step in tree.steps), 'call')}"
    idle = f" (and {duration(tree.idle_seconds)} idle)" if tree.idle_seconds else ""
    totals = f"{counts} · {duration(tree.seconds)}{idle} · {view.spend(result.usage)}"
    yield paint(f"{status} · {totals} · session {info.session}", "dim")
    if children:
        yield paint(f"with its children: {view.spend(result.usage + usage_of(children))}", "dim")
    if any(step.number not in shown for step in tree.steps) and not chosen:
        yield paint("Open the folded steps with --steps N-M or --all.", "dim")


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def answer_to(approval: Approval) -> str:
    if approval.answered_at is None:
        return "not answered"
    reason = f": {one_line(approval.reason, 300)}" if approval.reason else ""
    return (
        f"{'approved' if approval.approved else 'denied'} by {approval.by}, {view.moment(approval.answered_at)}{reason}"
    )


def title(call: Call) -> str:
    mark = paint(*_MARKS.get(call.outcome or "", ("?", "yellow")))
    return f"{mark} {call.label} {view.call_title(one_line(call.tool, 64), call.summary)}"


def _lines(text: str, whole: bool) -> list[str]:
    lines = text.strip().replace("\r\n", "\n").split("\n") if text.strip() else []
    if whole:
        return lines
    more = [f"… {counted(len(lines) - MOST_LINES, 'more line')}"] * (len(lines) > MOST_LINES)
    return [line if len(line) <= 500 else f"{line[:500]}…" for line in lines[:MOST_LINES]] + more


def _worth_showing(steps: Sequence[Step], children: Sequence[Child]) -> Container[int]:
    if len(steps) <= MOST_STEPS:
        return range(len(steps) + 1)
    parents = {child.parent.step for child in children}
    notable = [
        step
        for step in steps[FIRST:-LAST]
        if step.number in parents
        or any(each.kind not in _ROUTINE for each in step.incidents)
        or any(call.approvals or call.outcome in ("denied", "unknown") for call in step.calls)
    ]
    return {step.number for step in (*steps[:FIRST], *notable[:MOST_NOTABLE], *steps[-LAST:])}


def _branches(nodes: Sequence[Node]) -> Iterator[str]:
    for place, (head, *rest) in enumerate(nodes, 1):
        twig, stem = ("└─ ", "   ") if place == len(nodes) else ("├─ ", "│  ")
        yield twig + head
        yield from (stem + line for line in rest)


def _step(step: Step, children: Sequence[Child], whole: bool, is_answer: bool) -> Node:
    finish = {None: "no reply", "complete": "", "length": "cut off"}.get(step.finish, step.finish)
    facts = (step.model, step.reason, finish, duration(step.seconds), view.spend(step.usage))
    said = [] if is_answer else _lines(step.text if whole else one_line(step.text, 160), True)
    own = [child for child in children if child.parent.step == step.number]
    nodes = [
        *(_incident(each) for each in step.incidents if not each.after_reply),
        *([[inert(line) for line in said]] if said else []),
        *(_call(call, [child for child in own if child.parent.call == call.id]) for call in step.calls),
        *(_incident(each, whole) for each in step.incidents if each.after_reply),
        *(_child(child) for child in own if not child.parent.call),
    ]
    head = f"{paint(f'step {step.number}', 'bold')} {paint(' · '.join(filter(None, facts)), 'dim')}"
    return [head, *_branches(nodes)]


def _call(call: Call, children: Sequence[Child]) -> Node:
    took = "" if call.seconds is None else duration(call.seconds)
    facts = " · ".join(filter(None, (call.outcome or "no result yet", took, one_line(call.note, 100))))
    asked = [[paint(f"approval {each.id}: {answer_to(each)}", "yellow")] for each in call.approvals]
    return [f"{title(call)}  {paint(facts, 'dim')}", *_branches([*asked, *map(_child, children)])]


def _incident(incident: Incident, whole: bool = False) -> Node:
    if incident.kind in ("checked", "violated"):
        head, _, said = incident.text.partition("\n")
        colour = "green" if head == "check passed" else "red"
        return [paint(one_line(head, 300), colour), *(paint(f"  {line}", "dim") for line in _lines(said, whole))]
    text = one_line(incident.text, 300)
    if incident.kind == "steered":
        return [paint(f"> {text}", "bold")]
    spent = f" · {view.spend(incident.usage)}" if incident.usage else ""
    return [paint(text + spent, "dim" if incident.kind in (*_ROUTINE, *_PLAIN) else "yellow")]


def _child(child: Child) -> Node:
    facts = f"{child.status} · {child.agent} · {child.model} · {duration(child.seconds)} · {view.spend(child.usage)}"
    name = f"{'fork' if child.parent.through else 'run'} {child.run}"
    return [f"{paint(name, 'cyan')} {paint(facts, 'dim')}", *_branches([_child(each) for each in child.children])]


def _folded(steps: Sequence[Step], children: Sequence[Child]) -> Node:
    calls = [call for step in steps for call in step.calls]
    first, last = steps[0].number, steps[-1].number
    tools = Counter(one_line(call.tool, 30) for call in calls).most_common()
    happened: Counter[str] = Counter(call.outcome or "open" for call in calls if call.outcome != "ok")
    happened.update(each.kind.replace("spent", "side call") for step in steps for each in step.incidents)
    happened.update("approval" for call in calls for _ in call.approvals)
    happened.update("child run" for child in children if first <= child.parent.step <= last)
    tallies = [*tools[:5], ("other tools", sum(count for _, count in tools[5:])), *happened.items()]
    used = view.spend(sum((step.usage for step in steps), Usage()))
    name = f"step {first}" if first == last else f"steps {first}-{last}"
    tally = ", ".join(f"{what.replace('_', ' ') if what in happened else what} {n:,}" for what, n in tallies if n)
    head = paint(f"… {name} · {duration(sum(step.seconds for step in steps))} · {used}", "dim")
    return [head, paint(f"  {tally}", "dim")] if tally else [head]
