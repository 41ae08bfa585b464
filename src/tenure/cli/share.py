"""`tenure share`: offer skills, specialists, workflows and memories to other users, and take what they offer."""

from typing import Annotated

import typer

from tenure.cli.command import AsJson, group, open_system
from tenure.cli.terminal import inert, out, out_json

app = group("Share skills, specialists, workflows and memories with other users.")

Id = Annotated[str, typer.Argument(metavar="ID", help="From `tenure share list`.")]


@app.command()
def add(
    kind: Annotated[str, typer.Argument(help="skill, specialist, workflow or memory.")],
    name: Annotated[str, typer.Argument(help="For memories, the path of one or of a folder.")],
    audience: Annotated[str, typer.Option("--with", metavar="USER", help="A user, or everyone.")],
    as_json: AsJson = False,
) -> None:
    """Let another user read a thing of yours, and take a copy."""
    from tenure.app.users import sharing

    with open_system() as system:
        made = sharing.share(system, kind, name, audience)
    said = f"Shared the {made.kind} {made.name} with {made.audience}. To take it: tenure share take {made.id}"
    out_json(made) if as_json else out(inert(said))


@app.command("list")
def list_shares(as_json: AsJson = False) -> None:
    """List what you share, and what others share with you."""
    from tenure.app.users import sharing

    with open_system() as system:
        given, received = sharing.given(system), sharing.received(system)
    if as_json:
        out_json({"given": given, "received": received})
        return
    lines = [
        f"{each.id}  {each.kind} {each.name}  to {each.audience}"
        + f", taken by {', '.join(each.takers)}" * bool(each.takers)
        for each in given
    ]
    for each in received:
        state = f", taken as {each.taken}" * bool(each.taken) + ", changed since" * each.outdated
        lines.append(f"{each.id}  {each.kind} {each.name}  from {each.owner}{state}")
    out(inert("\n".join(lines)) or "Nothing is shared. Start with: tenure share add KIND NAME --with USER")


@app.command()
def show(id: Id, as_json: AsJson = False) -> None:
    """Print all that taking it would bring."""
    from tenure.app.users import sharing

    with open_system() as system:
        text = sharing.preview(system, id)
    out_json({"id": id, "text": text}) if as_json else out(inert(text))


@app.command()
def take(id: Id, as_json: AsJson = False) -> None:
    """Copy what is shared with you, or bring your copy up to date."""
    from tenure.app.users import sharing

    with open_system() as system:
        taken = sharing.take(system, id)
    out_json(taken) if as_json else out(inert(f"You have {taken.owner}'s {taken.kind}, as {taken.taken}."))


@app.command()
def revoke(id: Id, as_json: AsJson = False) -> None:
    """Stop sharing, and take back the copies that nobody has changed."""
    from tenure.app.users import sharing

    with open_system() as system:
        keeping = sharing.revoke(system, id)
    kept = f" These users keep a copy that they have changed: {', '.join(keeping)}." * bool(keeping)
    out_json({"id": id, "revoked": True, "kept_by": keeping}) if as_json else out(f"Revoked.{kept}")
