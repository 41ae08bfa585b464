"""Lessons come only from real runs. So the cases that were imported are run, and failures from before a change."""

import asyncio

from tenure.app.learning.bank import bank
from tenure.app.learning.sitting import MOST_FAULTS, UNJUDGED
from tenure.app.learning.study import Study
from tenure.learning.cases import Case

MOST_EXPLORED = 12  # cases in a round


async def explore(study: Study) -> bool:
    """Whether it ran any. A case that meets a fault of its own is set aside, or it would hold up every round."""
    answered = study.answered  # these stay as they were, as the evidence
    unknown = (case for case in reversed(study.cases) if case.passed is None or case.id in study.outdated)
    chosen = [case for case in unknown if case.id not in answered and study.can_judge(case)][:MOST_EXPLORED]
    if not chosen:
        return False
    study.tell(f"Running {len(chosen)} development cases, to see how they go now.")
    kept, unnoted = await asyncio.to_thread(bank, study.system, study.settings.agent), list[Case]()
    for case in chosen:
        went, made = await study.run(case, {})
        unnoted.append(went)
        broken = made.fault and made.fault != UNJUDGED
        if broken and len(unnoted) == MOST_FAULTS:
            raise made.error
        while unnoted and (not broken or case is chosen[-1]):
            await asyncio.to_thread(kept.note, unnoted.pop())
    return True
