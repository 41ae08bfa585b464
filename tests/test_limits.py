"""Input past each limit is refused by the real command, with its memory and processor time capped."""

import io
import itertools
import json
import os
import resource
import sys
import threading
from pathlib import Path

import pytest

from tenure.app import opening, yamlfile
from tenure.core.errors import InputError
from tenure.core.repeats import check_repeats
from tenure.packs.soc.logs import reading
from tenure.testing import call
from tests import forks
from tests.providers.wire import Response, Wire, delta, says, sse
from tests.support import results, tenure

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")

ROOM, SECONDS = 600_000_000, 20  # beyond what the command starts with
RUN = "run hello"
ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def _capped(arguments, streams):
    """The cap is on data: threads reserve far more addresses than they use."""
    had = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (had + ROOM, had + ROOM))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    opening.PIPE_SECONDS = 0.05
    forks.command(arguments, streams)


@pytest.fixture
def capped(tmp_path, workspace, model):
    def run(command, stdin=os.devnull):
        process = forks.fork(_capped, command.split(), [Path(stdin), Path(os.devnull), tmp_path / "err"])
        try:
            process.join()
        finally:
            process.kill()
        said = (tmp_path / "err").read_text()
        assert "Traceback" not in said
        return process.exitcode, said

    return run


def endless(path):
    path.symlink_to("/dev/zero")


def huge(path):
    path.touch()
    os.truncate(path, 20 * 10**9)


FILES = {
    "endless config": ("~config.yaml", RUN, endless, "limit of 1,000,000 bytes"),
    "config as a pipe": ("~config.yaml", RUN, os.mkfifo, "a pipe that nothing writes to"),
    "spaces": ("~config.yaml", RUN, "mode:" + " " * 200_000 + "b", "line 1"),
    "policy as a folder": ("~policy.yaml", RUN, Path.mkdir, "Is a directory"),
    "aliases": ("~hooks.yaml", RUN, ALIASES, "more than 100,000 values"),
    "aliases in a key": ("~config.yaml", RUN, "? " + ALIASES.replace("\n", "\n  ") + "\n: b", "100,000 values"),
    "aliases of text": ("a.yaml", "workflow run a.yaml", f"[&a {'x' * 20_000}{', *a' * 600}]", "10,000,000 char"),
    "itself": ("~policy.yaml", RUN, "&a [*a]", "nested too deeply"),
    "brackets": ("a.yaml", "agents import a.yaml", "[" * 400_000, "past 64 levels"),
    "code fence": ("~config.yaml", RUN, "```yaml\nmode: plan\n```", "Remove the lines of a code fence"),
    "nul": ("~policy.yaml", RUN, '- deny: "shell(a\\0)"', "line 1: \\0 stands for NUL"),
    "repeats": ("~constitution.yaml", RUN, "- {rule: a, never_say: '(a{9999}){9999}'}", "repeats are too long"),
    "huge workflow": ("a.yaml", "workflow run a.yaml", huge, "larger than the limit"),
    "deep schema": ("a.json", "run a --schema a.json", '{"items":' * 400 + "{}" + "}" * 400, "past 64 levels"),
    "digits": ("a.json", "run a --schema a.json", '{"const": ' + "9" * 9000 + "}", "9,000 digits"),
    "open string": ("a.json", "mcp add --from a.json", '{"' + '\\"' * 200_000, "this is not JSON"),
    "open comment": ("a.json", "mcp add --from a.json", "/* " * 200_000, "this is not JSON"),
    "endless attachment": ("a.txt", "run a --file a.txt", endless, "a pipe or a device"),
    "huge batch": ("a.csv", "batch a.csv", huge, "limit of 500 MB"),
    "endless header": ("a.csv", "batch a.csv", "a" * 300_000, "has no rows"),
    "open quotes": ("a.csv", "batch a.csv", "a,b\n" + "1,2\n" * 60 + 'a","b\n' * 100_000, "quote that never closes"),
    "no such user": ("~policy.yaml", RUN, "- {allow: shell, workspace: ~nosuchuser/a}", "line 1"),
    "loop of links": ("a.zip", "skills install ./a.zip", lambda path: path.symlink_to(path.name), "a.zip"),
    "memories as a pipe": ("a.md", "memory import a.md", os.mkfifo, "a pipe that nothing writes to"),
    "endless log": ("a.log", "soc triage a.log", endless, "is a device"),
    "huge list": ("a.txt", "soc triage - --indicators a.txt", huge, "limit of 64 MB"),
    "log as a pipe": ("a.log", "soc triage a.log", os.mkfifo, "a pipe that nothing writes to"),
    "huge skill": ("a/SKILL.md", "skills import a", huge, "limit"),
}


@pytest.mark.parametrize(("name", "command", "content", "cause"), FILES.values(), ids=FILES)
def test_a_file_past_a_limit_is_refused(capped, home, model, name, command, content, cause):
    path = home / name[1:] if name.startswith("~") else Path(name)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    content(path) if callable(content) else path.write_text(content)
    code, said = capped(command)
    assert (code, cause in said, model.requests) == (2, True, []), said


