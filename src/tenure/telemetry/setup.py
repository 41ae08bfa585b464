"""Where telemetry goes. The SDK is imported at a run's first event, so other commands never pay for it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from tenure import extras
from tenure.core.context import Context
from tenure.core.endpoints import HeaderName, filled_headers, http_url
from tenure.core.errors import InputError
from tenure.core.events import Event
from tenure.core.plugins import Host, Plugin

if TYPE_CHECKING:
    from tenure.telemetry.pipeline import Pipeline

_EXAMPLE = "http://localhost:4318"


class Options(BaseModel):
    """The config's `plugins.telemetry`."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    endpoint: Annotated[str, AfterValidator(lambda url: http_url(url, _EXAMPLE))] | None = None
    headers: dict[HeaderName, str] = {}
    service_name: Annotated[str, Field(min_length=1)] | None = None


@dataclass(frozen=True)
class Destination:
    service: str
    traces: str | None
    metrics: str | None
    headers: dict[str, str] = field(repr=False)


def live(host: Host) -> Plugin:
    options = Options.model_validate(host.options)
    if host.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return Plugin()
    if host.options:  # variables alone may be meant for other programs, and must not keep a run from starting
        extras.require("otel")
    opened: list[Pipeline] = []
    tried, opening = False, asyncio.Lock()

    def open_pipeline() -> "Pipeline":
        destination = _destination(options, host)
        extras.require("otel")
        from tenure.telemetry.pipeline import Pipeline

        return Pipeline(destination)

    async def listener(context: Context, event: Event) -> None:
        nonlocal tried
        async with opening:
            if not tried:
                tried = True
                try:
                    opened.append(await asyncio.to_thread(open_pipeline))
                except InputError as error:
                    host.announce(f"No telemetry is sent. {error}")
        for pipeline in opened:
            pipeline.hear(context, event)

    async def close() -> None:
        while opened:
            if not await asyncio.to_thread(opened.pop().close):
                host.announce("Some telemetry did not reach the collector, and is dropped. Check that it is up.")

    return Plugin(listener=listener, close=close)


def _destination(options: Options, host: Host) -> Destination:
    environ = {name: value.strip() for name, value in host.environ.items() if name.startswith("OTEL_")}
    traces, metrics = (_endpoint(options, environ, signal) for signal in ("traces", "metrics"))
    if not (options.endpoint or any(name.endswith("ENDPOINT") and value for name, value in environ.items())):
        raise InputError("Give `endpoint` under plugins.telemetry, or set OTEL_EXPORTER_OTLP_ENDPOINT.")
    try:
        headers = filled_headers(options.headers, host.secrets, host.environ)
    except InputError as error:
        raise InputError(f"In plugins.telemetry, {error}.") from None
    return Destination(options.service_name or environ.get("OTEL_SERVICE_NAME") or "tenure", traces, metrics, headers)


def _endpoint(options: Options, environ: Mapping[str, str], signal: str) -> str | None:
    """A signal with no endpoint is off, where the SDK would send it to localhost."""
    own, shared = f"OTEL_EXPORTER_OTLP_{signal.upper()}_", "OTEL_EXPORTER_OTLP_"
    # The config's headers hold a key for the config's collector, so the two stay together.
    base = options.endpoint or environ.get(f"{shared}ENDPOINT")
    url = (not options.endpoint and environ.get(f"{own}ENDPOINT")) or (base and f"{base.rstrip('/')}/v1/{signal}")
    if not url or environ.get(f"OTEL_{signal.upper()}_EXPORTER", "").lower() == "none":
        return None
    if not options.endpoint and (environ.get(f"{own}PROTOCOL") or environ.get(f"{shared}PROTOCOL")) == "grpc":
        raise InputError("Tenure speaks OTLP over HTTP, not gRPC. Give that port as plugins.telemetry.endpoint.")
    try:
        return http_url(url, _EXAMPLE)
    except ValueError:
        raise InputError(f"The OTLP endpoint for {signal} should be a URL such as {_EXAMPLE}.") from None
