"""Errors meant for people. Each message names the cause and the next step."""

import errno
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeGuard, TypeVar

from tenure.core.runs import StopReason
from tenure.core.text import one_line

P = ParamSpec("P")
T = TypeVar("T")


class TenureError(Exception):
    """Something failed for a known reason."""


class InputError(TenureError):
    """Bad usage, configuration or input."""


class NotFoundError(InputError):
    """What was named does not exist, or is another user's."""


class ForbiddenError(InputError):
    """The user's role does not allow it."""


class ConflictError(InputError):
    """It has changed since the caller looked, or is in no state for that."""


class ToolError(TenureError):
    """A tool could not do what was asked. The message goes to the model."""


class ParkedError(Exception):
    """A repeatable call waits for a form, or another run's approval. It stays open, and is made again on a resume."""


class RunLostError(TenureError):
    """Another process has taken the run over."""


class DatabaseAwayError(TenureError):
    """It is out of reach, locked or full for now. What was being written may have been stored all the same."""


class StopError(TenureError):
    """A limit ends the run."""

    def __init__(self, reason: StopReason, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.reason = reason
        self.cause = cause


Fault = Literal["auth", "quota", "transient", "overflow", "image", "rejected"]


class ModelError(TenureError):
    """A model call failed. Only a `transient` fault is worth sending again unchanged."""

    def __init__(self, message: str, fault: Fault, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault = fault
        self.retry_after = retry_after
        self.window: int | None = None  # the context window, if an overflow names it


def is_full(error: BaseException | None) -> TypeGuard[OSError]:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def describe(error: BaseException) -> str:
    if is_full(error):
        return f"{error.strerror}{f' for {error.filename}' if error.filename else ''}. Free some disk space."
    return str(error) if isinstance(error, TenureError) else f"{type(error).__name__}: {error}"


def brief(error: BaseException | None, width: int = 80) -> str:
    """A library's error in a few words, to stand inside a sentence of ours."""
    return one_line(str(error), width).rstrip(".") or type(error).__name__


def translated(
    function: Callable[P, Awaitable[T]], translate: Callable[[TenureError], Exception]
) -> Callable[P, Coroutine[Any, Any, T]]:
    """For a protocol's library, which shows the message only of its own kind of error."""

    @wraps(function)
    async def translating(*arguments: P.args, **named: P.kwargs) -> T:
        try:
            return await function(*arguments, **named)
        except TenureError as error:
            raise translate(error) from None

    return translating
