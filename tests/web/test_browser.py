"""The web UI's own pages, as a person uses them."""

import re
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tenure.agents.position import Position
from tenure.app.users import passwords
from tenure.testing import call, fail, scripted
from tests.server import table
from tests.server.rig import ok
from tests.support import results, write_home

WRITE = call("write_file", path="notes.txt", content="first line\n")
HIDE = """(value) => {
  Object.defineProperty(document, "hidden", {value, configurable: true});
  document.dispatchEvent(new Event("visibilitychange"));
}"""
TOUR = (Path(__file__).parent / "tour.js").read_text()


def say(page, text):
    box = page.get_by_role("textbox", name="Message")
    box.fill(text)
    box.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def messages(page):
    return page.get_by_role("region", name="Messages")


def task(server, text, user="owner", **more):
    return ok(server.client(user).post("/api/runs", json={"task": text, "wait": True} | more))


@pytest.fixture
def gate(monkeypatch):
    """A reply of the model stops short of the piece that holds a ‖, until the event is set."""
    opened = threading.Event()

    def send(self, status, text, headers):
        head, mark, rest = text.partition("\\u2016")
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(head + rest), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(head.encode())
        if mark and opened.wait(120):
            self.wfile.write(rest.encode())

    monkeypatch.setattr(scripted._Handler, "_send", send)
    yield opened
    opened.set()


