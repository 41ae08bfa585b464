"""What `soc triage` does with its result. One output that fails costs none of the others."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tenure import InputError, TenureError
from tenure.packs.soc.findings import Triage
from tenure.plugins import open_host
from tenure.terminal import announce, err, out, paint

if TYPE_CHECKING:
    from tenure.packs.soc.reports.narrative import Narrative

_OWN = {"html": b'content="tenure soc triage"', "ocsf": b'"class_uid":2004'}


@dataclass(frozen=True, kw_only=True)
class Wanted:
    html: Path | None = None
    ocsf: Path | None = None
    canvas: bool = False
    narrative: bool = False
    store: bool = True

    def check(self) -> None:
        """Before a long scan. `--html a.log b.log` must not destroy evidence."""
        if self.html and self.html == self.ocsf:
            raise InputError("--html and --ocsf name the same file.")
        for flag, mark in _OWN.items():
            if not (path := getattr(self, flag)):
                continue
            if not os.access(path.parent, os.X_OK) or not path.parent.is_dir() or path.is_dir():
                raise InputError(f"--{flag} takes a file to write, in a folder that exists, and not {path}.")
            if path.is_file() and os.access(path, os.R_OK):
                with path.open("rb") as file:
                    if (start := file.read(500)) and mark not in start:
                        raise InputError(f"--{flag} would overwrite {path}, which is not an earlier report.")


@dataclass
class Delivered:
    narrative: "Narrative | None" = None
    places: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # of what was asked for

    def as_json(self) -> dict[str, Any]:
        return {"narrative": self.narrative and self.narrative.as_json(), "outputs": self.places}

    def show(self) -> None:
        if story := self.narrative:
            text = "".join(paint(f"{text} [{flag}]", "red") if flag else text for text, flag in story.pieces)
            out(f"\n{paint('Narrative, by a model', 'bold')}\n{text}")
        for name, place in self.places.items():
            announce(f"{'Canvas, once `tenure serve` runs' if name == 'canvas' else name.upper()}: {place}")

    def exit_code(self) -> int:
        for fault in self.faults:
            err(paint(fault, "red"))
        return int(bool(self.faults))


def deliver(result: Triage, zone: tzinfo | None, wanted: Wanted) -> Delivered:
    done = Delivered()
    if wanted.canvas or (result.findings and (wanted.store or wanted.narrative)):
        unasked: list[str] = []  # a home that cannot be used must not fail a plain triage
        with ExitStack() as stack, _noting(done.faults if wanted.canvas or wanted.narrative else unasked, "stored"):
            _in_home(stack, result, zone, wanted, done)
        for warning in unasked:
            err(paint(warning, "yellow"))
    if wanted.html:
        from tenure.packs.soc.reports import page

        _write(done, "html", wanted.html, page.render(result, zone, done.narrative))
    if wanted.ocsf:
        from tenure.packs.soc import ocsf

        _write(done, "ocsf", wanted.ocsf, "".join(ocsf.line(ocsf.detection(e)) + "\n" for e in result.findings))
    return done


def _in_home(stack: ExitStack, result: Triage, zone: tzinfo | None, wanted: Wanted, done: Delivered) -> None:
    from tenure.packs.soc import record

    host = stack.enter_context(open_host("soc"))
    if wanted.store:
        record.store(host, result.findings)
    if wanted.narrative and result.findings:
        from tenure.packs.soc.reports import narrative

        try:
            done.narrative = narrative.write(host, result, zone)
        except TenureError as error:
            done.faults.append(f"There is no narrative. {error}")
    if wanted.canvas:
        from tenure.packs.soc.reports import canvas

        blocks = canvas.blocks(result, zone, done.narrative, judging=host.active and wanted.store)
        done.places["canvas"] = host.open_canvas("Triage of logs", blocks)


def _write(done: Delivered, name: str, path: Path, text: str) -> None:
    with _noting(done.faults, f"written to {path}"):
        data = text.encode(errors="replace")
        if path.exists() and not path.is_file():  # a pipe or a device
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
        done.places[name] = str(path)


def _replace(path: Path, data: bytes) -> None:
    """An earlier report stays until this one is whole. A new one is private, as logs are."""
    descriptor, draft = tempfile.mkstemp(prefix=".tenure-", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        if path.exists():
            shutil.copymode(path, draft)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextmanager
def _noting(faults: list[str], what: str) -> Iterator[None]:
    try:
        yield
    except (TenureError, OSError) as error:
        faults.append(f"The findings were not {what}: {getattr(error, 'strerror', None) or error}")
