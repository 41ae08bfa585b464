"""A scripted model on loopback, for testing tools and programs that embed Tenure."""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]


@dataclass(frozen=True)
class _Call:
    name: str
    arguments: str


@dataclass(frozen=True)
class _Reply:
    text: str
    calls: tuple[_Call, ...]
    finish: str


@dataclass(frozen=True)
class _Failure:
    status: int
    message: str
    headers: dict[str, str]


_Answer = str | _Call | Sequence[_Call] | _Reply | _Failure
_Step = _Answer | Callable[[Json], _Answer]


def call(name: str, raw_arguments: str | None = None, /, **arguments: Any) -> _Call:
    """A tool call. `raw_arguments` is sent as it is, to imitate a model that writes bad JSON."""
    return _Call(name, json.dumps(arguments) if raw_arguments is None else raw_arguments)


def reply(text: str = "", *calls: _Call, finish: str | None = None) -> _Reply:
    """Text together with calls, or with a `finish_reason` of your choice."""
    return _Reply(text, calls, finish or ("tool_calls" if calls else "stop"))


def fail(status: int, message: str = "scripted failure", headers: dict[str, str] | None = None) -> _Failure:
    """An HTTP error."""
    return _Failure(status, message, headers or {})


class ScriptedModel:
    """An OpenAI-compatible server that answers each request with the next step, and with `then` after the last.

    A step is text, a `call`, a list of calls, a `reply`, a `fail`, or a function from the request's JSON to
    one of these. Like real providers, it rejects a history in which calls and results don't pair up.
    """

    name = "custom:scripted"

    def __init__(self, *steps: _Step, then: _Step | None = None) -> None:
        self.requests: list[Json] = []
        self._steps = list(steps)
        self._then = fail(400, "The script has no more steps.") if then is None else then
        self._lock = threading.Lock()
        self._server = _Server(self._answer)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    @property
    def env(self) -> dict[str, str]:
        """The variables that point the `tenure` command here."""
        return {"TENURE_MODEL": self.name, "TENURE_BASE_URL": self.url}

    def add(self, *steps: _Step) -> None:
        self._steps.extend(steps)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # where the system allows it, this wakes the server at once
            self._server.socket.shutdown(socket.SHUT_RDWR)
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request: Json) -> _Reply | _Failure:
        with self._lock:
            self.requests.append(request)
            if not _paired(request["messages"]):
                return fail(400, "Each tool call must be followed by exactly one result.")
            step = self._steps.pop(0) if self._steps else self._then
        answer = step(request) if callable(step) else step
        if isinstance(answer, _Reply | _Failure):
            return answer
        if isinstance(answer, str):
            return reply(answer)
        return reply("", answer) if isinstance(answer, _Call) else reply("", *answer)


def _paired(messages: list[Json]) -> bool:
    open_calls: list[str] = []
    for message in messages:
        if message["role"] == "tool" and message["tool_call_id"] in open_calls:
            open_calls.remove(message["tool_call_id"])
        elif message["role"] == "tool" or open_calls:
            return False
        else:
            open_calls = [each["id"] for each in message.get("tool_calls") or ()]
    return not open_calls


def _chunks(answer: _Reply, turn: int, request_bytes: int) -> Iterator[Json]:
    for start in range(0, len(answer.text), 16):
        yield {"choices": [{"index": 0, "delta": {"content": answer.text[start : start + 16]}}]}
    for index, each in enumerate(answer.calls):
        function = {"name": each.name, "arguments": each.arguments}
        fragment = {"index": index, "id": f"call_{turn}_{index}", "type": "function", "function": function}
        yield {"choices": [{"index": 0, "delta": {"tool_calls": [fragment]}}]}
    written = len(answer.text) + sum(len(each.arguments) for each in answer.calls)
    usage = {"prompt_tokens": request_bytes // 4, "completion_tokens": written // 4 + 1}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": answer.finish}], "usage": usage}


class _Server(ThreadingHTTPServer):
    request_queue_size = socket.SOMAXCONN

    def __init__(self, answer: Callable[[Json], _Reply | _Failure]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # tests interrupt and kill their clients
            super().handle()

    def do_GET(self) -> None:
        self._send(200 if self.path == "/v1/models" else 404, json.dumps({"data": [{"id": "scripted"}]}), {})

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        body = self.rfile.read(length)
        if len(body) < length:
            return
        request = json.loads(body)
        answer = self.server.answer(request)
        if isinstance(answer, _Failure):
            self._send(answer.status, json.dumps({"error": {"message": answer.message}}), answer.headers)
            return
        events = [*map(json.dumps, _chunks(answer, len(request["messages"]), length)), "[DONE]"]
        self._send(200, "".join(f"data: {event}\n\n" for event in events), {"Content-Type": "text/event-stream"})

    def _send(self, status: int, text: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": str(len(text)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keep test output clean."""
