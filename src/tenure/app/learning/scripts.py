"""Scripts that take the model's place on the tasks that they accept."""

import asyncio
from collections.abc import Mapping

from tenure.app.learning.shelves import is_reversible, shelved
from tenure.app.skill_programs import given
from tenure.app.system import System
from tenure.core.context import Context
from tenure.core.errors import TenureError
from tenure.core.sandbox import Boundary
from tenure.skills.library import Stored
from tenure.skills.own import is_backed, on_probation
from tenure.skills.programs import local
from tenure.skills.programs.jobs import Job
from tenure.skills.programs.program import doorman_of

DECIDING_SECONDS = 10


def serving(system: System, agent: str) -> list[Stored]:
    """The proven ones first. Blocks."""
    found = [each for each in shelved(system, agent).values() if is_backed(each.skill)]
    return sorted(found, key=lambda each: (on_probation(each), each.version.name))


async def accepts(system: System, context: Context, stored: Stored, task: str) -> bool:
    """A test that crashes, hangs or cannot be contained accepts nothing."""
    if on_probation(stored) and not is_reversible(context.settings):
        return False
    try:
        return await accepts_in(system, context.boundary, stored, task, await asyncio.to_thread(given, system, context))
    except TenureError:
        return False


async def accepts_in(
    system: System, boundary: Boundary, stored: Stored, task: str, inputs: Mapping[str, bytes]
) -> bool:
    if system.sandbox.gap or boundary.host:
        return False
    program = doorman_of(stored.skill, stored.files)
    job = Job(
        command=program.launch.command,
        timeout=min(program.launch.timeout, DECIDING_SECONDS),
        input=task.encode(errors="replace"),
        inputs=inputs,
        read_only=True,
    )
    return not (await local.run(system.sandbox, boundary, program.files, job)).failure
