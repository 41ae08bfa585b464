"""The part of Jinja that templates may use.

Jinja's sandbox bounds neither time nor memory. So a template has no calls, macros or assignments, and each loop,
filter and operator that is left is metered.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass, field
from functools import cache, lru_cache
from operator import eq, ge, gt, le, lt, ne
from types import GeneratorType
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from tenure.core.jsontext import from_json
from tenure.core.text import one_line, valid_unicode
from tenure.workflows.values import TemplateError, alike, as_json, as_list, as_text, bounded, is_true, opened

LONGEST_SOURCE = 100_000  # characters
MOST_SECONDS = 2  # of processor time
MOST_MADE = 20_000_000  # characters and items, by all the filters and operators of one template
DEEPEST_LOOPS = 3

_NODES = (
    *(nodes.Template, nodes.Output, nodes.If, nodes.For, nodes.Name, nodes.Literal, nodes.Pair, nodes.Keyword),
    *(nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Filter, nodes.Test, nodes.CondExpr, nodes.Compare),
    *(nodes.Operand, nodes.Concat, nodes.UnaryExpr, nodes.And, nodes.Or, nodes.Add, nodes.Sub, nodes.Mul),
    *(nodes.Div, nodes.FloorDiv, nodes.Mod),
)
_OF_TEXT = ("capitalize", "lower", "string", "title", "trim", "truncate", "upper", "urlencode", "wordcount")
_OF_LISTS = ("first", "last", "list", "map", "max", "min", "reject", "rejectattr", "select", "selectattr", "sort")
_OTHERS = ("abs", "count", "default", "float", "int", "items", "length", "reverse", "unique")
_TESTS = (
    *("defined", "undefined", "none", "true", "false", "string", "number", "mapping", "in"),
    *("eq", "equalto", "ne", "lt", "le", "gt", "ge", "==", "!=", "<", "<=", ">", ">="),
)
_COMPARISONS = {"eq": eq, "ne": ne, "lt": lt, "lteq": le, "gt": gt, "gteq": ge}
_TAG = re.compile(r"\{\{.*?(?:\}\}|\Z)|\{%.*?(?:%\}|\Z)", re.DOTALL)
_HYPHENATED = re.compile(r"""("[^"]*"|'[^']*')|\b(tasks|inputs)\.(\w+(?:-\w+)+)""")
_METER = "the meter"  # no template can spell this name


@dataclass(frozen=True)
class Value:
    """What an expression gave, as opposed to the author's own text."""

    value: Any


@dataclass
class _Meter:
    deadline: float = field(default_factory=lambda: time.thread_time() + MOST_SECONDS)
    made: int = 0

    def charge(self, value: Any) -> Any:
        value = list(value) if isinstance(value, GeneratorType | reversed | type(reversed([]))) else value
        size = len(value) if isinstance(value, str | list | tuple | dict) else 0
        bounded(size)
        self.made += size
        if self.made > MOST_MADE or time.thread_time() > self.deadline:
            raise TemplateError("the template does too much work. Move that into a shell task or a skill.")
        return value


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset("+*%")

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Fields and items only, so that no attribute of a Python object is within reach."""
        if isinstance(obj, LoopContext):
            known = argument in ("index", "index0", "first", "last", "length")
            return getattr(obj, argument) if known else self.undefined(f"a loop has no `{argument}`.")
        if isinstance(obj, jinja2.Undefined):
            return obj
        obj = opened(obj)
        try:
            return obj[argument]
        except (LookupError, TypeError):
            has = f"It has: {one_line(', '.join(map(str, obj)), 200)}." if isinstance(obj, Mapping) and obj else ""
            has = "The value is text that holds no JSON." if isinstance(obj, str) else has
            return self.undefined(f"there is no field or item `{one_line(as_text(argument))}`. {has}".strip())

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator != "+" and (isinstance(left, Sized) or isinstance(right, Sized)):
            len(left if isinstance(left, Sized) else right)  # raises if it is undefined
            raise TemplateError(f"`{operator}` takes numbers. Turn text into one with `| int` or `| float`.")
        result = super().call_binop(context, operator, left, right)
        if isinstance(result, int) and result.bit_length() > 256:
            raise TemplateError("a number is too large.")
        return context[_METER].charge(result)


class _Metered(NodeTransformer):
    """Keeps values apart from the author's text, and routes loops and `~` through filters that count."""

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        self.generic_visit(node)
        node.nodes = [each if isinstance(each, nodes.TemplateData) else _through(each, "keep") for each in node.nodes]
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _through(node.iter, "loop over")  # type: ignore[arg-type]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return _through(nodes.List(node.nodes), "join")

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        if len(node.ops) > 1 or node.ops[0].op not in _COMPARISONS:
            return node
        return nodes.Filter(node.expr, "compare with", [nodes.Const(node.ops[0].op), node.ops[0].expr], [], None, None)

    def visit_If(self, node: nodes.If | nodes.CondExpr) -> nodes.Node:
        self.generic_visit(node)
        node.test = _as_condition(node.test)  # type: ignore[arg-type]
        return node

    def visit_CondExpr(self, node: nodes.CondExpr) -> nodes.Node:
        return self.visit_If(node)

    def visit_Not(self, node: nodes.Not) -> nodes.Node:
        self.generic_visit(node)
        return nodes.Not(_as_condition(node.node))


