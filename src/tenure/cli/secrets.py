"""`tenure secrets`: values that commands may use and the model never sees."""

import sys

import typer

from tenure.cli.command import AsJson, listing_of, open_system
from tenure.cli.terminal import err, inert, out, out_json, paint
from tenure.core.errors import InputError

app = typer.Typer(help="Store secrets that the agent uses by name.", rich_markup_mode=None)


@listing_of(app)
def list_secrets(as_json: AsJson = False) -> None:
    """List the names of the stored secrets."""
    from tenure.app import keyring
    from tenure.app.secrets import key_trouble

    with open_system() as system:
        found = keyring.names(system)
    none = "There are no secrets yet. Add one with: tenure secrets set NAME"
    out_json(found) if as_json else out(inert("\n".join(each.name for each in found)) or none)
    if unreadable := [each.name for each in found if not each.readable]:
        err(paint(key_trouble(system.vault.key_file, unreadable), "yellow"))


# Whatever follows the name is taken in, or the usage error would print what is probably the value.
@app.command("set", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def set_secret(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Store a secret, or replace it. The value comes from a hidden prompt, or from stdin."""
    from tenure.app import keyring
    from tenure.app.secrets import LONGEST_VALUE, check_name

    if context.args:
        raise InputError("Give only the name. Type the value at the prompt or pipe it in, to keep it out of history.")
    check_name(name)
    with open_system() as system:
        value = _typed(name) if sys.stdin.isatty() else sys.stdin.buffer.read(LONGEST_VALUE + 1)
        stored = keyring.put(system, name, value)
    out_json(stored) if as_json else out(f"{'Replaced' if stored.replaced else 'Stored'} {name}.")
    if not stored.redacted:
        err(paint(f"{name} is too short to tell from ordinary text, so it is not hidden when printed.", "yellow"))


@app.command()
def remove(name: str, as_json: AsJson = False) -> None:
    """Delete a secret."""
    from tenure.app import keyring

    with open_system() as system:
        keyring.remove(system, name)
    out_json({"name": name, "removed": True}) if as_json else out(f"Removed {name}.")


def _typed(name: str) -> bytes:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import create_output

    # Unlike getpass, this takes a paste of several lines whole, instead of leaving the rest to the shell.
    session: PromptSession[str] = PromptSession(output=create_output(sys.stderr))
    try:
        return session.prompt(f"Value of {name}: ", is_password=True).encode(errors="replace")
    except EOFError:
        return b""
