from contextlib import closing

from playwright.sync_api import expect

from tenure.gateways import Incoming, Place, kinds, pairing
from tenure.store.gateways_post import Post
from tests.gateways import telegram


def test_an_admin_adds_a_gateway_and_a_member_pairs_a_chat(server, new_page):
    admin, member = new_page(), new_page("ann")
    with closing(telegram.Telegram()) as platform:
        admin.goto("/gateways")
        admin.get_by_role("button", name="Telegram").click()
        admin.get_by_text("More options").click()
        admin.get_by_label("API address").fill(platform.url)
        admin.get_by_label("Token").fill(telegram.TOKEN)
        admin.get_by_role("button", name="Add", exact=True).click()
        expect(admin.get_by_role("table", name="Gateways")).to_contain_text("@tenure_test_bot")

    stranger = Incoming(id="1", sender="42", name="<b>Ann</b>", place=Place("42"))
    pairing.greet(server.system, kinds.record_of(server.system, "telegram"), stranger)
    member.goto("/gateways")
    member.get_by_role("button", name="Pair a chat").click()
    member.get_by_label("Code").fill(Post(server.system.database, "telegram").heads()[0].body.split("`")[1])
    member.get_by_role("button", name="Pair", exact=True).click()
    expect(member.get_by_role("table", name="Paired senders")).to_contain_text("<b>Ann</b> 42")
    member.get_by_role("button", name="Unpair").click()
    expect(member.get_by_text("No chat is paired")).to_be_visible()
