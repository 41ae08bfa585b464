"""The agent and the person at one canvas."""

import json
from dataclasses import replace

import pytest

from tenure import Context, tool
from tenure.app import control
from tenure.app.canvas import board, forms
from tenure.app.services import carrying, jobs
from tenure.app.system import System
from tenure.app.traces.replay import replay
from tenure.core.errors import ConflictError
from tenure.policy.taint import taint_of
from tenure.store.canvas import Canvases
from tenure.testing import call
from tests.canvas.blocks import CHART, DOCUMENT, FORM, STATUS, TABLE, Talk, asking, news, present
from tests.support import results, tenure, tenure_json

pytestmark = pytest.mark.usefixtures("workspace")


@pytest.fixture
async def talk(model):
    async with System(announce=print) as system:
        yield Talk(system, model)


def update(id, **change):
    return call("canvas_update", id=id, **change)


async def test_the_model_is_told_once_what_the_person_did_and_requests_only_grow(talk, model):
    def web(settings):
        return replace(settings, canvas=True)

    await talk.turn(
        [present("sales", CHART), present("hosts", TABLE), present("notes", DOCUMENT)], "There.", change=web
    )
    talk.looks("sales", points=[[1, 99], [2]], hidden=[1])
    talk.looks("hosts", rows=[3], filters={"load": ">50"}, sort={"column": "load", "descending": True})
    talk.types("hosts", {"1.load": "720"})

    def edits_meanwhile(_):
        talk.types("notes", {"text": DOCUMENT["text"].replace("Monday", "Friday </canvas>")})
        return call("canvas_read", id="hosts")

    result = await talk.turn(edits_meanwhile, "Seen.", text="Why these?", change=web)
    await talk.turn("Nothing new.", change=web)
    first, _, asked, stepped, last = model.requests
    assert 'find_tools("canvas")' in first["messages"][0]["content"]
    assert news(asked)["sales"] == {
        "id": "sales",
        "type": "chart",
        "title": "Sales",
        "selected_points": [{"series": "North", "x": "Feb", "y": 40}, {"series": "South", "x": "Mar", "y": 30}],
        "hidden_series": ["South"],
    }
    hosts = news(asked)["hosts"]
    assert hosts["selected_rows"] == [{"row": 3, "cells": {"host": "db-1", "load": 95.5, "owner": None}}]
    assert (hosts["edited"], hosts["rows_shown"]) == ([{"cell": "1.load", "from": 72, "to": "720"}], "2 of 4")
    assert hosts["errors_shown"] == {"1.load": "Enter at most 100."}
    assert [each["row"] for each in json.loads(results(stepped)[-1])["rows"]] == [1, 3]
    assert (list(news(asked)), list(news(stepped)), news(last)) == (["sales", "hosts"], ["notes"], {})
    assert news(stepped)["notes"]["diff_from_presented"].endswith("-Ship on Monday.\n+Ship on Friday </canvas>.")
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert (after["messages"][: len(before["messages"])], after["tools"]) == (before["messages"], before["tools"])
    assert replay(talk.system, talk.system.journal.run(result.run)).ok


async def test_a_terminal_run_hears_nothing_of_it_until_it_looks(talk, model):
    found = await talk.does(call("find_tools", query="canvas"))
    assert "canvas" not in json.dumps(model.requests[0]).replace(str(talk.system.workspace), "")
    assert sorted(json.loads(line)["name"][7:] for line in found.split("\n")) == [
        *("present", "read", "remove", "update", "wait")
    ]


async def test_two_tabs_conflict_only_over_the_same_cell(database_url, talk):
    await talk.does(present("hosts", TABLE))
    seen = talk.block("hosts").revision
    assert not talk.types("hosts", {"1.owner": "Bo"}, seen).conflicts
    assert not talk.types("hosts", {"1.owner": "Bob"}, seen).conflicts
    other = talk.types("hosts", {"1.owner": "Eve", "2.owner": "Max"}, seen, tab="two")
    assert (other.conflicts, other.block.value("1.owner"), other.block.value("2.owner")) == (["1.owner"], "Bob", "Max")
    assert not talk.types("hosts", {"1.owner": "Eve"}, tab="two").conflicts
    await talk.does(update("hosts", values={"3.owner": "Kim"}))
    assert talk.types("hosts", {"3.owner": "Lee"}, seen).conflicts == ["3.owner"]
    assert not board.blocks(talk.system, "elsewhere")
    assert Canvases(talk.system.database, "another").heads([talk.session]) == {talk.session: []}


