"""Asks a specialist's model for a change until one is fit for trial."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from tenure.app.direct import put_on_record
from tenure.app.learning import craft, entering
from tenure.app.learning.asking import ask
from tenure.app.learning.study import Study, say
from tenure.app.system import System
from tenure.core.events import Administered
from tenure.core.runs import RECORD_SESSIONS
from tenure.learning.candidates import Candidate, Judgement
from tenure.learning.cases import Case
from tenure.learning.evidence import clipped
from tenure.learning.lessons import UnusableError

MOST_REPLIES = 3  # for one change: the first, and two more with what was wrong


@dataclass(frozen=True)
class Question:
    """Its functions block, but for `try_out`. They raise UnusableError to have the model reply again."""

    title: str
    about: Sequence[object]  # it is put only once for these
    prompt: Callable[[], str]
    read: Callable[[str], Candidate | None]
    try_out: Callable[[Candidate], Awaitable[Candidate | None]] | None = None


class NoBetterError(UnusableError):
    """A well-formed change did not do what it was for. The message shows how it went on some cases."""

    def __init__(self, message: str, candidate: Candidate, shown: Sequence[Case]) -> None:
        super().__init__(message)
        self.candidate, self.tainted = candidate, any(each.tainted for each in shown)


async def propose(study: Study, question: Question | None) -> Judgement | None:
    """Enters the change for trial."""
    if not question:
        return None
    system, agent, title = study.system, study.settings.agent, question.title
    mark = RECORD_SESSIONS + hashlib.sha256(repr((agent, title, *question.about)).encode()).hexdigest()[:16]
    if await asyncio.to_thread(lambda: system.journal.runs(session=mark, limit=1)):
        return None
    study.tell(f"{title}.")
    asked = prompt = await asyncio.to_thread(question.prompt)
    judgement, outcome, tainted = None, "", False
    for _ in range(MOST_REPLIES):
        reply = await ask(system, study.settings, asked, f"{agent}: {title}")
        try:
            candidate = await asyncio.to_thread(question.read, reply)
            candidate = candidate and replace(candidate, tainted=candidate.tainted or tainted)
            candidate = await question.try_out(candidate) if candidate and question.try_out else candidate
        except NoBetterError as error:
            fault, outcome = str(error), await asyncio.to_thread(_drop, system, error.candidate)
            tainted |= error.tainted
        except UnusableError as error:
            fault, outcome = say("unusable", why=error), f"Its reply could not be used. {error}"
        else:
            judgement = await asyncio.to_thread(entering.enter, system, candidate) if candidate else None
            outcome = f"Candidate {judgement.id}: {judgement.why}" if judgement else "It proposed nothing."
            break
        asked = say("again", prompt=prompt, reply=clipped(reply, study.room // 3), fault=fault)
    study.tell(outcome)
    noted = Administered(agent, "reflected", f"{title}. {outcome}")
    await asyncio.to_thread(put_on_record, system, f"{agent}: reflected", noted, session=mark)
    return judgement


def _drop(system: System, candidate: Candidate) -> str:
    reason = "It did not get the development cases right."
    if (judgement := entering.enter(system, candidate)).state == "open" and not judgement.screened:
        craft.amend(system, judgement, state="rejected", verdict="rejected", reason=reason)
    return f"Candidate {judgement.id} was dropped. {reason}"
