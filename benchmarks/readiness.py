"""How often luck earns a tier, and how soon a fall is caught: python benchmarks/readiness.py [--agents N]

Simulated agents succeed on 80% of their tasks, independently. The first two figures come through the ledger and its
database. The others need too many tasks for that, and come from the same arithmetic without the storage.
"""

import argparse
import random
import statistics
import tempfile
from functools import cache

from tenure.agents.ledger import Finding, Work
from tenure.agents.position import Position
from tenure.agents.readiness import Tally
from tenure.app.system import System

RATE, TASKS = 0.8, 1000


def tasks_until_it_moves(system, name, tier, chance):
    system.staff.hire(Position(name=name, charter="Is simulated."))
    system.staff.grant(name, tier)
    with system.staff.ledger(name, changing=True) as ledger:
        for count in range(1, TASKS + 1):
            if ledger.enter(Work(run=str(count), model=""), Finding("check", chance.random() < RATE))[1]:
                return count
    return None


@cache
def needed(tier, failures):
    return Tally(tier, failures=failures).successes_needed


def gets_ready(tier, chance):
    failures = 0
    for count in range(1, TASKS + 1):
        failures += chance.random() >= RATE
        if count - failures >= needed(tier, failures):
            return True
    return False


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=100_000, help="without the database; a hundredth as many with it")
    agents, chance = parser.parse_args().agents, random.Random(0)
    with tempfile.TemporaryDirectory() as home:
        system, few = System(announce=print, home=home), range(agents // 100)
        rises = [tasks_until_it_moves(system, f"student-{each}", "student", chance) for each in few]
        falls = [tasks_until_it_moves(system, f"autonomous-{each}", "autonomous", chance) for each in few]
    risen = [each for each in rises if each]
    print(f"Students promoted: {len(risen):,} of {len(few):,}, after a median of {statistics.median(risen):g} tasks")
    print(f"Autonomous agents demoted after a median of {statistics.median(each or TASKS for each in falls):g} tasks")
    for tier, bar in (("intern", "0.80"), ("supervised", "0.90")):
        lucky = sum(gets_ready(tier, chance) for _ in range(agents))
        print(f"Reach {bar} within {TASKS:,} tasks: {lucky:,} of {agents:,} ({lucky / agents:.3%})")


if __name__ == "__main__":
    main()
