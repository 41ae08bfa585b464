"""Opens a specialist's bank of cases."""

import hashlib
from collections.abc import Callable

from tenure.app.system import System
from tenure.learning.bank import Bank
from tenure.store.cases import CaseRows, agents_with_cases
from tenure.store.keys import load_key

KEY = "cases.key"


def bank(system: System, agent: str) -> Bank:
    specialist = system.staff.find(agent)
    rows = CaseRows(system.database, system.principal.user, specialist.position.name if specialist else agent)
    system.secrets.refresh()
    return Bank(rows, load_key(system.home / KEY), system.redact, bool(specialist and specialist.position.checks))


def seed(system: System, number: int) -> None:
    """From now on a case goes to the same set in every home with this seed. For a home made for an experiment."""
    (system.home / KEY).touch(0o600)
    (system.home / KEY).write_text(hashlib.sha256(f"cases {number}".encode()).hexdigest())


def erase_in_cases(system: System, erase: Callable[[str], str]) -> None:
    for agent in agents_with_cases(system.database, system.principal.user):
        bank(system, agent).erase(erase)
