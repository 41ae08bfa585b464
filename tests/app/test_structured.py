import json

import pytest
from pydantic import BaseModel, field_validator

import tenure as package
from tenure import InputError, Tenure
from tenure.app.structured import load_shape, shape_of
from tenure.testing import call
from tests.support import tenure, tenure_json

pytestmark = pytest.mark.usefixtures("workspace")

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "title": "café"}


@pytest.fixture
def schema(workspace):
    (workspace / "s.json").write_text(json.dumps(SCHEMA))
    return "s.json"


class Order(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def even(cls, n):
        assert n % 2 == 0, "boxes come in pairs"
        return n


def test_errors_are_fed_back_until_the_answer_matches(model, schema):
    model.add(call("read_file", path="."), "It is seven.", '{"n": "7"}', 'Here:\n```json\n{"n":7}\n```')
    done = tenure("run", "go", "--schema", schema)
    assert (done.returncode, json.loads(done.stdout)) == (0, {"n": 7})
    assert '"required": ["n"]' in model.requests[0]["messages"][0]["content"]
    assert "not JSON" in model.requests[2]["messages"][-1]["content"]
    assert '/n: "7" is not of type "integer"' in model.requests[3]["messages"][-1]["content"]


def test_after_two_corrections_the_failure_is_typed(model, schema):
    model.add(*["{}"] * 5)
    result = tenure_json("run", "go", "--schema", schema, code=1)
    assert (result["stop_reason"], result["output"], result["data"]) == ("invalid_output", "", None)
    assert (len(model.requests), "required" in result["error"]) == (3, True)


def test_the_schema_outlives_the_process_and_ends_with_its_run(model, schema):
    model.add(call("write_file", path="a", content=""), "prose", '{"n": 1}', "prose again")
    parked = tenure_json("run", "go", "--schema", schema, code=3)
    assert tenure_json("approve", parked["approvals"][0]["id"])["data"] == {"n": 1}
    assert tenure_json("run", "more", "--continue")["output"] == "prose again"


async def test_a_pydantic_type_comes_back_as_an_instance_with_its_validators_heeded(model):
    model.add(call("write_file", path="a", content=""), '{"n": 3}', '{"n": 4}')
    async with Tenure() as embedded:
        parked = await embedded.run("go", schema=Order)
        assert (await embedded.approve(parked.approvals[0].id)).data == Order(n=4)
    assert "boxes come in pairs" in model.requests[2]["messages"][-1]["content"]


def test_any_type_works_from_sync_code(model):
    model.add('[{"n": 2}]')
    assert package.run("go", schema=list[Order]).data == [Order(n=2)]


@pytest.mark.parametrize("answer", ["NaN", "1e999", "[" * 100_000, "1 2"], ids=range(4))
def test_what_is_not_json_is_a_fault_whatever_the_schema(answer):
    with pytest.raises(ValueError, match="not JSON"):
        shape_of({}).conform(answer)


@pytest.mark.parametrize(
    "saved",
    [
        json.dumps(SCHEMA, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps(SCHEMA, indent="\t", ensure_ascii=False).encode("utf-16"),
        json.dumps(SCHEMA, ensure_ascii=False).encode("cp1252"),
        "type: object\nproperties:\n  n: {type: integer}\nrequired: [n]\ntitle: café".encode(),
    ],
    ids=range(4),
)
def test_a_schema_file_reads_the_same_however_it_was_saved(workspace, saved):
    (workspace / "s").write_bytes(saved)
    assert load_shape(workspace / "s").schema == SCHEMA


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('{\n"type": "object"\n"title": "x"}', "line 3"),
        ('{"type": "objekt"}', "not a valid JSON Schema"),
        ("[]", "must hold a JSON Schema"),
        ('{"name": "string", "age": "integer"}', "no JSON Schema keyword"),
        ('{"$ref": "file:///nowhere/s.json"}', "not a valid JSON Schema"),
    ],
)
def test_a_bad_schema_is_refused_with_the_cause(workspace, text, told):
    (workspace / "s").write_text(text)
    with pytest.raises(InputError, match=told):
        load_shape(workspace / "s")


def test_a_schema_fetches_nothing(model):
    with pytest.raises(InputError, match="inside the schema"):
        shape_of({"$ref": f"{model.url}/models"})
