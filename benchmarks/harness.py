"""What the harness costs beside its peers: start-up, each tool call, the first request and peak memory.

    python benchmarks/harness.py [--pi PATH] [--hermes PATH] [--rounds N] [--keep FOLDER] [--encoders CACHE]

Every contender talks to the same scripted model, in a network namespace with loopback alone and with an empty
home of its own. Rounds are interleaved, each contender's first run is discarded, and medians are reported.
Tenure runs both new and large (see lived_in.py); the peers are always new, in the small workspace.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import lived_in

from tenure.testing import ScriptedModel, call

CALLS = 20  # of each kind in a run
TASK = "Look through the notes."
FIGURES = {"start": "Start to first request", "read": "Per file read", "shell": "Per shell command"}
FIGURES |= {"bytes": "First request", "memory": "Peak memory"}
TARGETS = {"start": {"pi": 0.6, "Hermes": 0.25}, "read": {"pi": 1, "Hermes": 0.05}, "shell": {"Hermes": 0.2}}
TARGETS |= {"bytes": {}, "memory": {"Hermes": 0.65}}
MOST_BYTES = 8000
TENURE = str(Path(sys.executable).with_name("tenure"))
NEW, LARGE, REMEMBERING = "Tenure", "Tenure, large", "Tenure, 1,000 memories"
# A process's peak memory starts at its parent's, so the parent must be a small one.
LAUNCHER = """
import os, sys, time
began = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(child, 0)
print(began, status, usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    read_tool: str
    shell_tool: str
    prepare: Callable[[Path, str], dict[str, str]]  # writes its settings into a home, and returns its variables
    workspace: str = "small"


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def prepare_tenure(home: Path, url: str) -> dict[str, str]:
    return {"TENURE_MODEL": "custom:scripted", "TENURE_BASE_URL": url}


def prepare_pi(home: Path, url: str) -> dict[str, str]:
    provider = {"baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [{"id": "scripted"}]}
    write_json(home / ".pi/agent/models.json", {"providers": {"here": provider}})
    return {"PI_OFFLINE": "1"}


def prepare_hermes(home: Path, url: str) -> dict[str, str]:
    """With every look-up that it would make at start-up switched off or answered in advance."""
    own, window = home / ".hermes", {"context_length": 200_000}
    config = {
        "model": {"default": "scripted", "provider": "custom", "base_url": url, "api_key": "none", **window},
        "model_catalog": {"enabled": False},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "lsp": {"enabled": False},
    }
    write_json(own / "config.yaml", config)
    write_json(own / ".update_check", {"ts": time.time(), "behind": 0, "rev": None, "ver": "0.19.0"})
    write_json(own / "models_dev_cache.json", {"scripted": {"models": {}}})
    write_json(own / "cache/openrouter_model_metadata.json", {"scripted": {**window, "pricing": {}}})
    return {"HERMES_HOME": str(own), "HERMES_DISABLE_LAZY_INSTALLS": "1"}


def environment(contender: Contender, folder: Path, url: str) -> dict[str, str]:
    (home := home_of(contender, folder)).mkdir(exist_ok=True)
    return {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", **contender.prepare(home, url)}


def home_of(contender: Contender, folder: Path) -> Path:
    return folder / re.sub(r"\W+", "-", contender.name.lower())


def set_up(contender: Contender, folder: Path) -> None:
    """What is slow to make is made once in a folder."""
    workspace, home = folder / contender.workspace, home_of(contender, folder)
    if (done := home.with_suffix(".ready")).exists():
        return
    shutil.rmtree(home, ignore_errors=True)
    shutil.rmtree(workspace, ignore_errors=True)
    workspace.mkdir(parents=True)
    for n in range(2 * CALLS):
        (workspace / f"note{n}.txt").write_text("A line of an ordinary note.\n" * 20 + f"word-{n}.\n")
    with ScriptedModel(call("read_file", path="note0.txt"), "Finished.") as model:
        quietly = {"cwd": workspace, "env": environment(contender, folder, model.url), "stdout": subprocess.DEVNULL}
        if contender.name == LARGE:
            subprocess.run(contender.command, stdin=subprocess.DEVNULL, check=True, **quietly)
            lived_in.fill_home(home / ".tenure", TASK)
            lived_in.fill_workspace(workspace)
        elif contender.name == REMEMBERING:
            subprocess.run([TENURE, "memory", "import", "-"], input=lived_in.memories().encode(), check=True, **quietly)
    done.touch()


def measure(contender: Contender, folder: Path) -> dict[str, float]:
    steps = [call(contender.read_tool, path=f"note{n}.txt") for n in range(CALLS)]
    steps += [call(contender.shell_tool, command=f"cat note{n}.txt") for n in range(CALLS, 2 * CALLS)]
    arrivals: list[tuple[float, dict]] = []

    def answer(request: dict) -> object:
        if not request.get("tools"):  # a side request, such as for a title
            return "Notes"
        arrivals.append((time.perf_counter(), request))
        return steps[len(arrivals) - 1] if len(arrivals) <= len(steps) else "Finished."

    with ScriptedModel(then=answer) as model, tempfile.TemporaryFile() as log:
        env, workspace = environment(contender, folder, model.url), folder / contender.workspace
        launch = [sys.executable, "-I", "-S", "-c", LAUNCHER, *contender.command]
        measured = subprocess.check_output(launch, cwd=workspace, env=env, stdin=subprocess.DEVNULL, stderr=log)
        began, status, kilobytes = map(float, measured.split())
        last = json.dumps(arrivals[-1][1]) if arrivals else ""
        if status or len(arrivals) != len(steps) + 1 or not all(f"word-{n}." in last for n in range(2 * CALLS)):
            log.seek(0)
            sys.exit(f"{contender.name} did not do the work:\n{log.read().decode()[-2000:]}")
    gaps = [1000 * (later[0] - earlier[0]) for earlier, later in pairwise(arrivals)]
    return {
        "start": 1000 * (arrivals[0][0] - began),
        "read": statistics.mean(gaps[:CALLS]),
        "shell": statistics.mean(gaps[CALLS:]),
        "bytes": len(json.dumps(arrivals[0][1], separators=(",", ":"), ensure_ascii=False).encode()),
        "memory": kilobytes / 1024,
    }


def report(medians: dict[str, dict[str, float]]) -> None:
    units = {"bytes": "{:,.0f} bytes", "memory": "{:.0f} MB"}
    table(
        ["", *medians],
        [
            [title, *(units.get(key, "{:,.1f} ms").format(each[key]) for each in medians.values())]
            for key, title in FIGURES.items()
        ],
    )
    rows, ours = [], (medians[NEW], medians[LARGE])
    for key, title in FIGURES.items():
        for peer, most in TARGETS[key].items():
            if peer in medians:
                ratios = [each[key] / medians[peer][key] for each in ours]
                rows.append([f"{title}, of {peer}'s", f"{most:g}", *(judged(each, most, ".3f") for each in ratios)])
    sizes = (judged(each["bytes"], MOST_BYTES, ",.0f") for each in ours)
    table(["", "At most", NEW, LARGE], [*rows, ["First request, in bytes", f"{MOST_BYTES:,}", *sizes]])


def judged(figure: float, most: float, form: str) -> str:
    return format(figure, form) + " (missed)" * (figure > most)


def table(head: list[str], rows: list[list[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    print(lines[0], "|---" * len(head) + "|", *lines[1:], "", sep="\n")


def chosen(options: argparse.Namespace) -> list[Contender]:
    new = Contender(NEW, [TENURE, "run", TASK], "read_file", "shell", prepare_tenure)
    contenders = [new, replace(new, name=LARGE, workspace="large")]
    if options.encoders:
        cache = {"TENURE_CACHE": options.encoders}
        contenders.append(replace(new, name=REMEMBERING, prepare=lambda *given: prepare_tenure(*given) | cache))
    if options.pi:
        command = [options.pi, "--provider", "here", "--model", "scripted", "-p", TASK]
        contenders.append(Contender("pi", command, "read", "bash", prepare_pi))
    if options.hermes:
        contenders.append(Contender("Hermes", [options.hermes, "-z", TASK], "read_file", "terminal", prepare_hermes))
    return contenders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pi", type=os.path.abspath, help="pi's command")
    parser.add_argument("--hermes", type=os.path.abspath, help="Hermes Agent's command")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--keep", type=os.path.abspath, help="a new folder, in which the set-up is kept for next time")
    parser.add_argument("--encoders", type=os.path.abspath, help="Tenure's cache, with the embedding model in it")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.encoders and not any(Path(options.encoders).glob("encoders/*/model.onnx")):
        parser.error(f"{options.encoders} holds no model. `tenure memory reindex` fetches one.")
    if options.keep and any(Path(options.keep).glob("*")) and not any(Path(options.keep).glob("*.ready")):
        parser.error(f"{options.keep} holds other files.")
    if not options.isolated:
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, *sys.argv, "--isolated"])
    subprocess.run([shutil.which("ip") or "/usr/sbin/ip", "link", "set", "lo", "up"], check=True)
    for name in [name for name in os.environ if name.startswith("TENURE_")]:  # the set-up must find no real database
        del os.environ[name]

    contenders, samples = chosen(options), defaultdict(list)
    with tempfile.TemporaryDirectory() as temp:
        folder = Path(options.keep or temp).resolve()
        for contender in contenders:
            set_up(contender, folder)
        os.sync()  # or the rounds would share the disk with the set-up
        for _ in range(options.rounds + 1):
            for contender in contenders:
                samples[contender.name].append(measure(contender, folder))
    report(
        {
            name: {key: statistics.median(run[key] for run in runs[1:]) for key in FIGURES}
            for name, runs in samples.items()
        }
    )


if __name__ == "__main__":
    main()
