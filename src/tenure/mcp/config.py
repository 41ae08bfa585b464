"""How an MCP server is configured."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tenure.core.endpoints import is_web_address
from tenure.core.errors import InputError
from tenure.core.text import items_in, map_text

LONGEST_NAME = 32  # which leaves a tool 25 of the 64 characters that providers allow
WORKSPACE = "WORKSPACE"
EVERYONE = "all"

_VARIABLE = re.compile(r"\$\{(?:env:|input:)?([A-Za-z_][\w-]*)(?::-([^}]*))?\}")
_ALIASES = {"workspaceFolder": WORKSPACE, "userHome": "HOME"}

Words = Annotated[tuple[str, ...], BeforeValidator(lambda value: items_in(value) if isinstance(value, str) else value)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
_lower = BeforeValidator(lambda value: value.lower().replace("-", "_") if isinstance(value, str) else value)


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


class OAuth(_Section):
    """None of this is needed where the server lets clients register themselves."""

    client_id: str | None = None
    client_secret: str | None = Field(default=None, repr=False)
    private_key: str | None = Field(default=None, repr=False)
    client_metadata_url: str | None = None
    issuer: str | None = None
    scopes: Words | None = None
    redirect_uri: str | None = None
    grant: Annotated[Literal["authorization_code", "client_credentials"], _lower] = "authorization_code"

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.client_secret or self.private_key) and not self.client_id:
            raise ValueError("give the `client_id` too")
        if self.grant == "client_credentials" and not (self.client_secret or self.private_key):
            raise ValueError("this grant needs a `client_id`, with a `client_secret` or a `private_key`")
        return self


class ServerConfig(_Section):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default={}, repr=False)
    cwd: str | None = None
    url: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    transport: Literal["stdio", "http", "sse"] | None = None
    oauth: OAuth | None = None
    enabled: bool = True
    description: str = Field(default="", max_length=200)
    tools: Words = ("*",)
    exclude_tools: Words = ()
    effects: dict[str, Annotated[Literal["read", "external", "destructive"], _lower]] = {}
    trust_hints: bool = False
    trust_changes: bool = False
    sampling: bool = True
    elicitation: bool = True
    timeout: Seconds = 120
    connect_timeout: Seconds = 60
    users: Words = ()  # the members who get it, beside the admins

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a `command` or a `url`")
        others = ("headers", "oauth") if self.command else ("args", "env", "cwd")
        if stray := next((key for key in others if getattr(self, key)), None):
            raise ValueError(f"`{stray}` does not go with a `{'command' if self.command else 'url'}`")
        if self.transport and (self.transport == "stdio") != bool(self.command):
            raise ValueError(f"the transport {self.transport} needs a `{'url' if self.command else 'command'}`")
        if self.url and not _VARIABLE.search(self.url) and not _is_url(self.url):
            raise ValueError("the `url` should be one such as https://example.com/mcp")
        if any(not re.fullmatch(r"[^=\s\0]+", name) for name in self.env):
            raise ValueError("write `env` as `NAME: value` lines")
        if any(not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) for name in self.headers):
            raise ValueError("write `headers` as `Name: value` lines")
        if any(re.search(r"[^\t -~]", value.strip()) for value in self.headers.values()):
            raise ValueError("a header's value must be one line of ASCII")
        return self

    @property
    def kind(self) -> str:
        return self.transport or ("stdio" if self.command else "http")

    @property
    def command_line(self) -> tuple[str, ...]:
        return (self.command, *self.args) if self.command else ()

    @property
    def host(self) -> str:
        """Of the URL, whose other parts may be credentials."""
        return (urlsplit(self.url).hostname or "") if self.url and _is_url(self.url) else ""

    def offers(self, *names: str) -> bool:
        """Whether the tool that has these names is switched on."""
        return _any_match(names, self.tools) and not _any_match(names, self.exclude_tools)

    def effect_of(self, *names: str) -> str | None:
        """As configured. The pattern that spells most of the name out decides."""
        fitting = [pattern for pattern in self.effects if _any_match(names, (pattern,))]
        return self.effects[max(fitting, key=lambda each: len(each.replace("*", "")))] if fitting else None

    def filled_in(self, look_up: Callable[[str], str | None]) -> Self:
        """With each ${NAME} replaced by its value."""

        def value(found: re.Match[str]) -> str:
            name = _ALIASES.get(found[1], found[1].replace("-", "_"))
            if (known := look_up(name) or found[2]) is None:
                raise InputError(f"It needs the secret {name}. Store it with: tenure secrets set {name}")
            return known

        given: dict[str, Any] = self.model_dump()
        for key in ("command", "args", "env", "cwd", "url", "headers", "oauth"):
            given[key] = map_text(given[key], lambda text: _VARIABLE.sub(value, text))
        given["headers"] = {name: value.strip() for name, value in given["headers"].items()}
        try:
            return self.model_validate(given)
        except ValueError:  # whose message would hold the values
            raise InputError("With its ${...} filled in, its command, URL or a header is not valid.") from None


def plain_name(name: str) -> str:
    """A server's name as it stands in the names of its tools. Raises ValueError with the fix."""
    plain = re.sub(r"_{2,}", "_", re.sub(r"[^A-Za-z0-9_-]+", "-", name)).strip("-_")
    if not 0 < len(plain) <= LONGEST_NAME:
        raise ValueError(f"a server's name has up to {LONGEST_NAME} letters from a to z, digits, _ and -")
    return plain


def _any_match(names: tuple[str, ...], patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _is_url(url: str) -> bool:
    return is_web_address(url) and " " not in url
