"""A defensive security team."""

from pathlib import Path

from tenure.plugins import Pack

pack = Pack(
    summary="Find attacks in logs, investigate them and respond.",
    folder=Path(__file__).parent,
    commands="tenure.packs.soc.commands:app",
)
