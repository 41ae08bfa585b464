"""Runs a check that a package offers: under the `tenure.checks` entry points, or with its plugin."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points

from tenure.agents.checks.finding import Finding, fault
from tenure.core.checks import Check, CheckResult, Submission
from tenure.core.plugins import Plugin
from tenure.core.threads import in_daemon

log = logging.getLogger(__name__)
Offered = Mapping[str, Callable[[Submission], CheckResult | bool]]


def offered(plugins: Mapping[str, Plugin]) -> Offered:
    return {f"{plugin}.{name}": check for plugin, each in plugins.items() for name, check in each.checks.items()}


async def run(check: Check, submission: Submission, own: Offered) -> Finding:
    try:
        return await asyncio.wait_for(in_daemon(lambda: _call(check.value, submission, own)), check.timeout)
    except TimeoutError:
        return Finding(False, f"It ran for more than {check.timeout:g} s, the limit.")


def _call(name: str, submission: Submission, own: Offered) -> Finding:
    points = entry_points(group="tenure.checks")
    if name not in (names := {*points.names, *own}):
        return fault(f"No check named `{name}` is installed. Installed: {', '.join(sorted(names)) or 'none'}.")
    try:
        result = (own.get(name) or points[name].load())(submission)
    except (Exception, SystemExit) as error:
        log.debug("the check %s failed", name, exc_info=error)
        return Finding(False, f"The check `{name}` crashed: {type(error).__name__}: {error}", broke=True)
    if isinstance(result, bool):
        return Finding(result)
    if isinstance(result, CheckResult) and isinstance(result.passed, bool):
        return Finding(result.passed, str(result.output))
    return fault(f"The check `{name}` must return True, False or a tenure.CheckResult.")
