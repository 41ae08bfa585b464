"""Workflows written in Python. They become the data that a file gives, and pass the same checks."""

import inspect
import json
import runpy
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tenure.app import yamlfile
from tenure.app.yamlfile import Document
from tenure.core.errors import InputError


class Task:
    """Takes the keys of a task in a file. `with` and `if` are spelled `with_` and `if_`."""

    def __init__(self, id: str, **keys: Any) -> None:
        self.id = id
        self._keys = {key.removesuffix("_"): value for key, value in keys.items()}
        self._line = _caller()[1]

    def _data(self) -> dict[str, Any]:
        keys = dict(self._keys)
        if isinstance(before := keys.get("depends_on"), Task | list | tuple):
            keys["depends_on"] = [getattr(e, "id", e) for e in ([before] if isinstance(before, Task) else before)]
        if not isinstance(schema := keys.get("schema"), Mapping | str | None):
            keys["schema"] = TypeAdapter(schema).json_schema()
        return {"id": self.id, **keys}


class Workflow:
    """Takes the keys of a workflow's file."""

    def __init__(self, name: str, tasks: Iterable[Task], **keys: Any) -> None:
        self.name = name
        self._tasks, self._keys = list(tasks), keys
        self._path, self._line = _caller()


def document_of(workflow: Workflow) -> tuple[Document, str]:
    """Its data, with the line at which each task was made; and the same as the text of a file."""
    import yaml

    document = Document(workflow._path, lines={(): workflow._line, ("tasks",): workflow._line})
    if not all(isinstance(each, Task) for each in workflow._tasks):
        raise document.error(("tasks",), "each task must be a tenure.flows.Task.")
    document.lines |= {("tasks", index): task._line for index, task in enumerate(workflow._tasks)}
    try:
        data = {"name": workflow.name, **workflow._keys, "tasks": [task._data() for task in workflow._tasks]}
        text = json.dumps(data, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise document.error(("tasks",), f"a workflow holds only what JSON can: {error}.") from None
    if len(text) > yamlfile.LARGEST_FILE:
        raise document.error(("tasks",), f"a workflow may have {yamlfile.LARGEST_FILE:,} characters at most.")
    document.data = json.loads(text)
    return document, yaml.safe_dump(document.data, sort_keys=False, allow_unicode=True)


def load(path: Path) -> tuple[Document, str]:
    """Runs the file, with all the rights of this process. So only a person may name it."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        names = runpy.run_path(str(path), run_name="workflow")
    except (Exception, SystemExit) as error:
        frames = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == str(path)]
        line = frames[-1] if frames else getattr(error, "lineno", 1)
        raise InputError(f"{path}, line {line}: {type(error).__name__}: {error}") from None
    found = list({id(each): each for each in names.values() if isinstance(each, Workflow)}.values())
    if len(found) != 1:
        raise InputError(f"{path} must put one tenure.flows.Workflow in a variable, and it has {len(found)}.")
    return document_of(found[0])


def _caller() -> tuple[Path, int]:
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return (Path(frame.f_code.co_filename), frame.f_lineno) if frame else (Path("the workflow"), 1)
