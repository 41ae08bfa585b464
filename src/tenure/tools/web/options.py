"""The config's `plugins.web`."""

from typing import Annotated, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from tenure.tools.named import Shared, listed
from tenure.tools.web.addresses import Allowance
from tenure.tools.web.network import Method
from tenure.tools.web.urls import Url, server_url


def _server(text: str) -> str:
    server_url(text)
    return text


_Server = Annotated[str, AfterValidator(_server)]
_Allowance = Annotated[Allowance, PlainValidator(lambda value: Allowance.parse(str(value)))]


def _methods(value: object) -> object:
    words = listed(value)
    return [str(each).upper() for each in words] if isinstance(words, list) else words


class Api(Shared):
    url: Annotated[str, AfterValidator(lambda text: str(Url.parse(text)))]
    headers: dict[str, str] = Field(default={}, repr=False)
    query: dict[str, str] = Field(default={}, repr=False)
    methods: Annotated[list[Method], BeforeValidator(_methods)] = Field(default=list(get_args(Method)))


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    allow_private: Annotated[list[_Allowance], BeforeValidator(listed)] = []
    apis: dict[str, Api] = {}
    searxng_url: _Server | None = Field(default=None, repr=False)
    proxy: _Server | None = Field(default=None, repr=False)
