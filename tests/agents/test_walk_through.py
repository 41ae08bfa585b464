"""The examples in docs/specialists.md."""

import os
import re
import shlex
import subprocess
from pathlib import Path

from tenure.app.agents import positionfile
from tenure.testing import call
from tests.support import results, tenure, tenure_json

PAGE = (Path(__file__).parents[2] / "docs" / "specialists.md").read_text()


def example(label):
    return re.search(rf"(?ms)^```{label}\n(.*?)^```", PAGE)[1]


def analyst(request):
    """Knows no answer: it counts, in the sandbox, and says what it was shown."""
    if shown := results(request):
        return re.search(r"\d+", shown[-1])[0]
    address = re.search(r"failed from (\S+)", str(request["messages"]))[1]
    return call("shell", command=f"grep -cF ' {address} ' auth.log")


def test_a_log_analyst_goes_from_student_to_supervised(model, workspace):
    model.add(*[analyst] * 62)
    setting_up, first, rest = example("sh walk-through").partition("tenure ")
    subprocess.run(["sh", "-ec", setting_up], check=True, env=os.environ)
    for line in (first + rest).splitlines():
        done = tenure(*shlex.split(line)[1:])
        assert done.returncode == 0, done.stderr
    for line in example("text walk-through").splitlines():
        assert line in done.stdout
    history = tenure_json("agents", "show", "log-analyst")["history"]
    assert [(each["tier"], each["how"], each["why"][:8]) for each in history[1:]] == [
        ("intern", "earned", "9 of 9 t"),
        ("supervised", "earned", "20 of 20"),
    ]


def test_the_position_file_loads(workspace):
    (path := workspace / "clerk.yaml").write_text(example("yaml position"))
    assert [(each.usd, each.per) for each in positionfile.read(positionfile.load(path)).budgets] == [
        (0.5, "task"),
        (20, "month"),
    ]
