"""Every failure as a status and one sentence; under /v1, in OpenAI's shape."""

import logging
from collections.abc import Mapping

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

from tenure.app.users.passwords import ThrottledError
from tenure.app.users.quotas import FullError
from tenure.core import errors
from tenure.core.text import one_line, valid_unicode
from tenure.store.locks import BusyError

log = logging.getLogger(__name__)

MOST_FAULTS = 5
BUG = "This is a bug; please report it. The server's log has the place."
# The first that fits.
_STATUSES: dict[type[Exception], int] = {
    errors.NotFoundError: 404,
    errors.ForbiddenError: 403,
    errors.ConflictError: 409,
    FullError: 429,
    BusyError: 409,
    errors.RunLostError: 409,
    ThrottledError: 429,
    errors.StopError: 429,
    errors.InputError: 400,
    errors.ToolError: 400,
    errors.ModelError: 502,
    errors.DatabaseAwayError: 503,
}
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class RefusedError(HTTPException):
    """`code` and `param` are for clients of /v1."""

    def __init__(
        self, status: int, text: str, headers: Mapping[str, str] | None = None, *, code: str = "", param: str = ""
    ) -> None:
        super().__init__(status, text, headers)
        self.code, self.param = code, param


async def respond(connection: HTTPConnection, error: Exception) -> Response:
    refused, path = _as_refusal(error), connection.scope["path"]
    system = connection.scope.get("tenure.me") or connection.scope["tenure.site"].system
    refused.detail = system.redact(valid_unicode(refused.detail))
    if path.startswith("/v1/"):
        return JSONResponse(
            for_openai(refused), 400 if refused.status_code == 422 else refused.status_code, refused.headers
        )
    return JSONResponse({"error": refused.detail}, refused.status_code, refused.headers)


def for_openai(refused: RefusedError) -> dict[str, object]:
    kind = _TYPES.get(refused.status_code, "server_error" if refused.status_code >= 500 else "invalid_request_error")
    about = {"message": refused.detail, "type": kind, "param": refused.param or None, "code": refused.code or None}
    return {"error": about}


def _as_refusal(error: Exception) -> RefusedError:
    match error:
        case RefusedError():
            return error
        case HTTPException():
            usual = {404: "There is no such route.", 405: "This route does not take that method."}
            plain = error.detail in ("Not Found", "Method Not Allowed")
            text = f"{usual[error.status_code]} /openapi.json lists the routes." if plain else str(error.detail)
            return RefusedError(error.status_code, text, error.headers)
        case RequestValidationError():
            faults = [(_place(each["loc"]), each["msg"]) for each in error.errors()[:MOST_FAULTS]]
            text = " ".join(f"{place}: {one_line(why, 300).rstrip('.')}." for place, why in faults)
            return RefusedError(422, text, param=faults[0][0])
        case errors.TenureError():
            # What is left either stands in the way as things are now, or is a failure of something below.
            rest = 500 if error.__cause__ else 409
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), rest)
            wait = {"Retry-After": str(error.seconds)} if isinstance(error, ThrottledError) else None
            return RefusedError(status, str(error), wait)
        case OSError() if errors.is_full(error):
            return RefusedError(503, "The server's disk is full. Free some disk space.")
    log.error("a request failed", exc_info=error)
    return RefusedError(500, f"The server's disk failed: {error.strerror}." if isinstance(error, OSError) else BUG)


def _place(location: tuple[str | int, ...]) -> str:
    return one_line(".".join(map(str, location[1:] or location)), 100)
