"""What a pack's commands print with, so that they behave like the built-in ones."""

from tenure.cli.calling import call_and_exit, run_and_exit
from tenure.cli.command import AsJson
from tenure.cli.terminal import announce, err, inert, out, out_json, paint, table

__all__ = ["AsJson", "announce", "call_and_exit", "err", "inert", "out", "out_json", "paint", "run_and_exit", "table"]
