"""Says how an answer differs from the expected one, in words that fit every answer with the same fault."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

LONGEST_COMPARED = 400  # tokens
DEEPEST = 6
_NUMBER = re.compile(r"[-+]?\d[\d,]*(?:\.\d+)?")
_TOKEN = re.compile(r"<[^<>\s]{1,12}>|[\w.:/@-]*\w|\S")


def difference(expected: str, answer: str) -> str:
    """Empty if there is none."""
    expected, answer = (each.replace("\r\n", "\n").strip() for each in (expected, answer))
    if not isinstance(wanted := _parsed(expected), dict | list):
        return "" if expected == answer else f"The answer {_of_texts(expected, answer)}"
    if not isinstance(got := _parsed(answer), dict | list):
        inside = re.search(r"(?s)[{\[].*[}\]]", answer)
        if not inside or not isinstance(got := _parsed(inside[0]), dict | list):
            return "The answer is not JSON"
        if got == wanted:
            return "The answer is right, but has other text around it"
    faults = sorted(set(_of_values(wanted, got, "", 0)))
    return f"The answer's fields are mostly wrong ({faults[0]})" if len(faults) > 3 else "; ".join(faults)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _of_values(wanted: Any, got: Any, path: str, depth: int) -> Iterator[str]:
    name = f"`{path}`" if path else "The answer"
    if wanted == got:
        return
    if _kind(wanted) != _kind(got):
        yield f"{name} is {_kind(got)} where {_kind(wanted)} is expected"
    elif isinstance(wanted, dict) and depth < DEEPEST:
        for key in wanted | got:
            inner = f"{path}.{'*' if re.search(r'[0-9]', key) else key[:40]}".lstrip(".")  # such a key is data
            if key in wanted and key in got:
                yield from _of_values(wanted[key], got[key], inner, depth + 1)
            else:
                yield f"`{inner}` is {'missing' if key in wanted else 'not expected'}"
    elif isinstance(wanted, list) and depth < DEEPEST:
        old, new = ([json.dumps(item, sort_keys=True) for item in each] for each in (wanted, got))
        if fault := _of_lists(old, new, "items"):
            yield f"{name} {fault}"
        else:
            for pair in zip(wanted, got, strict=True):
                yield from _of_values(pair[0], pair[1], f"{path}[]", depth + 1)
    else:
        yield f"{name} {_of_texts(str(wanted), str(got))}"


def _kind(value: object) -> str:
    kinds = {dict: "an object", list: "a list", str: "text", bool: "true or false", type(None): "null"}
    return kinds.get(type(value), "a number")


def _of_lists(wanted: list[str], got: list[str], items: str) -> str:
    if len(got) != len(wanted):
        return f"has too {'few' if len(got) < len(wanted) else 'many'} {items}"
    return f"has its {items} in another order" if Counter(wanted) == Counter(got) else ""


def _of_texts(wanted: str, got: str) -> str:
    if not got:
        return "is empty"
    if _NUMBER.fullmatch(wanted) and _NUMBER.fullmatch(got):
        return _of_numbers(*(float(each.replace(",", "")) for each in (wanted, got)))
    if wanted.casefold() == got.casefold():
        return "differs only in capitals"
    if "".join(wanted.split()) == "".join(got.split()):
        return "differs only in spacing"
    if wanted and wanted in got and re.search(rf"(?<![^\s`'\"*]){re.escape(wanted[:2000])}(?![\w-]|\.\S)", got):
        return "is right, but has other text around it"
    lines = wanted.split("\n"), got.split("\n")
    return (_of_lists(*lines, "lines") if len(lines[0]) > 1 else "") or _of_tokens(wanted, got)


def _of_numbers(wanted: float, got: float) -> str:
    if wanted == got:
        return "is the right number, written another way"
    if wanted == -got:
        return "has the wrong sign"
    ratio = got / wanted if wanted else 0
    if 0 < ratio < math.inf and abs(math.log10(ratio) - round(math.log10(ratio))) < 1e-9:
        return "is off by a power of ten"
    return f"is too {'low' if got < wanted else 'high'}"


def _of_tokens(wanted: str, got: str) -> str:
    """Names the first edit, by the kind of what it changes."""
    first = next((pair for pair in zip(wanted.split("\n"), got.split("\n"), strict=False) if len(set(pair)) > 1), None)
    old, new = (_TOKEN.findall(each[: LONGEST_COMPARED * 20])[:LONGEST_COMPARED] for each in first or (wanted, got))
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    edit = next((each for each in matcher.get_opcodes() if each[0] != "equal"), None)
    if not edit or matcher.ratio() < 0.5:
        forms = [re.sub(r"[^\W\d]+", "a", re.sub(r"\d", "9", each)) for each in (wanted, got)]
        patterned = all(len(each) <= 25 and "9" in each for each in forms) and forms[0] != forms[1]
        return "is written in another form" if patterned else "is another value"
    lacks, has = _described(old[edit[1] : edit[2]]), _described(new[edit[3] : edit[4]])
    if lacks == has:
        return f"has {has} that should be different"
    if lacks and has:
        return f"has {has} where {lacks} is expected"
    return f"lacks {lacks}" if lacks else f"has {has} that should not be there"


def _described(tokens: list[str]) -> str:
    if all(each.startswith("<") or not re.search(r"\w", each) for each in tokens):  # marks, which are no data
        return f"`{''.join(dict.fromkeys(tokens))}`" if tokens else ""
    return "a number" if re.search(r"\d", "".join(tokens)) else "wording"
