"""`tenure cases`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tenure.cli.command import AsJson, group, open_system
from tenure.cli.terminal import announce, inert, out, out_json, paint, table
from tenure.core.errors import InputError
from tenure.core.text import one_line

if TYPE_CHECKING:
    from tenure.app.system import System
    from tenure.learning.bank import Bank
    from tenure.learning.cases import Case

app = group("See and change the cases that a specialist learns from.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The specialist.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Ids, or how they begin.")]
WithSealed = Annotated[bool, typer.Option("--sealed", help="Sealed cases too. Keep them where no agent can read them.")]


@app.command("list")
def list_cases(
    name: Name,
    sealed: WithSealed = False,
    limit: Annotated[int, typer.Option(min=1, help="The most cases and causes to print.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Count a specialist's cases, and list its failures by cause."""
    from tenure.learning.clusters import clusters

    with _opened(name) as (_, bank):
        cases = bank.for_owner()
    found, shown = clusters(cases), [each for each in cases if sealed or not each.sealed or each.transient]
    counts = {place: sum(_place(each) == place for each in cases) for place in ("development", "sealed", "set aside")}
    if as_json:
        causes = [{"cause": each.cause, "cases": [case.id for case in each.cases]} for each in found]
        counted = {place.replace(" ", "_"): count for place, count in counts.items()}
        out_json({"name": bank.agent, **counted, "clusters": causes, "cases": [_fields(bank, each) for each in shown]})
    elif not cases:
        out(f"{bank.agent} has no cases yet. They come from checked and reviewed tasks, and `cases import`.")
    else:
        out(f"{bank.agent}: {', '.join(f'{count:,} {place}' for place, count in counts.items() if count)}")
        if found:
            rows = [(str(len(each.cases)), each.cases[-1].id, each.cause) for each in found[:limit]]
            out("\n" + table(["Failures", "Latest", "Cause"], rows))
        if shown:
            latest = [(each.id, _place(each), _outcome(each), one_line(each.input, 70)) for each in shown[-limit:]]
            out("\n" + table(["Case", "Set", "Outcome", "Task"], latest))
        if len(shown) > limit:
            announce(f"These are the latest {limit:,} of {len(shown):,}. --limit shows more.")


@app.command()
def show(name: Name, id: str, as_json: AsJson = False) -> None:
    """Show a case."""
    with _opened(name) as (_, bank):
        [case] = bank.named([id])
    if as_json:
        out_json(_fields(bank, case))
        return
    out(paint(f"{case.id} ({_place(case)}): {_outcome(case)}{f' in run {case.run}' * bool(case.run)}", "bold"))
    parts = {
        "Task": case.input,
        "Files": ", ".join(case.files),
        "Expected": case.expected,
        "Checks": "\n".join(each.value for each in case.checks),
        "Answer": case.answer,
        "The check said": case.check_output,
        "Tool errors": "\n".join(case.errors),
        "Passed later with": case.solution,
        "Correction": case.correction,
        "Cause": case.cause,
        "Set aside for": case.transient,
    }
    for title, text in parts.items():
        if text:
            out(f"\n{paint(title, 'dim')}\n{inert(text)}")
    if not bank.can_judge(case):
        announce("\nIt can teach, but cannot judge a trial.")


@app.command("import")
def import_cases(
    name: Name,
    file: Annotated[Path, typer.Argument(help="JSON lines of {input, expected}, a JSON array, CSV or TSV.")],
    pin: Annotated[bool, typer.Option("--pin", help="Pin them all.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add cases from a file. None is run."""
    from dataclasses import replace

    from tenure.app.learning.casefile import read_cases

    with _opened(name) as (system, bank):
        had = {each.id for each in bank.for_owner()}
        added = bank.add(replace(each, pinned=each.pinned or pin) for each in read_cases(file))
        system.staff.note(bank.agent, "cases imported", f"{len(added):,} from {file}")
    new, sealed = sum(each.id not in had for each in added), sum(each.sealed for each in added)
    counts = {"imported": new, "updated": len(added) - new, "development": len(added) - sealed, "sealed": sealed}
    counts["cannot_judge"] = mute = sum(not bank.can_judge(each) for each in added)
    if as_json:
        out_json(counts)
        return
    updated = f", and updated {len(added) - new:,}" * (len(added) > new)
    out(f"Imported {new:,}{updated}: {len(added) - sealed:,} for development, {sealed:,} sealed.")
    if mute:
        announce(f"{mute:,} of them can teach, but not judge a trial: they have no `expected` answer and no check.")


@app.command()
def pin(name: Name, ids: Ids, as_json: AsJson = False) -> None:
    """Keep cases for good, and let no change to a skill break them."""
    with _opened(name) as (system, bank):
        cases = bank.named(ids)
        if mute := [each.id for each in cases if not bank.can_judge(each)]:
            raise InputError(f"Nothing could judge case {mute[0]}. Import it again with an `expected` answer.")
        bank.pin([each.id for each in cases])
        _done(system, bank, "pinned", cases, as_json)


@app.command()
def unpin(name: Name, ids: Ids, as_json: AsJson = False) -> None:
    """Make pinned cases ordinary development cases."""
    with _opened(name) as (system, bank):
        cases = bank.named(ids)
        bank.pin([each.id for each in cases], pinned=False)
        _done(system, bank, "unpinned", cases, as_json)


@app.command()
def delete(
    name: Name,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Ids, or how they begin.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every case of this specialist.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete cases and their files. The ledger stays as it is."""
    if bool(ids) == everything:
        raise InputError("Give the ids of the cases to delete, or else --all.")
    with _opened(name) as (system, bank):
        cases = bank.named(ids) if ids else bank.for_owner()
        bank.delete([each.id for each in cases])
        _done(system, bank, "deleted", cases, as_json)


@app.command()
def export(name: Name, sealed: WithSealed = False, as_json: AsJson = False) -> None:
    """Print the cases as JSON lines, which `import` reads."""
    from tenure.app.learning.casefile import as_row

    with _opened(name) as (_, bank):
        cases = [each for each in bank.for_owner() if not each.transient]
        chosen = [each for each in cases if sealed or not each.sealed]
        if as_json:
            out_json([as_row(each) for each in chosen])
        for case in () if as_json else chosen:
            print(json.dumps(as_row(case)))
    if len(cases) > len(chosen) and not as_json:
        announce(f"{len(cases) - len(chosen):,} sealed cases are left out. --sealed includes them.")


@contextmanager
def _opened(name: str) -> Iterator[tuple["System", "Bank"]]:
    from tenure.app.learning.bank import bank

    with open_system() as system:
        yield system, bank(system, system.staff.get(name).position.name)


def _done(system: "System", bank: "Bank", action: str, cases: Sequence["Case"], as_json: bool) -> None:
    ids = [each.id for each in cases]
    system.staff.note(bank.agent, f"cases {action}", " ".join(ids))
    out_json({action: ids}) if as_json else out(f"{action.title()} {len(ids):,} case{'s' * (len(ids) != 1)}.")


def _place(case: "Case") -> str:
    return "set aside" if case.transient else "sealed" if case.sealed else "development"


def _outcome(case: "Case") -> str:
    return {True: "passed", False: "failed", None: "not judged"}[case.passed] + ", pinned" * case.pinned


def _fields(bank: "Bank", case: "Case") -> dict[str, object]:
    return vars(case) | {"files": list(case.files), "can_judge": bank.can_judge(case)}
