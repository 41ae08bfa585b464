"""The tool contract: a typed function, and a declaration of what each call to it does."""

import asyncio
import inspect
import json
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, overload

from pydantic_core import to_jsonable_python

from tenure.core.context import Context
from tenure.core.effects import Effect, Effects
from tenure.core.errors import ToolError
from tenure.core.events import Cited
from tenure.core.messages import Image
from tenure.core.model import ToolSpec
from tenure.core.signature import Signature

Arguments = dict[str, Any]
Function = Callable[..., Any]

SUPPLIED = "mcp__"  # how the names of a Supply's tools begin


@dataclass(frozen=True)
class ToolResult:
    """`text` and `images` go to the model. `display` is for people: a one-line `note`, a `diff`, `output`, `tasks`."""

    text: str
    display: dict[str, Any] = field(default_factory=dict)
    images: tuple[Image, ...] = ()
    is_error: bool = False
    # Texts that the model keeps word for word through every compaction, until the same name is pinned again.
    pins: dict[str, str] = field(default_factory=dict)
    cites: tuple[Cited, ...] = ()  # the memories and skills that it shows
    untrusted: bool = False  # it turned out to carry outside content


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    validate: Callable[[Arguments], Arguments]  # raises ToolError with the reason
    assess: Callable[[Context, Arguments], Effects]  # must change nothing: it runs before the policy
    handler: Callable[[Context, Arguments], Coroutine[Any, Any, ToolResult]]
    rare: bool = False  # kept out of the prompt, and reached through find_tools

    @property
    def name(self) -> str:
        return self.spec.name


@dataclass(frozen=True)
class Findings:
    specs: Sequence[ToolSpec] = ()  # to choose among
    notes: Sequence[str] = ()  # for the model, whatever is chosen
    outside: bool = False  # whether the notes quote outside content


class Supply(Protocol):
    """Tools that are found late and may change. None is in the prompt, and their descriptions are outside content."""

    def get(self, name: str) -> Tool | None:
        """As far as it is known, with nothing started."""

    async def refresh(self, name: str) -> None:
        """Learn what that tool is now."""

    async def search(self, query: str) -> Findings: ...


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(
    *,
    effect: str | Callable[..., Effects] = ...,
    concurrent: bool | None = ...,
    idempotent: bool = ...,
    rare: bool = ...,
    name: str | None = ...,
) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    effect: str | Callable[..., Effects] = Effect.DESTRUCTIVE,
    concurrent: bool | None = None,
    idempotent: bool = False,
    rare: bool = False,
    name: str | None = None,
) -> Tool | Callable[[Function], Tool]:
    """Turn a typed function, sync or async, into a tool. Its docstring is the description.

    `effect` is the effect of every call, or a function that returns the Effects of one call; that function
    gets those of the tool's parameters that it names. A parameter of type Context receives the run.
    """
    if callable(effect):
        assess = _assessor(effect)
    else:
        kind = Effect(effect)
        together = kind is Effect.READ if concurrent is None else concurrent
        fixed = Effects(effect=kind, concurrent=together, idempotent=idempotent)
        assess = _assessor(lambda: fixed)

    def build(function: Function) -> Tool:
        signature = Signature(function)

        async def handler(context: Context, arguments: Arguments) -> ToolResult:
            bound = signature.bind(context, arguments)
            try:
                if inspect.iscoroutinefunction(function):
                    return _as_result(await function(**bound))
                return _as_result(await asyncio.to_thread(function, **bound))
            except SystemExit as error:  # as from argparse; it would end the whole program
                raise ToolError(f"The tool exited with {error.code!r}.") from None

        named, described = name or function.__name__, inspect.getdoc(function) or ""
        # Anyone else's tool is looked at now, so that a type which has no schema is refused where it is written.
        late = rare and str(getattr(function, "__module__", "")).startswith("tenure.")
        spec = _LateSpec(named, described, signature.schema) if late else ToolSpec(named, described, signature.schema())
        return Tool(spec, signature.validate, assess, handler, rare)

    return build(function) if function else build


class _LateSpec(ToolSpec):
    """Works its schema out when that is first read, which in most runs is never."""

    _work_out: Callable[[], Arguments]

    def __new__(cls, name: str, description: str, parameters: Arguments | Callable[[], Arguments]) -> Any:
        """What `dataclasses.replace` makes of one is an ordinary ToolSpec."""
        return super().__new__(cls) if callable(parameters) else ToolSpec(name, description, parameters)

    def __init__(self, name: str, description: str, parameters: Callable[[], Arguments]) -> None:
        vars(self).update(name=name, description=description, _work_out=parameters)

    @cached_property
    def parameters(self) -> Arguments:
        return self._work_out()


def _assessor(function: Callable[..., Effects]) -> Callable[[Context, Arguments], Effects]:
    signature = Signature(function)
    return lambda context, arguments: function(**signature.bind(context, arguments))


def _as_result(value: object) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    if value is None:
        return ToolResult("Done.")
    if isinstance(value, str):
        return ToolResult(value)
    return ToolResult(json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False))
