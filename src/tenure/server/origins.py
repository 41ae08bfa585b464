"""Keeps other web sites from using a browser to reach the server."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from tenure.app.config import Server
from tenure.core.text import one_line
from tenure.server.errors import RefusedError


class Origins:
    def __init__(self, config: Server, url: str) -> None:
        machine = socket.gethostname().lower()
        self._config = config
        self._names = {"localhost", machine, f"{machine}.local", urlsplit(url).hostname, config.host, *config.hosts}

    def check_host(self, headers: Headers) -> None:
        """A site can point its own name at this machine, but not an address."""
        name = ""
        with suppress(ValueError):
            name = (urlsplit(f"//{headers.get('host', '')}").hostname or "").rstrip(".")
            ipaddress.ip_address(name)
            return
        if name not in self._names:
            advice = "To allow it, add it to `server.hosts` in config.yaml, or set `server.public_url`."
            raise RefusedError(403, f"This server does not answer to the host {one_line(name)!r}. {advice}")

    def check_origin(self, headers: Headers, *, by_cookie: bool, changes: bool) -> None:
        """A cookie goes along whichever page asks, so it counts only for ours. Browsers name the page on a change."""
        origin = headers.get("origin", "").lower()
        own = (f"http://{headers.get('host', '').lower()}", f"https://{headers.get('host', '').lower()}")
        if origin in (*own, self._config.public_url) or (origin in self._config.origins and not by_cookie):
            return
        if origin:
            advice = "Behind a proxy, set `server.public_url` in config.yaml; for another site, `server.origins`."
            raise RefusedError(403, f"Pages of {one_line(origin)!r} may not call this server. {advice}")
        if by_cookie and changes:
            raise RefusedError(403, "A change that is signed in by cookie needs an Origin header. Use a Bearer token.")
