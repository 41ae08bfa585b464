"""Markdown from models, tools and people, as HTML that can run nothing and load nothing."""

import re
from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import groupby
from typing import Any

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import token as kinds
from pygments.lexers import get_lexer_by_name

MAX_HIGHLIGHTED = 20_000  # characters in one block
COLOURS = {
    kinds.Comment: "comment",
    kinds.Generic.Deleted: "removed",
    kinds.Generic.Inserted: "added",
    kinds.Keyword: "keyword",
    kinds.Operator.Word: "keyword",
    kinds.Number: "number",
    kinds.String: "string",
    **dict.fromkeys(
        [kinds.Name.Builtin, kinds.Name.Class, kinds.Name.Decorator, kinds.Name.Function, kinds.Name.Tag], "name"
    ),
}
# Not all that Pygments knows: each takes time to load, and stays in memory.
LANGUAGES = """bash c c++ console cpp cs csharp css dart diff docker dockerfile elixir go graphql haskell hcl html http
ini java javascript js json jsx julia kotlin lua make makefile nginx perl php powershell proto py python r rb rs
ruby rust scala sh shell sql swift terraform toml ts tsx typescript xml yaml zsh"""
ALIASES = {"yml": "yaml", "jsonc": "json", "jsonl": "json", "patch": "diff"}
_RULER = re.compile(r"[\s>|:-]+")
TAGS = "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong table tbody td th thead tr ul"


def render(text: str) -> str:
    """HTML in the text stays text, and an image becomes a link to it. The sanitiser is a second line of defence."""
    parser = _parser()
    tokens = parser.parse(text) if _most_cells(text) <= len(text) else None
    if tokens is None or any(each.level >= parser.options["maxNesting"] - 1 for each in tokens):  # it drops the rest
        return f"<pre><code>{escape(text)}</code></pre>"
    return _cleaner().clean(parser.renderer.render(tokens, parser.options, {}))


def _most_cells(text: str) -> int:
    """A table's short rows are filled up, so a few characters could make millions of cells."""
    cells = 0
    for block in text.split("\n\n"):
        lines = block.splitlines()
        cells += len(lines) * max((each.count("|") for each in lines if _RULER.fullmatch(each)), default=0)
    return cells


@cache
def _cleaner() -> nh3.Cleaner:
    return nh3.Cleaner(
        tags=set(TAGS.split()),
        attributes={"*": set(), "a": {"href"}, "ol": {"start"}, "td": {"align"}, "th": {"align"}},
        allowed_classes={"span": {f"hl-{colour}" for colour in COLOURS.values()}},
        set_tag_attribute_values={"a": {"target": "_blank"}},
        url_schemes={"http", "https", "mailto"},
        url_relative="deny",
        link_rel="noopener noreferrer nofollow",
    )


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True, "highlight": _highlight})
    parser.enable(["table", "strikethrough"])
    parser.disable("reference")  # a definition is not shown, and one long address could be used thousands of times
    parser.add_render_rule("image", _image)
    parser.add_render_rule("th_open", _cell)
    parser.add_render_rule("td_open", _cell)
    return parser


def _image(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    image = tokens[at]
    return f'<a href="{escape(str(image.attrs["src"]))}">Image: {escape(image.content or "untitled")}</a>'


def _cell(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    """The parser aligns a cell with a style attribute, which the page's policy forbids."""
    cell = tokens[at]
    side = str(cell.attrs.get("style", "")).removeprefix("text-align:")
    return f'<{cell.tag} align="{side}">' if side else f"<{cell.tag}>"


def _highlight(code: str, language: str, _attributes: str) -> str:
    """Empty leaves the block plain."""
    name = ALIASES.get(language.lower(), language.lower())
    if name not in LANGUAGES.split() or len(code) > MAX_HIGHLIGHTED:
        return ""
    lexer, parts = get_lexer_by_name(name, stripnl=False), []
    for colour, run in groupby(lexer.get_tokens(code), key=lambda token: _colour(token[0])):
        text = escape("".join(text for _, text in run))
        parts.append(f'<span class="hl-{colour}">{text}</span>' if colour else text)
    return "".join(parts)


@cache
def _colour(kind: Any) -> str:
    return next((colour for parent, colour in COLOURS.items() if kind in parent), "")
