"""The lists of commands in `--help`, and the answer to a task that was given in place of a command."""

import shlex
from typing import Any

from typer.core import TyperGroup

from tenure.core.errors import InputError

SUBJECTS = {
    "Work": "run resume approvals approve deny undo ps kill send batch runs canvas",
    "Specialists": "agents review cases learn evolve experiment",
    "Knowledge": "memory skills",
    "Services": "serve workflow cron hooks notifications worker workers service",
    "Connections": "mcp gateways acp hosts import plugins packs",
    "Safeguards": "policy constitution secrets usage audit users share",
    "Upkeep": "doctor backup restore database profiles completion",
}


class Overview(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        left = {name: command for name, command in self.commands.items() if not command.hidden}
        widest = max(map(len, left))
        subjects, rest = ({}, "Commands") if ctx.parent else (SUBJECTS, "From packs")
        sections = {title: {n: left.pop(n) for n in names.split() if n in left} for title, names in subjects.items()}
        for title, commands in (sections | {rest: left}).items():
            if commands:
                with formatter.section(title):
                    # With no limit, the first sentence is wrapped and not cut short.
                    formatter.write_dl([(n.ljust(widest), c.get_short_help_str(999)) for n, c in commands.items()])

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if " " in args[0].strip() and not (ctx.parent or ctx.resilient_parsing):
            raise InputError(f"That is no command. To run it as a task: tenure run {shlex.join(args)}")
        return super().resolve_command(ctx, args)
