"""Keeps a server's credentials out of what it says. Its user need not be their owner, or know them."""

import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote, urlsplit

from tenure.mcp.config import ServerConfig
from tenure.policy.redaction import Redactor
from tenure.policy.redaction.looks import is_path, is_random
from tenure.policy.redaction.values import DISTINCT, in_settings


class Masks:
    def __init__(self, server: ServerConfig, redact: Callable[[str], str]) -> None:
        """`redact` knows the secrets of whoever configured it."""
        url = urlsplit(server.url or "")
        in_url = [each for each in re.split(r"[/&=]", f"{url.path}/{url.query}") if len(each) >= 16 and is_random(each)]
        self._redact = redact
        self._secret = in_settings(server.model_dump()) | dict.fromkeys(in_url, "URL")
        self._secret |= {unquote(url.password): "PASSWORD"} if url.password else {}
        given = (server.env | server.headers).items()
        self._given = {value: name for name, value in given if len(value) >= DISTINCT and not is_path(value)}
        self.learn(())

    def __call__(self, text: str) -> str:
        return self._in_result(self._redact(text))

    def in_error(self, text: str) -> str:
        """An error can do without any value that the server was given, whatever it looks like."""
        return self._in_error(self._redact(text))

    def learn(self, tokens: Iterable[str]) -> None:
        self._secret |= dict.fromkeys(tokens, "TOKEN")
        self._in_result, self._in_error = Redactor(self._secret), Redactor(self._given | self._secret)
