"""The throwaway home of one arm with one seed, and the agents in it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tenure.agents.position import Position
from tenure.app import preparing
from tenure.app.budgets import Meter
from tenure.app.learning import hiding
from tenure.app.system import System
from tenure.core.plugins import Plugin
from tenure.core.runs import RunSettings, Tier
from tenure.learning.experiment.design import Arm
from tenure.learning.families import Family

TIER: Tier = "supervised"  # the lowest that may learn in every way. Every arm has it, so that all act alike
TOOLS = ("read_file", "shell")
# Their spending is booked to the user, under these names, which must not be those of the user's own agents.
_PREFIX = "experiment-"
_GENERATORS = Path(__file__).parents[3] / "learning" / "families"  # whose code gives the conventions away


class Throwaway(System):
    """Has its own database, and borrows the user's models, sandbox, rules and spending limits."""

    def __init__(self, user: System, home: Path, experiment: Path) -> None:
        super().__init__(announce=user.announce, home=home)
        self._user, config = user, user.config
        of_memory = {tool.name for tool in user.plugins.get("memory", Plugin()).tools}
        places = (*config.sandbox.hidden, *map(str, (user.server.home, experiment, _GENERATORS)))
        self.config = config.model_copy(
            update={
                "database_url": None,
                "mode": None,
                # One model, and nothing to go by but the charter and what is learned.
                "small_model": None,
                "summariser_model": None,
                "fallback": [],
                "route_easy_turns": False,
                "disable": [*(each for each in config.disable if each not in of_memory), "memory", "instructions"],
                "skills": config.skills.model_copy(update={"shipped": False, "workspace": False}),
                "sandbox": config.sandbox.model_copy(update={"hidden": places}),
            }
        )
        self.rulebook, self.models, self.sandbox = user.rulebook, user.models, user.sandbox
        self.meter = Meter(user.meter.spending, config.budgets, user.server.locks)

    def redact(self, text: str) -> str:
        return self._user.redact(super().redact(text))


def agents_of(arm: Arm, families: Sequence[Family]) -> dict[str, list[Family]]:
    """Who does which families."""
    if arm.specialised:
        return {_PREFIX + family.name: [family] for family in families}
    return {f"{_PREFIX}generalist": list(families)}


async def hire(system: System, agent: str, families: Sequence[Family], max_steps: int) -> RunSettings:
    """Unless it was hired before a stop. Returns the settings of its runs."""
    if not system.staff.find(agent):
        charter = " ".join(family.charter for family in families)
        system.staff.hire(Position(name=agent, charter=charter, tools=TOOLS, retries=0, review=0, max_steps=max_steps))
    keep_tier(system, agent)
    (workspace := system.home / "work" / "empty").mkdir(0o700, parents=True, exist_ok=True)
    settings = await preparing.prepare(system, workspace, agent=agent)
    shield = hiding.shielded(system, settings, [case for family in families for case in family.cases]).hidden
    hidden = tuple(each for each in shield if each != settings.workspace)  # it reflects there
    # A lesson from untrusted files would wait for a person, and nothing that is learned here leaves this home.
    return replace(settings, hidden=hidden, trusted=True)


def keep_tier(system: System, agent: str) -> None:
    """Failures would demote it, and so end its learning."""
    if system.staff.get(agent).standing.tier != TIER:
        system.staff.grant(agent, TIER)
