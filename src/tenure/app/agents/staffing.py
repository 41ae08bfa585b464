"""The tier at which a specialist acts on a given model."""

import shlex
from dataclasses import dataclass

from tenure.agents.ledger import OTHER_MODEL
from tenure.agents.position import Specialist
from tenure.agents.readiness import below
from tenure.app.system import System
from tenure.core.runs import Tier


@dataclass(frozen=True)
class Acting:
    tier: Tier
    term: int
    no_credit: str = ""
    notice: str = ""  # for the user


def acting(system: System, specialist: Specialist, model: str, *, one_off: bool) -> Acting:
    """`model` is the run's main one, by its full name, and `one_off` if it was named for this run alone. Blocks.

    A tier was earned on one model. A ledger that has none yet adopts this one, and so does a Student's.
    """
    position = specialist.position
    with system.staff.ledger(position.name, changing=True) as ledger:
        term = ledger.open
        its_own = not one_off or position.model == model or not (position.model or term.model)
        if term.model != model and its_own and (not term.model or term.tier == "student"):
            ledger.adopt(model)
            term = ledger.open
    if term.model == model:
        return Acting(term.tier, term.term)
    tier = term.tier if term.granted else below(term.tier)
    lower = f"it acts as {tier.title()} and " * (tier != term.tier)
    notice = (
        f"{position.name}'s record is for {term.model or position.model}. On {model} {lower or 'it '}earns nothing. "
        f"To move it for good: tenure agents edit {position.name} --model {shlex.quote(model)}"
    )
    return Acting(tier, term.term, OTHER_MODEL, notice)
