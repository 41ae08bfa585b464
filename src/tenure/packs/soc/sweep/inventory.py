"""What is installed, from the package managers' own records. Nothing that is installed is run, except `rpm`."""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from tenure import InputError

_DEBIAN_TESTING = {"trixie": "13", "forky": "14", "duke": "15"}  # os-release has no number until the release
_RPM_DATABASES = ("usr/lib/sysimage/rpm", "var/lib/rpm")
_RPM_FIELDS = r"%{NAME}\t%{EPOCHNUM}:%{VERSION}-%{RELEASE}\t%{SOURCERPM}\n"
_MANAGERS = {"Debian": "dpkg", "Ubuntu": "dpkg", "Alpine": "apk", "Wolfi": "apk", "Chainguard": "apk"}
# An installed package's name, that of its source, and the version that advisories go by.
Row = tuple[str, str, str]


@dataclass(frozen=True)
class Package:
    place: str  # the root, or a Python environment
    manager: str
    ecosystem: str
    name: str  # of the source package
    version: str
    binaries: tuple[str, ...]

    @property
    def names(self) -> set[str]:
        """Those that an advisory may give. For RPM, some publishers name the binary package."""
        return {self.name, *(self.binaries if self.manager == "rpm" else ())}


@dataclass
class Inventory:
    packages: list[Package] = field(default_factory=list)
    whole: set[str] = field(default_factory=set)  # the places whose every package is listed
    gaps: list[str] = field(default_factory=list)

    def add(self, place: Path, manager: str, ecosystem: str, read: Callable[[], Iterable[Row]]) -> None:
        binaries: dict[tuple[str, str], set[str]] = {}
        try:
            for binary, source, version in read():
                binaries.setdefault((source, version), set()).add(binary)
        except (OSError, subprocess.SubprocessError) as error:
            self.gaps.append(f"The {manager} packages in {place} cannot be listed: {error}.")
            return
        if not binaries:
            self.gaps.append(f"No {manager} packages were found in {place}.")
            return
        self.whole.add(str(place))
        for (source, version), names in sorted(binaries.items()):
            self.packages.append(Package(str(place), manager, ecosystem, source, version, tuple(sorted(names))))


def check(folders: Iterable[str]) -> None:
    if missing := next((each for each in folders if not Path(each).is_dir()), None):
        raise InputError(f"There is no folder {missing}.")


def take(root: Path, environments: Iterable[Path], ecosystem: str = "") -> Inventory:
    found = Inventory()
    if ecosystem := ecosystem or release_of(root):
        manager = _MANAGERS.get(ecosystem.partition(":")[0], "rpm")
        found.add(root, manager, ecosystem, partial({"dpkg": _dpkg, "apk": _apk, "rpm": _rpm}[manager], root))
    else:
        advice = "If it follows another, name that, as in --ecosystem Debian:12."
        found.gaps.append(f"The system in {root} is of no distribution that is known here, so it is left out. {advice}")
    for each in environments:
        found.add(each, "python", "PyPI", partial(_python, each))
    return found


def release_of(root: Path) -> str:
    """As OSV names it."""
    files = [root / "etc/os-release", root / "usr/lib/os-release"]
    # In a mounted image, an absolute link would lead to this machine's own.
    file = next((each for each in files if each.is_file() and each.resolve().is_relative_to(root.resolve())), None)
    said = dict(re.findall(r"""(?m)^(\w+)=["']?(.*?)["']?\s*$""", _text(file) if file else ""))
    number, name = said.get("VERSION_ID", ""), said.get("PRETTY_NAME", "")
    major, codename = number.partition(".")[0], said.get("VERSION_CODENAME", "sid")
    known = {
        "debian": f"Debian:{major or _DEBIAN_TESTING.get(codename, codename)}",
        "ubuntu": f"Ubuntu:{number}",
        "alpine": f"Alpine:v{'.'.join(number.split('.')[:2])}",
        "wolfi": "Wolfi",
        "chainguard": "Chainguard",
        "almalinux": f"AlmaLinux:{major}",
        "rocky": f"Rocky Linux:{major}",
        "rhel": f"Red Hat:enterprise_linux:{major}",
        "mageia": f"Mageia:{major}",
    }
    return known.get(said.get("ID", "")) or (name.replace(" ", ":", 1) if re.match("(open)?SUSE ", name) else "")


def covers(advised: str, installed: str) -> bool:
    """Whether an advisory for the first ecosystem speaks of the second. One with no release speaks of all."""
    advised, installed = (re.sub(r"^Ubuntu:(?:Pro:)?([\d.]+)(?::LTS)?$", r"Ubuntu:\1", e) for e in (advised, installed))
    is_stream = installed.startswith("Red Hat:") and advised.startswith((f"{installed}:", f"{installed}."))
    return is_stream or advised in (installed, installed.partition(":")[0])


def _dpkg(root: Path) -> Iterator[Row]:
    status, apart = root / "var/lib/dpkg/status", sorted(root.glob("var/lib/dpkg/status.d/*"))
    for file in [status] if status.exists() or not apart else apart:
        for fields in _stanzas(_text(file)):
            if "Version" not in fields or fields.get("Status", "").endswith((" config-files", " not-installed")):
                continue
            source, _, own = fields.get("Source", name := fields.get("Package", "")).partition(" ")
            # A signed kernel has a source package of its own, which no advisory names.
            kernel, signed = re.subn(r"^linux-signed(-(amd64|arm64|i386)$)?", "linux", source)
            yield name, kernel, own.strip("() ") if own and not signed else fields["Version"]


def _apk(root: Path) -> Iterator[Row]:
    moved = root / "usr/lib/apk/db/installed"
    for fields in _stanzas(_text(moved if moved.exists() else root / "lib/apk/db/installed")):
        if "P" in fields and "V" in fields:
            yield fields["P"], fields.get("o", fields["P"]), fields["V"]


def _rpm(root: Path) -> Iterator[Row]:
    if not (database := next((root / each for each in _RPM_DATABASES if any((root / each).glob("*"))), None)):
        return
    if not (program := shutil.which("rpm")):
        raise OSError("the program rpm is not installed")
    asking = [program, "--dbpath", str(database), "--query", "--all", "--queryformat", _RPM_FIELDS]
    done = subprocess.run(asking, capture_output=True, text=True, errors="replace", timeout=300)
    if done.returncode:
        raise OSError(done.stderr.strip()[-200:])
    for name, version, source in re.findall(r"(?m)^(.+)\t(.+)\t(.+)$", done.stdout):
        if name != "gpg-pubkey":
            yield name, source.rsplit("-", 2)[0] if source.endswith(".rpm") else name, version.removeprefix("0:")


def _python(environment: Path) -> Iterator[Row]:
    """A virtual environment, a prefix such as /usr/local, or a site-packages folder."""
    for folder in [environment, *environment.glob("lib*/python*/*-packages")]:
        for each in [*folder.glob("*.dist-info/METADATA"), *folder.glob("*.egg-info")]:
            if (file := each / "PKG-INFO" if each.is_dir() else each).is_file():
                fields = next(_stanzas(_text(file)))
                if "Name" in fields and "Version" in fields:
                    yield (name := canonicalize_name(fields["Name"])), name, fields["Version"]


def _stanzas(text: str) -> Iterator[dict[str, str]]:
    return (dict(re.findall(r"(?m)^([\w-]+):[ \t]*(.*\S)", each)) for each in text.split("\n\n"))


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace")