def test_signing_in_by_link_password_and_token(new_page, server):
    page, link = new_page(None), server.link()
    page.goto(link)
    expect(page.get_by_role("heading", name="What should we work on?")).to_be_visible()
    assert page.url == f"{server.url}/chat"
    button(page, "Account: owner").click()
    page.get_by_role("menuitem", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Tenure")).to_be_visible()
    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("This link was used")

    token = server.token("mia")
    passwords.set_password(server.system, "a long enough phrase", user="mia")
    page.goto("/runs")
    page.get_by_label("Name").fill("mia")
    page.get_by_label("Password").fill("not the one")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("wrong")
    page.get_by_label("Password").fill("a long enough phrase")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()  # where they were going

    page.context.clear_cookies()
    page.get_by_role("link", name="Inbox").click()
    page.get_by_role("radio", name="Token").click()
    page.get_by_label("Token").fill(f" {token} ")
    page.keyboard.press("Enter")
    expect(button(page, "Account: mia")).to_be_visible()
    page.goto(server.link())
    expect(page.get_by_role("dialog")).to_contain_text("You are now owner")


def test_a_reply_streams_as_markdown_and_can_be_steered_and_stopped(page, model, gate):
    first = "A **bold** start.\n\n```python\nimport os\n\nprint(1)\n```\n\nThen some more words follow on ‖and end."
    model.add(first, "Steered reply.")
    page.goto("/")
    say(page, "Begin")
    expect(messages(page).locator(".streaming strong")).to_have_text("bold")
    expect(messages(page).locator(".streaming pre")).to_have_text("import os\n\nprint(1)\n")
    page.reload()  # in the middle of the reply
    expect(messages(page).locator(".streaming .hl-keyword")).to_have_text("import")
    say(page, "Be brief")
    expect(messages(page).locator(".bubble")).to_have_text(["You: Begin", "You: Be brief"])
    gate.set()
    expect(messages(page).locator(".markdown")).to_have_text(
        [re.compile(r"^A bold.*on and end", re.S), "Steered reply."]
    )
    assert "Be brief" in model.requests[-1]["messages"][-1]["content"]
    expect(page.get_by_role("navigation", name="Conversations").get_by_role("link")).to_have_text(["Begin"])

    gate.clear()
    model.add("This one goes on and on and ‖on.", fail(401, "Bad key"), "Carried on.")
    say(page, "Again")
    expect(messages(page)).to_contain_text("This one goes on")
    button(page, "Stop").click()
    expect(messages(page)).to_contain_text("Stopped.")
    button(page, "Carry on").click()
    expect(messages(page).locator(".notice")).to_contain_text("Bad key")
    button(page, "Carry on").click()
    expect(messages(page)).to_contain_text("Carried on.")
    expect(messages(page).locator(".notice")).to_have_count(0)


def test_a_parked_call_is_denied_then_approved_then_explained_and_undone(page, model, workspace):
    model.add(call("shell", command="touch a\u202etxt.sh"), WRITE, "Written.")
    page.goto("/chat")
    say(page, "Take a note")
    expect(page.locator(".approval pre")).to_have_text("touch a‹U+202E›txt.sh")  # noqa: RUF001
    button(page, "Deny with a note").click()
    page.get_by_label("What should it do instead?").fill("Write a file")
    button(page, "Deny and send").click()
    expect(page.locator(".approval ins")).to_have_text("first line")
    expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    assert "Write a file" in results(model.requests[-1])[0] and not (workspace / "notes.txt").exists()
    button(page, "Approve").click()
    expect(messages(page)).to_contain_text("Written.")
    expect(page.locator(".approval")).to_have_count(0)
    assert (workspace / "notes.txt").read_text() == "first line\n"

    page.get_by_role("link", name="See this run's timeline").click()
    page.get_by_role("button", name="Why call 2.1").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Take a note.*notes.txt.*Approved by owner", re.S))
    page.keyboard.press("Escape")
    button(page, "More actions").click()
    page.get_by_role("menuitem", name="Undo").click()
    expect(page.get_by_role("dialog")).to_contain_text("Will be removednotes.txt")
    button(page, "Undo").click()
    expect(page.locator(".toast")).to_have_text("Put back 1 file.")
    assert not (workspace / "notes.txt").exists()


def test_the_page_comes_back_with_the_server_and_loses_nothing(page, server, model, workspace):
    model.add(WRITE, "Written.", "Still here.", "Caught up.")
    page.goto("/chat")
    say(page, "Take a note")
    expect(button(page, "Approve")).to_be_visible()
    server.stop()
    expect(page.locator("#outage")).to_contain_text("The server is away")
    say(page, "Are you there?")
    expect(page.locator(".toast")).to_contain_text("cannot be reached")
    server.start()
    expect(page.locator("#outage")).to_be_empty()
    button(page, "Approve").click()
    expect(button(page, "Copy the answer")).to_be_visible()
    page.route("**/messages", lambda route: (route.fetch(), route.abort("connectionreset")), times=1)
    button(page, "Send").click()  # what was typed is still there; it arrives, but the answer is lost
    expect(messages(page)).to_contain_text("Still here.")
    page.evaluate(HIDE, True)
    button(page, "Send").click()
    expect(page.get_by_role("textbox", name="Message")).to_be_empty()
    task(server, "Meanwhile", session=page.url.rpartition("/")[2])
    page.evaluate(HIDE, False)
    expect(messages(page).locator(".markdown")).to_have_text(["Written.", "Still here.", "Caught up."])
    expect(messages(page).locator(".bubble")).to_have_text(
        ["You: Take a note", "You: Are you there?", "You: Meanwhile"]
    )
    assert (workspace / "notes.txt").exists()


def test_text_from_people_models_and_tools_stays_text(page, server, model, workspace):
    attack = "<img src=x onerror=console.error(1)><script>console.error(2)</script>"
    links = "[run](javascript:console.error(3)) ![pixel](http://127.0.0.1:9/p.png)"
    (workspace / "page.html").write_text(attack)
    model.add(call("read_file", path="page.html"), f"{attack} {links}", call("shell", command=f"touch '{attack}'"))
    done = task(server, attack)
    task(server, attack, session=done["session"])
    page.goto("/chat")
    expect(button(page, "Attach files")).to_be_visible()
    for address in (f"/chat/{done['session']}", f"/runs/{done['run']}", "/runs", "/inbox"):
        page.evaluate("(to) => import('/static/lib/router.js').then((router) => router.navigate(to))", address)
        expect(page.locator("main[aria-busy]")).to_have_count(0)
        expect(page.locator("main")).to_contain_text(attack)
        if done["session"] in address or done["run"] in address:
            page.locator("main summary").first.click()
            expect(page.locator("details[open] .code")).to_contain_text(attack)
            expect(page.get_by_role("link", name="Image: pixel")).to_be_visible()
        expect(page.locator("#app :is(img, script, [onerror], [href^='javascript:' i])")).to_have_count(0)
    made = "import('/static/lib/dom.js').then(({h}) => h('a', {href: ' JavaScript:alert(1)'}).outerHTML)"
    assert page.evaluate(made) == "<a></a>"


def test_files_are_attached_by_button_drop_and_paste_on_a_phone(new_page, server, model):
    page = new_page(viewport={"width": 375, "height": 700}, is_mobile=True, has_touch=True)
    model.add("Got them.")
    page.goto("/chat")
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files").click()
    chooser.value.set_files(
        [
            {"name": f"{name}.txt", "mimeType": "text/plain", "buffer": f"was {name}".encode()}
            for name in ("picked", "no")
        ]
    )
    button(page, "Remove no.txt").click()
    page.get_by_role("textbox", name="Message").evaluate(
        """(box) => {
          const holding = (name) => {
            const data = new DataTransfer();
            data.items.add(new File([`was ${name}`], `${name}.txt`));
            return data;
          };
          box.dispatchEvent(new DragEvent("drop", {dataTransfer: holding("dropped"), bubbles: true}));
          box.dispatchEvent(new ClipboardEvent("paste", {clipboardData: holding("pasted")}));
        }"""
    )
    button(page, "Mode: Ask first").click()
    page.get_by_role("menuitemradio", name="Plan").click()
    page.get_by_role("textbox", name="Message").fill("Read these")
    button(page, "Send").click()
    expect(messages(page)).to_contain_text("Got them.")
    expect(messages(page).locator(".file-chip")).to_have_count(3)
    expect(button(page, "Mode: Plan")).to_be_visible()
    ok(server.client().patch(f"/api/conversations/{page.url.rpartition('/')[2]}", json={"mode": "auto"}))
    expect(button(page, "Mode: Auto")).to_be_visible()
    assert re.findall(r"was (picked|no|dropped|pasted)\b", str(model.requests[0]["messages"][1:])) == [
        "picked",
        "dropped",
        "pasted",
    ]
    button(page, "Menu").click()
    page.get_by_role("link", name="Runs").click()
    expect(page.get_by_role("link", name="Read these")).to_be_in_viewport()


def test_the_inbox_is_worked_through_by_keyboard(page, server, model, workspace):
    server.system.staff.hire(Position(name="ada", charter="Adds numbers."))
    model.add(WRITE, call("write_file", path="other.txt", content="x"), "4", "5", "Fine.", "Fine.")
    task(server, "First"), task(server, "Second"), task(server, "Add 2 and 2", agent="ada")
    wrong = task(server, "Add 3 and 3", agent="ada")
    page.goto("/runs")
    expect(page.get_by_role("link", name="Inbox 4")).to_be_visible()
    page.keyboard.type("gi")
    for key, name, left in (("a", "Approve", 3), ("d", "Deny", 2), ("1", "Good", 1)):
        expect(button(page, name)).to_be_enabled()
        page.keyboard.press(key)
        expect(page.locator(".inbox-item")).to_have_count(left)
    expect(button(page, "Correct it")).to_be_enabled()
    page.keyboard.type("3It is 6")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("heading", name="Nothing waits for you")).to_be_visible()
    assert [each.name for each in workspace.glob("*.txt")] == ["notes.txt"]
    record = ok(server.client().get("/api/agents/ada"))
    assert (record["successes"], record["failures"]) == (1, 1)

    page.keyboard.press("Control+k")
    page.keyboard.type("3 and 3")
    expect(page.get_by_role("option")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page).to_have_url(f"/chat/{wrong['session']}")
    expect(button(page, "Agent: ada")).to_be_visible()


