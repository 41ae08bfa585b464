import gzip
import json
import random
import subprocess
import zipfile
from itertools import pairwise

import pytest

from tenure import InputError
from tenure.packs.soc import siem
from tenure.packs.soc.sweep import advisories, inventory, sweeping, versions
from tenure.packs.soc.sweep.judging import UnjudgedError, judge
from tenure.packs.soc.watch.settings import Settings
from tests.soc.siem import conforms
from tests.soc.test_watch import watch  # noqa: F401
from tests.support import program

STATUS = """Package: libssl3
Status: install ok installed
Source: openssl ({})
Version: 9+b1

Package: removed
Status: deinstall ok config-files
Version: 1
"""


def advisory(id="DSA-1", name="openssl", ecosystem="Debian:12", events=None, **more):
    ranges = [{"type": "ECOSYSTEM", "events": events or [{"introduced": "0"}, {"fixed": "3.0.11-1~deb12u2"}]}]
    return {"id": id, "affected": [{"package": {"name": name, "ecosystem": ecosystem}, "ranges": ranges}], **more}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def neighbours(order, pieces):
    """Random versions in our order: if each neighbour agrees with the real tool, so does every pair."""
    chance = random.Random(1)

    def part():
        return chance.choice("012") + "".join(chance.choices(pieces, k=chance.randrange(4)))

    made = {chance.choice(["", "", "0:", "1:"]) + f"{part()}-{part()}" for _ in range(150)}
    return [(a, b, order(a) == order(b)) for a, b in pairwise(sorted(sorted(made), key=order))]


def test_debian_order_is_that_of_dpkg():
    pairs = neighbours(versions.debian, ["0", "1", "10", "a", "Z", ".", "+", "~"])
    pairs += [("1.0", "1.0-0", True), ("1.0-0~", "1.0", False), ("1-2-3", "1-10-1", False)]
    for a, b, same in pairs:
        assert versions.debian(a) == versions.debian(b) if same else versions.debian(a) < versions.debian(b)
        subprocess.run([program("dpkg"), "--compare-versions", a, "eq" if same else "lt", b], check=True)


def test_rpm_order_is_that_of_rpm():
    pairs = neighbours(versions.rpm, ["0", "1", "10", "a", "Z", ".", "_", "~", "^"])
    script = "".join(f"print(rpm.vercmp('{a}', '{b}') .. ' ') " for a, b, _ in pairs)
    said = subprocess.run([program("rpm"), "--eval", f"%{{lua:{script}}}"], capture_output=True, text=True, check=True)
    assert said.stdout.split() == ["0" if same else "-1" for *_, same in pairs]


@pytest.mark.parametrize(
    ("order", "rising"),
    [
        (versions.apk, "1.0_alpha 1.0_rc2 1.0_rc10 1.0 1.0-r1 1.0-r10 1.0_git5 1.0_p1 1.0a 1.0.1 1.02 1.1 1.9 1.10"),
        (versions.python, "1.0.dev1 1.0a1 1.0rc1 1.0 1.0.post1 1.10 1!0.1"),
        (versions.semver, "1.0.0-2 1.0.0-10 1.0.0-a 1.0.0-a.1 1.0.0 v1.2.0 1.10.0"),
    ],
)
def test_other_orders(order, rising):
    assert all(order(a) < order(b) for a, b in pairwise(rising.split()))


@pytest.mark.parametrize(
    ("events", "fixes"),
    [
        ("introduced=2 fixed=3", [None, "3", None, None]),
        ("introduced=0 last_affected=2", ["", "", None, None]),
        ("introduced=4 fixed=2 introduced=0", ["2", None, None, ""]),
        ("introduced=2 fixed=3 introduced=0 fixed=2", ["2", "3", None, None]),
        ("introduced=2 last_affected=2", [None, "", None, None]),
        ("introduced=0 limit=3", ["", "", None, None]),
    ],
)
def test_ranges_for_the_versions_one_to_four(events, fixes):
    record = advisory(events=[dict([each.split("=")]) for each in events.split()])
    packages = [inventory.Package("/", "dpkg", "Debian:12", "openssl", each, ()) for each in "1234"]
    assert [(found := judge(record, record["affected"][0], each)) and found.fixed for each in packages] == fixes


def test_what_cannot_be_compared_is_not_called_safe():
    record = advisory(events=[{"introduced": "0"}, {"fixed": "next week"}])
    with pytest.raises(UnjudgedError, match="not a version"):
        judge(record, record["affected"][0], inventory.Package("/", "python", "PyPI", "a", "1", ()))


