"""What a run gains by being in a chat. Other runs see none of it."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tenure.core.context import Context
from tenure.core.effects import Effects
from tenure.core.errors import ToolError
from tenure.core.plugins import Plugin
from tenure.core.runs import CHAT_SERVICE, GROUP_SESSIONS
from tenure.core.text import size_of
from tenure.core.tools import tool
from tenure.gateways.contract import File
from tenure.gateways.remarks import say

if TYPE_CHECKING:
    from tenure.app.system import System


def plugin(system: "System") -> Plugin:
    def sections(context: Context) -> dict[str, str]:
        if not context.settings.service.startswith(CHAT_SERVICE):
            return {}
        return {"chat": say("group" if context.session.startswith(GROUP_SESSIONS) else "private")}

    def assess(context: Context, path: str) -> Effects:
        """To send a file to the user is to read it, so it is no way round a rule on `read_file`."""
        from tenure.tools.files.tools import reads

        effects = replace(reads(context, path), source=None)
        decision = system.policy.decide(context, "read_file", effects)
        if decision.verdict != "allow" and decision.rule.startswith("rule "):
            return replace(effects, forbidden=decision.reason)
        return effects

    @tool(effect=assess, rare=True)
    def send_file(context: Context, path: str) -> str:
        """Send a file (a document, image or other attachment) to the user, in the chat that they write from."""
        from tenure.gateways.posting import mailbox_of, own_chat
        from tenure.sandbox.boundary import open_file
        from tenure.tools.files.disk import explained

        if not (chat := own_chat(system, context.settings.service.removeprefix(CHAT_SERVICE))):
            raise ToolError("That chat is no longer paired.")
        box, found = mailbox_of(system, chat), context.effects.paths[0]
        with explained(path), open_file(found) as file:
            data = file.read(box.kind.largest_file + 1)
        if not 0 < len(data) <= box.kind.largest_file:
            raise ToolError(f"This chat takes files of 1 byte to {size_of(box.kind.largest_file)}. Nothing was sent.")
        box.send_file(f"file {context.run} {context.call}", File(_plain(found.name), _redacted(system, data)))
        return "It is on its way."

    return Plugin(tools=[send_file], sections=sections)


def _redacted(system: "System", data: bytes) -> bytes:
    try:
        return system.redact(data.decode()).encode()
    except UnicodeDecodeError:
        return data


def _plain(name: str) -> str:
    return "".join(each if each.isprintable() else "_" for each in name)