@pytest.mark.parametrize("command", ["run -", "", "policy check -", "acp", "mcp serve"])
def test_an_endless_line_of_standard_input_is_refused(capped, command):
    code, said = capped(command, "/dev/zero")
    assert (code, "is longer than" in said) == (2, True), said


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [("hooks log a\udcff", 2, "not valid Unicode"), (f"batch a --output {'a' * 5000}", 1, "File name too long")],
    ids=["stray byte", "long name"],
)
def test_an_argument_that_the_system_cannot_take_is_named(capped, command, code, cause):
    ended, said = capped(command)
    assert (ended, cause in said) == (code, True), said


def test_an_endless_ignore_pattern_is_passed_over(capped, model):
    Path(".gitignore").write_text("b.txt\n" + "[" * 200_000)
    for name in ("a.txt", "b.txt"):
        Path(name).write_text("needle")
    model.add(call("search_files", pattern="needle"), "Done.")
    assert capped(RUN)[0] == 0
    assert [name in results(model.requests[1])[0] for name in ("a.txt", "b.txt")] == [True, False]


def test_a_log_is_read_no_further_than_a_line_without_end(monkeypatch):
    monkeypatch.setattr(reading, "ENDLESS_LINE", 10**6)
    found = reading.numbered(io.BytesIO(b"first\n" + b"a" * 3 * 10**6))
    assert next(found) == (1, ["first"])
    with pytest.raises(InputError, match="the next line is longer"):
        next(found)


def test_a_pipe_whose_writer_is_slow_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "PIPE_SECONDS", 0.01)
    os.mkfifo(path := tmp_path / "pipe")
    writer = os.open(path, os.O_RDWR)
    threading.Timer(0.1, lambda: (os.write(writer, b"late"), os.close(writer))).start()
    assert yamlfile.read_text(path) == "late"


def test_yaml_just_within_the_limits_is_read():
    def parse(text):
        return yamlfile.parse(Path("a.yaml"), text).data

    deep = "[" * 64 + "1" + "]" * 64
    assert parse(deep) == json.loads(deep)
    with pytest.raises(InputError, match="past 64 levels"):
        parse(f"[{deep}]")
    with pytest.raises(InputError, match="past 64 levels"):
        parse(f"[&a {deep[1:-1]}, [*a]]")
    assert parse('a: &a ["\\ud83d\\ude00", "\\ud83d"]\nb: *a') == {key: ["😀", "\ufffd"] for key in "ab"}


def test_only_repeats_within_repeats_multiply():
    check_repeats(r"\d{300}-[({]{300}-\(a{300}\){300}|(b{300}){300}")
    for pattern in ("a{999999}", "((a{99}){99}){99}", "(a{999}b){999,}", "(?x)(a{999}) {9 99}", "(a{999})" * 200):
        with pytest.raises(ValueError, match="repeats are too long"):
            check_repeats(pattern)


def _endlessly(piece, status=200):
    return Response(itertools.repeat(piece), status)


REPLIES = {
    "one endless line": (_endlessly(b"a" * 10**6), "more than 200 MB"),
    "endless words": (_endlessly(sse(delta(reasoning="word " * 50_000)).pieces[0]), "more than 1,000,000 tokens"),
    "endless lines": (_endlessly(b"a\n" * 10**4), "does not answer like a model server"),
    "an endless refusal": (_endlessly(b"no " * 10**4, 403), "no no no"),
}


@pytest.fixture
def wire(model, monkeypatch):
    with Wire() as server:
        monkeypatch.setenv("TENURE_BASE_URL", server.url)
        yield server
        server.shutdown()


@pytest.mark.parametrize(("response", "cause"), REPLIES.values(), ids=REPLIES)
def test_a_reply_without_end_fails_the_run(capped, wire, response, cause):
    wire.routes["/v1/chat/completions"] = response
    code, said = capped(RUN)
    assert (code, cause in said) == (1, True), said[-1000:]


def test_counts_that_cannot_be_true_are_estimated(workspace, wire):
    usage = {"prompt_tokens": 10**30, "completion_tokens": float("inf"), "cost": float("inf")}
    wire.routes["/v1/chat/completions"] = says("Hello.", usage=usage)
    done = tenure("run", "hello", "--json")
    assert 0 < json.loads(done.stdout)["usage"]["input_tokens"] < 10_000, done.stderr


def test_the_model_is_told_of_arguments_past_a_limit(capped, model):
    texts = ["[" * 300 + "]" * 300, "NaN", "9" * 9000]
    model.add([call("read_file", f'{{"path": "a", "offset": {each}}}') for each in texts], "Done.")
    assert capped(RUN)[0] == 0
    for said, cause in zip(results(model.requests[1]), ["64 levels", "NaN is not", "9,000 digits"], strict=True):
        assert cause in said
