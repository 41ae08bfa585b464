"""What a system's runs are made of: its plugins, and the `Host` that each of those is given."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tenure.app import mcp, skills, task_calls, yamlfile
from tenure.app.agents import applying, articles, proposing
from tenure.app.agents import plugins as agent_plugins
from tenure.app.assistant import assistant
from tenure.app.canvas import plugin as canvas
from tenure.app.plugins import load_plugins
from tenure.app.secrets import briefing
from tenure.app.services.schedules import plugin as schedules
from tenure.core.plugins import Host, Plugin
from tenure.memory import tools as memory_tools
from tenure.store.records import StoredRecords

if TYPE_CHECKING:
    from tenure.app.system import System


def plugins(system: "System", config_file: yamlfile.Document) -> dict[str, Plugin]:
    """`disable` reaches only the `subsystems` and the installed ones."""
    subsystems = {"memory": lambda: memory_tools.plugin(lambda: system.memory), "skills": lambda: skills.plugin(system)}
    subsystems["delegation"] = lambda: agent_plugins.delegation(system)
    subsystems["desks"] = lambda: Plugin(tools=applying.tools(system))
    subsystems[schedules.NAME] = lambda: schedules.plugin(system)
    subsystems[canvas.NAME] = lambda: canvas.plugin(system)
    subsystems["gateways"] = lambda: resolve_name("tenure.gateways.plugin:plugin")(system)
    subsystems[proposing.NAME] = lambda: proposing.plugin(system)
    subsystems[mcp.NAME] = lambda: mcp.plugin(system)
    found = {
        "assistant": assistant(system.home),
        "position": agent_plugins.position(system),
        "constitution": articles.constitution(system),
    }
    found |= load_plugins(system.host({}), system.config, config_file, subsystems)
    found["checks"] = articles.checking(system)
    found["workflows"] = Plugin(guard=task_calls.guard)
    found["hooks"] = system.hooks.plugin()
    found["secrets"] = briefing(system.secrets)
    return found


def host(system: "System", options: Mapping[str, object]) -> Host:
    def later(name: str) -> Callable[..., Any]:
        """That function, for this system. Its module is imported at the first call."""
        return lambda *given, **named: resolve_name(name)(system, *given, **named)

    return Host(
        home=system.home,
        sandbox=system.sandbox,
        options=options,
        secrets=system.secrets,
        environ=system.environ,
        announce=lambda text: system.announce(system.redact(text)),
        trail=lambda: system.trail,
        records=lambda collection: StoredRecords(system.database, system.principal.user, collection),
        present=lambda context, id, block: canvas.present(system, context, id, block),
        notify=later("tenure.app.services.notifying:tell"),
        redact=system.redact,
        open_canvas=later("tenure.app.canvas.for_plugins:open_canvas"),
        add_case=later("tenure.app.learning.casebook:add"),
        ssh_hosts=later("tenure.app.hosts:listed"),
        ssh=later("tenure.app.hosts:execute"),
    )
