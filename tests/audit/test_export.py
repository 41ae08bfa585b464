import datetime
import json

import jsonschema
import ocsf_json_schema
import pytest
from sqlalchemy import text

from tenure.audit import ocsf
from tenure.core import events as ev
from tenure.core.effects import Effect
from tenure.core.runs import RunSettings
from tenure.testing import call, reply
from tests.support import tenure, tenure_json

STARTED = ev.RunStarted("task", RunSettings("/w", "custom:m"))


@pytest.fixture(scope="module")
def conforms():
    published = ocsf_json_schema.get_ocsf_schema(version=ocsf.VERSION)
    schema = ocsf_json_schema.OcsfJsonSchemaEmbedded(published).get_class_schema("api_activity", ["security_control"])
    validator, attributes = jsonschema.Draft202012Validator(schema), published["classes"]["api_activity"]["attributes"]

    def check(record):
        validator.validate(record)
        for name, attribute in attributes.items():
            if record.get(name, 99) != 99 and (sibling := attribute.get("sibling")):
                assert record[sibling] == attribute["enum"][str(record[name])]["caption"]

    return check


def exported(*arguments):
    done = tenure("audit", "export", *arguments)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


async def test_records_say_who_did_what_and_hold_no_content(database_url, system, model, workspace, conforms):
    (workspace / "a.txt").write_text("PRIVATE body")
    model.add(
        reply("PRIVATE remark", call("read_file", path="a.txt"), call("write_file", path="b.txt", content="PRIVATE")),
        call("write_file", path="c.txt", content="PRIVATE"),
        "PRIVATE answer",
    )
    first = tenure_json("run", "PRIVATE task", "--file", "a.txt", code=3)
    second = tenure_json("approve", first["approvals"][0]["id"], code=3)
    tenure_json("deny", second["approvals"][0]["id"])
    records = exported()
    for record in records:
        conforms(record)
    assert "PRIVATE" not in json.dumps(records)
    stored = [(f"{each.run}:{each.seq}", each.link) for each in system.journal.records(run=first["run"])]
    assert [(each["metadata"]["uid"], each["unmapped"]["link"]) for each in records] == stored
    read, written, denied = (each for each in records if each["metadata"]["event_code"] == "call_finished")
    assert (read["type_uid"], read["status"], read["api"]["operation"]) == (600302, "Success", "read_file")
    assert "default" in read["policy"]["name"]
    assert written["policy"]["name"] == f"approval {first['approvals'][0]['id']}"
    assert (written["unmapped"]["answered_by"], written["actor"]["app_name"]) == ("owner", "assistant")
    assert written["resources"] == [{"type": "file", "name": str(workspace / "b.txt")}]
    assert (denied["action"], denied["status"], denied["severity"]) == ("Denied", "Failure", "Medium")


async def test_a_run_or_a_time_narrows_the_export(database_url, system):
    writer = system.journal.begin("a", "s")
    writer.append([STARTED, *[ev.Steered("x")] * 250])
    middle = datetime.datetime.now(datetime.UTC).isoformat()
    writer.append([ev.RunEnded("answered")])
    system.journal.begin("b", "t").append([STARTED])
    assert [each["metadata"]["sequence"] for each in exported("--run", "a")] == list(range(1, 253))
    assert [each["metadata"]["uid"] for each in exported("--since", middle, "--json")] == ["a:252", "b:1"]


async def test_bad_arguments_are_explained(system):
    system.journal.begin("a", "s").append([STARTED])
    assert len(exported("--since", "1h")) == 1
    assert "no run 'b'" in tenure_json("audit", "export", "--run", "b", code=2)["error"]
    assert "2026-03-01" in tenure_json("audit", "export", "--since", "soon", code=2)["error"]


async def test_a_damaged_event_is_reported_in_its_place(system, conforms):
    system.journal.begin("a", "s").append([STARTED, ev.RunEnded("answered")])
    with system.database.write() as connection:
        connection.execute(text("UPDATE events SET payload = '{' WHERE seq = 1"))
    (_, damaged), (_, ended) = ocsf.records(system.trail, "a")
    conforms(damaged), conforms(ended)
    assert (damaged["severity"], ended["message"]) == ("High", "Run done")


@pytest.mark.parametrize("character", ["😀", "\n", "é", "\0"])
async def test_the_largest_record_is_one_line_that_fits_a_datagram(system, character):
    big = character * 5000
    asked = ev.ApprovalRequested("i", big, big, {}, Effect.WRITE, big, big, paths=(big,) * 99, dangers=(big,) * 99)
    system.journal.begin("a", "s").append([STARTED, asked])
    *_, line = (ocsf.line(record) for _, record in ocsf.records(system.trail, "a"))
    assert len(line) < 65_000 and line.isascii() and line.isprintable()
