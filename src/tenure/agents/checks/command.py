"""Runs a check's command in the sandbox."""

import shlex
from collections.abc import Mapping
from pathlib import Path

from tenure.agents.checks.declared import program_folders
from tenure.agents.checks.finding import Finding, fault
from tenure.core.checks import Check, Submission
from tenure.core.errors import ToolError
from tenure.core.sandbox import Boundary, Sandbox
from tenure.core.text import storable
from tenure.skills.bundle import File
from tenure.skills.programs import local
from tenure.skills.programs.jobs import Job

EXPECTED = "TENURE_EXPECTED"
LONGEST_VARIABLE = 100_000  # bytes; Linux starts no program with one over 128 KiB

_OPENING = """exec 2>&1; given=$SKILL_DIR; unset SKILL_DIR TENURE_EXPECTED; mkdir -p "$given/inputs"
TENURE_TASK=$(cat "$given/variable"; echo .)
export TENURE_TASK="${TENURE_TASK%.}" TENURE_TASK_FILE="$given/task" TENURE_INPUTS="$given/inputs"
export PYTHONPATH="$given/python"
if [ -e "$given/expected" ]; then export TENURE_EXPECTED="$given/expected"; fi"""


async def run(
    sandbox: Sandbox, boundary: Boundary, environ: Mapping[str, str], check: Check, submission: Submission
) -> Finding:
    task = storable(submission.task).encode()
    files = {"task": task, "variable": task[:LONGEST_VARIABLE].decode(errors="ignore").encode()}
    files["python/sitecustomize.py"] = Path(__file__).with_name("sitecustomize.txt").read_bytes()
    files |= {f"inputs/{name}": data for name, data in submission.inputs.items()}
    if submission.expected is not None:
        files["expected"] = _as_lines(submission.expected)
    # Of the workspace's folders on PATH, only those that the agent cannot change.
    kept = [
        boundary.workspace / each for each in program_folders(boundary.workspace, environ) if each in boundary.guarded
    ]
    path = "".join(f"{shlex.quote(str(each))}:" for each in kept)
    script = f'{_OPENING}\nPATH={path}"$PATH"\n{check.value}'
    job = Job(command=script, timeout=check.timeout, input=_as_lines(submission.answer), wary=True)
    try:
        ran = await local.run(sandbox, boundary, {name: File(data) for name, data in files.items()}, job)
    except (ToolError, OSError) as error:
        return fault(str(error))
    if ran.code and not ran.began:
        return fault(ran.stderr.strip() or ran.failure)
    said = "\n".join(filter(None, [(ran.text + ran.stderr).strip(), *ran.notes, ran.failure]))
    return Finding(not ran.failure, said, broke=ran.code in (126, 127))


def _as_lines(text: str) -> bytes:
    """The answer and the expected one end alike, so that `diff` and `read` work."""
    return text.replace("\r\n", "\n").strip().encode(errors="replace") + b"\n"
