"""Skills that arrive as uploads: loose files, trees of them, and archives. All of this blocks."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tenure.app.received import as_sent, received
from tenure.app.system import System
from tenure.skills import folders
from tenure.skills.bundle import MAIN, MOST_BYTES, SkillError, is_main
from tenure.skills.folders import Problem
from tenure.skills.hub.archives import unpack
from tenure.skills.importing import Imported, import_tree
from tenure.skills.library import Library
from tenure.skills.scanning import Scanned, scan_tree

ARCHIVES = (".zip", ".tar.gz", ".tgz", ".tar", ".skill")
UNNAMED = "uploaded-skill"  # for loose files whose SKILL.md gives no name


def take_in(system: System, library: Library, files: Mapping[str, str]) -> Imported:
    with _tree(system, files) as top:
        done = import_tree(library, top, origin="an upload")
        return replace(done, refused=_plain(done.refused, top), warnings=_plain(done.warnings, top))


def scan(system: System, files: Mapping[str, str]) -> Scanned:
    with _tree(system, files) as top:
        done = scan_tree(top)
        return Scanned(
            [replace(each, path=as_sent(each.path, top)) for each in done.skills], _plain(done.problems, top)
        )


def unpacked(top: Path) -> Path:
    """Unless the folder is a skill itself, each archive in it becomes a folder named after that."""
    inside = sorted(top.iterdir())
    for each in () if any(is_main(each.name) for each in inside) else inside:
        if each.is_file() and each.name.lower().endswith(ARCHIVES):
            place = top.resolve() / (each.name.partition(".")[0] or UNNAMED)
            try:
                if place.exists():
                    raise SkillError("Another of the files has the same name.")
                with each.open("rb") as file:
                    folders.write(unpack(file.read(2 * MOST_BYTES)), place)
            except SkillError as error:
                raise SkillError(f"{each.name}: {error}") from None
    return top


@contextmanager
def _tree(system: System, files: Mapping[str, str]) -> Iterator[Path]:
    with received(system, {f"{UNNAMED}/{path}": id for path, id in files.items()}) as folder:
        if not any(is_main(Path(path).name) or path.lower().endswith(ARCHIVES) for path in files):
            raise SkillError(f"There is no {MAIN} among the files, and no .zip or .tar.gz of a skill.")
        yield unpacked(folder / UNNAMED)


def _plain(problems: list[Problem], top: Path) -> list[Problem]:
    return [Problem(as_sent(each.path, top), as_sent(each.reason, top)) for each in problems]
