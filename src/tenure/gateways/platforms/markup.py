"""Markdown for platforms that lack some of it. Whatever is not understood stays as text."""

import html
import re
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_STYLES = {"strong": "b", "em": "i", "s": "s"}


def telegram_html(text: str) -> str:
    """Only the tags that Telegram knows, nested only as it allows."""
    return _blocks(Node(_PARSER.parse(text)), "\n\n", quoted=False)


def fenced_tables(text: str) -> str:
    """With each table as aligned columns in a code block."""
    lines = text.split("\n")
    for node in reversed(Node(_PARSER.parse(text)).children):
        if node.type == "table" and node.map and "```" not in (columns := _columns(node)):
            lines[node.map[0] : node.map[1]] = ["```", columns, "```"]
    return "\n".join(lines)


def _blocks(parent: Node, between: str, quoted: bool) -> str:
    return between.join(_block(each, quoted) for each in parent.children)


def _block(node: Node, quoted: bool) -> str:
    match node.type:
        case "fence" | "code_block":
            code, language = _escaped(node.content.rstrip("\n")), re.match(r"[\w+#-]{1,30}", node.info, re.ASCII)
            return (
                f'<pre><code class="language-{language[0]}">{code}</code></pre>' if language else f"<pre>{code}</pre>"
            )
        case "table":
            return f"<pre>{_escaped(_columns(node))}</pre>"
        case "blockquote":
            inner = _blocks(node, "\n\n", quoted=True)
            return inner if quoted else f"<blockquote>{inner}</blockquote>"
        case "bullet_list" | "ordered_list":
            return "\n".join(_item(each, quoted) for each in node.children)
        case "heading":
            return f"<b>{_inline(node, styled=True)}</b>"
        case "hr":
            return "———"
    return _inline(node, styled=False)


def _item(node: Node, quoted: bool) -> str:
    depth, above = -1, node.parent
    while above:
        depth, above = depth + above.type.endswith("_list"), above.parent
    mark = f"{node.info}." if node.info else "•"
    return f"{'  ' * depth}{mark} " + _blocks(node, "\n", quoted)


def _inline(node: Node, styled: bool, linked: bool = False) -> str:
    if node.type in ("softbreak", "hardbreak"):
        return "\n"
    if node.type == "code_inline" and not (styled or linked):
        return f"<code>{_escaped(node.content)}</code>"
    if node.type in ("text", "code_inline"):
        return _escaped(node.content)
    target = str(node.attrs.get("href") or node.attrs.get("src") or "")
    inner = "".join(_inline(each, styled or node.type in _STYLES, linked or bool(target)) for each in node.children)
    if tag := _STYLES.get(node.type):
        return f"<{tag}>{inner}</{tag}>"
    if re.match(r"(?i)https?://\w", target) and not linked:
        return f'<a href="{_escaped(target).replace(chr(34), "&quot;")}">{inner or _escaped(target)}</a>'
    return f"{inner} ({_escaped(target)})" if target and _escaped(target) != inner else inner


def _columns(table: Node) -> str:
    rows = [[_plain(cell) for cell in row.children] for part in table.children for row in part.children]
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _plain(node: Node) -> str:
    text = "".join(map(_plain, node.children)) if node.children else node.token.content if node.token else ""
    target = node.attrs.get("href") or node.attrs.get("src")
    return f"{text} ({target})" if target and target != text else text


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)
