"""What the tests of the team and of its reports share."""

import asyncio
import json
from contextlib import contextmanager

from typer.testing import CliRunner

from tenure import Tenure
from tenure.packs.soc import record
from tenure.packs.soc.commands import app
from tenure.packs.soc.scanning import scan
from tenure.packs.soc.triaging import SAMPLE
from tenure.testing import call

LOGIN, SPRAY, ACCOUNT = "8bce059a8ede", "5bb8063d0696", "1a32bd1ebc99"
INTRUDER, BYSTANDER = "203.0.113.45", "192.0.2.10"


def soc(*arguments):
    """The command, in this process."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def use(tool, **arguments):
    return call("call_tool", name=tool, arguments=arguments)


def report(verdicts, *actions, summary="Somebody got in."):
    findings = [{"id": id, "verdict": verdict, "reason": "See its lines."} for id, verdict in verdicts.items()]
    advice = [{"action": kind, "target": target, "finding": id, "why": "To stop it."} for kind, target, id in actions]
    told = {"title": "A break-in", "severity": "high", "summary": summary, "findings": findings, "actions": advice}
    return json.dumps(told | {"timeline": [], "open_questions": []})


@contextmanager
def embedded(hire=True, **options):
    """Gives a Tenure with the sample's findings stored, and a function that awaits."""
    with asyncio.Runner() as runner:
        tenure = Tenure(**options)
        try:
            if hire:
                runner.run(tenure.add_pack("soc"))
            record.store(tenure.host("soc"), scan([SAMPLE]).findings)
            yield tenure, runner.run
        finally:
            runner.run(tenure.aclose())
