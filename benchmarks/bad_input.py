"""Gives the real command bad files, arguments and model replies, each under a cap on memory and time.

    .venv/bin/python benchmarks/bad_input.py files|values|arguments|calls [PATTERN]

Prints each case that ends in a traceback, hangs, or is slow or large, and exits with 1 if there is one. Linux only.
"""

import gzip
import json
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import typer
import yaml

MEMORY, SECONDS, PATIENCE = 3 * 2**30, 10, 90  # address space; of processor time; on the clock
LARGE, SLOW = 600, 5  # MB resident, and seconds of processor time
AT_ONCE = 4

RUN = "run hello"
SCHEMA = {"type": "object", "properties": {"a": {"type": "string", "pattern": "a", "maxLength": 5}}}
RULE = {"rule": "Be safe.", "severity": "minor", "never": ["shell(git push)"], "never_say": "x"}
POSITION = {"name": "new", "charter": "Counts.", "tools": ["shell"], "budgets": [1], "max_steps": 5}
POSITION |= {"checks": [{"command": "true", "timeout": "1m"}, {"schema": SCHEMA}], "grants": ["shell(ls)"]}
TASK = {"id": "a", "agent": "assistant", "prompt": "Hi", "timeout": "1m", "retry": {"attempts": 1, "backoff": "1s"}}
CONFIG = {"max_steps": 5, "context_window": 50_000, "mode": "auto", "disable": ["web"], "budgets": {"run": 1}}
HOOK = {"name": "a", "on": "before_tool", "call": "shell(ls)", "run": "true", "timeout": "5s"}
CASE = {"input": "Count.", "expected": "1", "files": {"a": "b"}}
SIGMA = {"title": "A", "level": "high", "logsource": {"product": "linux"}}
SIGMA |= {"detection": {"a": {"message|re": "x"}, "condition": "a"}}
LOG = "Jan  1 00:00:00 host sshd[1]: Failed password for root from 192.0.2.1 port 22 ssh2\n"

# A file, in the home if it starts with ~; the command that reads it; and a sound value of it.
FILES = [
    ("~config.yaml", RUN, CONFIG),
    ("~policy.yaml", RUN, [{"ask": "write_file(path:a)", "expires": "2h", "workspace": "/a", "reason": "b"}]),
    ("~hooks.yaml", RUN, [HOOK]),
    ("~constitution.yaml", RUN, [RULE]),
    ("~persona.md", RUN, None),
    ("~packs.json", RUN, None),
    ("~workspaces.json", RUN, None),
    ("~mcp.json", "mcp list", {"mcpServers": {"a": {"command": "true", "args": ["b"], "env": {"C": "d"}}}}),
    ("~skills/a/SKILL.md", RUN, None),
    (".mcp.json", RUN, None),
    (".tenure/config.yaml", "policy trust", None),
    ("AGENTS.md", RUN, None),
    (".gitignore", "run search", None),
    ("a.txt", "run hello --file a.txt", None),
    ("a.json", "run hello --schema a.json", SCHEMA),
    ("a.yaml", "workflow run a.yaml", {"name": "w", "inputs": {"b": "c"}, "tasks": [TASK]}),
    ("a.yaml", "agents import a.yaml", POSITION),
    ("a.yaml", "agents new other --file a.yaml", None),
    ("a.jsonl", "cases import clerk a.jsonl", CASE),
    ("a.csv", "cases import clerk a.csv", None),
    ("a.jsonl", "batch a.jsonl {{text}}", {"text": "a"}),
    ("a.csv", "batch a.csv {{text}}", None),
    ("a.jsonl", "memory import a.jsonl", {"text": "a", "id": 1, "time": "2020-01-01", "thread": "b", "priority": 1}),
    ("a.md", "memory import a.md", None),
    ("a/SKILL.md", "skills import a", None),
    ("a.zip", "skills install ./a.zip", None),
    ("a.tgz", "skills scan a.tgz", None),
    ("a.json", "mcp add --from a.json", None),
    ("hermes/config.yaml", "import hermes hermes", None),
    ("a.log", "soc triage a.log", None),
    ("a.yml", "soc triage good.log --sigma a.yml", SIGMA),
    ("a.txt", "soc triage good.log --indicators a.txt", None),
    *(("-", each, None) for each in ("", "run -", "policy check -", "memory add -", "memory search -", "acp")),
    *(("-", each, None) for each in ("secrets set A", "mcp serve", "agents assign clerk -", "users password")),
]

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
SHAPES = {
    "folder": Path.mkdir,
    "fifo": os.mkfifo,
    "zero": lambda path: path.symlink_to("/dev/zero"),
    "loop": lambda path: path.symlink_to(path.name),
    "sparse": lambda path: (path.touch(), os.truncate(path, 20 * 10**9)),
    "line": lambda path: path.write_text("a" * 30_000_000),
    "spaces": lambda path: path.write_text("a:" + " " * 900_000 + "b"),
    "brackets": lambda path: path.write_text("[" * 400_000 + "]" * 400_000),
    "nested": lambda path: path.write_text('{"type":' * 400 + "1" + "}" * 400),
    "quotes": lambda path: path.write_text('{"' + '\\"' * 200_000 + "/*" * 200_000),
    "aliases": lambda path: path.write_text(ALIASES),
    "alias key": lambda path: path.write_text(ALIASES.replace("\n", "\n  ").join(["? ", "\n: b\n"])),
    "digits": lambda path: path.write_text('{"type": ' + "9" * 100_000 + "}"),
    "bytes": lambda path: path.write_bytes(b'{"a": "\0\xed\xa0\x80\xff"}\n'),
    "gzip": lambda path: path.write_bytes(gzip.compress(b"a" * 10**7) * 1000),
}
VALUES = {
    "huge": 10**30,
    "negative": -1,
    "nan": float("nan"),
    "inf": "1e999",
    "surrogate": "a\ud800",
    "nul": "a\0b",
    "long": "9" * 5000,
    "list": [{"a": None}],
}
WORDS = {"huge": "9" * 30, "negative": "-1", "nan": "nan", "byte": "a\udcff", "long": "9" * 5000, "empty": ""}
WORDS |= {"user": "~nosuchuser/a"}
# These install, serve or contact something, whatever else is wrong with their arguments.
LEFT_OUT = r"serve|worker$|service|acp|experiment|gateways (add|test)|mcp (login|serve)|skills search|memory reindex"
LEFT_OUT += r"|soc (probe|block|lock|isolate|revert|init|sweep)|hosts add|restore|move"
GOOD = {"name": "clerk", "when": "daily", "task": "hello", "file": "good.log", "tier": "intern", "shell": "bash"}