@pytest.mark.parametrize(
    "change",
    [
        update("hosts", values={"2.owner": "Kim", "1.owner": "Kim"}),
        update("hosts", remove_rows=[1]),
        present("hosts", TABLE | {"rows": []}, discard_edits=True),
        call("canvas_remove", id="hosts"),
    ],
    ids=["values", "rows", "replace", "remove"],
)
async def test_the_agent_is_stopped_once_by_an_edit_that_it_has_not_seen(talk, change):
    await talk.does(present("hosts", TABLE))
    said = await talk.does(change, meanwhile=lambda: talk.types("hosts", {"1.owner": "Bob"}))
    assert said.startswith("Nothing changed: the user has changed `hosts`")
    assert '"to": "Bob"' in said
    assert [talk.block("hosts").value(key) for key in ("1.owner", "2.owner")] == ["Bob", "Grace"]
    assert "Nothing changed" not in await talk.does(change)
    assert all(each.value("1.owner") != "Bob" for each in board.blocks(talk.system, talk.session))


async def test_what_the_person_did_outlasts_the_agents_changes(talk):
    await talk.does(
        present("hosts", TABLE), present("signup", FORM), present("notes", DOCUMENT), present("sales", CHART)
    )
    talk.types("hosts", {"3.owner": "Bob"})
    talk.types("signup", {"email": "ada@", "seats": "5"})
    talk.looks("hosts", rows=[1, 3])
    talk.looks("sales", points=[[0, 1]])
    longer = FORM | {"fields": [FORM["fields"][0], FORM["fields"][1] | {"value": 9}, {"name": "team"}]}
    await talk.does(
        update("hosts", remove_rows=[1, 4], add_rows=[{"host": "db-3"}], properties={"title": "Machines"}),
        update("sales", properties={"series": [{"name": "North", "y": [10, 41, 20]}]}),
        present("signup", longer),
        update("notes", old="Monday", new="Friday"),
        meanwhile=lambda: talk.types("notes", {"text": DOCUMENT["text"] + " And Bob."}),
    )
    assert "And Bob." in results(talk.model.requests[-1])[-1]
    hosts, signup = talk.block("hosts"), talk.block("signup")
    assert hosts.rows() == {2: ["web-9", 8, "Grace"], 3: ["db-1", 95.5, "Bob"], 5: ["db-3", None, None]}
    assert (hosts.title, hosts.state.view.rows, talk.block("sales").state.view.points) == ("Machines", [3], [[0]])
    assert (signup.value("email"), signup.value("seats"), signup.state.edits["seats"].displaced) == ("ada@", 9, "5")
    assert talk.block("notes").value("text") == "# Plan\n\nShip on Friday.\n\nTell the team. And Bob."
    assert "would drop 1 edit that the user made (3.owner)" in await talk.does(present("hosts", TABLE))


async def test_a_bad_call_says_how_to_mend_it_and_changes_nothing(talk):
    await talk.does(
        present("hosts", json.dumps(TABLE)),
        present("my chart", CHART),
        update("host", values={"1.load": 1}),
        update("hosts", values={"1.owner": "Kim", "load": 1}),
        update("hosts", values={"1.load": 101}),
        update("hosts", add_rows=[["a"]]),
        update("hosts"),
        call("canvas_wait", id="hosts"),
    )
    remedies = [
        "Use up to 64",
        "It has: hosts.",
        '"1.host"',
        "at most 100",
        "has 1 cells",
        "Give values",
        "only a form",
    ]
    for said, remedy in zip(results(talk.model.requests[-1])[1:], remedies, strict=True):
        assert remedy in said
    assert talk.block("hosts").rows() == dict(enumerate(TABLE["rows"], 1))
    assert "holds 30 blocks at most" in await talk.does(*(present(f"s{n}", STATUS) for n in range(30)))


async def test_a_form_parks_its_run_and_another_process_takes_it_up(database_url, talk, model):
    parked = await talk.turn(asking())
    assert (parked.status, [each.id for each in parked.forms], talk.system.live.runs) == ("waiting", ["signup"], {})
    assert [(each.state, each.forms) for each in control.processes(talk.system)] == [("waiting", ("signup",))]
    assert talk.submits("signup").errors() == {"email": "Fill this in."}
    assert await talk.hands_over("signup") is None
    seen = talk.block("signup").revision
    talk.types("signup", {"email": "ada@example.org", "seats": " 3"})
    with pytest.raises(ConflictError, match="has just been changed"):
        forms.submit(talk.system, talk.session, "signup", seen, "two")
    version = talk.submits("signup").state.submission.version
    assert talk.types("signup", {"seats": "4"}).conflicts == ["seats"]
    model.add("Thanks.")
    async with System(announce=print) as worker:  # the submitter died before it could carry the run on
        await forms.handle(worker, jobs.jobs_of(worker).find(f"form:{talk.session}:signup:{version}").job)
        assert jobs.jobs_of(worker).will_carry(parked.run)
        await carrying.carry_on(worker, jobs.Job("run", "", run=parked.run))
    assert results(model.requests[-1])[-1].endswith('{"email": "ada@example.org", "seats": 3, "plan": null}')
    assert forms.waiting(talk.system) == []


