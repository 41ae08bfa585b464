"""A pack: a specialist, its skill, a workflow, a guard and a command."""

from pathlib import Path

from tenure import Decision, Host, Plugin
from tenure.plugins import Pack


def plugin(host: Host) -> Plugin:
    def guard(context, tool, arguments, effects):
        if tool in ("write_file", "edit_file") and any("published" in path.parts for path in effects.paths):
            return Decision("ask", "published texts change only with an editor's consent.", role="editor")
        return None

    return Plugin(guard=guard)


pack = Pack(
    summary="Proofread texts to a house style.",
    folder=Path(__file__).parent,
    plugin=plugin,
    commands="tenure_example.proofreading.commands:app",
)
