"""The routes put together, and described for OpenAPI."""

from functools import cache, partial
from importlib import import_module, metadata
from typing import Any

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from tenure.core.errors import TenureError
from tenure.core.text import one_line
from tenure.server import errors, guard, pages, routes
from tenure.server.shapes import Problem
from tenure.server.site import Site

ABOUT = """\
Send a token as `Authorization: Bearer TOKEN`. You see and change only what is yours or was shared with you; anything \
else is 404. Times are Unix seconds. Any POST, PUT, PATCH or DELETE may carry an `Idempotency-Key`. Routes that answer \
`text/event-stream` send one JSON object an event."""


def application(site: Site) -> ASGIApp:
    guarded = guard.Guard(api(), site)
    if not site.config.origins:
        return guarded
    return CORSMiddleware(guarded, allow_origins=site.config.origins, allow_methods=["*"], allow_headers=["*"])


@cache
def api() -> FastAPI:
    """It holds nothing of any one server: the guard hands each request its site."""
    app = FastAPI(
        title="Tenure",
        description=ABOUT,
        version=metadata.version("tenure"),
        docs_url=None,  # FastAPI's pages load their scripts from other hosts
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=_operation_id,
        responses={"4XX": {"model": Problem, "description": "Refused"}},
        exception_handlers=dict.fromkeys(
            (TenureError, HTTPException, RequestValidationError, Exception), errors.respond
        ),
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},  # it would see bodies
    )
    for name in routes.MODULES:
        app.include_router(import_module(f"{routes.__name__}.{name}").router)
    app.include_router(pages.router)
    app.openapi = cache(partial(_described, app))  # type: ignore[method-assign]
    return app


def _operation_id(route: APIRoute) -> str:
    return f"{route.endpoint.__module__.rpartition('.')[2]}_{route.name.strip('_')}"


def _described(app: FastAPI) -> dict[str, Any]:
    """With what the guard adds to every route."""
    document = FastAPI.openapi(app)
    key = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "minLength": 1, "maxLength": 255}}
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["components"]["parameters"] = {"IdempotencyKey": key}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if f"{path}/".startswith(guard.PRIVATE) and not f"{method.upper()} {path}/".startswith(guard.PUBLIC):
                operation["security"] = [{"token": []}]
                if method.upper() not in guard.READING:
                    operation.setdefault("parameters", []).append({"$ref": "#/components/parameters/IdempotencyKey"})
            if about := operation.get("description"):  # a better title than the function's name
                operation["summary"] = one_line(about.partition(". ")[0].rstrip("."), 100)
            refusal = operation["responses"]["4XX"]
            if "text/event-stream" in refusal["content"]:
                refusal["content"] = {"application/json": refusal["content"]["text/event-stream"]}
    return document
