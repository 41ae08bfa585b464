"""`tenure workflow ...`"""

from collections.abc import Callable

from tenure.cli.command import group
from tenure.cli.workflow import definitions, runs

app = group("Run tasks in order, in parallel and across days.")

_COMMANDS: tuple[Callable[..., None], ...] = (
    *(runs.run, definitions.check, definitions.graph),
    *(definitions.add, definitions.listing, definitions.show, definitions.history, definitions.remove),
    *(runs.runs, runs.status, runs.log, runs.rerun, runs.settle, runs.cancel),
)
for each in _COMMANDS:
    app.command("list" if each is definitions.listing else None)(each)
