"""The wire formats of four model APIs: how a reply is written, and where a request's prompt is."""

from __future__ import annotations

import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

Json = dict[str, Any]

INPUT_TOKENS, OUTPUT_TOKENS = 10, 5
"""The usage reported for every reply."""


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


@dataclass(frozen=True)
class ToolCall:
    """Arguments that are a string are the input of a free-form tool, which only Responses has."""

    name: str
    arguments: Json | str
    id: str = field(default_factory=lambda: _new_id("call"))


def _sse(data: Json | str, name: str | None = None) -> bytes:
    payload = data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))
    return (f"event: {name}\n" if name else "").encode() + f"data: {payload}\n\n".encode()


def _typed_sse(kind: str, **fields: Any) -> bytes:
    return _sse({"type": kind, **fields}, kind)


class Dialect(ABC):
    """One reply: either chunks of text, or one tool call."""

    PROMPT_FIELDS: ClassVar[tuple[str, ...]]
    """The fields of a request that the model reads, in the order in which it reads them."""

    def __init__(self, model: str, content: Sequence[str] | ToolCall) -> None:
        self.model, self.id = model, _new_id("msg")
        self.call = content if isinstance(content, ToolCall) else None
        self.chunks = () if isinstance(content, ToolCall) else content
        self.text = "".join(self.chunks)

    @abstractmethod
    def events(self) -> Iterator[bytes]:
        """The stream, as far as the end of the content."""

    @abstractmethod
    def closing_events(self) -> Iterator[bytes]: ...

    @abstractmethod
    def whole(self) -> Json:
        """The reply when it is not streamed."""


class ChatCompletions(Dialect):
    PROMPT_FIELDS = ("tools", "messages")
    USAGE: ClassVar[Json] = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }

    def _envelope(self, kind: str, *choices: Json) -> Json:
        return {
            "id": self.id,
            "object": kind,
            "created": 1,
            "model": self.model,
            "choices": choices,
        }

    def _chunk(self, delta: Json, reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return _sse(self._envelope("chat.completion.chunk", choice))

    def _reason(self) -> str:
        return "tool_calls" if self.call else "stop"

    def _calls(self) -> Json:
        if not self.call:
            return {}
        function = {"name": self.call.name, "arguments": json.dumps(self.call.arguments)}
        call = {"index": 0, "id": self.call.id, "type": "function", "function": function}
        return {"tool_calls": [call]}

    def events(self) -> Iterator[bytes]:
        yield self._chunk({"role": "assistant", "content": ""})
        yield from (self._chunk({"content": chunk}) for chunk in self.chunks)
        if self.call:
            yield self._chunk(self._calls())

    def closing_events(self) -> Iterator[bytes]:
        yield self._chunk({}, self._reason())
        yield _sse(self._envelope("chat.completion.chunk") | {"usage": self.USAGE})
        yield _sse("[DONE]")

    def whole(self) -> Json:
        message = {"role": "assistant", "content": self.text, **self._calls()}
        choice = {"index": 0, "message": message, "finish_reason": self._reason()}
        return self._envelope("chat.completion", choice) | {"usage": self.USAGE}


class Responses(Dialect):
    PROMPT_FIELDS = ("tools", "instructions", "input")
    USAGE: ClassVar[Json] = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }

    def _item(self, done: bool) -> Json:
        item: Json = {"id": f"{self.id}_0", "status": "completed" if done else "in_progress"}
        if not self.call:
            parts = [{"type": "output_text", "text": self.text, "annotations": []}] if done else []
            return item | {"type": "message", "role": "assistant", "content": parts}
        item |= {"call_id": self.call.id, "name": self.call.name}
        if isinstance(self.call.arguments, str):
            return item | {"type": "custom_tool_call", "input": self.call.arguments if done else ""}
        arguments = json.dumps(self.call.arguments) if done else ""
        return item | {"type": "function_call", "arguments": arguments}

    def _event(self, kind: str, **fields: Any) -> bytes:
        return _typed_sse(f"response.{kind}", item_id=f"{self.id}_0", output_index=0, **fields)

    def events(self) -> Iterator[bytes]:
        begun: Json = self.whole() | {"status": "in_progress", "output": [], "usage": None}
        yield _typed_sse("response.created", response=begun)
        yield self._event("output_item.added", item=self._item(done=False))
        if not self.call:
            part = {"type": "output_text", "text": "", "annotations": []}
            yield self._event("content_part.added", content_index=0, part=part)
        for chunk in self.chunks:
            yield self._event("output_text.delta", content_index=0, delta=chunk)

    def closing_events(self) -> Iterator[bytes]:
        if not self.call:
            yield self._event("output_text.done", content_index=0, text=self.text)
        yield self._event("output_item.done", item=self._item(done=True))
        yield _typed_sse("response.completed", response=self.whole())

    def whole(self) -> Json:
        return {
            "id": self.id,
            "object": "response",
            "created_at": 1,
            "model": self.model,
            "status": "completed",
            "output": [self._item(done=True)],
            "usage": self.USAGE,
        }


