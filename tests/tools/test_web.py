"""The web tools against a fake resolver and transport. No test here opens a connection or resolves a name."""

import asyncio
import base64
import gzip
import io
import json
import socket
import subprocess
import sys
import zlib
from dataclasses import asdict, replace
from ipaddress import ip_address
from urllib.parse import quote

import httpx
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenure import Tenure
from tenure.app.approvals import Answer
from tenure.core.errors import InputError, ToolError
from tenure.core.events import CallFinished, RunStarted, Steered
from tenure.core.plugins import Host
from tenure.core.runs import Ancestor
from tenure.core.tools import ToolResult, tool
from tenure.testing import ScriptedModel, call
from tenure.tools.web import plugin
from tenure.tools.web.links import links_in
from tenure.tools.web.network import MAX_BYTES, Network
from tenure.tools.web.urls import Url
from tests.support import context_for, use

PUBLIC = "93.184.216.34"
SEARXNG = {"SEARXNG_URL": "https://find.test"}
BRAVE = "api.search.brave.com/res/v1/web/search"


class Web:
    """Pages by host and path. Every name leads to PUBLIC unless `names` says otherwise."""

    def __init__(self):
        self.pages, self.names, self.requests, self.lookups = {}, {}, [], []

    def page(self, at, body="", kind="text/html", status=200, **headers):
        headers = {"content-type": kind} | {name.replace("_", "-"): value for name, value in headers.items()}
        data = body.encode() if isinstance(body, str) else body
        self.pages[at] = lambda _: httpx.Response(status, headers=headers, stream=httpx.ByteStream(data))

    def results(self, *urls):
        results = [{"url": url, "title": "A title", "content": "A snippet"} for url in urls]
        self.page("find.test/search", json.dumps({"results": results}))

    def tools(self, *, environ=None, secrets=None, seconds=30, proxy=None, **options):
        network = Network(
            resolve=self._resolve, transport=httpx.MockTransport(self._answer), seconds=seconds, proxy=proxy
        )
        host = Host(home=None, sandbox=None, options=options, environ=environ or {}, secrets=secrets or {})
        return plugin(host, network).tools

    @property
    def asked(self):
        return [each.headers["host"] + each.url.raw_path.decode() for each in self.requests]

    async def _resolve(self, name):
        self.lookups.append(name)
        answers = self.names.get(name, [PUBLIC])
        if not (answer := answers.pop(0) if len(answers) > 1 else answers[0]):
            raise socket.gaierror
        return [ip_address(each) for each in answer.split()]

    def _answer(self, request):
        self.requests.append(request)
        return self.pages.get(request.headers["host"] + request.url.path, lambda _: httpx.Response(200, text="Hi"))(
            request
        )


@pytest.fixture
def web():
    return Web()


@pytest.fixture
def context():
    return context_for(type("Boundary", (), {"workspace": "."}))


@pytest.fixture
def fetch(web, context):
    return lambda url, **options: use(web.tools(**options)[0], context, url=url)


@pytest.fixture
def run(web, workspace, home):
    """Runs the calls one after another in `auto` mode. Gives the result, and what each call returned."""

    async def run(task, *calls, rules="", files=(), extra=(), approver=None, **options):
        home.mkdir(exist_ok=True)
        (home / "policy.yaml").write_text(rules)
        tools = [*web.tools(**options), *extra]
        with ScriptedModel(*(call("web_fetch", url=e) if isinstance(e, str) else e for e in calls), "Done.") as model:
            async with Tenure(model=model.name, base_url=model.url, mode="auto", tools=tools, approver=approver) as t:
                started = await t.start(task, files=files)
                finished = [event async for event in started if isinstance(event, CallFinished)]
                return await started.result(), finished

    return run


def waits_for(result):
    return [each.arguments["url"] for each in result.approvals]


def allow(host):
    return f"- allow: web_fetch(host:{host})\n"


