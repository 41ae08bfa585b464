"""What a throwaway copy costs, as a ratio to `cp -a` of the same files in the same run.

Usage: python benchmarks/desks.py [FILES]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from checkpoint import build

from tenure.app.agents import desks
from tenure.app.system import System
from tenure.core.runs import RunSettings

ROUNDS = 9


def measure(folder: Path, count: int) -> dict[str, list[float]]:
    workspace, seconds = folder / "workspace", defaultdict(list)
    names = [path.relative_to(workspace) for path in build(workspace, count)]
    system = System(announce=print, home=folder / "home")

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[name].append(time.perf_counter() - start)

    for number in range(ROUNDS):
        settings = RunSettings(str(workspace), "", desk=desks.desk_for(system, f"s{number}", "copy", workspace))
        with timed("cp -a"):
            subprocess.run(["cp", "-a", workspace, folder / f"copy{number}"], check=True)
        with timed("making the copy"):
            desks.ready(system, settings)
        for name in names[:10]:
            Path(settings.place, name).write_text("changed\n")
        with timed("finding 10 changes"):
            assert len(desks.changes(system, settings).paths) == 10
    return seconds


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 5000
    with tempfile.TemporaryDirectory() as folder:
        medians = {name: statistics.median(each) for name, each in measure(Path(folder).resolve(), count).items()}
    for name, median in medians.items():
        print(f"{name:20} {median * 1000:7.1f} ms  {median / medians['cp -a']:5.2f}")


if __name__ == "__main__":
    main()
