"""Settings. Flags beat the environment, which beats config.yaml, which beats the defaults."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    PositiveInt,
    ValidationError,
    model_validator,
)

from tenure.app import yamlfile
from tenure.core.endpoints import http_url
from tenure.core.errors import InputError
from tenure.core.model import Thinking, Wire
from tenure.core.paths import expanded, resolved
from tenure.core.runs import Mode
from tenure.core.text import items_in
from tenure.memory.config import MemoryConfig
from tenure.providers.catalog import check_name
from tenure.sandbox.config import SandboxConfig
from tenure.skills.config import SkillsConfig

PORT = 8365  # the server's usual one
FROM_ENVIRONMENT = (
    "model",
    "small_model",
    "base_url",
    "api_key",
    "context_window",
    "database_url",
    "machine",
    "mode",
    "max_steps",
)


def _model_name(name: str) -> str:
    try:
        check_name(name)
    except InputError as error:
        raise ValueError(str(error)) from None
    return name


def _http_url(url: str) -> str:
    return http_url(url, "http://localhost:8080/v1")


def _origin(url: str) -> str:
    """As a browser writes it."""
    parts = urlsplit(_http_url(url).lower())
    if parts.path.strip("/") or parts.query or parts.username or "*" in url:
        raise ValueError("it should be a scheme and a host with no path, such as https://tenure.example.com")
    return f"{parts.scheme}://{parts.netloc.removesuffix(':443' if parts.scheme == 'https' else ':80')}"


def _host(name: str) -> str:
    host = urlsplit(name if "//" in name else f"//{name}").hostname
    if not host or "*" in host:
        raise ValueError("it should be one host's name, such as tenure.example.com")
    return host.rstrip(".")


def _seconds(value: object) -> float:
    found = re.fullmatch(
        r"(\d+(?:\.\d+)?) ?(s|m|h|d|w)(?:econds?|ecs?|inutes?|ins?|ours?|ays?|eeks?)?", str(value).lower()
    )
    if not found or not float(found[1]):
        raise ValueError("it should be a length of time with its unit, such as 90s, 15m, 2h or 7d")
    return float(found[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[found[2]]


_word = BeforeValidator(lambda value: yamlfile.plain_key(value).replace("_", "-") if isinstance(value, str) else value)
Duration = Annotated[float, BeforeValidator(_seconds)]
_list = BeforeValidator(lambda value: items_in(value) if isinstance(value, str) else value)
ModelName = Annotated[str, AfterValidator(_model_name)]
Dollars = Annotated[
    float,
    BeforeValidator(lambda value: value.strip().removeprefix("$") if isinstance(value, str) else value),
    Field(ge=0, le=1e9),
]
Tokens = Annotated[int, Field(gt=0, le=10**15)]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, given: Any) -> Any:
        return {yamlfile.plain_key(key): value for key, value in given.items()} if isinstance(given, dict) else given


class Price(_Section):
    """US dollars per million tokens. Cached tokens cost as much as others unless they have a price."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None


class ModelConfig(_Section):
    """At the top of the file these are for the main model; under `models`, for one by name."""

    base_url: Annotated[str, AfterValidator(_http_url)] | None = None
    api_key: str | None = Field(default=None, repr=False)
    context_window: Tokens | None = None
    max_output_tokens: Tokens | None = None
    thinking: Annotated[Thinking, _word] | None = None
    tool_calls: Annotated[Literal["native", "constrained"], _word] | None = None
    structured_output: Annotated[Literal["native", "tool"], _word] | None = None
    wire: Annotated[Wire, _word] | None = None


class NamedModel(ModelConfig):
    price: Price | None = None


class Limit(_Section):
    usd: Dollars | None = None
    tokens: Tokens | None = None


class PeriodLimit(Limit):
    per: Annotated[Literal["day", "month", "ever"], _word] = "day"


class Budgets(_Section):
    run: Limit | None = None
    agent: PeriodLimit | None = None
    user: PeriodLimit | None = None
    day: Limit | None = None


class Delegation(_Section):
    depth: int = Field(default=2, ge=0, le=5)
    at_once: int = Field(default=4, ge=1, le=32)  # of one run's children
    children: int = Field(default=25, ge=1, le=1000)  # of one run, in all


class Notifications(_Section):
    to: str = Field(default="inbox", min_length=1)
    webhooks: dict[str, Annotated[str, AfterValidator(_http_url)]] = Field(default={}, repr=False)


class Learning(Limit):
    """The limits are for a day."""

    tokens: Tokens | None = 2_000_000
    idle: bool = True  # under `serve`, when nobody is at work


class Retention(_Section):
    """How long history is kept after its last change. What has no age is kept for ever."""

    runs: Duration | None = None
    resumable: Duration | None = None  # what failed or was stopped, and batches' rows
    notifications: Duration | None = None


