"""A scripted language model behind a loopback HTTP server.

The request path picks the wire format, streamed or not as the request asks:

    .../chat/completions          OpenAI Chat Completions
    .../responses                 OpenAI Responses
    .../messages                  Anthropic Messages
    ...:[stream]generateContent   Gemini

A turn is a list of steps; a script is a list of turns, or a function from the
request to a turn:

    script = [[ToolCall("read", {"path": "a.txt"})], [Text("Do"), Pause(0.1), Text("ne")]]
    with ScriptedModel(script) as model:
        ...  # point the agent at model.url, then inspect model.requests

From the command line, `python3 scripted_model.py [script.json]` prints its URL
and then one JSON line per request. The file holds the same list of turns:

    [[{"type": "ToolCall", "name": "read", "arguments": {"path": "a.txt"}}],
     [{"type": "Text", "text": "Done", "delay": 0.1}]]
"""

from __future__ import annotations

import argparse
import contextlib
import itertools
import json
import select
import socket
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar, Self, get_args

Json = dict[str, Any]

INPUT_TOKENS, OUTPUT_TOKENS = 10, 5
"""The usage reported for every turn."""


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


@dataclass(frozen=True)
class Text:
    """One chunk of the answer, sent after `delay` seconds."""

    text: str
    delay: float = 0.0


@dataclass(frozen=True)
class Reasoning:
    """One chunk of reasoning, sent after `delay` seconds."""

    text: str
    delay: float = 0.0


@dataclass(frozen=True)
class ToolCall:
    """A tool call. Arguments given as a string go out unchecked, valid JSON or not."""

    name: str
    arguments: Json | str
    id: str = field(default_factory=lambda: _new_id("call"))

    @property
    def encoded(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)

    @property
    def decoded(self) -> Any:
        """For formats that carry arguments as an object; invalid JSON stays a string."""
        try:
            return json.loads(self.encoded)
        except ValueError:
            return self.encoded

    @property
    def fragments(self) -> tuple[str, str]:
        """The arguments in two pieces, since providers stream them in pieces."""
        middle = len(self.encoded) // 2
        return self.encoded[:middle], self.encoded[middle:]


@dataclass(frozen=True)
class Pause:
    seconds: float


@dataclass(frozen=True)
class Hang:
    """Send nothing more until the client disconnects."""


@dataclass(frozen=True)
class Cut:
    """End the stream early: drop the connection or, if `clean`, end the HTTP body properly."""

    clean: bool = False


@dataclass(frozen=True)
class HttpError:
    """Answer with an HTTP error in place of the whole turn."""

    status: int
    message: str = "scripted error"
    headers: Mapping[str, str] = field(default_factory=dict)


Content = Text | Reasoning | ToolCall
Step = Content | Pause | Hang | Cut | HttpError
Turn = Sequence[Step]


@dataclass
class ModelRequest:
    """One request to the model. Times are `time.perf_counter()` values."""

    dialect: str
    path: str
    headers: dict[str, str]
    raw: bytes
    received_at: float
    first_byte_at: float | None = None
    disconnected_at: float | None = None
    disconnected: threading.Event = field(default_factory=threading.Event)

    @cached_property
    def body(self) -> Any:
        return json.loads(self.raw)

    @property
    def streaming(self) -> bool:
        return ":streamGenerateContent" in self.path or bool(self.body.get("stream"))


Script = Sequence[Turn] | Callable[[ModelRequest], Turn]


def _sse(data: Json | str, name: str | None = None) -> bytes:
    payload = data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))
    return (f"event: {name}\n" if name else "").encode() + f"data: {payload}\n\n".encode()


def _typed_sse(kind: str, **fields: Any) -> bytes:
    return _sse({"type": kind, **fields}, kind)


def _merge(run: Sequence[Content]) -> Content:
    first = run[0]
    if isinstance(first, ToolCall):
        return first
    return type(first)("".join(step.text for step in run if not isinstance(step, ToolCall)))


