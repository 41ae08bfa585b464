"""What a workflow costs beyond its calls, as ratios to `tenure run` making the same calls in the same round.

Usage: python benchmarks/workflow_cost.py [TASKS]
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tenure.testing import ScriptedModel, call

ROUNDS = 5


def processor_seconds(folder: Path, model: ScriptedModel, *arguments: str) -> float:
    """Of the command and what it waited for. Unlike the time that passes, this holds on a busy machine."""
    environ = {"PATH": os.environ["PATH"], "HOME": str(folder / "user"), "HF_HUB_OFFLINE": "1", **model.env}
    command = [str(Path(sys.executable).with_name("tenure")), *arguments, "--json"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder / "workspace", env=environ, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder: Path, model: ScriptedModel, count: int) -> dict[str, float]:
    paths = [f"{number}.txt" for number in range(count)]
    for path in paths:
        (folder / "workspace" / path).write_text(path)
    tasks = [{"id": f"t{n}", "tool": "read_file", "with": {"path": path}} for n, path in enumerate(paths)]
    (folder / "flow.yaml").write_text(json.dumps({"kind": "sequential", "tasks": tasks}))
    model.add(*(call("read_file", path=path) for path in paths), "Done.")
    return {
        "workflow": processor_seconds(folder, model, "workflow", "run", str(folder / "flow.yaml")),
        "run": processor_seconds(folder, model, "run", "Read them.", "--max-steps", "1000"),
    }


def main() -> None:
    count, found = int(sys.argv[1]) if len(sys.argv) > 1 else 51, defaultdict(list)
    with tempfile.TemporaryDirectory() as name, ScriptedModel() as model:
        (folder := Path(name).resolve()).joinpath("workspace").mkdir()
        measure(folder, model, 1)  # makes the database
        for _ in range(ROUNDS):
            one, many = measure(folder, model, 1), measure(folder, model, count)
            for kind in one:
                found["one call", kind].append(one[kind])
                found["each further call", kind].append((many[kind] - one[kind]) / (count - 1))
    for what in ("one call", "each further call"):
        ours, plain = (statistics.median(found[what, kind]) * 1000 for kind in ("workflow", "run"))
        print(f"{what:18} workflow {ours:7.1f} ms  run {plain:7.1f} ms  ratio {ours / plain:.2f}")


if __name__ == "__main__":
    main()
