"""The roster, memory and skills, as a person uses them."""

import json

from playwright.sync_api import expect

from tenure.app.learning.bank import bank
from tenure.app.services.errands import book
from tenure.app.services.jobs import jobs_of
from tenure.learning.cases import Case
from tests.server.rig import ok
from tests.trials.making import SHOUT, answering, cases, in_use, prose, shelve, task_of, tried

MARKUP = "<img src=x onerror=alert(1)>"


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_a_specialist_is_hired_and_trained_and_its_lesson_is_accepted_and_rolled_back(server, model, page):
    dialog = page.get_by_role("dialog")
    page.goto("/agents")
    press(page, "Hire")
    dialog.get_by_label("Name").fill("Crier")
    dialog.get_by_label("Charter").fill(f"Repeats words. {MARKUP}")
    press(dialog, "Hire")
    expect(page.get_by_text("Needs 9 more successes")).to_be_visible()

    answering(model, lambda request: task_of(request).upper())
    press(page, "Train on past work")
    rows = json.dumps([{"input": word, "expected": word.upper()} for word in ("one", "two")])
    dialog.get_by_label("Case file").set_input_files({"name": "a.json", "mimeType": "", "buffer": rows.encode()})
    press(dialog, "Start training")
    expect(page.get_by_text("Training waits")).to_be_visible()
    server.call(book.handle, server.system, jobs_of(server.system).of_kind(book.JOB)[0].job)
    expect(page.get_by_text("2 cases: 2 passed")).to_be_visible()
    expect(page.get_by_text("Needs 7 more successes")).to_be_visible()
    page.get_by_role("group", name="Success by tasks").focus()
    expect(page.locator(".explored").get_by_role("status")).to_contain_text("Success100%")

    answering(model)
    shelve(server.system, prose("Repeat it."))
    [failure] = bank(server.system, "crier").add([Case(input=MARKUP, passed=False, correction="Shout it.")])
    server.call(tried, server.system, prose(SHOUT), cases(6), evidence=(failure.id,))
    page.get_by_role("link", name="See the evidence").click()
    expect(page.get_by_role("button", name=MARKUP)).to_be_visible()
    press(page, "Case by case")
    expect(dialog.get_by_role("cell", name="Won")).to_have_count(6)
    page.keyboard.press("Escape")
    press(page, "Accept")
    press(page.get_by_role("article").filter(has_text="style v2"), "Roll back")
    expect(dialog.locator("del")).to_have_text(SHOUT)
    press(dialog, "Use version 1")
    expect(page.get_by_role("article").filter(has_text="style v2")).to_contain_text("Rolled back")
    expect(page.get_by_role("article").filter(has_text="style v3")).to_contain_text("In use")
    assert in_use(server.system).skill.body == "Repeat it."


def test_a_memory_and_a_skill_are_edited_and_a_stale_edit_is_shown_what_it_would_replace(server, page):
    client, form = server.client(), page.get_by_role("dialog").filter(has=page.locator("form"))
    page.goto("/memory")
    press(page, "Add a memory")
    form.get_by_label("Memory").fill(f"The staging server is birch. {MARKUP}")
    press(form, "Remember")
    page.get_by_role("button", name=MARKUP).click()
    press(panel := page.get_by_role("dialog", name="Memory", exact=True), "Correct")
    form.get_by_label("Memory").fill("The staging server is cedar.")
    [memory] = ok(client.get("/api/memory?path=/user"))["memories"]
    ok(client.put(at := f"/api/memory/entries{memory['path']}", json={"text": "The staging server is larch."}))
    press(form, "Save")
    expect(form.get_by_text("The staging server is larch.")).to_be_visible()
    assert ok(client.get(at))["version"] == 2
    press(form, "Save")
    expect(panel.get_by_role("listitem")).to_contain_text(["cedar", "larch", "birch"])
    press(panel, "Forget")
    press(form, "Forget")
    expect(page.get_by_text("Nothing is here yet")).to_be_visible()
    assert client.get(at).status_code == 404

    page.get_by_role("link", name="Skills").click()
    press(page, "Import")
    written = prose("File by date.", "filing")["SKILL.md"]
    form.get_by_label("A SKILL.md").set_input_files({"name": "SKILL.md", "mimeType": "", "buffer": written.data})
    press(form, "Import")
    page.get_by_role("link", name="filing").click()
    press(page, "Edit")
    form.get_by_label("SKILL.md").fill(written.text.replace("date", "name"))
    (server.system.home / "skills/filing/SKILL.md").write_text(written.text.replace("date", "size"))
    press(form, "Save")
    expect(form.get_by_text("File by size.")).to_be_visible()
    press(form, "Save")
    expect(page.get_by_role("tabpanel")).to_contain_text("File by name.")
    assert ok(client.get("/api/skills/filing"))["version"] == 3