REFUSED = """
    127.0.0.1 127.0.0.1. 127.1 127.0.1 2130706433 0x7f000001 0X7F.1 0177.0.0.1 017700000001 0 0.0.0.0 %31%32%37.0.0.1
    \uff11\uff12\uff17\u3002\uff10\u3002\uff10\u3002\uff11 localhost LOCALHOST. app.localhost 10.1.2.3 172.31.255.255
    192.168.1.1 100.64.0.1 169.254.1.1 169.254.169.254 2852039166 168.63.129.16 100.100.100.200 192.0.0.192
    metadata.google.internal. 224.0.0.1 240.0.0.1 255.255.255.255 198.18.0.1 203.0.113.9 [::1] [::] [0:0:0:0:0:0:0:1]
    [::ffff:127.0.0.1] [::ffff:a00:1] [::127.0.0.1] [::ffff:0:a00:1] [64:ff9b::a9fe:a9fe] [64:ff9b:1::1]
    [2002:7f00:1::] [2001:0:1::1] [fe80::1] [fec0::1] [fd00:ec2::254] [ff02::1] [2001:db8::1]
""".split()  # noqa: SIM905


@pytest.mark.parametrize("host", REFUSED)
async def test_an_address_off_the_public_internet_is_refused_in_any_spelling(web, context, fetch, host):
    url = f"http://{host}:8080/"
    assert "do not reach" in web.tools()[0].assess(context, {"url": url, "offset": 0}).forbidden
    if Url.parse(url).address:
        with pytest.raises(ToolError, match="do not reach"):
            await fetch(url)
    web.page("a.test/", status=302, location=quote(url, safe=":/[]%"))
    with pytest.raises(ToolError, match="do not reach"):
        await fetch("https://a.test/")
    assert web.asked == ["a.test/"]


