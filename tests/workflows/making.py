import os
from pathlib import Path

from tenure.app import yamlfile
from tenure.app.services.workflows.reading import read


def parsed(text):
    return read(yamlfile.parse(Path("flow.yaml"), text))


def write(text, name="flow.yaml"):
    Path(name).write_text(text)
    return name


def states(report):
    return {id: task["status"] for id, task in report["tasks"].items()}


def outputs(report):
    return {id: task["output"] for id, task in report["tasks"].items()}


def install(folder, monkeypatch, source, *names):
    """A package with custom tasks, for this process and for new ones."""
    (info := folder / "chores-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: chores\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[tenure.tasks]\n" + "".join(f"{name} = chores:{name}\n" for name in names))
    (folder / "chores.py").write_text(source)
    monkeypatch.syspath_prepend(folder)


def program_skill(name, script):
    folder = Path(os.environ["TENURE_HOME"], "skills", name)
    folder.mkdir(parents=True)
    front = f"---\nname: {name}\ndescription: A program.\nmetadata: {{entry: run.sh}}\n---\nRun it.\n"
    (folder / "SKILL.md").write_text(front)
    (folder / "run.sh").write_text(f"#!/bin/sh\n{script}\n")