class Members(_Section):
    """What users who are no admins get, beyond their own workspace."""

    readable: Annotated[list[str], _list] = []  # folders that their commands see, such as a toolchain's
    network: Annotated[Literal["never", "ask-admin"], _word] = "never"
    auto: bool = False  # they may choose the mode `auto`
    models: Annotated[list[str], _list] = []  # globs of further models that they may name


class Server(_Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: int | None = Field(default=None, ge=0, le=65535)
    workspace: str | None = None  # the owner's; by default, where `serve` is started
    public_url: Annotated[str, AfterValidator(_origin)] | None = None
    hosts: Annotated[list[Annotated[str, AfterValidator(_host)]], _list] = []  # further names that it answers to
    origins: Annotated[list[Annotated[str, AfterValidator(_origin)]], _list] = []  # sites that may call it with a token
    proxies: Annotated[list[IPvAnyNetwork], _list] = []  # whose X-Forwarded-For and X-Forwarded-Proto are believed
    requests_per_minute: int = Field(default=6000, ge=1, le=10**9)  # for each user
    max_request_mb: int = Field(default=32, ge=1, le=1024)


class Config(ModelConfig):
    model: ModelName | None = None
    small_model: ModelName | None = None
    summariser_model: ModelName | None = None
    fallback: Annotated[list[ModelName], _list] = []
    route_easy_turns: bool = False
    models: dict[ModelName, NamedModel] = {}
    retries: int = Field(default=4, ge=0, le=20)
    silence_seconds: float = Field(default=3600, gt=0, le=3600)
    budgets: Budgets = Field(default_factory=Budgets.model_construct)
    delegation: Delegation = Field(default_factory=Delegation.model_construct)
    learning: Learning = Field(default_factory=Learning.model_construct)
    mode: Annotated[Mode, _word] | None = None
    max_steps: PositiveInt = 100
    machine: str | None = None
    takeover_seconds: Annotated[float, Field(ge=1, le=3600)] = 15
    database_url: str | None = Field(default=None, repr=False)
    auto_install: bool = True
    roles: Annotated[list[str], _list] = []
    members: Members = Field(default_factory=Members.model_construct)
    four_eyes: bool = False  # nobody approves their own run's request for a role
    approvals_expire: Duration | None = None
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig.model_construct)
    memory: MemoryConfig = Field(default_factory=MemoryConfig.model_construct)
    skills: SkillsConfig = Field(default_factory=SkillsConfig.model_construct)
    notifications: Notifications = Field(default_factory=Notifications.model_construct)
    mcp_servers: dict[str, Any] = Field(default={}, repr=False)  # each a ServerConfig, imported only if there is one
    server: Server = Field(default_factory=Server.model_construct)
    retention: Retention = Field(default_factory=Retention.model_construct)
    disable: Annotated[list[str], _list] = []
    plugins: dict[str, dict[str, Any] | None] = {}


def home_folder(environ: Mapping[str, str], given: Path | str | None = None) -> Path:
    home = expanded(given or environ.get("TENURE_HOME") or "~/.tenure")
    if str(home).startswith("~"):  # or the keys would be kept in the current folder
        raise InputError(f"There is no home folder for {home.parts[0]}. Set TENURE_HOME to a full path.")
    return resolved(home)


def cache_folder(environ: Mapping[str, str]) -> Path:
    if given := environ.get("TENURE_CACHE"):
        return resolved(given)
    import platformdirs

    return platformdirs.user_cache_path("tenure")


def load_config(document: yamlfile.Document, environ: Mapping[str, str], flags: Mapping[str, object]) -> Config:
    in_file = yamlfile.with_plain_keys(document, (), document.data or {})
    for section in ("sandbox", "memory", "skills", "members"):
        if isinstance(in_file, dict) and section in in_file:
            in_file[section] = yamlfile.with_plain_keys(
                document, (section,), in_file[section], ("embedder", "reranker")
            )
    if isinstance(in_file, dict) and "mcp_servers" in in_file:
        from tenure.app.mcp.reading import in_config

        in_file["mcp_servers"] = in_config(document)
    try:
        config = Config.model_validate(in_file)  # alone first, so that a fault in the file shows even when overridden
    except ValidationError as error:
        raise document.invalid(error, keys=Config.model_fields) from None
    in_environment = {key: value for key in FROM_ENVIRONMENT if (value := environ.get(f"TENURE_{key.upper()}"))}
    given = {key: value for key, value in flags.items() if value is not None}
    overrides = in_environment | given
    try:
        valid = Config.model_validate(overrides)
    except ValidationError as error:
        place, problem = yamlfile.explain(error, Config.model_fields)
        origin = place[0] if place[0] in given else f"TENURE_{str(place[0]).upper()}"
        raise InputError(f"{origin}: {problem}") from None
    return config.model_copy(update={key: getattr(valid, key) for key in overrides})
