"""Sends OpenTelemetry spans and metrics to a collector, if one is configured."""

from tenure.core.plugins import Host, Plugin

_ENDPOINTS = [f"OTEL_EXPORTER_OTLP_{signal}ENDPOINT" for signal in ("", "TRACES_", "METRICS_")]


def plugin(host: Host) -> Plugin:
    if host.server or not (host.options or any(host.environ.get(name, "").strip() for name in _ENDPOINTS)):
        return Plugin()
    from tenure.telemetry.setup import live

    return live(host)
