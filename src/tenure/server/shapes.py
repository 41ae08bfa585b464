"""What the routes' bodies and parameters share."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from tenure.app.preparing import LONGEST_TASK


class Body(BaseModel):
    """A misspelt key is refused, and so is a number that JSON does not have."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Problem(BaseModel):
    error: str = Field(description="The cause, and the next step.")


Text = Annotated[str, Field(min_length=1, max_length=LONGEST_TASK)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most to list.")]
Uploads = Annotated[tuple[Name, ...], Field(max_length=20, description="Ids from /api/uploads.")]
Wait = Annotated[bool, Field(description="Answer only when the run has ended, or waits for a person.")]