class Messages(Dialect):
    PROMPT_FIELDS = ("tools", "system", "messages")
    USAGE: ClassVar[Json] = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}

    def _block(self, done: bool) -> Json:
        if not self.call:
            return {"type": "text", "text": self.text if done else ""}
        arguments = self.call.arguments if done else {}
        return {"type": "tool_use", "id": self.call.id, "name": self.call.name, "input": arguments}

    @staticmethod
    def _delta(kind: str, **fields: str) -> bytes:
        return _typed_sse("content_block_delta", index=0, delta={"type": kind, **fields})

    def _stop(self) -> Json:
        return {"stop_reason": "tool_use" if self.call else "end_turn", "stop_sequence": None}

    def events(self) -> Iterator[bytes]:
        begun: Json = self.whole() | {"content": [], "stop_reason": None}
        yield _typed_sse("message_start", message=begun)
        yield _typed_sse("content_block_start", index=0, content_block=self._block(done=False))
        yield from (self._delta("text_delta", text=chunk) for chunk in self.chunks)
        if self.call:
            yield self._delta("input_json_delta", partial_json=json.dumps(self.call.arguments))

    def closing_events(self) -> Iterator[bytes]:
        yield _typed_sse("content_block_stop", index=0)
        yield _typed_sse("message_delta", delta=self._stop(), usage=self.USAGE)
        yield _typed_sse("message_stop")

    def whole(self) -> Json:
        return {
            "id": self.id,
            "type": "message",
            "role": "assistant",
            "model": self.model,
            "content": [self._block(done=True)],
            "usage": self.USAGE,
            **self._stop(),
        }


class Gemini(Dialect):
    PROMPT_FIELDS = ("tools", "systemInstruction", "contents")
    USAGE: ClassVar[Json] = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }

    def _parts(self, texts: Sequence[str]) -> list[Json]:
        if not self.call:
            return [{"text": text} for text in texts]
        call = {"id": self.call.id, "name": self.call.name, "args": self.call.arguments}
        return [{"functionCall": call}]

    def _response(self, parts: list[Json], last: bool) -> Json:
        candidate: Json = {"index": 0, "content": {"role": "model", "parts": parts}}
        if not last:
            return {"candidates": [candidate]}
        return {"candidates": [candidate | {"finishReason": "STOP"}], "usageMetadata": self.USAGE}

    def events(self) -> Iterator[bytes]:
        return (_sse(self._response([part], last=False)) for part in self._parts(self.chunks))

    def closing_events(self) -> Iterator[bytes]:
        yield _sse(self._response([{"text": ""}], last=True))

    def whole(self) -> Json:
        return self._response(self._parts([self.text]), last=True)


DIALECTS: dict[str, type[Dialect]] = {
    "chat-completions": ChatCompletions,
    "responses": Responses,
    "messages": Messages,
    "gemini": Gemini,
}
