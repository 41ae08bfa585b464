"""What the config's databases and APIs have in common: secrets by name, and who may use them."""

from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

from tenure.core.endpoints import REFERENCE
from tenure.core.errors import ToolError
from tenure.core.plugins import Host


def listed(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value or []


class Shared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True)

    about: str = ""  # for the model
    users: Annotated[list[str], BeforeValidator(listed)] = []  # the members who may use it, or `all`

    def serves(self, host: Host) -> bool:
        return not host.confined or bool({host.user, "all"}.intersection(self.users))


def secrets_in(*texts: str) -> list[str]:
    return list(dict.fromkeys(name for text in texts for name in REFERENCE.findall(text)))


def filled(text: str, secrets: Mapping[str, str], escape: Callable[[str], str] = str) -> str:
    """With each ${NAME} replaced by that secret."""
    if missing := [name for name in secrets_in(text) if name not in secrets]:
        raise ToolError(f"There is no secret {missing[0]}. The user can store it: tenure secrets set {missing[0]}")
    return REFERENCE.sub(lambda found: escape(secrets[found[1]]), text)
