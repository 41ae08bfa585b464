"""Turns a rule's parsed condition into a function of an event."""

import operator
import re
from collections.abc import Callable
from typing import Any

import regex
from sigma import conditions, types

from tenure.packs.soc.detections.sigma.sources import TEXT, Event
from tenure.packs.soc.logs.record import address_of
from tenure.plugins import check_repeats

Test = Callable[[Event], bool]
_PATIENCE = 0.25  # seconds for one of the rule's regular expressions on one line
_COMPARISONS = {"LT": operator.lt, "LTE": operator.le, "GT": operator.gt, "GTE": operator.ge, "NEQ": operator.ne}


class UnsupportedError(Exception):
    pass


def compiled(node: Any, fields: set[str]) -> Test:
    """Adds the names that it reads to `fields`. The test raises TimeoutError if a regular expression is too slow."""
    if isinstance(node, conditions.ConditionFieldEqualsValueExpression):
        fields.add(name := node.field.lower())
        return _field_test(name, node.value)
    if isinstance(node, conditions.ConditionValueExpression):
        fields.add(TEXT)
        return _field_test(TEXT, node.value)
    if not isinstance(node, conditions.ConditionItem):
        raise UnsupportedError("its condition selects nothing")
    tests = [compiled(each, fields) for each in node.args]
    if isinstance(node, conditions.ConditionNOT):
        return lambda event: not tests[0](event)
    combine = all if isinstance(node, conditions.ConditionAND) else any
    return lambda event: combine(test(event) for test in tests)


def _field_test(name: str, wanted: types.SigmaType) -> Test:
    if isinstance(wanted, types.SigmaExpansion):
        tests = [_field_test(name, each) for each in wanted.values]
        return lambda event: any(test(event) for test in tests)
    if isinstance(wanted, types.SigmaNull):
        return lambda event: event.get(name) is None
    if isinstance(wanted, types.SigmaExists):
        return lambda event: (name in event) == wanted.exists
    if isinstance(wanted, types.SigmaFieldReference):
        return lambda event: _refers(event.get(name), event.get(wanted.field.lower()), wanted)
    accepts = _value_test(wanted, anywhere=name == TEXT)

    def test(event: Event) -> bool:
        value = event.get(name)
        if type(value) is list:
            return any(accepts(str(each)) for each in value)
        return value is not None and bool(accepts(str(value)))

    return test


def _value_test(wanted: types.SigmaType, anywhere: bool) -> Callable[[str], object]:
    if isinstance(wanted, types.SigmaString):
        return _string_test(wanted, anywhere)
    if isinstance(wanted, types.SigmaRegularExpression):
        flags = sum(wanted.sigma_to_python_flags[each] for each in wanted.flags)
        check_repeats(str(wanted.regexp))
        pattern = regex.compile(str(wanted.regexp), flags)
        return lambda text: pattern.search(text, timeout=_PATIENCE)
    if isinstance(wanted, types.SigmaCIDRExpression):
        return lambda text: (address := address_of(text)) and address in wanted.network
    if isinstance(wanted, types.SigmaBool):
        return lambda text: text.lower() == str(wanted.boolean).lower()
    if isinstance(wanted, types.SigmaCompareExpression) and type(wanted.number) is types.SigmaNumber:
        compare, limit = _COMPARISONS[wanted.op.name], wanted.number.number
        return lambda text: (number := _number(text)) is not None and compare(number, limit)
    if type(wanted) is types.SigmaNumber:
        if anywhere:  # as a word, or every time stamp would match
            return re.compile(rf"(?<![\w.:]){re.escape(str(wanted.number))}(?![\w.:])").search
        return lambda text: _number(text) == wanted.number
    raise UnsupportedError("it compares parts of a time, or uses another modifier that is not supported")


def _string_test(wanted: types.SigmaString, anywhere: bool) -> Callable[[str], object]:
    if wanted.contains_placeholder():
        raise UnsupportedError("it has a placeholder, which needs a processing pipeline")
    fold: Callable[[str], str] = str if isinstance(wanted, types.SigmaCasedString) else str.lower
    pieces = [""]  # patterns of fixed length, between the stars
    for part in wanted.s:
        if part is types.SpecialChars.WILDCARD_MULTI:
            pieces.append("")
        else:
            pieces[-1] += re.escape(fold(part)) if isinstance(part, str) else "."
    if anywhere:
        pieces = ["", *pieces, ""]
    # The first place for each piece is as good as any, so no line can make it backtrack.
    middle = "".join(f"(?>.*?{piece})" for piece in pieces[1:-1] if piece)
    matches = re.compile(f"{pieces[0]}{middle}.*{pieces[-1]}" if len(pieces) > 1 else pieces[0], re.DOTALL).fullmatch
    needed = max((fold(part) for part in wanted.s if isinstance(part, str)), key=len, default="")
    return lambda text: needed in (folded := fold(text)) and matches(folded)


def _refers(value: object, other: object, how: types.SigmaFieldReference) -> bool:
    if value is None or other is None:
        return False
    text, part = str(value).lower(), str(other).lower()
    if how.starts_with and how.ends_with:
        return part in text
    return text.startswith(part) if how.starts_with else text.endswith(part) if how.ends_with else text == part


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
