"""A scripted language model behind a loopback HTTP server.

The replies to a prompt are made into bytes before the prompt is sent. While a
clock runs, the server only finds the end of a request, searches its bytes for
the prompt, and writes once.
"""

from __future__ import annotations

import json
import re
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dialects import INPUT_TOKENS, Dialect, Json, ToolCall
from event_loop import EventLoop, read_some

_MODEL_ROUTE = re.compile(rb"POST \S*(?:/completions|/responses|/messages|enerateContent)[? ]")
_COUNT_ROUTE = re.compile(rb"POST \S*(?:/count_tokens|:countTokens)[? ]")
_LENGTH = re.compile(rb"\ncontent-length: *(\d+)", re.IGNORECASE)
_STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
    b"Cache-Control: no-cache\r\nTransfer-Encoding: chunked\r\n\r\n"
)


@dataclass(frozen=True)
class Reply:
    """Chunks of text, or a tool call. A reply that hangs never ends its stream."""

    content: Sequence[str] | ToolCall
    hangs: bool = False


OK = Reply(["ok"])


@dataclass
class ModelRequest:
    """Times are `time.perf_counter()` values."""

    head: bytes
    body: bytes
    received_at: float
    answered_at: float = 0.0

    @property
    def streaming(self) -> bool:
        return b":streamGenerateContent" in self.head or self.body.rfind(b'"stream":true') >= 0

    @property
    def model_seconds(self) -> float:
        return self.answered_at - self.received_at


@dataclass
class Script:
    """The responses to one prompt, in order, and the requests that they have answered."""

    prompt: bytes
    responses: list[bytes]
    requests: list[ModelRequest] = field(default_factory=list)


def _stream_response(reply: Dialect, hangs: bool = False) -> bytes:
    events = [*reply.events()] if hangs else [*reply.events(), *reply.closing_events(), b""]
    return _STREAM_HEAD + b"".join(b"%x\r\n%b\r\n" % (len(event), event) for event in events)


def _json_response(status: int, body: Json) -> bytes:
    payload = json.dumps(body).encode()
    head = b"HTTP/1.1 %d Scripted\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(payload)) + payload


class _Connection:
    """Cuts what arrives into requests. Their bodies must have a Content-Length."""

    def __init__(
        self, loop: EventLoop, peer: socket.socket, answer: Callable[[ModelRequest], bytes]
    ) -> None:
        self._loop, self._peer, self._answer = loop, peer, answer
        self._received = b""
        self._ended = False
        loop.add(peer.fileno(), self._read)

    def close_if_ended(self) -> bool:
        if self._ended:
            self._peer.close()
        return self._ended

    def _read(self) -> None:
        woken_at, descriptor = time.perf_counter(), self._peer.fileno()
        if not (data := read_some(descriptor)):
            self._loop.remove(descriptor)
            self._ended = True  # Closing takes time, and the clock of a cancel may be running.
            return
        self._received += data
        head, is_whole, body = self._received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if is_whole and len(body) >= (int(length[1]) if length else 0):
            self._received = b""
            request = ModelRequest(head, body, woken_at)
            response = self._answer(request)
            request.answered_at = time.perf_counter()
            self._loop.write(descriptor, response)


class ScriptedModel:
    """Serves on 127.0.0.1 while the loop runs. `requests` holds every request to the model.

    A request that holds a text of `side_calls` gets that reply, and one that no script is waiting
    for gets "ok". Other routes are refused, so the server is also a proxy that leads nowhere.
    """

    def __init__(
        self, loop: EventLoop, dialect: type[Dialect], name: str, side_calls: Mapping[str, Reply]
    ) -> None:
        self.dialect = dialect
        self.requests: list[ModelRequest] = []
        self._loop, self._name = loop, name
        self._side_calls = [(text.encode(), reply) for text, reply in side_calls.items()]
        self._script = Script(b"", [])
        self._connections: list[_Connection] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # It is inherited.
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        loop.add(self._listener.fileno(), self._accept)

    def expect(self, prompt: str, replies: Sequence[Reply]) -> Script:
        """Answer the requests that hold this prompt with these replies."""
        self._connections = [one for one in self._connections if not one.close_if_ended()]
        responses = [
            _stream_response(self.dialect(self._name, r.content), r.hangs) for r in replies
        ]
        self._script = Script(prompt.encode(), responses)
        return self._script

    def _accept(self) -> None:
        self._connections.append(_Connection(self._loop, self._listener.accept()[0], self._answer))

    def _answer(self, request: ModelRequest) -> bytes:
        if not _MODEL_ROUTE.match(request.head):
            if _COUNT_ROUTE.match(request.head):
                return _json_response(
                    200, {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS}
                )
            return _json_response(404, {"error": {"message": "no such route"}})
        self.requests.append(request)
        side = next((reply for text, reply in self._side_calls if text in request.body), None)
        script = self._script
        if not side and script.responses and script.prompt in request.body and request.streaming:
            script.requests.append(request)
            return script.responses.pop(0)
        reply = self.dialect(self._name, (side or OK).content)
        return _stream_response(reply) if request.streaming else _json_response(200, reply.whole())