@dataclass
class Case:
    name: str
    arguments: list[str]
    path: str = ""
    make: object = None
    steps: list = field(default_factory=list)


def files() -> Iterator[Case]:
    for path, command, _ in FILES:
        for shape, make in SHAPES.items():
            # A shell refuses the first three, or waits. The last is, undecompressed, many short and sound lines.
            if path != "-" or shape not in ("folder", "fifo", "loop", "gzip"):
                yield Case(f"{path} `{command}` {shape}", command.split(), path, make)


def values() -> Iterator[Case]:
    for path, command, sound in FILES:
        for name, bad in VALUES.items() if sound else ():
            for place, changed in _each_changed(sound, bad):
                text = yaml.safe_dump(changed) if path.endswith("ml") else json.dumps(changed)
                yield Case(
                    f"{path} `{command}` {place} {name}", command.split(), path, lambda at, t=text: at.write_text(t)
                )


def _each_changed(value, bad):
    if not isinstance(value, dict | list):
        yield "", bad
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        for place, inner in _each_changed(value[key], bad):
            copy = value.copy()
            copy[key] = inner
            yield f".{key}{place}", copy


def arguments(command=None, words=()) -> Iterator[Case]:
    from tenure.cli.main import build

    command = command or typer.main.get_command(build())
    for name, inner in getattr(command, "commands", {}).items():
        if not re.match(LEFT_OUT, " ".join((*words, name))):
            yield from arguments(inner, (*words, name))
    given = [] if hasattr(command, "commands") else [each for each in command.params if not getattr(each, "is_flag", 0)]
    for chosen in given:
        for kind, word in WORDS.items():
            options, positions = [], []
            for each in given:
                if each is chosen or each.required:
                    value = word if each is chosen else GOOD.get(each.name, "a")
                    options += [f"{each.opts[0]}={value}"] * each.opts[0].startswith("-")
                    positions += [value] * (not each.opts[0].startswith("-"))
            yield Case(f"`{' '.join(words)}` {chosen.name} {kind}", [*words, *options, "--", *positions])


