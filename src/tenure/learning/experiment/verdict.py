"""The findings in plain words, for the terminal and the report alike."""

from dataclasses import dataclass
from typing import Literal

from tenure.learning.experiment.findings import ArmFindings, Changes, Findings
from tenure.learning.experiment.intervals import Estimate

FEW_SEEDS = 5
FLOOR = 0.05  # an accuracy this near to 0 or 1 leaves the arms no room to differ
SCRIPTED = "custom:scripted"  # the testing kit's model

Outcome = Literal["specialists", "generalist", "no_difference", "no_result"]
_HEADLINES: dict[Outcome, str] = {
    "specialists": "Persistent specialists did better than the learning generalist",
    "generalist": "The learning generalist did better than persistent specialists",
    "no_difference": "No difference was shown between persistent specialists and the learning generalist",
    "no_result": "There is no result yet",
}


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    headline: str
    detail: str
    cautions: list[str]


def verdict(found: Findings) -> Verdict:
    if not found.reached:
        return Verdict("no_result", _HEADLINES["no_result"], "No task has been done by every arm.", [])
    main, arms = found.comparisons[0], {arm.name: arm for arm in found.arms}
    outcomes: dict[int, Outcome] = {1: "specialists", -1: "generalist", 0: "no_difference"}
    outcome = outcomes[direction(main.final)]
    interval = "" if main.final.low is None else f" (95% interval: {span(main.final, signed=True)})"
    detail = (
        f"On the last third of the stream, persistent specialists passed {percent(arms[main.first].final.value)} of "
        f"tasks and the generalist {percent(arms[main.second].final.value)}: a difference of "
        f"{points(main.final.value)} points{interval}."
    )
    return Verdict(outcome, _HEADLINES[outcome], detail, _cautions(found))


def direction(difference: Estimate) -> int:
    """0 unless the interval leaves out zero."""
    return ((difference.low or 0) > 0) - ((difference.high or 0) < 0)


def percent(value: float) -> str:
    return f"{value:.0%}"


def points(value: float) -> str:
    return f"{round(value * 100):+}".replace("-", "\N{MINUS SIGN}") if round(value * 100) else "0"


def span(estimate: Estimate, *, signed: bool = False) -> str:
    if estimate.low is None or estimate.high is None:
        return "no interval"
    if signed:
        return f"{points(estimate.low)} to {points(estimate.high)}"
    return f"{estimate.low * 100:.0f} to {percent(estimate.high)}"


def harm(changes: Changes) -> str:
    if not changes.kept:
        return "no changes were kept"
    if not (share := changes.harmful_share):
        return "none was retested"
    return f"{changes.harmful} of {changes.retested}: {percent(share.value)} ({span(share)})"


def _cautions(found: Findings) -> list[str]:
    plan, accuracies = found.plan, [arm.final.value for arm in found.arms]
    said = {
        "The model was scripted. This shows the mechanism, and is no evidence for or against the hypothesis.": (
            plan.model == SCRIPTED
        ),
        "This model is shown no charter or lesson unless `tool_calls` is set, so only a script could help it.": (
            plan.guided
        ),
        f"It has done {found.reached} of {plan.tasks} tasks, and every arm is counted up to that point.": (
            found.reached < plan.tasks
        ),
        "One seed cannot show how much runs differ, so there are no intervals and no difference can be shown.": (
            plan.seeds == 1
        ),
        f"With only {plan.seeds} seeds the intervals are wide, and only a large difference can be shown.": (
            1 < plan.seeds < FEW_SEEDS
        ),
        "Every arm failed all or nearly all of the last third. Tasks this hard cannot tell the arms apart.": (
            max(accuracies) <= FLOOR
        ),
        "Every arm passed all or nearly all of the last third. Tasks this easy cannot tell the arms apart.": (
            min(accuracies) >= 1 - FLOOR
        ),
        "No changes were kept, so nothing was learned, and no difference here comes from learning.": (
            not any(arm.changes.kept for arm in found.arms)
        ),
    }
    return [text for text, holds in said.items() if holds] + [text for arm in found.arms for text in _shortfalls(arm)]


def _shortfalls(arm: ArmFindings) -> list[str]:
    untested = arm.changes.kept - arm.changes.retested
    said = {
        f"the budget ran out for {arm.unpaid} of {arm.tasks} tasks, which count as failed": arm.unpaid,
        f"the model's server rejected {arm.rejected} of {arm.tasks} tasks, which count as failed": arm.rejected,
        f"the budget cut {arm.rounds_cut_short} of {arm.rounds} rounds of learning short": arm.rounds_cut_short,
        f"{untested} of {arm.changes.kept} kept changes could not be retested": untested,
    }
    return [f"{arm.title}: {text}." for text, holds in said.items() if holds]