def _as_condition(node: nodes.Expr) -> nodes.Expr:
    if isinstance(node, nodes.And | nodes.Or):
        return type(node)(_as_condition(node.left), _as_condition(node.right))
    return _through(node, "is true")


def references(source: str) -> list[tuple[str, ...]]:
    return list(_references(_parsed(source), frozenset()))


def parts(source: str, scope: Mapping[str, Any], *, condition: bool = False) -> list[str | Value]:
    """The author's text and the values, in the order in which they come out."""
    found: list[str | Value] = []
    size, kept = 0, list[Any]()
    try:
        for chunk in _compiled(source, condition).generate({**scope, _METER: _Meter(), "the values": kept}):
            part = Value(kept.pop()) if kept else chunk
            bounded(size := size + len(part if isinstance(part, str) else as_text(part.value)))
            found.append(part)
    except RecursionError:
        raise TemplateError("a value is nested too deeply.") from None
    except (jinja2.TemplateError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise TemplateError(one_line(str(error), 300).rstrip(".") + ".") from None
    return found


def outline(source: str) -> list[str | Value]:
    """The parts of every branch, with nothing filled in."""
    outputs = [each for output in _parsed(source).find_all(nodes.Output) for each in output.nodes]
    return [each.data if isinstance(each, nodes.TemplateData) else Value("x") for each in outputs]


@lru_cache(256)
def is_one_value(source: str) -> bool:
    body = _parsed(source).body
    if len(body) != 1 or not isinstance(body[0], nodes.Output):
        return False
    rest = [each for each in body[0].nodes if not (isinstance(each, nodes.TemplateData) and each.data == "\n")]
    return len(rest) == 1 and not isinstance(rest[0], nodes.TemplateData)


def _parsed(source: str) -> nodes.Template:
    if len(source) > LONGEST_SOURCE:
        raise TemplateError(f"a template may have {LONGEST_SOURCE:,} characters at most.")

    def bracketed(tag: re.Match[str]) -> str:  # or `tasks.fetch-page` would be a subtraction
        return _HYPHENATED.sub(lambda found: found[1] or f'{found[2]}["{found[3]}"]', tag[0])

    try:
        tree = _environment().parse(_TAG.sub(bracketed, source))
        _check(tree, 0)
    except jinja2.TemplateSyntaxError as error:
        advice = "Braces that are not a template go between {% raw %} and {% endraw %}."
        raise TemplateError(f"the template is malformed: {(error.message or '').rstrip('.')}. {advice}") from None
    except (RecursionError, ValueError):
        raise TemplateError("the template is nested too deeply, or holds too large a number.") from None
    return tree


def _check(node: nodes.Node, loops: int) -> None:
    environment, loops = _environment(), loops + isinstance(node, nodes.For)
    if isinstance(node, nodes.Call):
        raise TemplateError("a template cannot call a function or method. Use a filter, such as `| trim` or `| split`.")
    if not isinstance(node, _NODES) or getattr(node, "recursive", False):
        raise TemplateError("a template may hold only expressions, `if` and `for`.")
    if loops > DEEPEST_LOOPS:
        raise TemplateError(f"loops may be nested {DEEPEST_LOOPS} deep at most.")
    if isinstance(node, nodes.Const) and isinstance(node.value, float) and not math.isfinite(node.value):
        raise TemplateError("the template holds too large a number.")
    if isinstance(node, nodes.Const) and isinstance(node.value, str):
        node.value = valid_unicode(node.value)  # an escape may spell half a character
    if isinstance(node, nodes.Filter | nodes.Test):
        kind, known = ("filter", environment.filters) if isinstance(node, nodes.Filter) else ("test", environment.tests)
        if node.name not in known:
            names = sorted(filter(str.isidentifier, known.keys() - {"keep"}))
            raise TemplateError(f"there is no {kind} `{node.name}`. Use one of: {', '.join(names)}.")
    for child in node.iter_child_nodes():
        _check(child, loops)


def _references(node: nodes.Node, local: frozenset[str]) -> Iterator[tuple[str, ...]]:
    path: list[str] = []
    while isinstance(node, nodes.Getattr) or (isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const)):
        path.insert(0, node.attr if isinstance(node, nodes.Getattr) else str(node.arg.as_const()))
        node = node.node
    if isinstance(node, nodes.Name) and node.ctx == "load" and node.name not in local:
        yield node.name, *path
    inner = local
    if isinstance(node, nodes.For):
        targets = (node.target, *node.target.find_all(nodes.Name))
        inner |= {"loop", *(each.name for each in targets if isinstance(each, nodes.Name))}
    for child in node.iter_child_nodes():
        yield from _references(child, local if child is getattr(node, "iter", None) else inner)


