"""The base of each part of `plugins.soc`."""

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_empty(cls, given: object) -> object:
        """A key whose lines are all commented out has no value, and so its default."""
        return {key: each for key, each in given.items() if each is not None} if isinstance(given, dict) else given
