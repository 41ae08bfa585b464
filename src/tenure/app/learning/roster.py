"""A specialist at a glance: its standing, how its work has gone, and what waits for its owner."""

from dataclasses import dataclass

from tenure.agents.position import Specialist
from tenure.app.agents.personnel import Summary, summary
from tenure.app.agents.scoring import reviews_of
from tenure.app.learning import portfolio, verdicts
from tenure.app.system import System


@dataclass(frozen=True, kw_only=True)
class Line(Summary):
    curve: tuple[portfolio.Point, ...]  # oldest first
    violations: int
    reviews: int  # that wait
    proposals: int


def line(system: System, specialist: Specialist) -> Line:
    """Blocks."""
    name = specialist.position.name
    with system.staff.ledger(name) as ledger:
        violations = sum(len(ledger.books.entries(cause=each)) for each in ("violation", "critical"))
    return Line(
        **vars(summary(system, specialist)),
        curve=tuple(portfolio.curve(system, name)),
        violations=violations,
        reviews=len(reviews_of(system).waiting(name)),
        proposals=len(verdicts.proposals(system, name)),
    )
