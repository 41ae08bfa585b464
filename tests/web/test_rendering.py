import lxml.html
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pygments.lexers import find_lexer_class_by_name

from tenure.server import pages, rendering
from tests.server.rig import ok

HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "![chart](https://elsewhere.invalid/a.png?secret=1)",
    '![a" onerror="alert(1)](x)',
    "![x](data:image/png;base64,AAAA)",
    "[a](javascript:alert(1))",
    "[a](JaVaScRiPt&#58;alert(1))",
    "[a](<java\tscript:alert(1)>)",
    "[a](data:text/html,x)",
    "[a](vscode://file/x)",
    "<javascript:alert(1)>",
    "[a]\n\n[a]: javascript:alert(1)",
    '[a](https://a.invalid "t\\" onclick=\\"alert(1)")',
    '```"><script>\nx\n```',
    "```html\n</code></pre><iframe src=x>\n```",
    "| a |\n|:-:|\n| <style>*{}</style> |",
    "<form action=//elsewhere.invalid><button>Approve</button></form>",
]


def elements(text):
    return list(lxml.html.fragment_fromstring(rendering.render(text), create_parent="div").iterdescendants())


@given(st.lists(st.sampled_from([*HOSTILE, "\n", "\n\n", "`", "*", "> ", "- ", "[", "](", ")"]), max_size=8))
def test_nothing_that_is_rendered_can_run_or_load(parts):
    for element in elements("".join([*parts, "\n\n", "\n\n".join(HOSTILE)])):
        assert element.tag in rendering.TAGS.split()
        assert set(element.attrib) <= {"href", "rel", "target", "class", "align", "start"}
        assert element.get("href", "http:").startswith(("http:", "https:", "mailto:"))


def test_html_stays_text_and_an_image_becomes_a_link():
    assert elements("Use <b>bold</b> & more")[0].text == "Use <b>bold</b> & more"
    [_, link] = elements("![sales](https://elsewhere.invalid/a.png)")
    assert (link.text, link.get("href")) == ("Image: sales", "https://elsewhere.invalid/a.png")
    assert "noreferrer" in link.get("rel")


@pytest.mark.parametrize(("language", "coloured"), [("python", True), ("PY", True), ("nonesuch", False), ("", False)])
def test_code_is_coloured_and_keeps_every_character(language, coloured):
    code = '\nif a < b:\n\treturn "&amp;"  # why\n\n'
    block, *inside = elements(f"```{language}\n{code}```")
    assert block.text_content() == code
    assert ({each.get("class") for each in inside} >= {"hl-keyword", "hl-string", "hl-comment"}) == coloured


def test_each_language_that_is_named_can_be_coloured():
    for name in [*rendering.LANGUAGES.split(), *rendering.ALIASES.values()]:
        assert find_lexer_class_by_name(name)


@pytest.mark.parametrize(
    "text",
    [
        f"[a]: http://a.invalid/{'x' * 3000}\n\n{'[a]' * 1000} end",
        f"{'|a' * 200}\n{'|-' * 200}\n" + "b\n" * 300 + "end",
        f"> {'|a' * 200}\r> {'|-' * 200}\r" + "> b\r" * 300 + "end",
        "- " * 30 + "deep\n\nend",
        "> " * 30 + "end",
    ],
    ids=["references", "cells", "quoted cells", "lists", "quotes"],
)
def test_odd_markdown_neither_swells_nor_loses_its_end(text):
    html = rendering.render(text)
    assert "end" in html and len(html) < 5 * len(text)


def test_a_table_is_aligned_without_a_style_attribute():
    cells = [each for each in elements("| a | b |\n|---|--:|\n| 1 | 2 |") if each.tag == "td"]
    assert [dict(each.attrib) for each in cells] == [{}, {"align": "right"}]


def test_the_server_gives_the_document_for_any_page_and_only_its_own_files(server):
    stranger, viewer = server.client(None), server.client("vera", "viewer")
    document = stranger.get("/chat/anything")
    assert "/static/app.js" in document.text
    policy = document.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "script-src 'self';" in policy and "unsafe" not in policy
    module = stranger.get("/static/app.js")
    assert module.headers["Content-Type"] == "text/javascript; charset=utf-8"
    assert stranger.get("/static/app.js", headers={"If-None-Match": module.headers["ETag"]}).status_code == 304
    for address in ("/static/..%2Fpages.py", "/static/%2Fetc%2Fpasswd", "/static/lib", "/static/a%00", "/api/nothing"):
        assert ok(viewer.get(address), 404)["error"]

    assert ok(viewer.post("/api/render", json={"texts": ["*a*", ""]})) == {"html": ["<p><em>a</em></p>\n", ""]}
    assert "200,000" in ok(viewer.post("/api/render", json={"texts": ["a" * 100_001] * 2}), 400)["error"]
    ok(stranger.post("/api/render", json={"texts": []}), 401)


def test_only_rendered_markdown_is_ever_parsed_as_html():
    sinks = ("innerHTML =", "outerHTML =", "insertAdjacentHTML", "document.write", "DOMParser", "setHTMLUnsafe")
    using = [each for each in pages.STATIC.rglob("*.js") if any(sink in each.read_text() for sink in sinks)]
    assert using == [pages.STATIC / "lib/ui/text.js"]