@lru_cache(256)
def _compiled(source: str, condition: bool) -> jinja2.Template:
    tree = _parsed(source)
    if condition and is_one_value(source):
        output = next(tree.find_all(nodes.Output))
        output.nodes = [each if isinstance(each, nodes.TemplateData) else _as_condition(each) for each in output.nodes]
    tree = _Metered().visit(tree)
    try:
        return _environment().from_string(tree.set_lineno(1).set_environment(_environment()))
    except (RecursionError, SyntaxError, MemoryError):  # Python's own limits on nesting
        raise TemplateError("the template is nested too deeply.") from None


def _through(node: nodes.Expr, name: str) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None)


@cache
def _environment() -> _Environment:
    # A comment's usual opening is also that of the shell's ${#name}.
    never: dict[str, Any] = {"comment_start_string": "\0#", "comment_end_string": "#\0"}
    environment = _Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True, optimized=False, **never)

    def theirs(name: str, prepare: Callable[[Any], Any] = lambda value: value) -> Callable[..., Any]:
        def call(context: Context, value: Any, *arguments: Any, **named: Any) -> Any:
            return stock.call_filter(name, prepare(value), arguments, named, context=context)

        return call

    stock = _Environment(undefined=jinja2.StrictUndefined)
    filters = {name: theirs(name, as_text) for name in _OF_TEXT} | {name: theirs(name, _listed) for name in _OF_LISTS}
    filters |= {name: theirs(name, opened) for name in _OTHERS} | {"default": theirs("default")}
    filters |= {name: _plain(function) for name, function in _OWN.items()}
    environment.filters = {name: _metered(function) for name, function in filters.items()}
    environment.filters |= {"keep": _keep, "loop over": _loop_over}
    environment.tests = {name: stock.tests[name] for name in _TESTS}
    environment.globals = {}
    return environment


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *arguments, **named: function(*arguments, **named)


def _metered(function: Callable[..., Any]) -> Callable[..., Any]:
    @jinja2.pass_context
    def call(context: Context, *arguments: Any, **named: Any) -> Any:
        return context[_METER].charge(function(context, *arguments, **named))

    return call


@jinja2.pass_context
def _keep(context: Context, value: Any) -> str:
    context["the values"].append(value)
    return ""


@jinja2.pass_context
def _loop_over(context: Context, value: Any) -> Iterator[Any]:
    for each in _listed(value):
        context[_METER].charge(None)
        yield each


def _listed(value: Any) -> list[Any]:
    value = opened(value)
    return list(value) if isinstance(value, dict | jinja2.Undefined) else as_list(value)


def _join(value: Any, separator: Any = "") -> str:
    size, texts, separator = 0, [], as_text(separator)
    for each in _listed(value):
        texts.append(as_text(each))
        bounded(size := size + len(texts[-1]) + len(separator))
    return str(separator.join(texts))


def _replace(value: Any, old: Any, new: Any) -> str:
    text, old, new = as_text(value), as_text(old), as_text(new)
    bounded(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


_OWN: dict[str, Callable[..., Any]] = {
    "is true": is_true,
    "compare with": lambda left, how, right: _COMPARISONS[how](alike(left, right), alike(right, left)),
    "join": _join,
    "replace": _replace,
    "tojson": as_json,
    "from_json": lambda value: from_json(value) if isinstance(value, str) else value,
    "lines": lambda value: as_text(value).splitlines(),
    "split": lambda value, separator=None: as_text(value).split(separator),
    "round": lambda value, digits=0: round(float(value), digits) if digits else round(float(value)),
    "sum": lambda value: sum(each if isinstance(each, int) else float(each) for each in _listed(value)),
}
