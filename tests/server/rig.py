"""A real server on loopback, in a thread of this process."""

import asyncio
import json
import threading
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import httpx

from tenure.app.services.working import working
from tenure.app.system import System
from tenure.app.users import accounts, tokens
from tenure.server import hosting


class Server:
    """It reads config.yaml and the environment when it starts, and again at `restart`."""

    def __init__(self):
        self.loop, self.port, self.announced = asyncio.new_event_loop(), 0, []
        self._workspace, self._tokens, self._clients, self._works = Path.cwd(), {}, [], False
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()

    def call(self, function, *arguments, **options):
        """Await `function` on the server's loop."""
        return asyncio.run_coroutine_threadsafe(function(*arguments, **options), self.loop).result(240)

    def start(self):
        self.call(self._start)

    def stop(self):
        """Runs under way get no time to finish."""
        self.call(self._opened.aclose)

    def restart(self):
        self.stop()
        self.start()

    def start_worker(self):
        """For workflows, schedules, background children, and runs that a restart cut off."""
        self._works = True
        self.call(self._workers.enter_async_context, working(self.system))

    def token(self, user="owner", role="member", approves=()):
        """The user is added if they are new."""
        if user not in self._tokens:
            if not self.system.directory.find(user, fresh=True):
                accounts.add(self.system, user, role, approves)
            self._tokens[user] = tokens.issue(self.system, "test", user=user).secret
        return self._tokens[user]

    def link(self, user="owner"):
        return f"{self.url}/sign-in#code={tokens.link_code(self.system, user)}"

    def client(self, user="owner", role="member", approves=()):
        """With no user, a stranger's."""
        headers = {"Authorization": f"Bearer {self.token(user, role, approves)}"} if user else {}
        self._clients.append(httpx.Client(base_url=self.url, headers=headers, timeout=120, verify=False))
        return self._clients[-1]

    def close(self):
        for client in self._clients:
            client.close()
        try:
            self.stop()
            self.call(self.loop.shutdown_asyncgens)
        finally:
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()
            self.loop.close()

    async def _start(self):
        self._opened = opened = AsyncExitStack()
        self.system = await opened.enter_async_context(System(announce=self.announced.append))
        self.system.workspace = self._workspace
        self._workers = await opened.enter_async_context(AsyncExitStack())
        if self._works:
            await self._workers.enter_async_context(working(self.system))
        listening = opened.enter_context(hosting.listen("127.0.0.1", self.port))
        self.url, self.port = hosting.url_of(listening), listening.getsockname()[1]
        self.site = await opened.enter_async_context(hosting.serving(self.system, listening))


@contextmanager
def serving():
    """The owner's workspace is the current folder."""
    server = Server()
    try:
        server.start()
        yield server
    finally:
        server.close()


def events(client, path, **options):
    """A stream's events, each with its `event_id` if it has one."""
    with client.stream("GET", path, **options) as response:
        assert response.status_code == 200, response.read()
        id, quiet = {}, 0
        for line in response.iter_lines():
            assert (quiet := quiet + line.startswith(":")) < 8, "nothing more comes"
            if line.startswith("id: "):
                id = {"event_id": line[4:]}
            elif line.startswith("data: "):
                yield json.loads(line[6:]) | id
                id = {}


def up_to(stream, kind):
    """The next events of a stream, as far as one of this kind."""
    seen = []
    for event in stream:
        seen.append(event)
        if event["kind"] == kind:
            return seen
    raise AssertionError(f"the stream ended with no {kind}, after {[each['kind'] for each in seen]}")


def ok(response, status=None):
    assert response.status_code == status if status else response.is_success, (response.status_code, response.text)
    return response.json() if response.content else None


def upload(client, name="file.txt", content="text"):
    """Its id."""
    data = content.encode() if isinstance(content, str) else content
    return ok(client.post("/api/uploads", files={"file": (name, data)}))["id"]