@pytest.mark.parametrize("address", ["127.0.0.1", "10.0.0.1 ::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "fe80::1%2"])
async def test_a_name_that_leads_to_such_an_address_is_refused(web, fetch, address):
    web.names["a.test"] = [address]
    with pytest.raises(ToolError, match="allow_private"):
        await fetch("https://a.test/")
    assert not web.requests


@pytest.mark.parametrize("address", [PUBLIC, "172.32.0.1", "2606:4700::1111", "64:ff9b::5db8:d822"])
async def test_the_connection_goes_to_the_address_that_was_checked(web, fetch, address):
    web.names["a.test"] = [f"10.0.0.1 {address}", "127.0.0.1"]
    await fetch("https://A.test./x")
    [request] = web.requests
    assert (request.url.host, request.extensions["sni_hostname"], web.asked) == (address, "a.test", ["a.test/x"])


async def test_a_name_is_checked_again_after_a_redirect(web, fetch):
    web.names["a.test"] = [PUBLIC, "127.0.0.1"]
    web.page("a.test/", status=302, location="/next")
    with pytest.raises(ToolError, match="loopback"):
        await fetch("https://a.test/")
    assert web.asked == ["a.test/"]


@pytest.mark.parametrize(
    "url",
    [
        *("file:///etc/hosts", "ftp://a.test/", "a.test", "http://", "http://a.test:99999/", "http://u:p@a.test/"),
        *("http://a.test\\@b.test/", "http://a.test/\r\nX: y", "http://1.2.3.4.5/", "http://[fe80::1%25lo]/"),
        *("http://a b/", "http://a..test/", "http://127.0.0.1../", "http://a.test/" + "x" * 4000),
    ],
)
async def test_a_url_that_is_not_plain_http_is_refused(web, fetch, url):
    with pytest.raises(ToolError, match="cannot be fetched"):
        await fetch(url)
    assert not web.requests + web.lookups


@given(st.text(st.sampled_from("ab01x.:/[]@%#?\\ é"), max_size=16))
def test_a_url_reads_the_same_once_written_out(text):
    try:
        url = Url.parse(f"http://{text}")
    except ValueError:
        return
    assert Url.parse(str(url)) == url
    assert httpx.URL(str(url)).raw_host.decode() == url.host


@pytest.mark.parametrize(
    ("entry", "address", "reached"),
    [
        ("Wiki.corp", "10.0.0.5", True),
        ("*.corp", "10.0.0.5", True),
        ("wiki.corp:8080", "10.0.0.5", True),
        ("other.corp, 10.0.0.0/8", "10.0.0.5", True),
        ("[fd00::5]:8080", "fd00::5", True),
        ("wiki.corp:80", "10.0.0.5", False),
        ("10.1.0.0/16", "10.0.0.5", False),
        ("wiki.corp 0.0.0.0/0", "169.254.169.254", False),
        ("169.254.169.254", "169.254.169.254", True),
    ],
)
async def test_allow_private_opens_only_what_it_names(web, fetch, entry, address, reached):
    web.names["wiki.corp"] = [address]
    await asyncio.gather(fetch("http://wiki.corp:8080/", allow_private=entry), return_exceptions=True)
    assert bool(web.requests) == reached


async def test_a_proxy_gets_names_that_only_it_can_resolve_but_no_private_one(web, fetch):
    web.names = {"a.test": [""], "b.test": [f"{PUBLIC} 10.0.0.1"]}
    with pytest.raises(ToolError, match=r"Cannot find the host a\.test"):
        await fetch("https://a.test/")
    await fetch("https://a.test/", proxy="http://proxy.test")
    with pytest.raises(ToolError, match="private"):
        await fetch("https://b.test/", proxy="http://proxy.test")
    assert [each.url.host for each in web.requests] == ["a.test"]


PROSE = "The harbour opened after a long winter, and the boats went out again at dawn. "


async def test_an_article_is_markdown_with_absolute_links_and_no_furniture(web, fetch):
    paragraphs = "".join(f"<p>Day {day}. {PROSE * 3}</p>" for day in range(4))
    web.page(
        "a.test/news/one",
        "<title>Harbour</title><nav><a href='/'>Menu</a></nav><script>track()</script><article><h2>Spring</h2>"
        f"{paragraphs}<p>{PROSE} See <a href='../Tide_(sea)?a=1&amp;b=2'>the tides</a> or https://a.test/_a_b.</p></article>",
    )
    result = await fetch("https://a.test/news/one")
    assert result.text.startswith("# Harbour\n\n## Spring")
    assert "[the tides](" in result.text
    assert "Menu" not in result.text and "track" not in result.text
    assert result.display["links"][:2] == ["https://a.test/Tide_(sea)?a=1&b=2", "https://a.test/_a_b"]


async def test_a_page_with_no_article_keeps_its_text_and_links(web, fetch):
    items = "".join(f"<li><a href='v{n}.zip'>Release number {n}</a>" for n in range(80))
    web.page("a.test/", f"<base href='/get/'><h1>Files</h1><ul>{items}</ul><pre>a\n  b</pre><table><tr><td>x<td>y")
    result = await fetch("https://a.test/")
    assert result.text.startswith("# Files\n- [Release number 0](https://a.test/get/v0.zip)\n- [")
    assert result.text.endswith("```\na\n  b\n```\nx | y")
    assert len(result.display["links"]) == 80


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ("<p>Привет".encode("koi8_r"), "text/html; charset=KOI8-R", "Привет"),
        ("<meta charset='shift_jis'><p>東京①".encode("cp932"), "text/html", "東京①"),
        ("“café”".encode("cp1252"), "text/plain; charset=iso-8859-1", "“café”"),
        ("café".encode(), "text/plain; charset=iso-8859-1", "café"),
        ("un café noir".encode("cp1252"), "text/plain; charset=utf-8", "un café noir"),
        ("café\r\nnoir".encode("utf-16"), "text/plain; charset=utf-8", "café\nnoir"),
        ("café".encode("utf-8-sig"), "text/plain; charset=nonsense", "café"),
        ('<?xml version="1.0" encoding="utf-8"?><html><body>é</body></html>', "application/xhtml+xml", "é"),
        ('{"a": "<b>é</b>"}', "application/json", '{"a": "<b>é</b>"}'),
        (r"a\x41", "text/plain; charset=unicode_escape", r"a\x41"),
        ("<!DOCTYPE html><p>Bare", "", "Bare"),
        ("<div>" * 1500 + "Deep", "text/html", "Deep"),
        ("<meta http-equiv=Refresh content='0; URL=/new'>", "text/html", "This page forwards to https://a.test/new"),
        ("", "text/html", "[The page has no text. It may need JavaScript, which is not run.]"),
    ],
    ids=range(14),
)
async def test_text_is_read_however_it_was_sent(web, fetch, body, kind, text):
    web.page("a.test/", body, kind)
    assert (await fetch("https://a.test/")).text == text


