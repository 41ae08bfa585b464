"""`tenure proofreading ...`"""

from pathlib import Path

import typer

import tenure
from tenure.plugins import open_host

app = typer.Typer(no_args_is_help=True)


@app.command()
def read(file: Path) -> None:
    """Have the proofreader list a file's faults."""
    with open_host("proofreading") as host:
        result = tenure.run("List the faults of this text.", agent="proofreader", files=[file], user=host.user)
    print(result.output or result.error)
    raise typer.Exit(result.status != "done")
