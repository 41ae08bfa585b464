"""The commands that find, install and update what others publish."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tenure.cli.command import BAD_INPUT, FAILED, AsJson, open_system
from tenure.cli.terminal import err, inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.skills.hub.installs import Outcome, Refusal

RefOption = Annotated[str, typer.Option("--ref", metavar="REF", help="A branch, tag or commit.")]
HashOption = Annotated[str, typer.Option("--hash", metavar="SHA256", help="Take only this content, and pin it.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Fetch, scan and show, but change nothing.")]


def search(
    words: Annotated[list[str] | None, typer.Argument(help="With none, all are listed.")] = None,
    source: Annotated[list[str] | None, typer.Option(help="In place of those in the config.")] = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    as_json: AsJson = False,
) -> None:
    """Find skills to install, in the configured sources or in those named."""
    from tenure.app import skill_hub

    with open_system() as system:
        found, failures = skill_hub.search(system, " ".join(words or ()), source or ())
    for failure in failures:
        err(paint(failure, "yellow"))
    if as_json:
        out_json(found[:limit])
        return
    for each in found[:limit]:
        out(f"{paint(each.name, 'bold')}{' (installed)' * each.installed}  {paint(each.source, 'dim')}")
        out(f"    {inert(one_line(each.description, 200))}")
    if len(found) > limit or not found:
        err(f"{len(found) - limit:,} more; raise --limit to see them." if found else "No skill matches.")


def install(
    source: Annotated[str, typer.Argument(help="A folder, an archive, a git URL, OWNER/REPO, a site, or a name.")],
    names: Annotated[list[str] | None, typer.Argument(help="Which skills, if it has several.")] = None,
    every: Annotated[bool, typer.Option("--all", help="All of its skills.")] = False,
    ref: RefOption = "",
    path: Annotated[str, typer.Option(metavar="FOLDER", help="Look only in this folder of it.")] = "",
    pin: HashOption = "",
    force: Annotated[bool, typer.Option("--force", help="Replace a skill of the same name.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Install skills from a source. Each is scanned before anything is written."""
    from tenure.app.skill_hub import installs, open_catalogue
    from tenure.skills.hub.catalogue import chosen
    from tenure.skills.hub.installs import checked_hash

    pin = pin and checked_hash(pin)
    with open_system() as system, open_catalogue(system) as catalogue:
        offers = chosen(catalogue.look_up(source, ref=ref, path=path), names or (), every)
        if pin and len(offers) > 1:
            raise InputError("A hash belongs to one skill. Name it.")
        hub = installs(system, dry_run)
        work = [(each.name, partial(hub.install, each, pin=pin, replace_other=force)) for each in offers]
        code = _each(system, hub.carry_out(work), dry_run, as_json)
    raise typer.Exit(code)


def update(
    names: Annotated[list[str] | None, typer.Argument(help="By default, all that came from a source.")] = None,
    keep: Annotated[
        Literal["local", "upstream"] | None, typer.Option(help="Whose lines win where both sides changed them.")
    ] = None,
    ref: RefOption = "",
    pin: HashOption = "",
    unpin: Annotated[bool, typer.Option("--unpin", help="Also update a pinned skill, and free it.")] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Fetch newer versions, merge your edits into them, and show what changed."""
    from tenure.app.skill_hub import installs, open_catalogue
    from tenure.skills.hub.installs import checked_hash

    if (ref or pin) and len(names or ()) != 1:
        raise InputError("--ref and --hash are for one skill. Name it.")
    pin = pin and checked_hash(pin)
    with open_system() as system, open_catalogue(system) as catalogue:
        hub = installs(system, dry_run)
        take = partial(hub.update, catalogue=catalogue, ref=ref, pin=pin, unpin=unpin, keep=keep)
        work = [(each.name, partial(take, each)) for each in hub.installed(names or ())]
        if not work and not as_json:
            out("No skill was installed from a source.")
        code = _each(system, hub.carry_out(work), dry_run, as_json)
    raise typer.Exit(code)


def origin(
    name: Annotated[str | None, typer.Argument(help="Also show your edits.")] = None, as_json: AsJson = False
) -> None:
    """Show where installed skills came from, and their hashes."""
    from tenure.app import skill_hub

    with open_system() as system:
        rows = skill_hub.origins(system, name)
    if as_json:
        out_json(rows[0] if name else rows)
    elif name:
        out(inert("\n".join(f"{key}: {rows[0][key]}" for key in ("source", "revision", "hash") if rows[0][key])))
        out(f"Your edits:\n{_painted(str(rows[0]['diff']))}" if rows[0]["edited"] else "You have not edited it.")
    elif rows:
        states = [", ".join(key for key in ("pinned", "edited") if row[key]) for row in rows]
        lines = [
            [row["name"], row["hash"][7:19], row["revision"][:8], state, row["source"]]
            for row, state in zip(rows, states, strict=True)
        ]
        out(table(["SKILL", "HASH", "COMMIT", "STATE", "SOURCE"], lines))
    else:
        out("No skill was installed from a source.")


def _each(system: "System", results: Iterable["Outcome | Refusal"], dry_run: bool, as_json: bool) -> int:
    """Returns the exit code."""
    from tenure.app import skill_hub
    from tenure.skills.hub.installs import Refusal

    done, code = [], 0
    for outcome in results:
        done.append(outcome)
        if isinstance(outcome, Refusal):
            code = max(code, BAD_INPUT if isinstance(outcome.error, InputError) else FAILED)
            err(paint(f"{outcome.name}: {system.redact(str(outcome.error))}", "red"))
            continue
        code = max(code, FAILED * (outcome.status == "conflict"))
        if not as_json:
            out("\n".join(_report(outcome, skill_hub.diffs_of(outcome), dry_run)))
    if as_json:
        out_json(skill_hub.report(system, done, dry_run))
    return code


def _report(outcome: "Outcome", diffs: dict[str, str], dry_run: bool) -> Iterator[str]:
    name, status = outcome.name, outcome.status
    if status in ("current", "pinned"):
        yield inert(f"{name} is {'up to date.' if status == 'current' else 'pinned. Move it with --hash or --unpin.'}")
        return
    places = ", ".join(f"{each.file}:{each.line}" if each.line else each.file for each in outcome.conflicts)
    if status == "conflict":
        yield f"{paint('Your edits:', 'bold')}\n{_painted(diffs['local'])}"
        yield f"{paint('Upstream changes:', 'bold')}\n{_painted(diffs['upstream'])}"
        yield paint(f"{name} was left as it is: you and upstream both changed {places}.", "yellow")
        yield inert(f"Choose whose lines win there: tenure skills update {name} --keep local|upstream")
        return
    yield from map(_painted, filter(None, diffs.values()))
    verb = f"Would {'install' if status == 'installed' else 'update'}" if dry_run else status.capitalize()
    version = f" v{outcome.version}" if outcome.version else ""
    commit = f" at {outcome.revision[:8]}" if outcome.revision else ""
    yield inert(f"{verb} {name}{version} from {outcome.source}{commit}{', with your edits' * outcome.edited}.")
    yield paint(f"  {outcome.hash}", "dim")
    if places:
        yield inert(f"  Both changed {places}. The other side is in `skills diff {name}` or `skills origin {name}`.")
    if outcome.asks:
        yield paint(f"  It {'now ' * (status == 'updated')}asks for {', '.join(outcome.asks)}.", "yellow")
    yield from (paint(f"  Warning: {each}", "yellow") for each in outcome.warnings)


def _painted(diff: str) -> str:
    from tenure.cli.view import painted_diff

    return "\n".join(painted_diff(diff))
