"""The tests that every gateway must pass, against `tenure serve` in a process of its own."""

import asyncio
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import ClassVar
from unittest import SkipTest

from tenure.testing.bench import PATIENCE, Bench, Posted, StandIn, until
from tenure.testing.scripted import call, reply


class GatewayContract:
    """Subclass it in a pytest file, and give it `kind` and `stand_in`. The tests of one class share a server."""

    kind: ClassVar[str]  # the name of the entry point
    environ: ClassVar[Mapping[str, str]] = {}  # for the server, which gets no other variable but PATH
    _shared: ClassVar[tuple[Bench, ExitStack] | None] = None

    def stand_in(self, webhook: str) -> StandIn:
        """`webhook` is the address for a platform that pushes its messages."""
        raise NotImplementedError

    @contextmanager
    def spawn(self, arguments: list[str], environ: dict[str, str], folder: Path, log: Path) -> Iterator[int]:
        """Start `tenure`, and at the end kill it."""
        with log.open("wb") as output:
            command = [sys.executable, "-m", "tenure", *arguments]
            process = subprocess.Popen(
                command, env=environ, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        try:
            yield process.pid
        finally:
            process.send_signal(signal.SIGKILL)
            process.wait()

    @property
    def bench(self) -> Bench:
        if not (shared := type(self)._shared):
            with ExitStack() as stack:
                shared = type(self)._shared = Bench(self, stack), stack.pop_all()
        return shared[0]

    @classmethod
    def teardown_class(cls) -> None:
        if shared := cls._shared:
            cls._shared = None
            shared[1].close()

    def test_a_stranger_gets_one_code_and_is_heard_once_paired(self) -> None:
        from tenure.gateways import pairing

        bench, sender = self.bench, self.bench.platform.new_sender()
        unread = [bench.ask(sender, "Leaked."), bench.ask(sender, "Leaked.")]
        [code] = {*re.findall(r"\b[A-Z2-9]{4}-[A-Z2-9]{4}\b", bench.hears(sender, "pairing code").text)}
        other = bench.pair()  # once it is answered, the stranger's second message has been seen too
        bench.ask(other, "The other's.")
        bench.hears(other, "The other's.")
        assert pairing.redeem(bench.system, code.lower()).sender == sender
        bench.ask(sender, "Welcome.")
        bench.hears(sender, "Welcome.")
        assert bench.times(sender, "pairing code") == bench.times(sender, "You are paired") == 1
        assert not any(map(bench.requests, unread))

    def test_a_repeat_runs_once_and_only_final_text_is_posted(self) -> None:
        bench, sender = self.bench, self.bench.pair()
        word = bench.ask(sender, reply("Interim words.", call("search_files", pattern="x")), "<think>Hm.</think>First.")
        bench.hears(sender, "First.")
        bench.platform.redeliver()
        later = bench.ask(sender, "Second.")
        bench.hears(sender, "Second.")
        until(lambda: [each.text.strip() for each in bench.platform.posted(sender)] == ["First.", "Second."])
        assert [each.count(word) for each in bench.requests(word)] == [1, 1, 1]
        assert "First." in bench.requests(later)[0]

    def test_a_long_answer_arrives_whole_and_in_order(self) -> None:
        bench, sender = self.bench, self.bench.pair()
        words = [f"w{number}😀" for number in range(1100)]
        prose, code = " ".join(words[:600]), "\n".join(words[600:])
        bench.ask(sender, f"a_b * [c <d> & e\n\n{prose}\n\n```\n{code}\n```\n\nThe end.")
        bench.hears(sender, "The end.")
        assert re.findall(r"w\d+😀", " ".join(each.text for each in bench.platform.posted(sender))) == words
        assert bench.times(sender, "a_b * [c <d> & e") == 1

    def test_files_go_both_ways(self) -> None:
        from tenure.gateways import kinds

        bench, sender, picture = self.bench, self.bench.pair(), bytes(range(256))
        if not kinds.kind_of(self.kind).largest_file:
            raise SkipTest("this gateway takes no files")
        (bench.workspace / "chart.bin").write_bytes(picture)
        word = bench.ask(
            sender, call("send_file", path="chart.bin"), "Sent.", files={"notes.txt": "Zürich, 7".encode()}
        )
        bench.hears(sender, "Sent.")
        assert "rich, 7" in bench.requests(word)[0]
        assert (bench.workspace / "uploads" / "notes.txt").read_text() == "Zürich, 7"
        assert [each.files for each in bench.platform.posted(sender) if each.files] == [{"chart.bin": picture}]

    def test_an_approval_is_for_one_sender_and_one_call_and_works_once(self) -> None:
        bench, sender, other = self.bench, self.bench.pair(), self.bench.pair()
        writes = [call("write_file", path=name, content="Approved words.") for name in ("first.txt", "second.txt")]
        bench.ask(sender, *writes, "Both are settled.")
        approve = _command(bench.hears(sender, "first.txt"), "Approve")
        bench.platform.press(other, approve)
        bench.hears(other, "not put to you")
        assert not (bench.workspace / "first.txt").exists()
        bench.platform.press(sender, approve)
        deny = _command(bench.hears(sender, "second.txt"), "Deny")
        bench.platform.press(sender, approve)
        bench.hears(sender, "already approved")
        bench.platform.press(sender, deny)
        bench.hears(sender, "Both are settled.")
        assert (bench.workspace / "first.txt").read_text() == "Approved words."
        assert not (bench.workspace / "second.txt").exists()

    def test_a_message_steers_and_stop_stops(self) -> None:
        bench, sender, gates = self.bench, self.bench.pair(), [threading.Event(), threading.Event()]
        held = [lambda _, gate=gate: gate.wait(PATIENCE) and call("search_files", pattern="x") for gate in gates]
        try:
            word = bench.ask(sender, *held, "Too late.")
            until(lambda: bench.requests(word))
            bench.platform.say(sender, "Make it blue.", {})
            run = next(each.id for each in bench.system.journal.runs(status=["running"]) if word in each.task)
            until(lambda: any(each.event.kind == "steered" for each in bench.system.journal.records(run=run)))
            gates[0].set()
            assert until(lambda: bench.requests(word)[1:])[0].count("Make it blue.") == 1
            bench.platform.say(sender, "!stop", {})
            bench.hears(sender, "Stopped.")
        finally:
            for gate in gates:
                gate.set()
        assert bench.system.journal.run(run).status == "stopped"
        until(lambda: [each.text.strip() for each in bench.platform.posted(sender)] == ["Stopped."])

    def test_what_is_delivered_joins_the_chat(self) -> None:
        from tenure.app.services import notifying
        from tenure.store.gateways import Senders

        bench, sender = self.bench, self.bench.pair()
        bench.ask(sender, "Hello.")
        bench.hears(sender, "Hello.")
        [known] = Senders(bench.system.database).all(sender=sender)
        for _ in range(2):
            id = asyncio.run(
                notifying.notify(bench.system, sender, "Digest", "Item two is okapis.", f"chat:{known.chat}")
            )
        assert notifying.get(bench.system, id).state == "delivered"
        assert bench.times(sender, "okapis") == 1
        for answer in ("More.", "Still more."):
            word = bench.ask(sender, answer)
            bench.hears(sender, answer)
            assert bench.requests(word)[0].count("okapis") == 1

    def test_kill_9_in_mid_reply_loses_nothing_and_runs_nothing_twice(self) -> None:
        """One reply is cut off as it is sent, and another run as it waits for the model."""
        bench, sender, other = self.bench, self.bench.pair(), self.bench.pair()
        posting, killed = threading.Event(), threading.Event()

        def hold(message: Posted) -> None:
            if "Cut off." in message.text and not posting.is_set():
                posting.set()
                killed.wait(PATIENCE)

        bench.platform.on_post = hold
        try:
            waiting = bench.ask(other, lambda _: killed.wait(PATIENCE) and "Never read.", "Carried on.")
            until(lambda: bench.requests(waiting))
            word = bench.ask(sender, "Cut off.")
            assert posting.wait(PATIENCE)
            bench.kill()
        finally:
            killed.set()
        bench.ask(sender, "Came while it was down.")
        bench.start()
        bench.hears(sender, "Came while it was down.")
        bench.hears(other, "Carried on.")
        copies = [each.text for each in bench.platform.posted(sender) if "Cut off." in each.text]
        assert copies[0].strip() == "Cut off." and len(copies) <= 2 and all("Sent again" in e for e in copies[1:])
        tasks = [each.task for each in bench.system.journal.runs()]
        assert [sum(each in task for task in tasks) for each in (word, waiting)] == [1, 1]
        assert bench.times(other, "Carried on.") == bench.times(sender, "Came while it was down.") == 1

    def test_no_secret_is_stored_or_logged_in_the_clear(self) -> None:
        bench, sender = self.bench, self.bench.pair()
        bench.ask(sender, f"It is {' and '.join(bench.platform.secrets.values())}. That is all.")
        seen = bench.hears(sender, "That is all.").text.encode() + bench.log.read_bytes()
        # In another process, since closing SQLite's file here would drop this one's locks.
        files = [str(each) for each in bench.system.home.rglob("*") if each.is_file()]
        seen += subprocess.run(["cat", *files], capture_output=True, check=False).stdout
        assert not [name for name, value in bench.platform.secrets.items() if value.encode() in seen]


def _command(request: Posted, label: str) -> str:
    return request.buttons.get(label) or re.findall(rf"/{label.lower()} \S+", request.text)[0]
