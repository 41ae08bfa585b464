"""`tenure proofreading ...`"""

from pathlib import Path

import typer

import tenure

app = typer.Typer(no_args_is_help=True)


@app.command()
def read(file: Path) -> None:
    """Have the proofreader list a file's faults."""
    result = tenure.run("List the faults of this text.", agent="proofreader", files=[file])
    print(result.output or result.error)
    raise typer.Exit(result.status != "done")
