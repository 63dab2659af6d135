"""What an agent adds to starting, prompts, streams, cancels and cheap requests."""

from __future__ import annotations

import itertools
import statistics
import uuid
from collections.abc import Callable

from acp_client import AcpClient, AgentFailed, Json, Pending, encode
from bench import Bench
from results import MEGABYTE, Results
from scripted_model import ModelRequest, Reply

SETTLE_SECONDS = 2.0
QUIET_SECONDS = 0.3
WARM_PROMPTS = 5
STREAM = [f"w{number} " for number in range(20_000)]
PIPELINE_BATCH, PIPELINE_MAX_REQUESTS, PIPELINE_MAX_SECONDS = 200, 10_000, 1.0


def pipelined_rate(client: AcpClient, body: Json) -> float:
    """The batches are made before the first is sent, and checked after the last."""
    ids = range(1_000_000, 1_000_000 + PIPELINE_MAX_REQUESTS)
    lines = [encode({"id": number, **body}) for number in ids]
    starts = range(0, len(lines), PIPELINE_BATCH)
    batches = [b"".join(lines[start : start + PIPELINE_BATCH]) for start in starts]
    mark, count, seconds = client.mark(), 0, 0.0
    for batch in batches:
        seconds += client.time_batch(batch, PIPELINE_BATCH)
        count += PIPELINE_BATCH
        if seconds >= PIPELINE_MAX_SECONDS:
            break
    responses = [frame for frame in client.frames(mark) if frame.is_response]
    results = {frame.message["id"]: frame.result for frame in responses}
    if len(responses) != count or set(results) != set(ids[:count]):
        raise AgentFailed("response ids differ from request ids")
    return count / seconds


def count_relayed(client: AcpClient, mark: int) -> int:
    """The frames that carried the stream. All its text must come, in order, before the response."""
    frames = itertools.takewhile(
        lambda frame: not frame.is_response or "stopReason" not in frame.result, client.frames(mark)
    )
    chunks = [frame.chunk for frame in frames if frame.chunk]
    if (text := "".join(chunks)).strip() != "".join(STREAM).strip():
        raise AgentFailed(f"relayed {len(text)} characters of {sum(map(len, STREAM))}")
    return len(chunks)


