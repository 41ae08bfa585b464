"""`tenure usage`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, open_system
from tenure.cli.terminal import out, out_json, paint, table

if TYPE_CHECKING:
    from tenure.store.spending import Line


class By(StrEnum):
    MODEL = "model"
    DAY = "day"
    AGENT = "agent"
    RUN = "run"
    USER = "user"


def usage(
    days: Annotated[int, typer.Option(min=1, max=36_500, help="How many days back, today (UTC) included.")] = 30,
    by: Annotated[By, typer.Option(case_sensitive=False, help="What each row is.")] = By.MODEL,
    as_json: AsJson = False,
) -> None:
    """Show spend, cache hits and what is left of each budget."""
    from tenure.app.usage import statement

    with open_system() as system:
        found = statement(system, days, by.value, everyone=by is By.USER)
    if as_json:
        out_json(found.as_json())
        return
    since, lines, total = found.since, found.lines, found.total
    header = [by.capitalize(), "Calls", "Tokens in", "Cache hits", "Tokens out", "Cost"]
    out(table(header, map(_row, [*lines, total])) if lines else f"No model was called since {since}.")
    if total.unpriced_calls:
        out(
            paint(
                f"{total.unpriced_calls:,} calls have no known price. Set one under `models` in config.yaml.", "yellow"
            )
        )
    for budget, used in found.budgets:
        out(f"Budget ({budget.name}): {budget.describe(used)} used of {budget.describe(budget.limit)}")


def _row(line: "Line") -> list[str]:
    from tenure.app.usage import hit_rate

    used = line.usage
    cost = (
        "unknown"
        if line.unpriced_calls == used.model_calls
        else f"${used.cost_usd:.4f}{' + ?' * bool(line.unpriced_calls)}"
    )
    return [
        line.key,
        f"{used.model_calls:,}",
        f"{used.input_tokens:,}",
        f"{hit_rate(line):.0%}",
        f"{used.output_tokens:,}",
        cost,
    ]
