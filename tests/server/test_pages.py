from tenure.server.pages import STATIC


def test_a_file_of_the_web_ui_is_sent_whole_and_then_only_if_it_has_changed(client):
    first = client.get("/static/app.js")
    assert first.content == (STATIC / "app.js").read_bytes()
    assert first.headers["content-type"] == "text/javascript; charset=utf-8"
    again = client.get("/static/app.js", headers={"If-None-Match": first.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")
    assert [client.get(f"/static/{name}").status_code for name in ("absent.js", "lib", "%2e%2e/pages.py")] == [404] * 3