def test_every_way_of_saving_advisories_reads_alike(tmp_path):
    both = [advisory("A"), advisory("B")]
    lines = "\r\n".join(map(json.dumps, both))
    write(tmp_path, {"folder/a.json": json.dumps(both[0], indent=1), "folder/x/b.json": json.dumps(both[1])})
    write(tmp_path, {"folder/README.md": "", "api.json": json.dumps({"vulns": both}), "bom.jsonl": "\ufeff" + lines})
    (tmp_path / "wide.json").write_text(json.dumps(both, indent=1), "utf-16")
    (tmp_path / "lines.gz").write_bytes(gzip.compress(lines.encode()))
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for each in both:
            archive.writestr(f"{each['id']}.json", json.dumps(each))
    for path in tmp_path.iterdir():
        assert list(advisories.read(path, pytest.fail)) == both, path


def test_apk_and_python_packages_are_listed(tmp_path):
    write(
        tmp_path, {"etc/os-release": "ID=alpine\nVERSION_ID=3.20.1\n", "lib/apk/db/installed": "P:lib\nV:3-r0\no:src\n"}
    )
    write(tmp_path, {"venv/lib/python3.12/site-packages/x-1.dist-info/METADATA": "Name: Py_YAML\nVersion: 5.1\n"})
    found = [
        (each.ecosystem, each.name, each.version) for each in inventory.take(tmp_path, [tmp_path / "venv"]).packages
    ]
    assert found == [("Alpine:v3.20", "src", "3-r0"), ("PyPI", "py-yaml", "5.1")]


def test_rpm_packages_are_listed(tmp_path):
    spec = "Name: demo\nEpoch: 2\nVersion: 1.5\nRelease: 3.el9\nSummary: x\nLicense: MIT\nBuildArch: noarch\n"
    write(tmp_path, {"etc/os-release": 'ID="rocky"\nVERSION_ID="9.4"\n', "demo.spec": f"{spec}%description\n%files\n"})
    building = [program("rpmbuild"), "--quiet", "-bb", "--define", f"_topdir {tmp_path}", tmp_path / "demo.spec"]
    subprocess.run(building, check=True, capture_output=True)
    adding = ["--dbpath", tmp_path / "var/lib/rpm", "--justdb", "--nodeps", "--install", *tmp_path.rglob("*.rpm")]
    subprocess.run([program("rpm"), *adding], check=True, capture_output=True)
    [found] = inventory.take(tmp_path, []).packages
    assert (found.ecosystem, found.name, found.version) == ("Rocky Linux:9", "demo", "2:1.5-3.el9")


def test_a_vulnerability_is_told_once_and_closed_by_an_upgrade(watch, tmp_path):  # noqa: F811
    def sweep(version, *records):
        write(tmp_path, {"var/lib/dpkg/status": STATUS.format(version), "osv": "\n".join(map(json.dumps, records))})
        return sweeping.sweep(watch.host, Settings(advisories=str(tmp_path / "osv"), root=str(tmp_path)), watch.notify)

    write(tmp_path, {"etc/os-release": 'ID=debian\nVERSION_ID="12"\n'})
    siem.point_at(watch.host, {"file": str(tmp_path / "events")})
    score = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]
    others = [advisory("B", ecosystem="Debian:11"), advisory("C", withdrawn="2026-01-01"), advisory("D", "removed")]
    real = advisory(aliases=["CVE-2026-1"], severity=score)
    [found] = sweep("3.0.11-1~deb12u1", real, *others).new
    assert sweeping.described(found) == "critical: openssl 3.0.11-1~deb12u1, DSA-1, fixed in 3.0.11-1~deb12u2"
    assert sweep("3.0.11-1~deb12u1", real).new == []
    assert sweep("3.0.11-1~deb12u1", *others).resolved == []  # a file that lacks it clears nothing
    assert sweep("3.0.11-1", real).resolved == [found]
    events = [conforms(json.loads(each)) for each in (tmp_path / "events").read_text().splitlines()]
    assert ([each["activity_name"] for each in events], len(watch.told)) == (["Create", "Close"], 1)
    doubts = sweep("1", advisory(ecosystem="PyPI", modified="2001-01-01T00:00:00Z"), {"not": "one"}).unjudged
    assert all(word in line for word, line in zip(["nothing for Debian:12", "osv:2", "2001"], doubts, strict=True))
    with pytest.raises(InputError, match="holds no OSV advisory"):
        sweep("1")


def test_a_file_that_is_not_json_is_told_where(tmp_path):
    (path := tmp_path / "all.json").write_text(f"[\n{json.dumps(advisory())}\n{json.dumps(advisory())}]")
    assert list(advisories.read(path, (skipped := []).append)) == []
    assert skipped[0].startswith("all.json (not JSON: Expecting ',' delimiter: line 3 column 1")
