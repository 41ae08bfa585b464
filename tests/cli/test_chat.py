"""The chat in a real terminal."""

import os
import shlex
import subprocess
import threading

import pytest

from tenure.cli.markdown import render, split_finished
from tenure.testing import call
from tests.support import TENURE, program, results, tenure_json, until


class Terminal:
    def __init__(self):
        self._tmux = [program("tmux"), "-f", os.devnull, "-S", os.environ["TMPDIR"] + "/tmux"]

    def tmux(self, *arguments):
        return subprocess.run([*self._tmux, *arguments], capture_output=True, text=True).stdout

    def start(self, *arguments):
        command = f"{shlex.join([TENURE, *arguments])}; echo exit $?; read _"
        self.tmux("new-session", "-d", "-x", "120", "-y", "60", "sh", "-c", command)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def shows(self, text):
        try:
            until(lambda: text in self.screen)
        except AssertionError:
            pytest.fail(f"{text!r} is not on the screen:\n{self.screen}")

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-200")


@pytest.fixture
def terminal(workspace):
    terminal = Terminal()
    yield terminal
    terminal.tmux("kill-server")


def test_a_conversation_with_a_question_a_diff_history_and_commands(terminal, model, workspace):
    (workspace / "a.txt").write_text("old\n")
    edit = call("edit_file", path="a.txt", old="old", new="new")
    model.add(edit, edit, "It is **done** now.", "Once more.")
    terminal.start("--mode", "default")
    terminal.shows("scripted · default")
    terminal.press("first line\\", "Enter", "second", "M-Enter", "third", "Enter")
    terminal.shows("Allow?")
    assert "-old\n    +new" in terminal.screen
    terminal.press("yes, but later", "Enter")
    until(lambda: terminal.screen.count("+new") == 2)
    assert (workspace / "a.txt").read_text() == "old\n"
    terminal.press("y", "Enter")
    terminal.shows("It is done now.")
    assert (workspace / "a.txt").read_text() == "new\n"
    assert "yes, but later" in results(model.requests[1])[0]

    until(lambda: "type to steer" not in terminal.screen)
    terminal.press("Up")
    until(lambda: terminal.screen.count("first line") == 2)
    terminal.press("Enter")
    terminal.shows("Once more.")
    assert [model.requests[n]["messages"][-1]["content"] for n in (0, 3)] == ["first line\nsecond\nthird"] * 2
    terminal.press("/cost", "Enter", "/mode plan", "Enter")
    terminal.shows("Model calls: 4")
    terminal.shows("scripted · plan")
    terminal.press("C-d")
    terminal.shows("exit 0")


def test_typing_steers_and_ctrl_c_stops_the_turn_but_keeps_the_conversation(terminal, model):
    release = threading.Event()
    model.add(lambda _: release.wait(60) and call("shell", command="sleep 100"), "Still with you.")
    terminal.start("--mode", "auto")
    terminal.shows("scripted · auto")
    terminal.press("take your time", "Enter")
    terminal.shows("Thinking")
    terminal.press("in metric", "Enter")
    terminal.shows("goes in with the next step")
    release.set()
    terminal.shows("shell sleep 100")
    terminal.press("C-c")
    terminal.shows("Interrupted.")
    terminal.press("hello again", "Enter")
    terminal.shows("Still with you.")
    said = [each["content"] for each in model.requests[1]["messages"] if each["role"] == "user"]
    assert said[0] == "take your time"
    assert (said[1].startswith("in metric"), said[1].endswith("hello again")) == (True, True)


def test_trusting_a_folder_offers_auto_and_is_remembered(terminal, model, workspace):
    (workspace / ".tenure").mkdir()
    (workspace / ".tenure/hooks.yaml").write_text("- on: run_stop\n  run: make report")
    terminal.start()
    terminal.shows("Do you trust")
    terminal.press("y", "Enter")
    terminal.shows("run: make report")
    terminal.press("y", "Enter")
    terminal.shows("auto mode?")
    terminal.press("y", "Enter")
    terminal.shows("scripted · auto")
    assert tenure_json("policy", "check", "make")["decision"] == "allow"
    assert tenure_json("hooks", "list")[0]["state"] == "on"


def test_a_one_shot_run_asks_at_a_terminal_and_ctrl_d_parks_it(terminal, model, workspace):
    model.add(call("write_file", path="a", content="1"), call("write_file", path="b", content="2"))
    terminal.start("run", "go")
    terminal.shows("Allow?")
    terminal.press("y", "Enter")
    terminal.shows("+2")
    terminal.press("C-d")
    terminal.shows("exit 3")
    assert [path.name for path in workspace.iterdir()] == ["a"]


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("one\n\ntw", "tw"),
        ("one\n\n", "one\n\n"),
        ("one\n\n```\na\n\nb", "```\na\n\nb"),
        ("````\n```\n\na\n````\n\nb", "b"),
        ("- one\n\n  more", "- one\n\n  more"),
    ],
)
def test_only_finished_markdown_blocks_are_printed(text, rest):
    assert split_finished(text) == (text.removesuffix(rest), rest)


def test_markdown_loses_no_text_and_lets_no_escape_through():
    shown = render("List<String> \x1b]0;title\x07 &#27;[2J", 80)
    assert "List<String>" in shown
    assert "\x1b" not in shown
