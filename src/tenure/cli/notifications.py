"""`tenure notifications`: the owner's inbox."""

from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import FAILED, AsJson, open_system, with_system
from tenure.cli.terminal import announce, inert, out, out_json, paint

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.store.outbox import Notification

app = typer.Typer(help="Read what schedules, workflows and hooks have sent you.", rich_markup_mode=None)

AllOption = Annotated[bool, typer.Option("--all", help="The latest, read or not, wherever they were sent.")]
LimitOption = Annotated[int, typer.Option(min=1, max=10_000, metavar="N")]


@app.callback(invoke_without_command=True)
def bare(
    context: typer.Context, everything: AllOption = False, limit: LimitOption = 20, as_json: AsJson = False
) -> None:
    if not context.invoked_subcommand:
        list_notifications(everything, limit, as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@app.command("list")
def list_notifications(everything: AllOption = False, limit: LimitOption = 20, as_json: AsJson = False) -> None:
    """Show the new ones, and mark them read. With --json nothing is marked."""
    from tenure.app.services.notifying import outbox

    with open_system() as system:
        box = outbox(system)
        found = box.latest(limit) if everything else box.unread(limit)
        if as_json:
            out_json(found)
            return
        out("\n\n".join(map(_shown, found)) or "Nothing new." + " --all shows older ones." * (not everything))
        box.mark_read([each.id for each in found])
        if left := box.count_unread():
            announce(f"{left} more to read.")


@app.command()
def read(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="By default, all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Mark notifications read without showing them."""
    from tenure.app.services import notifying

    with open_system() as system:
        count = notifying.outbox(system).mark_read([notifying.get(system, id).id for id in ids] if ids else None)
    out_json({"read": count}) if as_json else out(f"Marked {count} read.")


@app.command()
def clear(as_json: AsJson = False) -> None:
    """Delete all but the unread ones, and those that are still being sent."""
    from tenure.app.services.notifying import outbox

    with open_system() as system:
        count = outbox(system).clear()
    out_json({"deleted": count}) if as_json else out(f"Deleted {count}.")


@app.command()
def retry(id: str, as_json: AsJson = False) -> None:
    """Try now to deliver one that has not arrived."""
    from tenure.app.services import notifying

    async def work(system: "System") -> int:
        tried = await notifying.retry(system, id)
        out_json(tried) if as_json else out(inert(f"{tried.id}: {delivery(tried)}"))
        return 0 if tried.state == "delivered" else FAILED

    with_system(work)


def delivery(notification: "Notification") -> str:
    how = {"delivered": "delivered", "pending": "not yet delivered", "failed": "not delivered"}[notification.state]
    return f"{how} to {notification.destination}" + f": {notification.error}" * bool(notification.error)


def _shown(notification: "Notification") -> str:
    from tenure.app.services.channels import INBOX, with_reply
    from tenure.cli.view import moment

    facts = [moment(notification.created), notification.id]
    facts += [delivery(notification)] * (notification.destination != INBOX)
    return f"{paint(notification.title, 'bold')}  {paint(' · '.join(facts), 'dim')}\n{inert(with_reply(notification))}"
