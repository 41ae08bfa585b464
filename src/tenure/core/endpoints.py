"""The addresses and headers of HTTP servers, as a config gives them."""

import re
from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field

from tenure.core.errors import InputError

HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
REFERENCE = re.compile(r"\$\{(\w+)\}")  # to a secret or a variable


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def http_url(url: str, example: str) -> str:
    """A validator: raises ValueError."""
    if not is_web_address(url):
        raise ValueError(f"it should be a URL such as {example}")
    return url


def filled_headers(templates: Mapping[str, str], *sources: Mapping[str, str]) -> dict[str, str]:
    """Each ${NAME} is taken from the first source that has it. An error is a clause, to end a sentence with."""

    def value_of(found: re.Match[str]) -> str:
        for source in sources:
            if found[1] in source:
                return source[found[1]]
        raise InputError(f"a header needs {found[1]}; store it with `tenure secrets set {found[1]}`")

    headers = {name: REFERENCE.sub(value_of, template).strip() for name, template in templates.items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise InputError(f"the header {name} would hold a line break or a character that is not ASCII")
    return headers
