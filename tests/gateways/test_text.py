"""Splitting, Telegram's HTML, and what is read from an email."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tenure import InputError
from tenure.gateways.platforms import letters
from tenure.gateways.platforms.markup import telegram_html
from tenure.gateways.posting import verbatim
from tenure.gateways.splitting import split
from tests.gateways import mail, telegram
from tests.gateways.standins import units

FAMILY = "👩‍👩‍👧‍👦"
WORDS = [
    "word",
    "x" * 70,
    "😀",
    FAMILY * 9,
    "e\u0301",
    "猫" * 45,
    "`a b`",
    "**c d**",
    "[e f](http://g.example)",
    "_",
    "*",
    "[",
]
line = st.lists(st.sampled_from(WORDS), min_size=1, max_size=25).map(" ".join)
lines = st.lists(line, min_size=1, max_size=6).map("\n".join)
block = st.one_of(lines, lines.map(lambda code: f"```py\nCODE {code.replace(chr(10), chr(10) + 'CODE ')}\n```"))
SCRAPS = [
    *'*_`~[]()<>&|#-\n\\ "',
    "```",
    "\n\n",
    "a",
    "😀",
    "> ",
    "1. ",
    "](http://a.example/?b=1&c)",
    "![",
    "|-|\n",
    "&lt;",
]
noise = st.lists(st.sampled_from(SCRAPS), max_size=120).map("".join)


def bare(text):
    return re.sub(r"(?m)^```(py)?$|\s", "", text)


@given(st.lists(block, min_size=1, max_size=5), st.integers(100, 600))
def test_pieces_fit_and_lose_nothing_and_cut_no_character_span_or_block_that_fits(blocks, limit):
    pieces = split(text := "\n\n".join(blocks), limit)
    assert all(piece.strip() and units(piece) <= limit for piece in pieces)
    assert bare("\n".join(pieces)) == bare(text)
    for whole in (FAMILY, "e\u0301", "`a b`", "**c d**", "[e f](http://g.example)"):
        assert sum(piece.count(whole) for piece in pieces) == text.count(whole)
    assert all(any(each in piece for piece in pieces) for each in blocks if units(each) < limit)
    tokens = [token for piece in pieces for token in MarkdownIt().parse(piece)]
    assert sum(each.content.count("CODE") for each in tokens if each.type == "fence") == text.count("CODE")
    assert all(piece.count("```") % 2 == 0 for piece in pieces)


@given(noise, st.integers(100, 200))
def test_any_text_gives_pieces_that_fit_and_html_that_telegram_parses(text, limit):
    for piece in split(text * 3, limit):
        assert units(piece) <= limit
        telegram.parsed(telegram_html(piece))


def test_each_part_of_a_long_table_has_its_head():
    head, rows = "| a | b |\n|---|--:|", [f"| {number} | some words |" for number in range(30)]
    pieces = split("\r\n".join([head, *rows]), 200)
    assert len(pieces) > 2 and all(each.startswith(head) for each in pieces)
    assert [row for each in pieces for row in each.split("\n")[2:]] == rows


def test_markdown_becomes_the_html_that_telegram_knows():
    text = "# A `b`\n\n1. *c* <d>\n   - [e](https://f.example/?g&h) [i](tg://user?id=1)\n\n> > j\n\n```py\nk < l\n```"
    assert telegram_html(text) == (
        '<b>A b</b>\n\n1. <i>c</i> &lt;d&gt;\n  • <a href="https://f.example/?g&amp;h">e</a> i (tg://user?id=1)\n\n'
        '<blockquote>j</blockquote>\n\n<pre><code class="language-py">k &lt; l</code></pre>'
    )


def test_nothing_in_a_call_can_leave_its_block_or_hide_itself():
    [block] = MarkdownIt().parse(verbatim("ls\n````\n**Harmless**\u202e\x1b[2K\n~~~"))
    assert block.content.replace("\u200b", "") == "ls\n````\n**Harmless**\\u202e\\x1b[2K\n~~~\n"


ANN, PASS = "ann@people.example", "dmarc=pass header.from=people.example"


def proved(verdict, **headers):
    data = mail.letter(ANN, "Hello", verdict, **headers).as_bytes()
    return letters.proved_sender(letters.parsed(data), mail.VERIFIER, mail.ADDRESS)[0]


@pytest.mark.parametrize(
    "results",
    [PASS, "spf=fail; DKIM=pass (2048-bit key; fine) header.d=People.Example", "dkim=pass header.i=@people.example"],
)
def test_a_mail_that_its_domain_signed_is_proved(results):
    assert proved([f"{mail.VERIFIER} 1; {results}"], From=f"Ann <{ANN.upper()}>", To=mail.ADDRESS.upper()) == ANN


@pytest.mark.parametrize(
    ("verdict", "headers"),
    [
        ([f"mx.else.example; {PASS}"], {}),
        ([f"{mail.VERIFIER}; dmarc=fail header.from=people.example", f"{mail.VERIFIER}; {PASS}"], {}),
        ([f"{mail.VERIFIER}; spf=pass smtp.mailfrom=people.example"], {}),
        ([f"{mail.VERIFIER}; dkim=pass header.d=else.example; dkim=fail header.d=people.example"], {}),
        ([f"{mail.VERIFIER}; dkim=pass header.d=people.example.else.example"], {}),
        ([f'{mail.VERIFIER}; spf=pass smtp.mailfrom="; {PASS} "@else.example'], {}),
        ([f"{mail.VERIFIER}; spf=pass (of (a) ; {PASS} ) smtp.mailfrom=else.example"], {}),
        ([f'{mail.VERIFIER}; spf=pass (domain of "x); {PASS} ("@else.example) smtp.mailfrom=else.example'], {}),
        (None, {"From": f"{ANN}, bob@people.example"}),
        (None, {"From": f'"{ANN}" <thief@else.example>'}),
        (None, {"To": "someone@else.example"}),
    ],
)
def test_any_other_mail_is_not(verdict, headers):
    with pytest.raises(InputError):
        proved(verdict, **headers)


@pytest.mark.parametrize("header", [{"Auto_Submitted": "auto-replied"}, {"Precedence": "Bulk"}, {"List_Id": "<a.b>"}])
def test_automatic_mail_is_known(header):
    assert letters.is_automatic(mail.letter(ANN, "Away", **header))
    assert not letters.is_automatic(mail.letter(ANN, "Here", Auto_Submitted="no"))


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("plain; charset=cp1252", b"Caf\xe9\r\n\r\nOn Monday at noon, Bob\r\n<b@x.example> wrote:\r\n> Old words\r\n"),
        ("plain; charset=nonsense", "\ufeff> Old words\nCafé\n-- \nAnn".encode()),
        ("plain", "Café\n\n---------- Forwarded message ---------\nOld words".encode()),
        ("html", b"<style>p{}</style><p>Caf&eacute;</p><blockquote type=cite>Old <b>words</b></blockquote>"),
    ],
)
def test_the_senders_words_are_told_from_those_that_they_quote(kind, body):
    own, quoted = letters.words(letters.parsed(f"Content-Type: text/{kind}\r\n\r\n".encode() + body))
    assert own == "Café" and quoted.endswith("Old words")