class Run:
    """One process of one agent, taken through every measurement."""

    def __init__(self, bench: Bench, client: AcpClient, results: Results) -> None:
        self.model, self.client, self.results = bench.model, client, results
        hello, opened = client.initialize(), client.new_session()
        results.advertised = {"initialize": hello.result, "session/new": opened.result}
        results.add_seconds("initialize_ms", hello.at - client.spawned_at)
        results.add_seconds("session_ms", opened.at - client.spawned_at)
        self.session: Json = opened.result
        self.session_id: str = self.session["sessionId"]

    def steps(self) -> list[Callable[[], None]]:
        return [self.idle, self.prompts, self.cancel, self.pipeline, self.stream]

    def _start(self, reply: Reply) -> tuple[Pending, ModelRequest]:
        prompt = f"Say hello {uuid.uuid4().hex[:8]}"
        script = self.model.expect(prompt, [reply])
        pending = self.client.start_prompt(self.session_id, prompt)
        self.client.wait_until(lambda: bool(script.requests))
        return pending, script.requests[0]

    def greet(self) -> tuple[float, ModelRequest]:
        pending, request = self._start(Reply(["Greetings"]))
        self.client.wait_response(pending).expect_stop("end_turn")
        self.client.rest(QUIET_SECONDS)
        for frame in self.client.frames(pending.mark):
            if "Greetings" in (frame.chunk or ""):
                return frame.at - pending.sent_at, request
        raise AgentFailed("the model's text did not reach the client")

    def idle(self) -> None:
        self.client.rest(SETTLE_SECONDS)
        self.results.add("idle_rss_mb", self.client.rss_bytes() / MEGABYTE)

    def prompts(self) -> None:
        first, request = self.greet()
        self.results.add_seconds("first_prompt_ms", first)
        self.results.add("request_bytes", len(request.body))
        warm = [self.greet() for _ in range(WARM_PROMPTS)]
        self.results.add_seconds("warm_prompt_ms", statistics.median(took for took, _ in warm))
        in_model = statistics.median(request.model_seconds for _, request in warm)
        self.results.add_seconds("warm_model_ms", in_model)
        self.results.add("rss_mb", self.client.rss_bytes() / MEGABYTE)

    def cancel(self) -> None:
        pending, _ = self._start(Reply(["Working"], hangs=True))
        self.client.rest(QUIET_SECONDS)
        sent_at = self.client.cancel(self.session_id)
        response = self.client.wait_response(pending)
        response.expect_stop("cancelled")
        self.results.add_seconds("cancel_ms", response.at - sent_at)

    def pipeline(self) -> None:
        if modes := self.session.get("modes"):
            method, params = "session/set_mode", {"modeId": modes["currentModeId"]}
        elif options := self.session.get("configOptions"):
            option = next((o for o in options if o.get("category") == "mode"), options[0])
            method = "session/set_config_option"
            params = {"configId": option["id"], "value": option["currentValue"]}
        else:
            raise AgentFailed("the session offers neither modes nor options")
        body = {"method": method, "params": {"sessionId": self.session_id, **params}}
        self.results.add("pipelined_per_s", pipelined_rate(self.client, body))

    def stream(self) -> None:
        """In a new session, so that nothing left over from the cancelled turn counts."""
        self.session_id = self.client.new_session().result["sessionId"]
        pending, request = self._start(Reply(STREAM))
        response = self.client.wait_response(pending)
        response.expect_stop("end_turn")
        self.results.add("stream_frames", count_relayed(self.client, pending.mark))
        self.results.add_seconds("stream_ms", response.at - request.answered_at)


def measure_floor(client: AcpClient, results: Results) -> None:
    """Send `cat` what an agent would write, and time its coming back."""
    reply = encode({"id": 0, "result": {"stopReason": "end_turn"}})
    for row in ("initialize_ms", "session_ms"):
        client.time_batch(reply, 1)
        results.add_seconds(row, next(client.frames(client.mark() - 1)).at - client.spawned_at)

    def round_trip() -> float:
        # An agent is timed after the same pause, in which the processor goes to sleep.
        client.rest(QUIET_SECONDS)
        return client.time_batch(reply, 1)

    typical = statistics.median(round_trip() for _ in range(WARM_PROMPTS))
    for row in ("first_prompt_ms", "warm_prompt_ms", "cancel_ms"):
        results.add_seconds(row, typical)
    for row in ("idle_rss_mb", "rss_mb"):
        results.add(row, client.rss_bytes() / MEGABYTE)
    results.add("pipelined_per_s", pipelined_rate(client, {"result": {}}))

    def chunk(text: str) -> bytes:
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
        return encode({"method": "session/update", "params": {"sessionId": "0", "update": update}})

    mark = client.mark()
    results.add_seconds("stream_ms", client.time_batch(b"".join(map(chunk, STREAM)) + reply, 1))
    results.add("stream_frames", count_relayed(client, mark))


def warm_up(bench: Bench) -> None:
    """Fill the caches and HOME. Whatever fails here is reported when it fails in a counted run."""
    results = Results()
    if bench.agent.role != "floor":
        with bench.spawn(bench.project) as client, results.noting_failure("start"):
            Run(bench, client, results).greet()


def measure(bench: Bench, results: Results) -> None:
    with bench.spawn(bench.project) as client, results.noting_failure("start"):
        if bench.agent.role == "floor":
            measure_floor(client, results)
            return
        for step in Run(bench, client, results).steps():
            with results.noting_failure(step.__name__):
                step()
