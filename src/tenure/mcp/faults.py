"""What went wrong with a server, for people and the model."""

import httpx2
from mcp import ConnectionClosedError, MCPError, UrlElicitationRequiredError
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, PreRegistrationRequiredError
from mcp_types import URL_ELICITATION_REQUIRED
from pydantic import ValidationError

from tenure.core.errors import describe
from tenure.mcp.link import Address, TooLargeError
from tenure.mcp.stdio import Child

UNKNOWN = "The call may have had all, some or none of its effect. Check before you repeat it."
LONGEST = 1_500  # characters


def cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error.__cause__ if isinstance(error, MCPError) and isinstance(error.__cause__, OAuthError) else error


def is_refusal(error: BaseException) -> bool:
    return isinstance(cause(error), AuthorizationRequiredError)


def shortened(text: str) -> str:
    """Only once it is masked, or half a credential could be left."""
    return text if len(text) <= LONGEST else f"{text[: LONGEST // 3]} … {text[-2 * LONGEST // 3 :]}"


def explain(
    name: str, address: Address, raised: BaseException, status: int, child: Child | None, starting: bool
) -> str:
    error, server, subject = cause(raised), address.server, f"The MCP server {name}"
    if isinstance(error, OAuthError):
        return of_sign_in(name, error)
    if isinstance(error, TimeoutError):
        said = f" Then {child.last_words}" if child else ""
        return f"{subject} was not ready within its `connect_timeout` of {server.connect_timeout:g} s.{said}"
    if child and isinstance(error, ConnectionClosedError):
        where = f" (in {address.folder}; `cwd` sets another folder)" if starting else ""
        return f"{subject} {'did not start' if starting else 'stopped'}{where}: {child.last_words}"
    if child and isinstance(error, OSError):
        return f"{subject} did not start: {error.filename or server.command}: {error.strerror or error}."
    network = error.__cause__ if isinstance(error, ConnectionClosedError) and error.__cause__ else error
    if isinstance(network, TooLargeError):
        return f"{subject} {network}, which is the limit."
    if isinstance(network, httpx2.HTTPStatusError):  # whose message has the whole URL
        return _of_status(subject, network.response.status_code, "", starting)
    if isinstance(network, httpx2.HTTPError):
        return f"{subject} at {server.host} cannot be reached: {describe(network).rstrip(': ')}."
    if isinstance(error, MCPError):
        return _of_status(subject, status, str(error), starting) if status else _of_reply(subject, error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{subject} sent what the protocol does not allow: {'.'.join(map(str, first['loc']))}: {first['msg']}."
    return f"{subject} failed: {describe(error)}"


def _of_reply(subject: str, error: MCPError) -> str:
    if error.code == URL_ELICITATION_REQUIRED:
        try:
            wanted = UrlElicitationRequiredError.from_error(error.error).elicitations
        except (ValueError, AttributeError):
            wanted = []
        pages = "".join(f"\n{each.message} {each.url}" for each in wanted)
        return f"{subject} wants the user to visit a page first. Tell them, and call again when they have.{pages}"
    return f"{subject} answered with an error: {error}"


def _of_status(subject: str, status: int, said: str, starting: bool) -> str:
    advice = ""
    if status in (401, 403):
        advice = " Check the credentials in its `headers`."
    elif status in (404, 405) and starting:
        advice = " Check its `url`; an older server needs `transport: sse`."
    said = "" if said in ("", "Not Found", "Server returned an error response") else f" ({said})"
    return f"{subject} answered with HTTP {status}{said}.{advice}"


def of_sign_in(name: str, error: OAuthError) -> str:
    if isinstance(error, AuthorizationRequiredError):
        need = "more rights than it was given" if error.reason == "insufficient_scope" else "a sign-in, or a valid key"
        return f"The MCP server {name} needs {need}. To sign in, the user can run: tenure mcp login {name}"
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"{error.issuer} lets no client register itself. Register Tenure there with the redirect URI "
            f"{error.redirect_uri}, and give the server {name} `oauth: {{client_id, redirect_uri}}`."
        )
    return f"Signing in to the MCP server {name} failed: {str(error).rstrip('.')}."
