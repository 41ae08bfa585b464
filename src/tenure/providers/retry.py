"""Makes a model call again when its failure is likely to pass."""

import asyncio
import itertools
import random
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from tenure.core.errors import ModelError
from tenure.core.model import Completion, Model, Request
from tenure.core.progress import Progress, Retrying
from tenure.providers.faults import UnreachableError, duration

_LONGEST_WAIT = 60.0
_RETRIES_IF_UNREACHABLE = 2


@dataclass(frozen=True)
class RetryingModel:
    inner: Model
    retries: int
    first_wait: float = 0.5
    silence: float | None = None  # seconds without output, whatever else comes, after which a call has failed

    @property
    def name(self) -> str:
        return self.inner.name

    async def stream(self, request: Request) -> AsyncGenerator[Progress | Completion, None]:
        for attempt in itertools.count(1):
            try:
                async with aclosing(self.inner.stream(request)) as items:
                    while item := await self._next(items):
                        yield item
                return
            except ModelError as error:
                wait = self._wait(error, attempt)
                yield Retrying(str(error), attempt, wait)
            await asyncio.sleep(wait)

    async def aclose(self) -> None:
        await self.inner.aclose()

    async def _next(self, items: AsyncGenerator[Progress | Completion, None]) -> Progress | Completion | None:
        try:
            async with asyncio.timeout(self.silence) as limit:
                return await anext(items, None)
        except TimeoutError:
            if not (self.silence and limit.expired()):
                raise
            problem = f"{self.name} has sent no output for {self.silence:g} s."
            raise UnreachableError(f"{problem} Check its server, or raise `silence_seconds` in config.yaml.") from None

    def _wait(self, error: ModelError, attempt: int) -> float:
        """How long to wait before the next attempt. Raises if there should be none."""
        if error.fault != "transient":
            raise error
        asked = error.retry_after or 0.0
        if asked > _LONGEST_WAIT:
            raise ModelError(f"{error} It asks for a wait of {duration(asked)}.", "transient", asked) from error
        if attempt > self.retries or (isinstance(error, UnreachableError) and attempt > _RETRIES_IF_UNREACHABLE):
            raise error
        backoff = min(self.first_wait * 3.0 ** min(attempt - 1, 20), _LONGEST_WAIT)
        return max(asked, backoff * random.uniform(0.6, 1))