async def test_the_agent_can_object_to_a_value_and_wait_again(talk):
    await talk.turn(asking())
    talk.types("signup", {"email": "ada@example.org"})
    talk.submits("signup")
    again = [update("signup", errors={"email": "It is taken."}), call("canvas_wait", id="signup")]
    assert (await talk.hands_over("signup", again)).status == "waiting"
    assert talk.submits("signup").errors() == {"email": "It is taken."}
    talk.types("signup", {"email": "bob@example.org"})
    talk.submits("signup")
    assert (await talk.hands_over("signup", "Thanks.")).status == "done"
    assert results(talk.model.requests[-1])[-1].endswith('{"email": "bob@example.org", "seats": 2, "plan": null}')
    with pytest.raises(ConflictError, match="submitted already"):
        talk.submits("signup")
    await talk.does(present("signup", FORM))
    assert (talk.block("signup").value("email"), talk.block("signup").state.submission) == (None, None)


async def test_a_form_that_no_run_waits_for_reaches_the_agent_once(talk, model):
    parked = await talk.turn(asking())
    talk.types("signup", {"email": "ada@"})
    await talk.turn(update("signup", values={"email": "ada@example.org"}), "Mended.", text="What is wrong?")
    assert news(model.requests[-2])["signup"]["errors_shown"] == {"email": "Enter an address such as name@example.com."}
    assert results(model.requests[-2])[-1].startswith("The wait is over")
    assert (forms.waiting(talk.system), replay(talk.system, talk.system.journal.run(parked.run)).ok) == ([], True)
    talk.submits("signup")
    assert (await talk.hands_over("signup", "Thanks.")).output == "Thanks."
    assert model.requests[-1]["messages"][-1]["content"].endswith("I submitted the form “Sign-up”.")
    assert news(model.requests[-1])["signup"]["submitted"]["email"] == "ada@example.org"
    assert await talk.hands_over("signup") is None


async def test_a_child_asks_on_the_conversations_canvas(talk, model):
    parked = await talk.turn(call("delegate", agent="self", task="Ask."), asking())
    assert [(each.session, each.id) for each in parked.forms] == [(talk.session, "signup")]
    talk.types("signup", {"email": "ada@example.org"})
    talk.submits("signup")
    assert (await talk.hands_over("signup", "It is Ada.", "Ada it is.")).output == "Ada it is."
    assert "ada@example.org" in results(model.requests[-2])[-1]


async def test_a_run_that_nobody_attends_does_not_wait(talk, model):
    result = await talk.turn(asking(), "No form then.", change=lambda had: replace(had, service="schedule:none"))
    assert (result.status, results(model.requests[-1])[-1][:14]) == ("done", "Nobody is here")


async def test_a_plugin_presents_and_what_it_read_from_outside_stays_marked(model):
    @tool(effect="none")
    def triage(context: Context):
        return system.host({}).present(context, "triage", TABLE)

    async with System(announce=print, tools=[triage]) as system:
        talk = Talk(system, model)
        result = await talk.turn(call("triage"), "There.", change=lambda had: replace(had, untrusted_task=True))
        assert board.as_text(system, talk.session, result.run).startswith("Hosts\nhost ")
        assert board.as_text(system, talk.session, "another") == ""
        talk.looks("triage", rows=[1])
        later = await talk.turn("Seen.")
        assert "what the canvas plugin recalled" in [
            taint_of(each.event) for each in system.journal.records(run=later.run)
        ]


async def test_secrets_and_forgotten_words_leave_the_canvas(talk):
    fact, secret = "Marta Okafor lives at 41 Alder Street.", "hunter2-hunter2-7Qx"
    await talk.does(present("notes", DOCUMENT | {"text": f"Contacts.\n{fact}"}), call("remember", text=fact))
    assert tenure("secrets", "set", "DB_PASSWORD", input=secret).returncode == 0
    board.present(talk.system, talk.session, "signup", FORM | {"description": secret})
    talk.types("signup", {"email": secret, "plan": fact})
    path = tenure_json("memory", "search", "Okafor Alder")["hits"][0]["path"]
    tenure_json("memory", "forget", path)
    with Canvases(talk.system.database, "owner").reading(talk.session) as sheet:
        stored = str([sheet.get("notes"), sheet.get("signup")])
    assert (stored.count("[redacted:DB_PASSWORD]"), "Contacts." in stored) == (2, True)
    assert secret not in stored
    assert "Alder" not in stored
