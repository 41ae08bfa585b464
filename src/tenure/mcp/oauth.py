"""Signing in to a server with OAuth. The SDK runs the flows, and the vault keeps what they yield."""

import asyncio
import hashlib
import json
import re
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from mcp.client.oauth import (
    Challenge,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    authorize_in_browser,
    client_credentials,
)

from tenure.mcp.config import OAuth, ServerConfig
from tenure.mcp.masks import Masks
from tenure.store.vault import Vault

CLIENT_NAME = "Tenure"
PASTED_REDIRECT = "http://127.0.0.1:33418/{issuer_hash}/callback"  # nothing listens there

_CREDENTIAL = re.compile(r'"(?:access_token|refresh_token|id_token|client_secret)": ?"([^"\\]{8,})"')


def applies_to(server: ServerConfig) -> bool:
    """Not where the configuration has a credential of its own for that header."""
    own = "authorization" in map(str.lower, server.headers) or urlsplit(server.url or "").username
    return bool(server.url and not own)


class Keeping:
    """The SDK's OAuthStore, for one server."""

    def __init__(self, vault: Vault, masks: Masks) -> None:
        self._vault, self._masks = vault, masks
        self._seen: set[str] = set()

    async def get(self, key: StoreKey, /) -> str | None:
        return self._noted(_opened((await asyncio.to_thread(self._vault.read)).get(str(key))))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        def swap() -> bool:
            stored = self._vault.read()
            for name, each in stored.items():
                if each and name != str(key) and _opened(each) is None:
                    self._vault.swap(name, each, None)
            had, new = stored.get(str(key)), json.dumps([self._noted(value), ttl and time.time() + ttl])
            return _opened(had) == expected and self._vault.swap(str(key), had, None if value is None else new)

        return await asyncio.to_thread(swap)

    def _noted(self, value: str | None) -> str | None:
        if new := set(_CREDENTIAL.findall(value or "")) - self._seen:
            self._seen |= new
            self._masks.learn(new)
        return value


class SignIn:
    def __init__(self, server: ServerConfig, vault: Vault, masks: Masks) -> None:
        self._url, self._given, self._store = server.url or "", server.oauth or OAuth(), Keeping(vault, masks)
        self._settings: ServerSettings | None = None
        app = OAuthApp(
            CLIENT_NAME,
            store=self._store,
            client_metadata_url=self._given.client_metadata_url,
            server_settings=self._look_up,
        )
        self.auth = app.auth(self._url, user_id="local")

    @property
    def needs_a_person(self) -> bool:
        return self._given.grant == "authorization_code"

    async def remember(self, challenge: Challenge | None) -> None:
        """What the server last asked for, since the sign-in happens later and in another process."""
        if challenge:
            key = self._key("challenge")
            await self._store.compare_and_set(key, await self._store.get(key), challenge.model_dump_json(), None)

    async def in_browser(self) -> None:
        await authorize_in_browser(self.auth, await self._challenge())

    async def by_hand(self, visit: Callable[[str], Awaitable[str]]) -> None:
        """`visit` shows an address, and returns the one at which the browser ended."""
        session, back = secrets.token_hex(16), self._given.redirect_uri or PASTED_REDIRECT
        request = await self.auth.start_authorization(await self._challenge(), session_id=session, redirect_uri=back)
        await self.auth.finish_authorization(await visit(request.url), session_id=session)

    async def _challenge(self) -> Challenge | None:
        stored = await self._store.get(self._key("challenge"))
        return Challenge.model_validate_json(stored) if stored else None

    async def _look_up(self, _: object) -> ServerSettings:
        given = self._given
        if not self._settings:
            try:
                self._settings = ServerSettings(
                    client=await self._client() if given.client_id else None,
                    issuer=given.issuer,
                    grant=None if self.needs_a_person else client_credentials,
                    scopes=given.scopes if self.needs_a_person else given.scopes or (),
                    redirect_uri=given.redirect_uri,
                    allow_fixed_redirect_uri=bool(given.redirect_uri or given.client_metadata_url),
                )
            except ValueError as error:
                raise OAuthError(f"its `oauth` is not valid ({error})", reason="invalid_settings") from None
        return self._settings

    async def _client(self) -> RegisteredClient:
        """Its secret goes only to the issuer that is configured, or else to the first that the server named."""
        given, key = self._given, self._key("issuer")
        if not (issuer := given.issuer or await self._store.get(key)):
            found = await OAuthApp(CLIENT_NAME, store=InMemoryOAuthStore()).auth(self._url, user_id="local").discover()
            await self._store.compare_and_set(key, None, issuer := found.authorization_server.issuer, None)
        return RegisteredClient(
            issuer=issuer,
            client_id=given.client_id or "",
            client_secret=given.client_secret,
            assertion_provider=partial(_assertion, given) if given.private_key else None,
        )

    def _key(self, kind: str) -> StoreKey:
        return StoreKey(kind=kind, id=hashlib.sha256(self._url.encode()).hexdigest())


async def _assertion(given: OAuth, audience: str) -> str:
    import jwt
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    key: Any = load_pem_private_key((given.private_key or "").encode(), None)
    algorithm = f"ES{key.key_size}".replace("521", "512") if isinstance(key, ec.EllipticCurvePrivateKey) else "RS256"
    now, client = int(time.time()), given.client_id
    claims = {"iss": client, "sub": client, "aud": audience, "iat": now, "exp": now + 300, "jti": secrets.token_hex(16)}
    return jwt.encode(claims, key, algorithm)


def _opened(stored: str | None) -> str | None:
    """None once it has expired."""
    value, until = json.loads(stored) if stored else (None, None)
    return value if until is None or time.time() < until else None
