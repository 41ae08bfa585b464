"""`tenure completion`."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from tenure.cli.command import AsJson
from tenure.cli.terminal import out, out_json

VARIABLE = "_TENURE_COMPLETE"  # the scripts set it when they call the command


class Shell(StrEnum):
    bash = "bash"
    zsh = "zsh"
    fish = "fish"


def completion(shell: Annotated[Shell, typer.Argument(case_sensitive=False)], as_json: AsJson = False) -> None:
    """Print the script that completes commands and options: eval "$(tenure completion bash)"."""
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    script = get_completion_script(prog_name="tenure", complete_var=VARIABLE, shell=shell)
    out_json({"shell": shell, "script": script}) if as_json else out(script)


def prepare() -> None:
    """Typer answers a shell only after this, which it leaves out with its own options for completion."""
    if VARIABLE in os.environ:
        from typer.completion import completion_init  # type: ignore[attr-defined]

        completion_init()
