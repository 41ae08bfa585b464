"""What the gateway contract runs on: a home, a platform's stand-in, a server and a scripted model."""

import asyncio
import json
import os
import re
import secrets
import socket
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar
from unittest import mock

from tenure.testing.scripted import Json, ScriptedModel

if TYPE_CHECKING:
    from tenure.testing.gateways import GatewayContract

T = TypeVar("T")
PATIENCE = 90  # seconds


@dataclass
class Posted:
    """A message of the bot's, as its reader sees it now."""

    text: str = ""
    buttons: dict[str, str] = field(default_factory=dict)  # each one's command, by its label
    files: dict[str, bytes] = field(default_factory=dict)


class StandIn(Protocol):
    """A platform on loopback. Each sender has one private conversation with the bot. It is called from any thread."""

    options: Mapping[str, str]
    secrets: Mapping[str, str]
    # Called with each message of the bot's once it is posted, and before the bot is answered.
    on_post: Callable[[Posted], None]

    def new_sender(self) -> str: ...

    def say(self, sender: str, text: str, files: Mapping[str, bytes]) -> None: ...

    def redeliver(self) -> None:
        """Hand the bot the last message again."""

    def press(self, sender: str, command: str) -> None:
        """As the button would; or, where there are none, as if it were typed."""

    def posted(self, sender: str) -> Sequence[Posted]:
        """Oldest first, without those that were deleted."""

    def close(self) -> None: ...


def until(condition: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


class Bench:
    """A home with one gateway, its platform, a server, and a model that does as each message says."""

    def __init__(self, contract: "GatewayContract", stack: ExitStack) -> None:
        from tenure.app.system import System
        from tenure.gateways import managing

        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))).resolve()
        self.workspace, self.log = self.folder / "workspace", self.folder / "log"
        self.workspace.mkdir()
        self.steps: dict[str, list[Any]] = {}  # by a word in the message
        self.model = stack.enter_context(ScriptedModel(then=self._step))
        self.environ = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": str(self.folder), **self.model.env}
        self.environ |= {"TENURE_HOME": str(self.folder / "home"), "HF_HUB_OFFLINE": "1", **contract.environ}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.platform = contract.stand_in(f"http://127.0.0.1:{self.port}/api/webhooks/chat")
        stack.callback(self.platform.close)
        with mock.patch.dict(os.environ, self.environ, clear=True):
            self.system = System(announce=lambda _: None)
        stack.callback(lambda: asyncio.run(self.system.aclose()))
        (self.system.home / "config.yaml").write_text("auto_install: false\n")
        draft = managing.draft(self.system, contract.kind, "chat", self.platform.options)
        asyncio.run(managing.add(self.system, draft, self.platform.secrets))
        self._contract, self._stop = contract, stack.enter_context(ExitStack())
        self.start()

    def start(self) -> None:
        from tenure.gateways import managing

        serving = self._contract.spawn(["serve", "--port", str(self.port)], self.environ, self.workspace, self.log)
        self._stop.enter_context(serving)
        until(lambda: "is at work" in self.log.read_text() and managing.listed(self.system)[0].state == "listening")

    def kill(self) -> None:
        self._stop.close()

    def pair(self, user: str = "owner") -> str:
        from tenure.gateways import pairing

        pairing.pair_sender(self.system, "chat", sender := self.platform.new_sender(), user)
        return sender

    def task(self, *steps: Any) -> str:
        """A message to which the model answers with these."""
        self.steps[word := f"task{secrets.token_hex(4)}"] = list(steps)
        return word

    def ask(self, sender: str, *steps: Any, files: Mapping[str, bytes] | None = None) -> str:
        self.platform.say(sender, word := self.task(*steps), files or {})
        return word

    def hears(self, sender: str, text: str) -> Posted:
        return until(lambda: next((each for each in self.platform.posted(sender) if text in each.text), None))

    def times(self, sender: str, text: str) -> int:
        return sum(each.text.count(text) for each in self.platform.posted(sender))

    def requests(self, word: str) -> list[str]:
        """The runs' requests to the model that held it. Those of the server's chores have no tools."""
        return [text for each in list(self.model.requests) if "tools" in each and word in (text := json.dumps(each))]

    def _step(self, request: Json) -> Any:
        said = [each for each in request["messages"] if each["role"] == "user" and "tools" in request]
        latest_first = (self.steps.get(word) for word in re.findall("task[0-9a-f]{8}", json.dumps(said))[::-1])
        step = steps.pop(0) if (steps := next(filter(None, latest_first), None)) else "Nothing was scripted."
        return step(request) if callable(step) else step