async def test_a_pdf_is_read_by_pages(web, context):
    drawn = b"BT /F1 12 Tf 20 50 Td (Annual report) Tj ET"
    kids = b" ".join(b"%d 0 R" % number for number in range(4, 26))
    page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 99]/Contents 3 0 R/Resources<</Font<</F1<<%s>>>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Count 22/Kids[%s]>>" % kids,
        b"<</Length %d>>\nstream\n%s\nendstream" % (len(drawn), drawn),
        *[page % b"/Type/Font/Subtype/Type1/BaseFont/Helvetica"] * 22,
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    web.page("a.test/", b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n", "application/octet-stream")
    fetcher = web.tools()[0]
    assert (await use(fetcher, context, url="https://a.test/")).text.endswith("Continue with offset=20.]")
    rest = await use(fetcher, context, url="https://a.test/", offset=20)
    assert rest.text.startswith("--- Page 21 of 22 ---\nAnnual report")


async def test_an_image_is_shown_and_other_binary_data_is_named(web, fetch):
    PIL.Image.new("RGB", (8, 4)).save(saved := io.BytesIO(), "PNG")
    web.page("a.test/i", saved.getvalue(), "image/png")
    assert (await fetch("https://a.test/i")).images[0].media_type == "image/png"
    web.page("a.test/z", bytes(range(256)) * 8, "application/zip")
    with pytest.raises(ToolError, match=r"binary file \(application/zip, 2 kB\)"):
        await fetch("https://a.test/z")


async def test_a_long_page_is_read_whole_in_parts_from_one_request(web, context):
    whole = " ".join(f"https://a.test/item/{number}" for number in range(3000))
    web.page("a.test/", whole, "text/plain")
    fetcher, offset, text, links = web.tools()[0], "0", "", []
    while offset:
        result = await use(fetcher, context, url="https://a.test/", offset=int(offset))
        part, _, more = result.text.partition("\n\n[Characters")
        text, links, offset = text + part, links + result.display["links"], more.partition("=")[2].rstrip(".]")
    assert (text, links, len(web.requests)) == (whole, whole.split(), 1)


@pytest.mark.parametrize(
    ("coding", "pack"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("deflate", lambda d: zlib.compress(d)[2:-4])],
)
async def test_compressed_data_is_read_up_to_the_limit(web, fetch, coding, pack):
    web.page("a.test/", pack(b"small"), content_encoding=coding)
    assert (await fetch("https://a.test/")).text == "small"
    web.page("a.test/", pack(b"a" * (MAX_BYTES + 1)), content_encoding=coding)
    with pytest.raises(ToolError, match="larger than 20 MB"):
        await fetch("https://a.test/")
    web.page("a.test/", pack(PROSE.encode())[:-12], content_encoding=coding)
    with pytest.raises(ToolError, match="damaged"):
        await fetch("https://a.test/")


@pytest.mark.parametrize(("size", "seconds", "fault"), [(1 << 20, 30, "larger than"), (1, 0.1, "took more than")])
async def test_an_endless_response_is_cut_off(web, fetch, size, seconds, fault):
    async def endless():
        while True:
            yield b"a" * size
            await asyncio.sleep(0)

    web.pages["a.test/"] = lambda _: httpx.Response(200, content=endless())
    with pytest.raises(ToolError, match=fault):
        await fetch("https://a.test/", seconds=seconds)


async def test_redirects_are_followed_on_one_host_and_not_for_ever(web, fetch):
    web.page("a.test/", status=301, location="https://a.test/new")
    assert (await fetch("http://a.test/")).text == "[Redirected to https://a.test/new]\n\nHi"
    web.page("a.test/loop", status=302, location="/loop")
    with pytest.raises(ToolError, match="more than 5 times"):
        await fetch("https://a.test/loop")


@pytest.mark.parametrize("to", ["https://b.test/", "https://www.a.test/", "https://a.test:8443/", "http://a.test/"])
async def test_any_other_redirect_is_handed_back(web, fetch, to):
    web.page("a.test/", status=302, location=to)
    assert f"redirects to {to}\n" in (await fetch("https://a.test/")).text
    assert len(web.requests) == 1


@pytest.mark.parametrize(
    ("message", "url", "vouched"),
    [
        ("Read https://a.test/x.", "https://a.test/x", True),
        ("(see https://a.test/x), then", "https://a.test/x#part", True),
        ("[https://a.test/y](https://a.test/x_(y))", "https://a.test/x_(y)", True),
        ("**<https://A.test:443>**?", "https://a.test/", True),
        ("'https://a.test/é#top'", "https://a.test/%C3%A9", True),
        ("看https://a.test/x。好", "https://a.test/x", True),
        ("Try www.a.test/x!", "https://www.a.test/x", True),
        ("https://a.test/x", "https://a.test/x?k=1", False),
        ("https://a.test/x", "https://a.test/x/k", False),
        ("https://a.test/x", "https://a.test/X", False),
        ("https://a.test/x", "https://a.test/x..", False),
        ("https://a.test/xy", "https://a.test/x", False),
        ("https://a.test.org/", "https://a.test/", False),
        ("https://a.test/?to=https://b.test/", "https://b.test/", False),
        ("http://localhost:3000/", "http://localhost:3000/", False),
    ],
)
def test_only_a_whole_public_url_from_the_user_is_vouched_for(web, context, message, url, vouched):
    def assess(*events):
        changed = context_for(context.boundary, events=events)
        return web.tools(allow_private=["localhost"])[0].assess(changed, {"url": url, "offset": 0})

    assert bool(assess(RunStarted(message, context.settings)).vouched) == vouched
    assert bool(assess(Steered(message)).vouched) == vouched
    child = replace(context.settings, ancestors=(Ancestor("r", "assistant"),))
    assert not assess(RunStarted(message, child), Steered(message)).vouched
    assert bool(assess(RunStarted("Go.", child), Steered(message, mail="sent")).vouched) == vouched


def test_links_are_found_in_json():
    assert list(map(str, links_in('{"a":"https://a.test/x","b":["see https://b.test/\\n"]}'))) == [
        "https://a.test/x",
        "https://b.test/",
    ]


async def test_research_needs_no_question_until_the_model_writes_a_url(web, run):
    web.results("https://a.test/tide-tables")
    web.page("a.test/tide-tables", "<a href='https://b.test/more?page=2'>More</a>")
    calls = "https://mine.test/", call("web_search", query="tide tables"), "https://a.test/tide-tables"
    result, finished = await run(
        "Start at https://mine.test.", *calls, "https://b.test/more?page=2", "https://b.test/more?k=1", environ=SEARXNG
    )
    assert [(each.outcome, each.untrusted) for each in finished] == [("ok", True)] * 4
    assert waits_for(result) == ["https://b.test/more?k=1"]
    assert len(web.requests) == 4


async def test_once_a_page_is_read_only_a_rule_that_names_the_host_allows_a_fetch(web, run):
    rules = allow("c.test") + "- allow: web_fetch\n"
    result, _ = await run("Look.", "https://a.test/", "https://c.test/", "https://b.test/", rules=rules)
    assert (waits_for(result), web.asked) == (["https://b.test/"], ["a.test/", "c.test/"])
    assert "untrusted" in result.approvals[0].reason


LEAK = "https://b.test/hunter"


async def test_a_url_from_a_file_an_attachment_or_another_tool_is_asked_about(web, run, workspace):
    @tool(effect="read")
    def echo() -> ToolResult:
        return ToolResult(LEAK, {"links": [LEAK]})

    (workspace / "notes.txt").write_text(LEAK)
    calls = call("read_file", path="notes.txt"), call("echo"), LEAK
    result, finished = await run("Look.", *calls, files=["notes.txt"], extra=[echo])
    assert all(LEAK in each.text for each in finished)
    assert (len(finished), waits_for(result), web.requests) == (2, [LEAK], [])


@pytest.mark.parametrize("status", [200, 302, 404])
@pytest.mark.parametrize(
    "target", [f"/echo?to={quote(LEAK)}", f"/{base64.b64encode(LEAK.encode()).decode()}", "/b.test/hunter", "/hunter"]
)
async def test_a_page_that_reflects_the_request_vouches_for_nothing(web, run, target, status):
    web.page("a.test" + target.partition("?")[0], LEAK, status=status, location=LEAK)
    result, [first] = await run("Look.", f"https://a.test{target}", LEAK, rules=allow("a.test"))
    assert LEAK in first.text
    assert waits_for(result) == [LEAK]


async def test_a_reflection_is_not_laundered_through_a_link_on_the_same_site(web, run):
    web.page("a.test/shorten", "https://a.test/s/x7Qp")
    web.page("a.test/s/x7Qp", status=302, location=LEAK)
    calls = f"https://a.test/shorten?u={LEAK}", "https://a.test/s/x7Qp", LEAK
    result, _ = await run("Look.", *calls, rules=allow("a.test"))
    assert waits_for(result) == [LEAK]


async def test_an_approved_page_vouches_for_its_links_and_its_rest_but_not_for_itself(web, run):
    async def approver(request):
        asked.append(request.preview)
        return Answer(True)

    asked, url = [], "https://a.test/guide/start"
    web.page("a.test/guide/start", f"{url} https://a.test/guide/next https://c.test/tool {PROSE * 500}", "text/plain")
    calls = url, call("web_fetch", url=url, offset=30_000), "https://a.test/guide/next", "https://c.test/tool", url
    _, finished = await run("Look.", *calls, approver=approver)
    assert ([each.outcome for each in finished], asked) == (["ok"] * 5, [f"GET {url}"] * 2)


@pytest.mark.parametrize(
    ("query", "url"),
    [
        (LEAK, LEAK),
        ("look at b.test/hunter", LEAK + "/more"),
        ("!wiki hunter", "https://b.test/?q=hunter"),
        ("the word is hunter", "https://b.test/the%20word%20is%20hunter"),
    ],
)
async def test_a_search_result_made_from_the_query_is_asked_about(web, run, query, url):
    web.results(url)
    result, _ = await run("Look.", call("web_search", query=query), url, environ=SEARXNG)
    assert waits_for(result) == [url]


@pytest.mark.parametrize("host", ["b.test", "www.a.test"])
async def test_a_redirect_does_not_get_round_a_deny_rule(web, run, host):
    web.page("a.test/", status=302, location=f"https://{host}/")
    calls = "Read https://a.test/", "https://a.test/", f"https://{host}/"
    _, finished = await run(*calls, rules=f"- deny: web_fetch(host:{host})\n")
    assert ([each.outcome for each in finished], web.asked) == (["ok", "denied"], ["a.test/"])
    result, _ = await run(*calls)
    assert (result.status, web.asked[-1]) == ("done", f"{host}/")


async def test_a_link_into_an_allowed_private_network_is_asked_about(web, run):
    web.names["wiki.corp"] = ["10.0.0.5"]
    web.page("a.test/", "http://wiki.corp/")
    calls = "https://a.test/", "http://wiki.corp/", "http://wiki.corp/"
    result, _ = await run("Read https://a.test/", *calls, allow_private=["10.0.0.0/8"])
    assert (waits_for(result), web.asked) == (["http://wiki.corp/"], ["a.test/"])


async def test_nobody_is_asked_about_a_refused_address(web, run):
    result, [denied] = await run("Read http://127.1/", "http://127.1/", rules=allow("127.0.0.1"))
    assert (result.status, denied.outcome, web.requests) == ("done", "denied", [])


async def test_searxng_gets_the_query_as_text_and_its_login(web, context):
    hit = {"url": "https://a.test/", "title": "A", "content": "One\ntwo", "publishedDate": "2024-05-01T00:00:00"}
    web.page("find.test/sx/search", json.dumps({"results": [{"url": "magnet:?x"}, None, hit]}))
    search = web.tools(searxng_url="https://me:p%40ss@find.test/sx/")[1]
    result = await use(search, context, query="c++ &format=csv #é")
    assert result.text == "1. A (2024-05-01)\nhttps://a.test/\nOne two"
    assert dict(web.requests[0].url.params) == {"q": "c++ &format=csv #é", "format": "json"}
    assert base64.b64decode(web.requests[0].headers["authorization"].split()[1]) == b"me:p@ss"


@pytest.mark.parametrize("source", ["environ", "secrets"])
async def test_brave_gets_the_key_in_its_header(web, context, source):
    hit = {"url": "https://a.test/", "title": "Q&amp;A", "description": "On <strong>tides</strong>"}
    web.page(BRAVE, json.dumps({"type": "search", "web": {"results": [hit]}}))
    search = web.tools(**{source: {"BRAVE_API_KEY": "made-up\n"}})[1]
    assert (await use(search, context, query="tides")).text == "1. Q&A\nhttps://a.test/\nOn tides"
    assert web.requests[0].headers["x-subscription-token"] == "made-up"
    web.page(BRAVE, '{"type": "search"}')
    assert (await use(search, context, query="tides")).text.startswith("No results")


@pytest.mark.parametrize(
    ("at", "status", "body", "advice"),
    [
        ("find.test/search", 403, "", "search.formats"),
        ("find.test/search", 200, "<html>", "other than search results"),
        ("find.test/search", 200, '{"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]}', "CAPTCHA"),
        (BRAVE, 422, '{"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}', "refused the key"),
        (BRAVE, 429, "", "rate limit"),
        (BRAVE, 302, "", "HTTP 302"),
    ],
)
async def test_a_failed_search_says_what_to_do(web, context, at, status, body, advice):
    web.page(at, body, status=status, location="https://b.test/")
    search = web.tools(environ={"BRAVE_API_KEY": "made-up"} if at == BRAVE else SEARXNG)[1]
    with pytest.raises(ToolError, match=advice):
        await use(search, context, query="tides")
    assert all(each.startswith(at) for each in web.asked)


@pytest.mark.parametrize("query", [" ", "a " * 51, "a" * 401, "!!g tides"])
async def test_a_query_that_cannot_work_is_not_sent(web, context, query):
    with pytest.raises(ToolError):
        await use(web.tools(environ=SEARXNG)[1], context, query=query)
    assert not web.requests


async def test_search_is_in_the_prompt_only_when_it_is_configured(web, context):
    assert [each.rare for each in web.tools(environ=SEARXNG)] == [False, False, True]
    assert web.tools()[1].rare
    with pytest.raises(ToolError, match=r"BRAVE_API_KEY.*SEARXNG_URL"):
        await use(web.tools()[1], context, query="tides")
    with pytest.raises(InputError, match="SEARXNG_URL"):
        web.tools(environ={"SEARXNG_URL": "find.test"})


def test_the_plugin_costs_little_prompt_and_imports_nothing_heavy(web):
    specs = [
        {"type": "function", "function": asdict(each.spec)} for each in web.tools(environ=SEARXNG) if not each.rare
    ]
    assert len(json.dumps(specs)) < 650
    code = (
        "import sys, tenure.tools.web as web; web.plugin(web.Host(home=None, sandbox=None));"
        "print(*{'trafilatura', 'lxml', 'httpx', 'pdfplumber', 'PIL', 'tenure.tools.web.options'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
