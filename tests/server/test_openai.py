"""With the official client."""

import base64
import io
import json

import openai
import pytest
from PIL import Image
from pydantic import BaseModel

from tenure.agents.position import Position
from tenure.testing import call, fail, reply
from tests.server.rig import ok
from tests.server.trickle import Trickle
from tests.support import results, until


@pytest.fixture
def api(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.token()) as client:
        yield client


def user(content):
    return {"role": "user", "content": content}


def chat(api, messages, stream=False, model="assistant", **options):
    """Adds the answer to `messages`, as a chat program does."""
    made = api.chat.completions.create(model=model, messages=messages, stream=stream, **options)
    if stream:
        chunks = list(made)
        text, made = "".join(each.choices[0].delta.content or "" for each in chunks), chunks[-1]
    else:
        text = made.choices[0].message.content
    messages.append({"role": "assistant", "content": text})
    return text, made


@pytest.mark.parametrize("stream", [False, True])
def test_a_chat_goes_on_in_one_session_through_an_approval(api, client, model, workspace, server, stream):
    (workspace / "a").write_text("only in the file")
    model.add(reply("Looking.", call("read_file", path="a")), "Read it.")
    messages = [{"role": "system", "content": "Answer in French."}, user("Read a")]
    text, first = chat(api, messages, stream, temperature=0.2, max_tokens=50)
    assert (text, first.choices[0].finish_reason) == ("Looking.\n\n" * stream + "Read it.", "stop")
    assert "Answer in French." in model.requests[0]["messages"][0]["content"]

    model.add(call("write_file", path="b", content="x"), "Written.", "You are welcome.")
    messages.append(user([{"type": "text", "text": "Write b"}]))
    text, second = chat(api, messages, stream)
    assert second.tenure["session"] == first.tenure["session"] and "only in the file" in results(model.requests[-1])[0]
    [asked] = second.tenure["approvals"]
    assert f"{server.url}/approvals/{asked['id']}" in text and not (workspace / "b").exists()
    ok(client.post(f"/api/approvals/{asked['id']}", json={"approved": True}))
    messages.append(user("Thanks"))
    text, third = chat(api, messages, stream)
    assert (text, third.tenure["session"]) == ("You are welcome.", first.tenure["session"]) and (
        workspace / "b"
    ).exists()


def test_a_form_that_is_waited_for_comes_with_its_link(api, model, server):
    model.add(
        call("canvas_present", id="f", block={"type": "form", "fields": [{"name": "day"}]}), call("canvas_wait", id="f")
    )
    text, answer = chat(api, [user("Ask me")], False)
    assert f"{server.url}/chat/{answer.tenure['session']}" in text and "stopped" not in text


def test_a_history_from_elsewhere_or_edited_begins_a_session_that_knows_it(api, model, server):
    model.add("Hello Ada.", "Ada.", "Grace.", "No idea.")
    chat(api, messages := [user("I am Ada")])
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.token("bob")) as bobs:
        first = chat(bobs, [*messages, user("Who am I?")])[1]
    edited = chat(api, [user("I am Grace"), messages[1], user("Who am I?")])[1]
    sent = model.requests[-1]["messages"][-1]["content"]
    assert "I am Grace" in sent and "Hello Ada." in sent and "I am Ada" not in sent and sent.endswith("Who am I?")
    sessions = {each.session for each in server.system.journal.runs() if not each.settings.direct}
    assert len(sessions) == 2 and edited.tenure["session"] in sessions and first.tenure["session"] not in sessions


def test_agents_are_models_and_take_images_files_and_schemas(api, model, server):
    class Count(BaseModel):
        n: int

    server.system.staff.hire(Position(name="counter", charter="Counts things."))
    assert [each.id for each in api.models.list()] == ["assistant", "counter"] and api.models.retrieve("counter")
    model.add("Three", '{"n": 3}', "Red.", '{"a": 1}')
    parsed = api.chat.completions.parse(model="counter", messages=[user("Count")], response_format=Count)
    assert parsed.choices[0].message.parsed == Count(n=3)
    assert parsed.usage.total_tokens == parsed.usage.prompt_tokens + parsed.usage.completion_tokens > 100

    Image.new("RGB", (4, 4), "red").save(png := io.BytesIO(), "PNG")
    image = {
        "type": "image_url",
        "image_url": {"url": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"},
    }
    file = {"type": "file", "file": {"filename": "a.txt", "file_data": base64.b64encode(b"in the file").decode()}}
    chat(api, [user([{"type": "text", "text": "Colour?"}, image, file])])
    assert all(each in json.dumps(model.requests[-1]) for each in ("data:image/png", "in the file", "Colour?"))

    options = {"response_format": {"type": "json_object"}, "stream_options": {"include_usage": True}}
    *chunks, last = api.chat.completions.create(model="assistant", messages=[user("JSON")], stream=True, **options)
    assert json.loads("".join(each.choices[0].delta.content or "" for each in chunks)) == {"a": 1}
    assert last.choices == [] and last.usage.completion_tokens > 0


def test_errors_have_the_shape_that_the_client_knows_and_no_work_is_done_twice(api, model, server):
    with pytest.raises(openai.AuthenticationError):
        api.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.NotFoundError, match="A model is an agent here: assistant") as refused:
        chat(api, [user("Hi")], model="gpt-5")
    assert refused.value.code == "model_not_found"
    remote = [{"type": "image_url", "image_url": {"url": f"{server.url}/a.png"}}]
    for messages, options, why in [
        ([], {}, "at least 1"),
        ([user(" ")], {}, "empty"),
        ([user("Hi"), {"role": "assistant", "content": "Hello"}], {}, "must be the user's"),
        ([user(remote)], {}, "fetches no address"),
        ([user("Hi")], {"n": 2}, "n: "),
        ([user("Hi")], {"tool_choice": "required"}, "tool_choice"),
    ]:
        with pytest.raises(openai.BadRequestError, match=why):
            chat(api, messages, **options)
    model.add(fail(401, "bad key"), fail(401, "bad key"))
    with pytest.raises(openai.InternalServerError, match="bad key"):
        chat(api, [user("Hi")])
    with pytest.raises(openai.APIError, match="bad key"):
        chat(api, [user("Hi")], stream=True)
    assert len(model.requests) == 2


def test_tokens_stream_as_they_are_written_and_hanging_up_stops_the_run(api, client, server, monkeypatch):
    with Trickle() as slow:
        monkeypatch.setenv("TENURE_BASE_URL", slow.url)
        server.restart()
        with api.chat.completions.create(model="assistant", messages=[user("Count")], stream=True) as stream:
            assert next(stream).choices[0].delta.role == "assistant"
            slow.write("Hm", field="reasoning_content")
            assert next(stream).choices[0].delta.reasoning_content == "Hm"
            slow.write("One ")
            assert next(stream).choices[0].delta.content == "One "
        until(lambda: ok(client.get("/api/runs"))[0]["status"] == "stopped")
