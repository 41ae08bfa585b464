"""What a hook on every tool call costs. Run: python benchmarks/hooks.py"""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from tenure import Tenure
from tenure.testing import ScriptedModel, call

CALLS, ROUNDS = 20, 5
READS = [call("read_file", path=f"{number}.txt") for number in range(CALLS)]
CASES = {
    "no hooks file": ("", READS),
    "a hook that does not match": ("- {on: before_tool, call: shell, run: 'true'}", READS),
    "a command before each call": ("- {on: before_tool, run: 'true'}", READS),
    "a command after each call": ("- {on: after_tool, run: 'true'}", READS),
    "no hooks, and each call a command": ("", [call("shell", command=f"cat {number}.txt") for number in range(CALLS)]),
}


async def step_seconds(model: ScriptedModel, folder: Path, hooks: str, calls: list) -> float:
    with tempfile.TemporaryDirectory() as home:
        if hooks:
            Path(home, "hooks.yaml").write_text(hooks)
        async with Tenure(workspace=folder, home=home, model=model.name, base_url=model.url, mode="auto") as tenure:
            model.add(calls[0], "Warm.", *calls, "Done.")
            await tenure.run("Warm up.")
            began = time.perf_counter()
            assert (await tenure.run("Go.")).output == "Done."
            return (time.perf_counter() - began) / CALLS


async def main() -> None:
    times: dict[str, list[float]] = {name: [] for name in CASES}
    with ScriptedModel() as model, tempfile.TemporaryDirectory() as folder:
        for number in range(CALLS):
            Path(folder, f"{number}.txt").write_text(f"line {number}\n")
        for _ in range(ROUNDS):
            for name, (hooks, calls) in CASES.items():
                times[name].append(await step_seconds(model, Path(folder), hooks, calls))
    plain = statistics.median(times["no hooks file"])
    for name, each in times.items():
        print(f"{name}: {statistics.median(each) * 1000:.1f} ms a step, {statistics.median(each) / plain:.2f} times")


if __name__ == "__main__":
    for variable in [each for each in os.environ if each.startswith("TENURE_")]:
        del os.environ[variable]
    asyncio.run(main())
