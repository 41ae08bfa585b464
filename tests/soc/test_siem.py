import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tenure import InputError
from tenure.app.system import System
from tenure.app.users import accounts
from tenure.packs.soc import ocsf, siem
from tenure.packs.soc.findings import Finding
from tests.secrets.fakes import noise
from tests.soc.siem import collector, conforms

pytestmark = pytest.mark.anyio

AT = datetime(2026, 3, 1, 9, tzinfo=UTC)
FINDING = Finding(
    id="f1",
    kind="brute_force",
    source="203.0.113.9",
    count=6,
    lines=(1, 2),
    file="auth.log",
    users=("root",),
    hosts=("web",),
    first=AT,
    last=AT,
    technique="T1110.001",
    title="Guessing",
    evidence=("Failed password",),
)


@pytest.fixture
async def system():
    async with System(announce=print) as opened:
        yield opened


@pytest.fixture
def server():
    with collector() as running:
        yield running


def push(host, events):
    siem.enqueue(host, events)
    return siem.flush(host)


def point(system, *given):
    siem.point_at(host := system.host({}), siem.sink_of(host, *given))
    return host


def test_a_detection_fits_the_schema_and_names_its_technique():
    event = conforms(ocsf.detection(FINDING))
    assert (event["end_time"], event["type_uid"], event["finding_info"]["uid"]) == (1772355600000, 200401, "f1")
    [attack], [evidence] = event["finding_info"]["attacks"], event["evidences"]
    assert [attack[part]["uid"] for part in ("tactic", "technique", "sub_technique")] == [
        "TA0006",
        "T1110",
        "T1110.001",
    ]
    assert (evidence["src_endpoint"], evidence["data"]["lines"]) == ({"ip": "203.0.113.9"}, [1, 2])
    grown = conforms(ocsf.detection(replace(FINDING, count=7), ocsf.UPDATE))
    assert ocsf.detection(FINDING)["metadata"]["uid"] == event["metadata"]["uid"] != grown["metadata"]["uid"]


@pytest.mark.parametrize(
    "changes",
    [
        {"source": "fe80::1%eth0", "severity": "info", "first": None, "last": None, "technique": ""},
        {"source": "2001:db8::1", "severity": "critical", "confidence": 1.0, "users": ("",)},
        {"source": "a host", "kind": "sigma", "rule": "R", "author": "A", "technique": "T1059.004", "file": "\udcff"},
        {"evidence": ("é" * 100_000,) * 5, "lines": tuple(range(10_000)), "users": ("x" * 9000,) * 900},
    ],
)
def test_odd_findings_fit_the_schema_and_a_datagram(changes):
    assert len(ocsf.line(conforms(ocsf.detection(replace(FINDING, **changes))))) < 65_000


async def test_a_dead_siem_loses_nothing_and_gets_the_latest_update(database_url, system, server):
    host, server.status = point(system, server.url), 503
    events = [ocsf.detection(FINDING), *(ocsf.detection(replace(FINDING, count=n), ocsf.UPDATE) for n in (7, 8))]
    first, *_, down = [push(host, [each]) for each in events]
    assert (down.waiting, down.error, down.failing_since) == (2, "it answered HTTP 503", first.failing_since)
    server.status = 200
    back = siem.flush(host)
    assert (back.sent, back.waiting, back.error, server.events) == (2, 0, "", [events[0], events[2]])
    assert siem.flush(host).sent == 0


async def test_splunk_gets_envelopes_and_a_secret_by_name(system, server):
    host = point(system, f"splunk:{server.url}", "HEC")
    events = [ocsf.detection(replace(FINDING, id=f"f{n}")) for n in range(150, 0, -1)]
    assert siem.missing_secrets(host) == ["HEC"] and "tenure secrets set HEC" in push(host, events).error
    system.vault.put("HEC", noise(20))
    system.secrets.refresh()
    assert siem.flush(host).sent == 150
    assert (server.path, server.headers["Authorization"]) == ("/services/collector/event", f"Splunk {noise(20)}")
    assert server.events == [{"time": each["time"] / 1000, "source": "tenure", "event": each} for each in events]


async def test_a_members_event_waits_for_the_homes_siem_and_holds_no_secret(system, server, tmp_path):
    system.vault.put("KEY", noise(24))
    system.secrets.refresh()
    host, server.status = point(system, server.url), 500
    accounts.add(system, "ann")
    (ann := system.acting_for("ann")).secrets.refresh()
    assert push(ann.host({}), [ocsf.detection(replace(FINDING, evidence=(f"?k={noise(24)}",)))]).waiting == 1
    with pytest.raises(InputError, match="admin"):
        siem.sink_of(ann.host({}), server.url)
    point(system, f"file:{tmp_path}/new.jsonl")
    assert siem.flush(host).sent == 1
    text = (tmp_path / "new.jsonl").read_text()
    assert conforms(json.loads(text))["finding_info"]["uid"] == "f1" and noise(24) not in text


async def test_nothing_is_kept_where_there_is_no_siem(system):
    assert push(system.host({}), [ocsf.detection(FINDING)]) == siem.Standing()


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["siem.example"], "https://HOST"),
        (["https://"], "URL"),
        (["http://[::1"], "not the address"),
        (["https://me:word@127.0.0.1"], "password"),
        (["splunk:https://127.0.0.1"], "needs a token"),
        (["https://127.0.0.1", "0c9f-a-token"], "name"),
        (["https://127.0.0.1", "", ["X-Api-Key: 12345"]], "stored secret"),
        (["file:/tmp/x", "TOKEN"], "Only an HTTP"),
        (["file:/"], "Name the file"),
    ],
)
async def test_a_bad_destination_is_explained(system, given, said):
    with pytest.raises(InputError, match=said):
        siem.sink_of(system.host({}), *given)


async def test_a_long_outage_keeps_the_gravest_and_every_remedy(system, server, monkeypatch):
    monkeypatch.setattr(siem, "MOST_WAITING", 2)
    host, server.status = point(system, server.url), 503
    remedy = ocsf.event(ocsf.REMEDIATION, activity=(1, "Isolate"), uid="r", at=1, severity="info")
    grave, *slight = (
        ocsf.detection(replace(FINDING, id=f"f{n}", severity="low" if n else "critical")) for n in range(4)
    )
    *_, down = [push(host, [each]) for each in (remedy, grave, *slight)]
    assert (down.waiting, down.dropped) == (3, 2)
    server.status = 200
    assert (push(host, slight[:2]).dropped, server.events) == (0, [remedy, grave, slight[2], *slight[:2]])
