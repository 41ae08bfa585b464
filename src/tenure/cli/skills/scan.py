"""`tenure skills scan`."""

from pathlib import Path

import typer

from tenure.cli.command import BAD_INPUT, FAILED, AsJson
from tenure.cli.terminal import err, out, out_json, paint
from tenure.core.paths import expanded

_COLOURS = {"block": "red", "warn": "yellow"}


def scan(path: Path, as_json: AsJson = False) -> None:
    """Check a skill, or a tree of them, for signs of an attack. Installs and runs nothing."""
    from tenure.skills.scanning import scan_tree

    done = scan_tree(expanded(path))
    blocked = sum(skill.blocked for skill in done.skills)
    if as_json:
        out_json(done)
    else:
        for skill in done.skills:
            if skill.findings:
                out(paint(skill.path, "bold"))
            for finding in skill.findings:
                out(paint(f"  {finding.severity:5}  {finding}", _COLOURS[finding.severity]))
        for problem in done.problems:
            err(paint(f"{problem.path}: {problem.reason}", "red"))
        warned = sum(bool(skill.findings) for skill in done.skills) - blocked
        out(f"Scanned {len(done.skills)}: {blocked} blocked, {warned} with warnings only.")
    raise typer.Exit(FAILED if blocked else BAD_INPUT if done.problems else 0)
