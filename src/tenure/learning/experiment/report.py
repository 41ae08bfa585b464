"""An experiment's report: one HTML file, with no script, that asks nothing of any host."""

import tomllib
from collections.abc import Iterable, Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from tenure.core.model import Usage
from tenure.learning.experiment import charts, intervals
from tenure.learning.experiment.design import ARMS, tokens_of
from tenure.learning.experiment.findings import ArmFindings, Findings
from tenure.learning.experiment.intervals import Estimate
from tenure.learning.experiment.markup import tag
from tenure.learning.experiment.verdict import direction, harm, percent, points, span, verdict

_TITLES = {arm.name: arm.title for arm in ARMS}
_NOTHING = "\N{EN DASH}"

Cell = Element | str


def report(found: Findings) -> str:
    words = tomllib.loads(_resource("report.toml"))
    parts = {
        "curves": _curves,
        "accuracy": _accuracy,
        "differences": _differences,
        "cost": _cost,
        "changes": _changes,
    }
    sections = [
        tag("section", tag("h2", words[name]["title"]), tag("p", words[name]["text"].format(found=found)), *part(found))
        for name, part in parts.items()
        if found.reached
    ]
    method = tag("section", tag("h2", "Method"), *(tag("p", each) for each in words["method"]))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content="default-src 'none'; style-src 'unsafe-inline'"),
        tag("title", f"Tenure experiment: {found.plan.model}"),
        tag("style", _resource("report.css")),
    )
    body = tag("body", tag("main", _header(found, words["question"]), *sections, method))
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', method='html')}\n"


def money(usd: float | None) -> str:
    return "unknown" if usd is None else f"${usd:,.4f}" if 0 < usd < 1 else f"${usd:,.2f}"


def _header(found: Findings, question: str) -> Element:
    plan, said = found.plan, verdict(found)
    budget = f"{plan.tokens:,} tokens" + ("" if plan.usd is None else f" and {money(plan.usd)}")
    facts = {
        "Model": plan.model,
        "Families": ", ".join(plan.families) + (" (small tasks)" if plan.size == "small" else ""),
        "Stream": f"{plan.tasks} tasks, learning after every {plan.learn_every}",
        "Seeds": str(plan.seeds),
        "Budget for each arm and seed": budget,
        "Spent in all": f"{tokens_of(found.spent):,} tokens; cost {money(found.spent.cost_usd)}",
    }
    cautions = [tag("ul", *(tag("li", each) for each in said.cautions))] if said.cautions else []
    return tag(
        "header",
        tag("p", "Tenure experiment", class_="kicker"),
        tag("h1", question),
        tag("div", tag("h2", said.headline), tag("p", said.detail), *cautions, class_="verdict"),
        tag("dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in facts.items())),
    )


def _curves(found: Findings) -> list[Element]:
    return [tag("div", *(charts.accuracy_curve(arm, found.arms) for arm in found.arms), class_="charts")]


def _accuracy(found: Findings) -> list[Element]:
    families = list(found.arms[0].final_by_family)
    rows: list[list[Cell]] = [
        [
            _name(arm),
            _rate(arm.final),
            *(_rate(arm.final_by_family[family]) for family in families),
            _rate(arm.accuracy),
            ", ".join(map(percent, arm.final_by_seed)),
        ]
        for arm in found.arms
    ]
    return [_table(["Arm", "All families", *families, "Whole stream", "Final, by seed"], rows)]


def _differences(found: Findings) -> list[Element]:
    ends = (end or 0 for each in found.comparisons for end in (each.final.low, each.final.value, each.final.high))
    reach = max(0.1, *map(abs, ends))
    rows = []
    for each in found.comparisons:
        reading = {1: "Yes", -1: "No, it does worse", 0: "No difference was shown"}[direction(each.final)]
        pair = f"{_TITLES[each.first]} minus {_TITLES[each.second].lower()}"
        overall = f"Whole stream: {points(each.overall.value)} ({span(each.overall, signed=True)})"
        rows.append(
            tag(
                "li",
                tag("div", tag("b", each.question), tag("small", pair)),
                charts.whisker(each.final, reach),
                _figure(f"{points(each.final.value)} points", span(each.final, signed=True)),
                _figure(reading, overall),
                class_=each.first if direction(each.final) else "baseline",
            )
        )
    return [tag("ol", *rows, class_="differences")]


def _cost(found: Findings) -> list[Element]:
    def cell(usage: Usage, tasks: int = 1) -> Element:
        price = money(None if usage.cost_usd is None else usage.cost_usd / tasks)
        return _figure(f"{tokens_of(usage) / tasks:,.0f}", price if found.spent.cost_usd else "")

    rows: list[list[Cell]] = [
        [
            _name(arm),
            cell(arm.working),
            cell(arm.learning),
            cell(arm.working + arm.learning),
            cell(arm.working + arm.learning, arm.tasks),
            percent(arm.without_model),
        ]
        for arm in found.arms
    ]
    return [
        _table(["Arm", "Tasks", "Learning and trials", "In all", "Per task", "Passed with no model call"], rows),
        tag("h3", "Tokens per task, without learning and trials"),
        tag("div", *(charts.token_curve(arm, found.arms) for arm in found.arms), class_="charts"),
    ]


def _changes(found: Findings) -> list[Element]:
    learners = [arm for arm, design in zip(found.arms, ARMS, strict=True) if design.learns]
    rows: list[list[Cell]] = [
        [
            _name(arm),
            *map(str, (arm.rounds, arm.changes.tried, arm.changes.kept)),
            harm(arm.changes),
            str(arm.changes.clearly_harmful) if arm.changes.retested else _NOTHING,
        ]
        for arm in learners
    ]
    table = _table(["Arm", "Rounds", "Tried", "Kept", "Harmful", "Clearly harmful"], rows)
    each_kept: list[list[Cell]] = [
        [
            _figure(each.summary, f"{_TITLES[each.arm]}: {each.agent}, seed {each.seed}, after task {each.at}"),
            *map(str, (each.cases, each.gained, each.lost)),
            _effect(each.cases, each.gained, each.lost),
        ]
        for each in found.retests
    ]
    listing = _table(["Change", "Held-out cases", "Gained", "Lost", "Effect"], each_kept, "kept")
    return [table, tag("details", tag("summary", "Every kept change"), listing)] if each_kept else [table]


def _effect(cases: int, gained: int, lost: int) -> str:
    if not cases:
        return "not retested"
    if lost > gained:
        return "clearly harmful" if intervals.clearly_worse(gained, lost) else "harmful"
    return "helpful" if gained > lost else "none"


def _table(header: Sequence[str], rows: Iterable[Sequence[Cell]], style: str = "") -> Element:
    top = tag("thead", tag("tr", *(tag("th", each, scope="col") for each in header)))
    body = (tag("tr", tag("th", first, scope="row"), *(tag("td", each) for each in rest)) for first, *rest in rows)
    return tag("div", tag("table", top, tag("tbody", *body)), class_=f"table {style}".strip(), tabindex="0")


def _name(arm: ArmFindings) -> Element:
    return tag("span", arm.title, class_=f"arm {arm.name}")


def _rate(estimate: Estimate) -> Element:
    return _figure(percent(estimate.value), "" if estimate.low is None else span(estimate))


def _figure(main: str, aside: str) -> Element:
    return tag("div", main, *([tag("small", aside)] if aside else []))


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
