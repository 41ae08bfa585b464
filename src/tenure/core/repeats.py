"""Keeps a regular expression from filling the memory as it is compiled."""

import re

MOST_REPEATS = 100_000
_TOKENS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\[\\])*+\]|\{\s*(\d[\d\s]*+)[,}]|.", re.DOTALL)


def check_repeats(pattern: str) -> None:
    """Raises ValueError. The `regex` package writes out each required repeat, and no time-out covers that."""
    groups, last = [0], 0  # the size of each open group, and of what a count would repeat
    for token in _TOKENS.finditer(pattern):
        if token[1]:
            count = int("".join(token[1].split())[:18]) or 1
            groups[-1], last = groups[-1] + last * (count - 1), last * count
        elif token[0] == "(":
            groups.append(0)
        elif token[0] == ")" and groups[1:]:
            last = groups.pop() or last
            groups[-1] += last
        elif not token[0].isspace():
            last = 1
            groups[-1] += 1
        if groups[-1] > MOST_REPEATS + len(pattern):
            raise ValueError(f"its repeats are too long: written out, they come to more than {MOST_REPEATS:,}")