def test_an_approvals_link_can_be_approved_only_by_who_holds_its_role(new_page, server, model):
    write_home("policy.yaml", "- ask: write_file\n  role: finance\n")
    server.token("mia"), server.token("vera", "viewer", ["finance"])
    model.add(WRITE, "Written.")
    link = f"/approvals/{task(server, 'Take a note', 'mia')['approvals'][0]['id']}"
    asker, approver = new_page("mia"), new_page("vera")
    asker.goto(link), approver.goto(link)
    expect(asker.locator(".approval")).to_contain_text("Needs the role finance, which you don't hold.")
    expect(asker.locator(".approval-controls button")).to_have_text(["Deny", "Deny with a note"])
    expect(approver.locator("main")).to_contain_text("Working formia")
    button(approver, "Approve").click()
    expect(approver.get_by_role("heading", name="Approved")).to_be_visible()
    expect(asker.get_by_role("heading", name="Nothing to answer here")).to_be_visible()


def test_errors_name_fields_and_pages_and_leave_what_was_typed(page):
    page.goto("/runs/nothing")
    expect(page.get_by_role("alert")).to_contain_text("There is no run 'nothing'. See Runs.")
    said = {
        "Only a specialist learns. Name one with --agent.": "Only a specialist learns. Name one.",
        "--allow: 'git push --force' is not a rule.": "The allow rules: 'git push --force' is not a rule.",
        "It needs the input `a`. Give it with --input a=VALUE.": "It needs the input `a`. Give it.",
        "Give one, as in --tz Europe/Berlin": "Give one, as in Europe/Berlin",
        "It isn't set. Leave out --agent and --model.": "It isn't set. Leave out the specialist and the model.",
        "Its time has passed. Set another: tenure cron edit a --schedule ...": "Its time has passed. See Schedules.",
        "It has expired. `tenure users link` makes another.": "It has expired. `tenure users link` makes another.",
    }
    advise = "async (said) => said.map((await import('/static/lib/advice.js')).advised)"
    assert page.evaluate(advise, list(said)) == list(said.values())