def calls() -> Iterator[Case]:
    from tenure.app.system import System
    from tenure.testing import call

    deep = '{"path": ' + "[" * 300 + "]" * 300 + "}"
    sound = {"string": "good.log", "integer": 1, "number": 1, "array": [], "object": {}, "boolean": False}
    for tool in System(announce=print).toolbox.given:
        schema = tool.spec.parameters
        base = {key: sound.get(schema["properties"][key].get("type"), "a") for key in schema.get("required", ())}
        texts = {"deep": deep} | {
            f"{key} {name}": json.dumps(base | {key: bad})
            for key in schema.get("properties", ())
            for name, bad in VALUES.items()
        }
        for name, text in texts.items():
            yield Case(f"{tool.name} {name}", ["run", "hello", "--mode", "auto"], steps=[call(tool.name, text)])


def start(case: Case, folder: Path) -> int:
    if child := os.fork():
        return child
    code = 70
    try:
        code = _play(case, folder)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(code)


def _play(case: Case, folder: Path) -> int:
    from tenure.cli.main import main
    from tenure.testing import ScriptedModel, call

    (folder / "work").mkdir(exist_ok=True)
    os.chdir(folder / "work")
    Path("good.log").write_text(LOG)
    path = folder / "home" / case.path[1:] if case.path.startswith("~") else Path(case.path)
    if case.make:
        path.parent.mkdir(parents=True, exist_ok=True)
        case.make(path)
    os.dup2(os.open(path if case.path == "-" else os.devnull, os.O_RDONLY), 0)
    for number in (1, 2):
        os.dup2(os.open(folder / "output", os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS + 1))
    signal.alarm(PATIENCE)
    steps = case.steps or [call("search_files", pattern="a")] * ("search" in case.arguments)
    with ScriptedModel(*steps, then="Done.") as model:
        os.environ.update(model.env, HOME=str(folder), TENURE_HOME=str(folder / "home"))
        sys.stdin, sys.argv = open(0, closefd=False), ["tenure", *case.arguments]  # noqa: SIM115
        try:
            main()
        except SystemExit as leaving:
            for message in model.requests[-1]["messages"] if case.steps and model.requests else ():
                print(message["content"] if message["role"] == "tool" else "", flush=True)
            return leaving.code


def fault(status: int, used: resource.struct_rusage, output: str) -> str:
    if os.WIFSIGNALED(status):
        ended = signal.Signals(os.WTERMSIG(status))
        return {signal.SIGALRM: "hangs", signal.SIGXCPU: "spins"}.get(ended, ended.name)
    if re.search(r"Traceback|internal.error|\b(?!OSError)[A-Z]\w+Error: ", output):
        places = re.findall(r'tenure/(\S+)", line (\d+)', output)[-2:]
        errors = re.findall(r"\b[\w.]+Error: .*", output) or output.strip().splitlines()
        return f"{errors[-1][:110]} {' '.join(map(':'.join, places))}"
    if used.ru_utime > SLOW or used.ru_maxrss > LARGE * 1000:
        return f"takes {used.ru_utime:.1f} s and {used.ru_maxrss // 1000} MB"
    return ""


def campaign(kind: str, pattern: str, top: Path) -> int:
    (first := top / "first").mkdir()
    for words in ("agents new clerk --charter Counts", RUN):
        assert not os.waitpid(start(Case("", words.split()), first), 0)[1], (first / "output").read_text()
    running, faults = {}, []

    def reap():
        child, status, used = os.wait4(-1, 0)
        if child in running:
            case, folder = running.pop(child)
            with (folder / "output").open(errors="replace") as output:
                if found := fault(status, used, output.read(10**6)):
                    faults.append(found)
                    print(f"{case.name}: {found}", flush=True)
            shutil.rmtree(folder)

    cases = [each for each in globals()[kind]() if re.search(pattern, each.name)]
    for number, case in enumerate(cases):
        shutil.copytree(first / "home", top / str(number) / "home")
        running[start(case, top / str(number))] = case, top / str(number)
        while len(running) >= AT_ONCE:
            reap()
    while running:
        reap()
    print(f"{len(faults)} faults in {len(cases)} cases")
    return bool(faults)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    with tempfile.TemporaryDirectory() as scratch:
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(PATH=path, LANG="C.UTF-8", HOME=scratch, TENURE_MODEL="custom:none")
        os.environ.update(HF_HUB_OFFLINE="1", PIP_NO_INDEX="1", UV_OFFLINE="1", TENURE_GITHUB_URL=f"file://{scratch}")
        import tests.preloaded  # noqa: F401

        sys.exit(campaign(sys.argv[1], "".join(sys.argv[2:]), Path(scratch)))
