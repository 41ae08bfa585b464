"""`tenure gateways`: Telegram, Slack, Discord, email and webhooks."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, listing_of, open_system, with_system
from tenure.cli.terminal import announce, inert, out, out_json, paint, table
from tenure.core.errors import InputError

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.gateways.managing import Standing

app = typer.Typer(help="Talk to Tenure from Telegram, Slack, Discord, email or a webhook.", rich_markup_mode=None)

Options = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An option; may be repeated.")]
Unchecked = Annotated[bool, typer.Option("--no-check", help="Store it without asking the platform.")]
User = Annotated[str | None, typer.Option(metavar="NAME", help="Whom the sender acts as; by default the owner.")]


@listing_of(app)
def list_gateways(as_json: AsJson = False) -> None:
    """Show each gateway's state, its queues, and its latest trouble or conflict."""
    from tenure.gateways import kinds, managing

    with open_system() as system:
        found = managing.listed(system)
    if as_json:
        out_json(found)
    else:
        out(
            _shown(found)
            if found
            else f"There are no gateways. Add one: tenure gateways add {'|'.join(kinds.installed())}"
        )


@app.command()
def add(
    kind: Annotated[str, typer.Argument(help="telegram, slack, discord, email, webhook, or a plugin's.")],
    name: Annotated[str | None, typer.Argument(help="By default, the kind.")] = None,
    options: Options = None,
    unchecked: Unchecked = False,
    as_json: AsJson = False,
) -> None:
    """Add a gateway. Its secrets come from a hidden prompt, or from stdin, one a line."""
    from tenure.gateways import managing

    async def work(system: "System") -> int:
        draft = managing.draft(system, kind, name, _pairs(options))
        secrets = _secrets(managing.described(kind).secrets)
        added = await managing.add(system, draft, secrets, check=not unchecked)
        out_json(added) if as_json else out(inert(f"Added {added.name}" + f": {added.account}" * bool(added.account)))
        then = "" if added.paired else " Then write to the bot, and enter its code: tenure gateways pair CODE"
        announce(f"It works while `tenure serve` runs.{then}")
        return 0

    with_system(work)


@app.command()
def change(
    name: str,
    options: Options = None,
    secrets: Annotated[bool, typer.Option("--secrets", help="Give its secrets anew.")] = False,
    unchecked: Unchecked = False,
    as_json: AsJson = False,
) -> None:
    """Change a gateway's options or secrets. KEY= puts one back to its default."""
    from tenure.gateways import kinds, managing

    async def work(system: "System") -> int:
        record, given = kinds.record_of(system, name), _pairs(options)
        if not (given or secrets):
            raise InputError("Say what to change, with --set KEY=VALUE or --secrets.")
        new = _secrets(managing.described(record.kind).secrets) if secrets else None
        changed = await managing.change(system, name, given, new, check=not unchecked)
        out_json(changed) if as_json else out(f"Changed {changed.name}.")
        return 0

    with_system(work)


@app.command()
def test(name: str, as_json: AsJson = False) -> None:
    """Check that the platform answers and takes the secrets. It sends no message."""
    from tenure.gateways import managing

    async def work(system: "System") -> int:
        account = await managing.test(system, name)
        out_json({"name": name, "account": account}) if as_json else out(inert(f"{name} works: {account or 'yes'}"))
        return 0

    with_system(work)


@app.command()
def remove(name: str, as_json: AsJson = False) -> None:
    """Delete a gateway, with its secrets and pairings. Its conversations stay."""
    from tenure.gateways import managing

    with open_system() as system:
        name = managing.remove(system, name)
    out_json({"name": name, "removed": True}) if as_json else out(f"Removed {name}.")


@app.command()
def pair(
    code: Annotated[str, typer.Argument(help="The code that the bot gave; with --sender, the gateway's name.")],
    user: User = None,
    sender: Annotated[str | None, typer.Option(metavar="ID", help="Pair this id or address, with no code.")] = None,
    as_json: AsJson = False,
) -> None:
    """Let a sender act as a user, with all of that user's rights."""
    from tenure.gateways import pairing

    with open_system() as system:
        made = pairing.redeem(system, code, user) if sender is None else pairing.pair_sender(system, code, sender, user)
    who = f"{made.name} ({made.sender})" if made.name else made.sender
    out_json(made) if as_json else out(inert(f"{who} on {made.gateway} now acts as {made.user}."))


@app.command()
def unpair(name: str, sender: str, as_json: AsJson = False) -> None:
    """Make a sender a stranger again."""
    from tenure.gateways import pairing

    with open_system() as system:
        gone = pairing.unpair(system, name, sender)
    out_json(gone) if as_json else out(inert(f"{gone.sender} is no longer paired on {gone.gateway}."))


@app.command()
def senders(as_json: AsJson = False) -> None:
    """List who is paired, and who has been given a code."""
    from tenure.cli.view import moment
    from tenure.gateways import pairing

    with open_system() as system:
        found = pairing.listed(system)
    if as_json:
        out_json(found)
        return
    rows = [(e.gateway, e.sender, e.name, e.user or "(has a code)", moment(e.since)) for e in found]
    out(table(["Gateway", "Sender", "Name", "User", "Since"], rows) if rows else "Nobody is paired yet.")


def _shown(found: "list[Standing]") -> str:
    from tenure.cli.view import moment

    rows = [(e.name, e.kind, e.account, e.state, *map(str, (e.paired, e.waiting, e.unsent, e.failed))) for e in found]
    lines = [table(["Name", "Kind", "Account", "State", "Paired", "Waiting", "Unsent", "Failed"], rows)]
    lines += [paint(f"{e.name}, {moment(e.troubled)}: {e.trouble}", "yellow") for e in found if e.troubled]
    return "\n".join(lines + ["`tenure serve` starts them."] * any(each.state == "stopped" for each in found))


def _pairs(given: list[str] | None) -> dict[str, str]:
    """An error never repeats one, which may be a secret typed in the wrong place."""
    pairs = [each.partition("=") for each in given or ()]
    if not all(equals for _, equals, _ in pairs) or len({key for key, _, _ in pairs}) < len(pairs):
        raise InputError("Give each option once, as --set KEY=VALUE.")
    return {key: value for key, _, value in pairs}


def _secrets(wanted: Mapping[str, str]) -> dict[str, str]:
    from tenure.app.secrets import LONGEST_VALUE, value_of

    if not wanted:
        return {}
    if sys.stdin.isatty():
        from getpass import getpass

        try:
            return {name: getpass(f"Paste {what}: ") for name, what in wanted.items()}
        except EOFError:
            raise InputError("Nothing was given, so nothing was stored.") from None
    lines = [each for each in value_of(sys.stdin.buffer.read(LONGEST_VALUE + 1)).splitlines() if each.strip()]
    if len(lines) != len(wanted):
        raise InputError(f"Give these on stdin, one a line: {'; '.join(wanted.values())}.")
    return dict(zip(wanted, lines, strict=True))
