"""Serves the web UI: its files, and one document for every address that is not the API's."""

from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

STATIC = Path(__file__).with_name("static")
EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"  # Plotly adds its rules to an empty <style>
POLICY = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": f"'self' {EMPTY_STYLE}",
    "img-src": "'self' data: blob:",
    "connect-src": "'self'",
    "base-uri": "'none'",
    "form-action": "'none'",
    "frame-ancestors": "'none'",
}
HEADERS = {
    "Content-Security-Policy": "; ".join(f"{name} {sources}" for name, sources in POLICY.items()),
    "Cache-Control": "no-cache",  # asked for again by ETag, so that an upgrade never leaves modules of two versions
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
# The system's own table may call a module plain text, which a browser then refuses to run.
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class PageRoute(APIRoute):
    """Leaves the API's addresses alone, so that a wrong one gets the API's own 404 or 405."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["path"].startswith(("/api/", "/v1/")):
            return Match.NONE, {}
        return super().matches(scope)


router = APIRouter(route_class=PageRoute, include_in_schema=False)
files = StaticFiles(directory=STATIC)


@router.get("/static/plotly.min.js")
async def plotly(request: Request) -> Response:
    """From the installed package, which is not imported."""
    folder = distribution("plotly").locate_file("plotly/package_data")
    response = await StaticFiles(directory=str(folder)).get_response("plotly.min.js", request.scope)
    response.headers.update(HEADERS | {"Content-Type": f"{TYPES['.js']}; charset=utf-8"})
    return response


@router.get("/static/{name:path}")
async def static_file(name: str, request: Request) -> Response:
    response = await files.get_response(name, request.scope)
    if isinstance(response, FileResponse):  # a page loads dozens, all small enough to send without a thread
        del response.headers["Accept-Ranges"], response.headers["Content-Length"]
        response = Response(Path(response.path).read_bytes(), headers=response.headers)
    response.headers.update(HEADERS)
    if kind := TYPES.get(Path(name).suffix):
        response.headers["Content-Type"] = f"{kind}; charset=utf-8"
    return response


@router.get("/{address:path}")
async def document(request: Request) -> Response:
    return await static_file("index.html", request)
