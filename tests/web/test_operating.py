"""Whole flows through the pages for automation and governance."""

import threading

from playwright.sync_api import expect

FLOW = """\
name: notes
inputs: {file: {description: What to read}}
tasks:
  - id: think
    agent: assistant
    prompt: Think
  - id: read
    tool: read_file
    with: {path: "{{ inputs.file }}"}
  - id: send
    notify: "{{ tasks.think.output }} {{ tasks.read.output }}"
    depends_on: [think, read]
"""
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_workflow_is_written_goes_live_and_is_rerun_from_its_failed_task(page, server, model, workspace):
    may_answer = threading.Event()
    model.add(lambda _: may_answer.wait(120) and "Thought.")
    server.start_worker()

    page.goto("/workflows")
    page.get_by_role("link", name="New workflow").first.click()
    sheet = page.get_by_label("The workflow, in YAML")
    sheet.fill(FLOW.replace("[think, read]", "[think, raed]"))
    page.get_by_role("button", name="Line 12").click()
    assert "raed" in sheet.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)")
    sheet.fill(FLOW)
    sheet.press("Control+s")

    page.get_by_role("button", name="Run", exact=True).click()
    page.get_by_label("file", exact=True).fill("a.txt")
    page.keyboard.press("Enter")

    def shows(**states):
        for task, status in states.items():
            expect(page.locator(f".node[data-task={task}]")).to_have_attribute("data-status", status)

    shows(think="running", read="failed")
    may_answer.set()
    shows(think="done")
    (workspace / "a.txt").write_text(MARKUP)
    page.get_by_role("button", name="Rerun from failure").click()
    page.get_by_role("button", name="Rerun", exact=True).click()
    shows(think="done", read="done", send="done")
    assert len(model.requests) == 1

    page.locator(".node[data-task=read]").click()
    expect(page.locator(".task")).to_contain_text(MARKUP)
    expect(page.locator(".attempts a")).to_have_count(2)
    page.get_by_role("link", name="Notifications").click()
    page.locator("summary", has_text="Thought.").click()
    expect(page.get_by_text("1 new")).to_have_count(0)
    expect(page.locator("main img")).to_have_count(0)


def test_a_new_viewer_signs_in_by_link_and_is_offered_nothing_that_would_be_refused(page, new_page):
    page.goto("/users")
    page.get_by_role("button", name="Add user").first.click()
    page.get_by_label("Name", exact=True).fill("vera")
    page.get_by_label("Role", exact=True).select_option("viewer")
    page.get_by_role("dialog").get_by_role("button", name="Add user").click()

    theirs = new_page(None)
    theirs.goto(page.get_by_role("textbox", name="Link").inner_text())
    expect(theirs.get_by_role("button", name="Account: vera")).to_be_visible()
    expect(theirs.get_by_role("link", name="Users")).to_have_count(0)
    for name, words in {
        "Workflows": "No workflows yet",
        "Schedules": "Nothing is scheduled",
        "Hooks": "No hooks",
    }.items():
        theirs.get_by_role("navigation").get_by_role("link", name=name).click()
        expect(theirs.get_by_text(words)).to_be_visible()
        expect(theirs.locator("main .button")).to_have_count(0)

    page.keyboard.press("Escape")
    page.get_by_role("button", name="Actions for vera").click()
    page.get_by_role("menuitem", name="Disable").click()
    page.get_by_role("button", name="Disable").click()
    expect(page.get_by_text("Disabled")).to_be_visible()
    expect(theirs.get_by_label("Password")).to_be_visible()