class Dialect(ABC):
    """Encodes one turn. Neighbouring chunks of one kind form a block."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.id = _new_id("msg")
        self._runs: list[list[Content]] = []

    @property
    def index(self) -> int:
        """The position of the open block."""
        return len(self._runs) - 1

    @property
    def blocks(self) -> list[Content]:
        return [_merge(run) for run in self._runs]

    @property
    def calls(self) -> list[ToolCall]:
        return [run[0] for run in self._runs if isinstance(run[0], ToolCall)]

    def add(self, step: Content) -> Iterator[bytes]:
        same_kind = bool(self._runs) and isinstance(self._runs[-1][0], type(step))
        if isinstance(step, ToolCall) or not same_kind:
            if self._runs:
                yield from self.close_block(_merge(self._runs[-1]))
            self._runs.append([])
            yield from self.open_block(step)
        self._runs[-1].append(step)
        yield from self.delta(step)

    def finish(self) -> Iterator[bytes]:
        if self._runs:
            yield from self.close_block(_merge(self._runs[-1]))
        yield from self.end()

    def begin(self) -> Iterator[bytes]:
        yield from ()

    def open_block(self, first: Content) -> Iterator[bytes]:
        yield from ()

    def close_block(self, block: Content) -> Iterator[bytes]:
        yield from ()

    @abstractmethod
    def delta(self, step: Content) -> Iterator[bytes]: ...

    @abstractmethod
    def end(self) -> Iterator[bytes]: ...

    @abstractmethod
    def whole(self) -> Json:
        """Everything added so far, as an unstreamed response."""


class ChatCompletions(Dialect):
    USAGE: ClassVar[Json] = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }

    def _envelope(self, kind: str, choices: list[Json]) -> Json:
        return {
            "id": self.id,
            "object": kind,
            "created": 1,
            "model": self.model,
            "choices": choices,
        }

    def _chunk(self, delta: Json, reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return _sse(self._envelope("chat.completion.chunk", [choice]))

    def _reason(self) -> str:
        return "tool_calls" if self.calls else "stop"

    @staticmethod
    def _call(call: ToolCall, arguments: str) -> Json:
        function = {"name": call.name, "arguments": arguments}
        return {"id": call.id, "type": "function", "function": function}

    def begin(self) -> Iterator[bytes]:
        yield self._chunk({"role": "assistant", "content": ""})

    def delta(self, step: Content) -> Iterator[bytes]:
        if isinstance(step, ToolCall):
            slot = {"index": len(self.calls) - 1}
            yield self._chunk({"tool_calls": [slot | self._call(step, "")]})
            for piece in step.fragments:
                yield self._chunk({"tool_calls": [{**slot, "function": {"arguments": piece}}]})
        else:
            key = "content" if isinstance(step, Text) else "reasoning_content"
            yield self._chunk({key: step.text})

    def end(self) -> Iterator[bytes]:
        yield self._chunk({}, self._reason())
        yield _sse(self._envelope("chat.completion.chunk", []) | {"usage": self.USAGE})
        yield _sse("[DONE]")

    def whole(self) -> Json:
        text = "".join(block.text for block in self.blocks if isinstance(block, Text))
        message: Json = {"role": "assistant", "content": text}
        if thought := "".join(b.text for b in self.blocks if isinstance(b, Reasoning)):
            message["reasoning_content"] = thought
        if self.calls:
            message["tool_calls"] = [self._call(call, call.encoded) for call in self.calls]
        choice = {"index": 0, "message": message, "finish_reason": self._reason()}
        return self._envelope("chat.completion", [choice]) | {"usage": self.USAGE}


class Responses(Dialect):
    USAGE: ClassVar[Json] = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }

    def _item(self, block: Content, index: int, done: bool) -> Json:
        item: Json = {"id": f"{self.id}_{index}", "status": "completed" if done else "in_progress"}
        if isinstance(block, ToolCall):
            call = {"call_id": block.id, "name": block.name, "arguments": block.encoded * done}
            return item | {"type": "function_call"} | call
        if isinstance(block, Reasoning):
            summary = [{"type": "summary_text", "text": block.text}] if done else []
            return item | {"type": "reasoning", "summary": summary}
        content = [{"type": "output_text", "text": block.text, "annotations": []}] if done else []
        return item | {"type": "message", "role": "assistant", "content": content}

    def _event(self, kind: str, **fields: Any) -> bytes:
        place = {"item_id": f"{self.id}_{self.index}", "output_index": self.index}
        return _typed_sse(f"response.{kind}", **place, **fields)

    def begin(self) -> Iterator[bytes]:
        response = self.whole() | {"status": "in_progress", "usage": None}
        yield _typed_sse("response.created", response=response)

    def open_block(self, first: Content) -> Iterator[bytes]:
        yield self._event("output_item.added", item=self._item(first, self.index, done=False))
        if isinstance(first, Text):
            part = {"type": "output_text", "text": "", "annotations": []}
            yield self._event("content_part.added", content_index=0, part=part)
        elif isinstance(first, Reasoning):
            part = {"type": "summary_text", "text": ""}
            yield self._event("reasoning_summary_part.added", summary_index=0, part=part)

    def delta(self, step: Content) -> Iterator[bytes]:
        if isinstance(step, Text):
            yield self._event("output_text.delta", content_index=0, delta=step.text)
        elif isinstance(step, Reasoning):
            yield self._event("reasoning_summary_text.delta", summary_index=0, delta=step.text)
        else:
            for piece in step.fragments:
                yield self._event("function_call_arguments.delta", delta=piece)

    def close_block(self, block: Content) -> Iterator[bytes]:
        if isinstance(block, Text):
            yield self._event("output_text.done", content_index=0, text=block.text)
        elif isinstance(block, Reasoning):
            yield self._event("reasoning_summary_text.done", summary_index=0, text=block.text)
        else:
            yield self._event("function_call_arguments.done", arguments=block.encoded)
        yield self._event("output_item.done", item=self._item(block, self.index, done=True))

    def end(self) -> Iterator[bytes]:
        yield _typed_sse("response.completed", response=self.whole())

    def whole(self) -> Json:
        return {
            "id": self.id,
            "object": "response",
            "created_at": 1,
            "model": self.model,
            "status": "completed",
            "output": [self._item(block, i, done=True) for i, block in enumerate(self.blocks)],
            "usage": self.USAGE,
        }


class Messages(Dialect):
    SIGNATURE = "c2NyaXB0ZWQ="
    USAGE: ClassVar[Json] = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}

    def _block(self, block: Content, done: bool) -> Json:
        if isinstance(block, ToolCall):
            arguments = block.decoded if done else {}
            return {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments}
        text = block.text if done else ""
        if isinstance(block, Text):
            return {"type": "text", "text": text}
        return {"type": "thinking", "thinking": text, "signature": self.SIGNATURE if done else ""}

    def _delta(self, kind: str, **fields: str) -> bytes:
        return _typed_sse("content_block_delta", index=self.index, delta={"type": kind, **fields})

    def _stop(self) -> Json:
        return {"stop_reason": "tool_use" if self.calls else "end_turn", "stop_sequence": None}

    def begin(self) -> Iterator[bytes]:
        yield _typed_sse("message_start", message=self.whole() | {"stop_reason": None})

    def open_block(self, first: Content) -> Iterator[bytes]:
        block = self._block(first, done=False)
        yield _typed_sse("content_block_start", index=self.index, content_block=block)

    def delta(self, step: Content) -> Iterator[bytes]:
        if isinstance(step, Text):
            yield self._delta("text_delta", text=step.text)
        elif isinstance(step, Reasoning):
            yield self._delta("thinking_delta", thinking=step.text)
        else:
            for piece in step.fragments:
                yield self._delta("input_json_delta", partial_json=piece)

    def close_block(self, block: Content) -> Iterator[bytes]:
        if isinstance(block, Reasoning):
            yield self._delta("signature_delta", signature=self.SIGNATURE)
        yield _typed_sse("content_block_stop", index=self.index)

    def end(self) -> Iterator[bytes]:
        yield _typed_sse("message_delta", delta=self._stop(), usage=self.USAGE)
        yield _typed_sse("message_stop")

    def whole(self) -> Json:
        return {
            "id": self.id,
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [self._block(block, done=True) for block in self.blocks],
            "usage": self.USAGE,
            **self._stop(),
        }


class Gemini(Dialect):
    USAGE: ClassVar[Json] = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }

    @staticmethod
    def _part(step: Content) -> Json:
        if isinstance(step, ToolCall):
            return {"functionCall": {"id": step.id, "name": step.name, "args": step.decoded}}
        return {"text": step.text} | ({"thought": True} if isinstance(step, Reasoning) else {})

    def _response(self, steps: Sequence[Content], last: bool) -> Json:
        content = {"role": "model", "parts": [self._part(step) for step in steps]}
        candidate: Json = {"index": 0, "content": content}
        if not last:
            return {"candidates": [candidate]}
        return {"candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": self.USAGE}

    def delta(self, step: Content) -> Iterator[bytes]:
        yield _sse(self._response([step], last=False))

    def end(self) -> Iterator[bytes]:
        yield _sse(self._response([Text("")], last=True))

    def whole(self) -> Json:
        return self._response(self.blocks, last=True)


_ROUTES: dict[str, type[Dialect]] = {
    "/chat/completions": ChatCompletions,
    "/responses": Responses,
    "/messages": Messages,
    ":generateContent": Gemini,
    ":streamGenerateContent": Gemini,
}
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
_LAST_CHUNK = b"0\r\n\r\n"
_STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
    b"Cache-Control: no-cache\r\nTransfer-Encoding: chunked\r\n\r\n"
)
_Wire = bytes | Pause | Hang | Cut


def _http_chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data)


def _json_response(status: int, body: Json, headers: Mapping[str, str] | None = None) -> bytes:
    payload = json.dumps(body).encode()
    fields = {"Content-Type": "application/json", "Content-Length": len(payload), **(headers or {})}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} Scripted\r\n{head}\r\n".encode() + payload


def _error_response(error: HttpError) -> bytes:
    kind = _ERROR_TYPES.get(error.status, "api_error")
    detail = {"type": kind, "message": error.message}
    return _json_response(error.status, {"type": "error", "error": detail}, error.headers)


def _render(turn: Turn, dialect: Dialect, streaming: bool) -> Iterator[_Wire]:
    """The HTTP response to a turn: bytes to send, with the waits between them."""
    if error := next((step for step in turn if isinstance(step, HttpError)), None):
        yield _error_response(error)
        return
    if streaming:
        yield _STREAM_HEAD
        yield from map(_http_chunk, dialect.begin())
    for step in turn:
        if isinstance(step, Text | Reasoning) and step.delay:
            yield Pause(step.delay)
        if isinstance(step, Content):
            events = list(dialect.add(step))
            yield from map(_http_chunk, events if streaming else ())
        elif isinstance(step, Pause | Hang | Cut):
            if streaming and step == Cut(clean=True):
                yield _LAST_CHUNK
            yield step
    if streaming:
        yield from map(_http_chunk, dialect.finish())
        yield _LAST_CHUNK
    else:
        yield _json_response(200, dialect.whole())


def _coalesce(wire: Iterator[_Wire]) -> list[_Wire]:
    """Encode up front and join neighbouring writes, so the server sets no pace of its own."""
    joined: list[_Wire] = []
    for is_data, group in itertools.groupby(wire, lambda item: isinstance(item, bytes)):
        items: list[Any] = list(group)
        joined += [b"".join(items)] if is_data else items
    return joined


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # TCP_NODELAY
    server: ScriptedModel

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        self._answer_other()

    def do_CONNECT(self) -> None:
        """Refuse, so that the server can stand in as a proxy that leads nowhere."""
        self._answer_other()
        self.close_connection = True

    def do_POST(self) -> None:
        raw = self._read_body()
        route = self.path.partition("?")[0]
        dialect = next((d for suffix, d in _ROUTES.items() if route.endswith(suffix)), None)
        if dialect is None:
            self._answer_other()
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ModelRequest(dialect.__name__, self.path, headers, raw, time.perf_counter())
        try:
            model = request.body.get("model", "scripted")
        except (ValueError, AttributeError):
            self.wfile.write(_error_response(HttpError(400, "the body is not a JSON object")))
            return
        wire = _coalesce(_render(self.server.next_turn(request), dialect(model), request.streaming))
        try:
            self._play(wire, request)
        except ConnectionError:
            request.disconnected_at = time.perf_counter()
            request.disconnected.set()
            self.close_connection = True

    def _answer_other(self) -> None:
        self.server.other_requests.append(f"{self.command} {self.path}")
        if self.path.partition("?")[0].endswith(("/count_tokens", ":countTokens")):
            counts = {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS}
            self.wfile.write(_json_response(200, counts))
        else:
            self.wfile.write(_error_response(HttpError(404, "no such route")))

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        parts = []
        while size := int(self.rfile.readline().partition(b";")[0] or b"0", 16):
            parts.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(parts)

    def _play(self, wire: list[_Wire], request: ModelRequest) -> None:
        for item in wire:
            if isinstance(item, bytes):
                request.first_byte_at = request.first_byte_at or time.perf_counter()
                self.wfile.write(item)
            elif isinstance(item, Pause):
                self._watch_client(item.seconds)
            else:
                while isinstance(item, Hang) and not self.server.closed:
                    self._watch_client(0.2)
                self.close_connection = True
                return

    def _watch_client(self, seconds: float) -> None:
        """Wait, but raise `ConnectionError` as soon as the client goes away."""
        if select.select([self.connection], [], [], seconds)[0]:
            if not self.connection.recv(1, socket.MSG_PEEK):
                raise ConnectionResetError
            time.sleep(seconds)


class ScriptedModel(ThreadingHTTPServer):
    """Serves a script on 127.0.0.1 from construction until `close`.

    `script` may be reassigned at any time. A list starts from its first turn,
    and answers HTTP 400 once it is used up. `requests` holds every request to
    the model; `other_requests` holds the method and path of anything else.
    """

    request_queue_size = 128

    def __init__(self, script: Script = (), port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[ModelRequest] = []
        self.other_requests: list[str] = []
        self.closed = False
        self._changed = threading.Condition()
        self.script = script
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.closed = True
        self.shutdown()
        self.server_close()

    @property
    def script(self) -> Script:
        return self._script

    @script.setter
    def script(self, script: Script) -> None:
        with self._changed:
            self._script = script
            self._turns = iter(() if callable(script) else script)

    def next_turn(self, request: ModelRequest) -> Turn:
        with self._changed:
            script = self._script
            listed = next(self._turns, [HttpError(400, "the script has no more turns")])
            self.requests.append(request)
            self._changed.notify_all()
        return script(request) if callable(script) else listed

    def wait_request(
        self,
        matches: Callable[[ModelRequest], bool] = lambda _: True,
        since: int = 0,
        timeout: float = 30.0,
    ) -> ModelRequest:
        """The first match in `requests[since:]`. Raises `TimeoutError`."""
        with self._changed:
            found = self._changed.wait_for(
                lambda: next(filter(matches, self.requests[since:]), None), timeout
            )
        if found is None:
            raise TimeoutError(f"no matching model request within {timeout:g} s")
        return found


def load_script(path: Path) -> list[Turn]:
    kinds = {kind.__name__: kind for kind in get_args(Step)}
    turns = json.loads(path.read_text())
    return [[kinds[step.pop("type")](**step) for step in turn] for turn in turns]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("script", nargs="?", type=Path, help='default: always answer "ok"')
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    args = parser.parse_args()
    script: Script = load_script(args.script) if args.script else lambda _: [Text("ok")]
    with ScriptedModel(script, args.port) as model, contextlib.suppress(KeyboardInterrupt):
        print(model.url, flush=True)
        for seen in itertools.count():
            request = model.wait_request(since=seen, timeout=threading.TIMEOUT_MAX)
            print(json.dumps({"path": request.path, "body": request.body}), flush=True)


if __name__ == "__main__":
    main()
