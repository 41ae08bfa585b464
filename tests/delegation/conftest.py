import re
import threading

import pytest

from tenure.app.agents import positionfile
from tenure.cli.command import open_system
from tests.agents.staffing import LEAN
from tests.support import write_home


class Cast:
    """Gives each agent a script of its own, by the name in its role or by a word in its first message."""

    def __init__(self, model):
        self.scripts, self.seen, self._lock = {}, {}, threading.Lock()
        model._then = self._answer

    def __call__(self, **scripts):
        for name, steps in scripts.items():
            self.scripts.setdefault(name, []).extend(steps)

    def _answer(self, request):
        texts = [str(message.get("content")) for message in request["messages"]]
        roles = re.findall(r"You are ([\w-]+), a specialist", "\n".join(texts))
        marked = re.findall(
            r"\bas:(\w+)", " ".join(str(m["content"]) for m in request["messages"] if m["role"] == "user")
        )
        name = (marked or roles or ["assistant"])[-1]
        with self._lock:
            self.seen.setdefault(name, []).append(request)
            step = self.scripts[name].pop(0)
        return step(request) if callable(step) else step

    def last(self, name):
        return self.seen[name][-1]["messages"][-1]["content"]

    def all(self, name):
        return "\n".join(str(message.get("content")) for message in self.seen[name][-1]["messages"])


@pytest.fixture
def cast(model, workspace):
    write_home("config.yaml", LEAN)
    return Cast(model)


@pytest.fixture
def hire(cast):
    def hire(name, tier=None, charter="Counts things.", **values):
        system.staff.hire(positionfile.read(positionfile.Given({"name": name, "charter": charter, **values})))
        system.staff.grant(name, tier or "student")

    with open_system() as system:
        yield hire
