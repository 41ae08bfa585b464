"""Makes the small home that every later release must open, through the real commands.

    python tests/keeping/releases/make.py

Run it once for each release that changes what is stored, and commit the two files that it writes beside itself: the
home, and what the release printed about it. Never make one again, or change it. The keys in it guard nothing.
"""

import fcntl
import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

from tenure.store.schema import REVISION
from tenure.testing import ScriptedModel, call

ROOT = Path("/tmp/tenure-release")  # journals vouch for their workspaces' paths, so the tests use the same
HOME, WORK = ROOT / "home", ROOT / "work"
SECRET = "fixture-0f3a9c1d77e2"
FILES = {
    "notes.txt": "Tides: high at 06:12, low at 12:40.\n",
    "cases.jsonl": '{"input": "2 + 2", "expected": "4"}\n{"input": "Capital of Peru?", "expected": "Lima"}\n',
    "tides/SKILL.md": "---\nname: tides\ndescription: Reads tide tables.\n---\nGive times in 24 hours.\n",
    "read.yaml": "name: read\ntasks:\n  - {id: read, tool: read_file, with: {path: notes.txt}}\n",
    "report.yaml": "name: report\ntasks:\n  - {id: agree, approval: Send it}\n"
    "  - {id: send, notify: The report is sent., depends_on: [agree]}\n",
}
TABLE = {"type": "table", "title": "Tides", "columns": ["tide", "at"], "rows": [["high", "06:12"], ["low", "12:40"]]}


@contextmanager
def own_root():
    lock = os.open(ROOT.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(ROOT, ignore_errors=True)
        ROOT.mkdir(0o700)
        for name, text in FILES.items():
            (WORK / name).parent.mkdir(parents=True, exist_ok=True)
            (WORK / name).write_text(text)
        yield
    finally:
        shutil.rmtree(ROOT, ignore_errors=True)
        os.close(lock)


def fill(tenure, model):
    """Returns the commands that show it all."""
    HOME.mkdir(0o700)
    (HOME / "config.yaml").write_text("# Mine.\nauto_install: false\nmemory: {embedder: null, reranker: null}\n")
    (HOME / "persona.md").write_text("Be brief.\n")
    tenure("secrets", "set", "DEPLOY_TOKEN", input=SECRET)
    tenure("memory", "add", "Answer in British English.", "--to", "/user/profile")
    tenure("memory", "add", "The harbour office closes at five. 港口五点关门。")
    tenure("skills", "import", "tides")

    model.add(call("read_file", path="notes.txt"), call("canvas_present", id="tides", block=TABLE), "High at 06:12.")
    talk = tenure("run", "When is high tide?")
    model.add("My locker is 4471, you said.")
    tenure("run", "--session", talk["session"], "My locker is 4471.")
    tenure("memory", "forget", tenure("memory", "add", "My locker is 4471.")["path"])

    tenure("agents", "new", "clerk", "--charter", "Answers short questions.")
    tenure("cases", "import", "clerk", "cases.jsonl")
    model.add("6")
    task = tenure("run", "3 + 3", "--agent", "clerk", "--expect", "6")
    tenure("agents", "grant", "clerk", "intern")

    tenure("workflow", "add", "report.yaml")
    flows = [tenure("workflow", "run", "read.yaml"), tenure("workflow", "run", "report", code=3)]
    tenure("cron", "add", "0 9 * * MON", "Sum up the tides.", "--name", "weekly", "--tz", "Europe/Lisbon")
    model.add("The tides were usual.")
    tenure("cron", "run", "weekly")

    model.add(call("write_file", path="plan.txt", content="Sail at six.\n"))
    parked = tenure("run", "Write the plan down.", code=3)

    shown = [["runs", "show", each["run"]] for each in (talk, task, parked)]
    shown += [["workflow", "status", each["run"]] for each in flows]
    shown += [["approvals"], ["secrets"], ["memory", "ls", "/user"], ["memory", "ls", "/user/profile"]]
    shown += [["skills", "show", "tides"], ["agents", "show", "clerk"], ["cases", "list", "clerk"]]
    shown += [["workflow", "list"], ["cron", "history", "weekly"], ["notifications", "--all"]]
    if tenure("users", "--help", code=None):
        tenure("users", "add", "ann", "--quota", "runs=2")
        tenure("--as", "ann", "memory", "add", "Ann rows on Sundays.")
        (HOME / "workspaces" / "ann" / "log.txt").write_text("Rowed 5 km.\n")
        shown += [["users", "list"], ["--as", "ann", "memory", "ls", "/user"]]
    if tenure("canvas", "--help", code=None):
        shown += [["canvas", "show", talk["session"]]]
    return shown


def main():
    path = Path(__file__).resolve().with_name(f"{REVISION}.tar.gz")
    if path.exists():
        sys.exit(f"{path} exists, and must stay as it is.")
    with own_root(), ScriptedModel() as model:
        environ = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "TZ": "UTC", "HOME": str(ROOT), **model.env}
        environ |= {"TENURE_HOME": str(HOME), "TENURE_MACHINE": "release", "HF_HUB_OFFLINE": "1"}
        environ["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")

        def tenure(*arguments, code=0, input=""):
            command = [sys.executable, "-m", "tenure", *arguments, *["--json"] * (code is not None)]
            done = subprocess.run(command, env=environ, cwd=WORK, input=input, capture_output=True, text=True)
            if code is None:
                return done.returncode == 0
            assert done.returncode == code, (arguments, done.stdout, done.stderr)
            return json.loads(done.stdout)

        printed = [{"command": each, "output": tenure(*each)} for each in fill(tenure, model)]
        if tenure("backup", "--help", code=None):
            tenure("backup", str(path))
        else:
            shutil.rmtree(HOME / "skills.seen", ignore_errors=True)  # a cache, which names where Tenure is installed
            with tarfile.open(path, "w:gz") as tar:
                tar.add(HOME, "home", filter=lambda info: info.replace(uid=0, gid=0, uname="", gname="", deep=False))
        path.chmod(0o644)
        path.with_name(f"{REVISION}.json").write_text("[\n" + ",\n".join(map(json.dumps, printed)) + "\n]\n")


if __name__ == "__main__":
    main()
