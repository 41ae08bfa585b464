"""Runs a skill's program in the sandbox."""

import asyncio
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary, Command, Sandbox
from tenure.sandbox.boundary import open_file
from tenure.sandbox.scratch import remake_scratch
from tenure.skills import folders
from tenure.skills.bundle import Bundle, File
from tenure.skills.programs.jobs import STDERR_KEPT, Capture, Job, Ran

# Or an earlier command could have put its own `python3` in the workspace's .venv, to be handed what this job may have.
_NOTHING_FROM_THE_WORKSPACE = """
kept=; IFS=:; set -f; for each in $PATH; do case $each/ in "$PWD"/*) ;; *) kept=$kept:$each;; esac; done
unset IFS PYTHONPATH NODE_PATH PERL5LIB LD_LIBRARY_PATH; set +f; PATH=${kept#:}"""


async def run(sandbox: Sandbox, boundary: Boundary, files: Bundle, job: Job) -> Ran:
    """The job gets a new scratch folder. Those are hidden from each other, so no other command reaches its copy."""
    remake_scratch(boundary)
    box = Path(tempfile.mkdtemp(prefix="skill-", dir=boundary.scratch.parent))
    try:
        await asyncio.to_thread(_fill, box, files, job)
        return await _run_in(sandbox, replace(boundary, scratch=box), job)
    finally:
        await asyncio.to_thread(shutil.rmtree, box, ignore_errors=True)


def _fill(box: Path, files: Bundle, job: Job) -> None:
    (box / "tmp").mkdir()
    (box / "input").write_bytes(job.input)
    (box / "inputs").mkdir()
    folders.write({path: File(data) for path, data in job.inputs.items()}, box / "inputs")
    folders.write(files, box / "skill")


async def _run_in(sandbox: Sandbox, boundary: Boundary, job: Job) -> Ran:
    capture = Capture()
    careful = _NOTHING_FROM_THE_WORKSPACE if job.wary or job.secrets or job.network else ""
    script = f'box=$TMPDIR; export TENURE_INPUTS="$box/inputs"; exec 2>"$box/stderr"{careful}\n{capture.script(job)}'
    read_only = job.apart or job.read_only
    command = Command(script=script, boundary=boundary, read_only=read_only, network=job.network, env=job.secrets)
    process = await sandbox.start(command, capture.add)
    ending = asyncio.create_task(process.wait())
    try:
        limit = await capture.limit(ending, job.timeout)
    finally:
        if not ending.done():
            await process.stop()
    ended = await ending
    fault = limit or ("It tried to change a protected place." if ended.undone else "")
    return capture.result(None if limit else ended.code, _end_of(boundary.scratch / "stderr"), fault, ended.notes)


def _end_of(path: Path) -> bytes:
    try:
        with open_file(path) as file:  # the program may have put a link there
            file.seek(max(0, os.fstat(file.fileno()).st_size - STDERR_KEPT - 1))
            return file.read(STDERR_KEPT + 1)
    except (OSError, ToolError):
        return b""
