"""A defensive security team."""

from pathlib import Path
from pkgutil import resolve_name

from tenure.plugins import Pack

pack = Pack(
    summary="Find attacks in logs, investigate them and respond.",
    folder=Path(__file__).parent,
    plugin=lambda host: resolve_name("tenure.packs.soc.plugin:plugin")(host),
    tasks=lambda host: resolve_name("tenure.packs.soc.watch.tasks:tasks")(host),
    commands="tenure.packs.soc.commands:app",
)
