"""The config's `plugins.sql`."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from tenure.core.paths import expanded
from tenure.tools.named import Shared, secrets_in

_LOGIN = re.compile(r"^postgres(ql)?://[^/?@]*@|[?&]password=[^&]*")


def _url(text: str) -> str:
    if re.match(r"postgres(ql)?://|\$\{\w+\}$", text):
        return text
    if (path := expanded(re.sub(r"^sqlite:/*(?=[/~])", "", text))).is_absolute():
        return str(path)
    raise ValueError("it should be postgresql://USER:${SECRET}@HOST/NAME, or the full path of a SQLite file")


class Database(Shared):
    url: Annotated[str, AfterValidator(_url)] = Field(repr=False)
    writable: bool = False

    @model_validator(mode="after")
    def _leads_to_one_place(self) -> Self:
        """Each user fills in secrets of their own, so a member could point the server at any host or socket."""
        if self.users and secrets_in(_LOGIN.sub("", self.url)):
            raise ValueError("with `users`, a secret may stand only for the user name or the password in `url`")
        return self

    @property
    def kind(self) -> str:
        return "SQLite" if self.url.startswith("/") else "PostgreSQL"


def _only_a_url(given: Any) -> Any:
    return {"url": given} if isinstance(given, str) else given


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    databases: dict[str, Annotated[Database, BeforeValidator(_only_a_url)]] = {}
