"""How much of a series of requests an ideal prefix cache would serve."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any


def _as_read(value: Any) -> Any:
    """Leave out what changes between requests without changing what the model reads."""
    if isinstance(value, list):
        return [_as_read(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() - {"cache_control"} == {"type", "text"} and value["type"] == "text":
        return value["text"]
    fields = {key: _as_read(item) for key, item in value.items() if key != "cache_control"}
    if isinstance(fields.get("content"), str):
        fields["content"] = [fields["content"]]
    return fields


def _prompt(body: bytes, fields: Sequence[str]) -> bytes:
    request = json.loads(body)
    parts = [request.get("model"), *(_as_read(request.get(name)) for name in fields)]
    return json.dumps(parts, separators=(",", ":"), ensure_ascii=False).encode()


def cached_share(bodies: Sequence[bytes], fields: Sequence[str]) -> float:
    """Each prompt is served as far as it begins like an earlier one. The cache starts empty."""
    prompts = [_prompt(body, fields) for body in bodies]
    served = sum(
        max((len(os.path.commonprefix([prompt, before])) for before in prompts[:index]), default=0)
        for index, prompt in enumerate(prompts)
    )
    return served / sum(map(len, prompts))
