"""Runs a check that a package offers under the `tenure.checks` entry points."""

import asyncio
import logging
from importlib.metadata import entry_points

from tenure.agents.checks.finding import Finding, fault
from tenure.core.checks import Check, CheckResult, Submission
from tenure.core.threads import in_daemon

log = logging.getLogger(__name__)


async def run(check: Check, submission: Submission) -> Finding:
    try:
        return await asyncio.wait_for(in_daemon(lambda: _call(check.value, submission)), check.timeout)
    except TimeoutError:
        return Finding(False, f"It ran for more than {check.timeout:g} s, the limit.")


def _call(name: str, submission: Submission) -> Finding:
    points = entry_points(group="tenure.checks")
    if name not in points.names:
        return fault(f"No check named `{name}` is installed. Installed: {', '.join(sorted(points.names)) or 'none'}.")
    try:
        result = points[name].load()(submission)
    except (Exception, SystemExit) as error:
        log.debug("the check %s failed", name, exc_info=error)
        return Finding(False, f"The check `{name}` crashed: {type(error).__name__}: {error}", broke=True)
    if isinstance(result, bool):
        return Finding(result)
    if isinstance(result, CheckResult) and isinstance(result.passed, bool):
        return Finding(result.passed, str(result.output))
    return fault(f"The check `{name}` must return True, False or a tenure.CheckResult.")
