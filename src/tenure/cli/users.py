"""`tenure users`: accounts, and the ways in which they sign in."""

import re
import sys
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tenure.cli.command import AsJson, group, open_system
from tenure.cli.terminal import err, inert, out, out_json
from tenure.core.errors import InputError

if TYPE_CHECKING:
    from tenure.app.users.accounts import Account, Quota
    from tenure.app.users.tokens import Token

app = group("Add users, and manage their roles, quotas, passwords and tokens.")

Name = Annotated[str, typer.Argument(metavar="NAME")]
Whose = Annotated[str | None, typer.Argument(metavar="[NAME]", help="By default, you.")]
Approves = Annotated[
    list[str] | None,
    typer.Option(metavar="ROLE", help="A named role, such as ciso, whose questions they answer; or none."),
]
Quotas = Annotated[
    list[str] | None,
    typer.Option(
        "--quota", metavar="KEY=VALUE", help="usd, tokens, per (day, month, ever), runs, storage-mb; or none."
    ),
]
Expires = Annotated[str | None, typer.Option(metavar="TIME", help="How long it lasts, such as 12h or 90d.")]


@app.command()
def add(
    name: Name,
    role: Annotated[str, typer.Option(help="admin, member or viewer.")] = "member",
    approves: Approves = None,
    quota: Quotas = None,
    expires: Expires = None,
    as_json: AsJson = False,
) -> None:
    """Add a user, and print their first token."""
    from tenure.app.users import accounts, tokens

    limits, lasting = _quota(accounts.Quota(), quota), _seconds(expires)
    tokens.check_life(lasting)
    with open_system() as system:
        account = accounts.add(system, name, role, _roles(approves) or (), limits)
        issued = tokens.issue(system, "first", user=account.name, expires_in=lasting)
    if as_json:
        out_json({"name": account.name, "token": issued.secret, "role": account.role})
        return
    err(f"Added {account.name}, {_summary(account)}. This token is shown only now:")
    out(issued.secret)


@app.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List the users."""
    from tenure.app.users import accounts

    with open_system() as system:
        found = accounts.listed(system)
    width = max(len(each.name) for each in found)
    out_json(found) if as_json else out(inert("\n".join(f"{e.name:{width}}  {_summary(e)}" for e in found)))


@app.command()
def show(name: Whose = None, as_json: AsJson = False) -> None:
    """Show a user, and how much of their quota is used."""
    from tenure.app.users import accounts, quotas

    with open_system() as system:
        account = accounts.get(system, name)
        theirs = system.acting_for(account.name)
        used, workspace = quotas.standing(theirs), str(theirs.workspace)
    if as_json:
        out_json({**vars(account), "workspace": workspace, "used": used})
        return
    quota, period = account.quota, {"day": "today", "month": "this month", "ever": "in all"}[account.quota.per]

    def line(label: str, form: str, value: float, most: float | None) -> str:
        return f"{label}: {form.format(value)}{'' if most is None else f' of {form.format(most)}'}"

    lines = [f"{account.name}: {_summary(account)}", f"Workspace: {workspace}"]
    lines += [
        f"Password: {'set' if account.has_password else 'none'}",
        line(f"Spent {period}", "${:,.2f}", used.usd, quota.usd),
    ]
    lines += [
        line(f"Tokens {period}", "{:,}", used.tokens, quota.tokens),
        line("Runs at work", "{}", used.runs, quota.runs),
    ]
    out(inert("\n".join([*lines, line("Storage", "{:,} MB", used.storage_mb, quota.storage_mb)])))


@app.command()
def change(
    name: Name,
    role: Annotated[str | None, typer.Option(help="admin, member or viewer.")] = None,
    approves: Approves = None,
    quota: Quotas = None,
    disabled: Annotated[
        bool | None, typer.Option("--disable/--enable", help="A disabled user keeps everything, and nothing runs.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Change a user's role, approver roles or quota, or disable them."""
    from tenure.app.users import accounts

    if not (role or approves or quota) and disabled is None:
        raise InputError("Say what to change: --role, --approves, --quota, --disable or --enable.")
    with open_system() as system:
        limits = _quota(accounts.get(system, name).quota, quota) if quota else None
        account = accounts.change(system, name, role=role, approves=_roles(approves), quota=limits, disabled=disabled)
    out_json(account) if as_json else out(inert(f"{account.name}: {_summary(account)}"))


