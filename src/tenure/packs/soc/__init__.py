"""A defensive security team."""

from pathlib import Path
from pkgutil import resolve_name

from tenure.plugins import Pack

pack = Pack(
    summary="Find attacks in logs, investigate them and respond.",
    folder=Path(__file__).parent,
    plugin=lambda host: resolve_name("tenure.packs.soc.plugin:plugin")(host),
    commands="tenure.packs.soc.commands:app",
)
