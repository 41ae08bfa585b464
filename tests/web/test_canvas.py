"""The person and the agent at one canvas, in Chromium."""

from playwright.sync_api import expect

from tenure.app.canvas import board
from tenure.testing import call
from tests.canvas.blocks import CHART, DOCUMENT, STATUS, TABLE, asking, news, present
from tests.server.rig import ok
from tests.support import results

LINK = '<a href="/x">x</a>'
MARKUP = '<a href="https://example.invalid/">x</a><img src="//example.invalid/i"> %{y} &amp;'


def begin(server, model, *steps):
    model.add(*steps)
    client = server.client()
    conversation = ok(client.post("/api/conversations", json={}))["id"]
    ok(client.post(f"/api/conversations/{conversation}/messages", json={"text": "Show me.", "wait": True}))
    return f"/chat/{conversation}"


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def saving(page):
    return page.expect_response(lambda response: response.request.method == "PATCH")


def test_the_agent_reads_the_points_that_are_selected_and_labels_stay_text(server, model, page):
    chart = CHART | {"title": MARKUP, "x": [LINK, "Feb", "Mar"], "y_label": MARKUP}
    others = [
        present("hosts", TABLE | {"rows": [[MARKUP, 1, MARKUP]]}),
        present("notes", DOCUMENT | {"text": f"{MARKUP} ![it](https://example.invalid/i)"}),
        present("deploy", STATUS | {"items": [{"label": MARKUP, "detail": MARKUP}]}),
    ]
    page.goto(begin(server, model, [present("sales", chart), *others], "There."))
    sales = page.locator("[data-block=sales]")
    expect(sales.locator(".xtick").first).to_have_text(LINK)
    expect(sales.locator(".ytitle")).to_have_text(MARKUP)
    for id in ("hosts", "notes", "deploy"):
        expect(page.locator(f"[data-block={id}]")).to_contain_text('<a href="https://example.invalid/">x</a><img')
    expect(page.locator(".canvas-block img, .canvas-block svg a")).to_have_count(0)

    area = sales.locator(".nsewdrag").bounding_box()
    page.mouse.move(area["x"] + area["width"] * 0.67, area["y"] + 2)
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] - 2, area["y"] + area["height"] - 2, steps=3)
    with saving(page):
        page.mouse.up()
    expect(sales).to_contain_text("2 points selected")
    sales.get_by_role("radio", name="Data").click()
    with saving(page):
        sales.get_by_label("Select North at Feb").press("Space")
    model.add("Those are the peaks.")
    say(page, "Why these?")
    expect(page.get_by_text("Those are the peaks.").first).to_be_visible()
    points = [(each["series"], each["x"], each["y"]) for each in news(model.requests[-1])["sales"]["selected_points"]]
    assert points == [("North", "Feb", 40), ("North", "Mar", 20), ("South", "Mar", 30)]


def test_a_form_is_mended_together_and_resumes_its_run_after_a_restart(server, model, page):
    page.goto(begin(server, model, asking()))
    form = page.locator("[data-block=signup]")
    form.get_by_label("Email").fill("ada@example,org")
    error = form.locator("[data-field=email] .canvas-error")
    expect(error).to_have_text("Enter an address such as name@example.com.")
    seen = error.inner_text()

    def mend(request):
        told = news(request)["signup"]
        assert told["errors_shown"] == {"email": seen}
        values = {"email": told["typed"]["email"].replace(",", ".")}
        return [call("canvas_update", id="signup", values=values), call("canvas_wait", id="signup")]

    model.add(mend, "You are signed up.")
    say(page, "What is wrong with my address?")
    expect(form.get_by_label("Email")).to_have_value("ada@example.org")
    expect(form).to_contain_text("The agent changed this from ada@example,org")
    expect(error).to_be_hidden()
    expect(form).to_contain_text("Waiting for you")

    server.stop()
    expect(page.locator(".canvas-away")).to_be_visible()
    form.get_by_label("Seats").fill("7")
    server.start()
    expect(page.locator(".canvas-away")).to_be_hidden()
    form.get_by_label("Seats").press("Enter")
    expect(page.get_by_text("You are signed up.").first).to_be_visible()
    assert results(model.requests[-1])[-1].endswith('{"email": "ada@example.org", "seats": 7, "plan": null}')
    expect(form.get_by_label("Email")).to_be_disabled()


def test_two_tabs_that_edit_one_cell_get_a_choice(server, model, page):
    address, other, held = begin(server, model, present("hosts", TABLE), "There."), page.context.new_page(), []
    for tab in (page, other):
        tab.goto(address)
    mine, theirs = (tab.get_by_label("owner, row 2") for tab in (page, other))

    for choice, words, kept in (("Keep mine", ("Max", "Eve"), "Max"), ("Use theirs", ("Kim", "Lee"), "Lee")):
        page.route("**/blocks/hosts", lambda route: held.append(route), times=1)  # this tab is the slower
        with page.expect_request("**/blocks/hosts"):
            mine.fill(words[0])
        with saving(other):
            theirs.fill(words[1])
        held.pop().continue_()
        conflict = page.locator(".canvas-conflict")
        expect(conflict).to_contain_text(
            f"changed owner in row 2 (web-9) while you were editing.Yours{words[0]}Theirs{words[1]}"
        )
        expect(mine).to_have_value(words[0])
        expect(theirs).to_have_value(words[1])
        conflict.get_by_role("button", name=choice).click()
        for cell in (mine, theirs):
            expect(cell).to_have_value(kept)
        expect(page.locator("[data-unsaved], .canvas-conflict")).to_have_count(0)


def test_a_canvas_with_no_messages_says_so_until_there_is_one(server, model, new_page):
    conversation = ok(server.client().post("/api/conversations", json={}))["id"]
    board.present(server.system, conversation, "hosts", TABLE)
    page = new_page(viewport={"width": 375, "height": 700})
    page.goto(f"/chat/{conversation}")
    page.get_by_role("button", name="Open the canvas").click()
    expect(page.locator("[data-block=hosts]")).to_be_visible()
    page.get_by_role("button", name="Close the canvas").click()
    model.add("Three hosts.")
    say(page, "What is this?")
    expect(page.get_by_text("No messages yet")).to_have_count(0)