@app.command()
def remove(
    name: Name,
    erase: Annotated[
        bool, typer.Option("--erase", help="Also delete their workspace and all but their journal.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Remove a user for good, with their tokens, password, secrets and shares. The name is not used again."""
    from tenure.app.users import accounts

    with open_system() as system:
        accounts.remove(system, name := accounts.plain(name), erase=erase)
    rest = (
        "Only their journal is left."
        if erase
        else f"Their files and data stay until: tenure users remove {name} --erase"
    )
    out_json({"name": name, "removed": True, "erased": erase}) if as_json else out(f"Removed {name}. {rest}")


@app.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def password(
    context: typer.Context,
    name: Whose = None,
    remove: Annotated[bool, typer.Option("--remove", help="Leave them with none.")] = False,
    as_json: AsJson = False,
) -> None:
    """Set a password, from a hidden prompt or stdin, and sign the user's browsers out."""
    from tenure.app.users import accounts, passwords

    if context.args:  # taken in, or the usage error would print what is probably the password
        raise InputError(
            "Give only the name. Type the password at the prompt or pipe it in, to keep it out of history."
        )
    with open_system() as system:
        whose = accounts.in_charge_of(system, name).name
        passwords.set_password(system, None if remove else _typed(whose), user=whose)
    said = f"{whose} has {'no' if remove else 'a new'} password."
    out_json({"name": whose, "has_password": not remove}) if as_json else out(said)


@app.command()
def token(
    name: Whose = None,
    label: Annotated[str, typer.Option("--name", metavar="TEXT", help="What it is for, such as laptop.")] = "api",
    expires: Expires = None,
    as_json: AsJson = False,
) -> None:
    """Issue a token for the API. It is shown once."""
    from tenure.app.users import tokens

    with open_system() as system:
        issued = tokens.issue(system, label, user=name, expires_in=_seconds(expires))
    made = issued.token
    facts = {"name": made.user, "token": issued.secret, "id": made.id, "expires": made.expires}
    out_json(facts) if as_json else out(issued.secret)


@app.command("tokens")
def list_tokens(name: Whose = None, as_json: AsJson = False) -> None:
    """List a user's tokens and signed-in browsers."""
    from tenure.app.users import tokens

    with open_system() as system:
        found = tokens.listed(system, name)
    out_json(found) if as_json else out(inert("\n".join(map(_token, found))) or "There are none.")


@app.command()
def revoke(
    name: Name, id: Annotated[str, typer.Argument(metavar="ID", help="From `tokens`.")], as_json: AsJson = False
) -> None:
    """Revoke a token, or sign a browser out."""
    from tenure.app.users import tokens

    with open_system() as system:
        gone = tokens.revoke(system, id, user=name)
    out_json({"id": gone.id, "revoked": True}) if as_json else out(inert(f"Revoked {gone.id} ({gone.name})."))


@app.command()
def link(name: Whose = None, expires: Expires = None, as_json: AsJson = False) -> None:
    """Print a sign-in link that works once, by default for 15 minutes."""
    from tenure.app.users import accounts, tokens

    with open_system() as system:
        whose = accounts.in_charge_of(system, name).name
        code = tokens.link_code(system, whose, expires_in=_seconds(expires) or tokens.LINK_SECONDS)
        url = f"{system.address}/sign-in#code={code}"
    out_json({"name": whose, "code": code, "link": url}) if as_json else out(url)


def _summary(account: "Account") -> str:
    quota = account.quota
    limits = [f"${quota.usd or 0:,g} per {quota.per}"] * (quota.usd is not None)
    limits += [f"{quota.tokens or 0:,} tokens per {quota.per}"] * (quota.tokens is not None)
    limits += [f"{quota.runs} at once"] * (quota.runs is not None)
    limits += [f"{quota.storage_mb or 0:,} MB"] * (quota.storage_mb is not None)
    approves = [f"approves as {' and '.join(account.approves)}"] * bool(account.approves)
    return ", ".join([account.role, *["disabled"] * account.disabled, *approves, *limits])


def _token(token: "Token") -> str:
    from tenure.cli.view import moment

    used = f"last used {moment(token.used)}" if token.used else "never used"
    return f"{token.id}  {token.name}: {used}" + (f", expires {moment(token.expires)}" if token.expires else "")


def _roles(given: list[str] | None) -> list[str] | None:
    return [each for each in given if each.strip().lower() != "none"] if given else None


def _quota(had: "Quota", given: list[str] | None) -> "Quota":
    for pair in (each for text in given or () for each in re.split(r"[;,]\s*(?=[A-Za-z])", text)):
        key, _, value = (each.strip().lower() for each in pair.partition("="))
        key = {"storage": "storage_mb", "storage-mb": "storage_mb"}.get(key, key)
        if (key, value) == ("none", ""):
            had = type(had)()
        elif key not in asdict(had):
            raise InputError(
                f"There is no quota {key[:40]!r}. Write usd=20, tokens=5000000, per=day, runs=2 or storage-mb=500."
            )
        else:
            change: dict[str, Any] = {key: value if key == "per" else _number(key, value)}
            had = replace(had, **change)
    return had


def _number(key: str, text: str) -> float | int | None:
    # No `1,500` dollars or `1.500` tokens: people mean different things by them.
    if key == "usd" and re.fullmatch(r"\$?\d{1,10}(?:\.\d{1,9})?", text):
        return float(text.removeprefix("$"))
    if key != "usd" and re.fullmatch(r"\d{1,16}|\d{1,3}(?:[,_]\d{3}){1,5}", text):
        return int(re.sub("[,_]", "", text))
    if text == "none":
        return None
    raise InputError(
        f"The quota `{key}` is {'an amount of US dollars' if key == 'usd' else 'a whole number'}, or none."
    )


def _seconds(text: str | None) -> float | None:
    from pydantic import TypeAdapter, ValidationError

    from tenure.app.config import Duration

    try:
        return None if text is None else float(TypeAdapter(Duration).validate_python(text.strip()))
    except ValidationError:
        raise InputError("--expires is a length of time with its unit, such as 15m, 12h or 90d.") from None


def _typed(name: str) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.read(2000).removeprefix("\ufeff").rstrip("\r\n")
    from getpass import getpass

    try:
        if (first := getpass(f"New password for {name}: ")) == getpass("Once more: "):
            return first
    except EOFError:
        raise typer.Abort from None
    raise InputError("The two differ. Nothing was changed.")
