"""`tenure plugins`."""

from tenure.cli.command import AsJson
from tenure.cli.terminal import out, out_json, table

KINDS = ("plugins", "providers", "memory_indexes", "tasks", "checks", "channels", "gateways", "packs")


def plugins(as_json: AsJson = False) -> None:
    """List what the installed packages add to Tenure, without loading any of it."""
    from importlib.metadata import entry_points

    points = entry_points()
    found = [
        {"kind": kind, "name": point.name, "package": point.dist.name, "version": point.dist.version}
        for kind in KINDS
        for point in sorted(points.select(group=f"tenure.{kind}"), key=lambda each: each.name)
        if point.dist
    ]
    header = ["Kind", "Name", "Package", "Version"]
    out_json(found) if as_json else out(table(header, (list(each.values()) for each in found)))
