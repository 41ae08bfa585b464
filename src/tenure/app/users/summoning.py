"""Tells the holders of a role that another user's request waits for them. All of this blocks."""

from collections.abc import Iterable

from tenure.app.approvals import may_answer
from tenure.app.services import notifying
from tenure.app.system import System
from tenure.core.events import ApprovalRequested
from tenure.store.gateways import Senders


def summon(system: System, requests: Iterable[ApprovalRequested]) -> None:
    """Once for each request, however often its run parks. A worker delivers what goes beyond the inbox.

    The notice holds nothing of the call, since it outlasts the request, and the holder's right to see that.
    """
    asker = system.principal.user
    others = [each for each in system.directory.all() if each.name != asker]
    for request in (each for each in requests if each.role):
        role = request.role or ""
        if told := [each for each in others if each.holds(role)]:
            title = f"{asker} needs your approval as {role}"
            text = f"A call of `{request.tool}` waits: <{system.address}/approvals/{request.id}>"
        elif not may_answer(system, request):
            told = [each for each in others if each.holds("admin")]
            title = f"Nobody can approve a request of {asker}'s"
            text = f"It needs the role `{role}`, which no other user holds. Give it to one: <{system.address}/users>"
        for reader in (system.acting_for(each.name) for each in told):
            for to in _destinations(reader):
                notifying.outbox(reader).add(notifying.compose(reader, _key(request.id, to), title, text, to))


def dismiss(system: System, approval: str, role: str) -> None:
    """Once it is answered, or its run is over, the notices are nobody's news."""
    for reader in (system.acting_for(each.name) for each in system.directory.all() if each.holds(role)):
        notifying.outbox(reader).mark_read([notifying.id_of(_key(approval, to)) for to in _destinations(reader)])


def _destinations(reader: System) -> set[str]:
    paired = Senders(reader.server.database).all(owner=reader.principal.user)
    return {reader.config.notifications.to, *(each.gateway for each in paired)}


def _key(approval: str, to: str) -> str:
    return f"approval:{approval}:{to}"