def test_delegated_work_asks_in_the_chat_and_is_steered_and_killed_as_a_process(page, model, gate):
    model.add(call("delegate", agent="self", task="Write the note"), WRITE, "At work on it now and ‖later.")
    page.goto("/chat")
    say(page, "Hand it over")
    button(page, "Approve").click()
    expect(page.locator(".approval")).to_have_count(0)
    page.get_by_role("link", name="Runs").click()
    rows = page.get_by_role("table", name="Live processes").locator("tbody tr")
    expect(rows).to_contain_text(
        [re.compile("^Hand it over.*Running"), re.compile("^Delegated: Write the note.*Running")]
    )
    button(rows.last, "Send a message").click()
    page.get_by_role("dialog").get_by_label("Message").fill("Hurry")
    button(page, "Send").click()
    rows.last.get_by_role("link").click()
    expect(page.get_by_role("list", name="Timeline")).to_contain_text("Hurry")
    page.go_back()
    button(rows.first, "Kill").click()
    button(page.get_by_role("dialog"), "Kill").click()
    expect(page.get_by_text("Nothing is at work or waiting.")).to_be_visible()
    expect(page.get_by_role("table", name="Runs").locator(".badge")).to_have_text(["Stopped", "Stopped"])


def test_every_page_opens_empty_and_full_with_labelled_controls_and_fits_a_phone(new_page, server, model):
    page = new_page(viewport={"width": 375, "height": 700})
    page.goto("/chat")
    assert page.evaluate(TOUR, False) == []
    model.add(*["Done."] * 100)
    server.call(table.seed, server.system, "something")
    assert page.evaluate(TOUR, True) == []
