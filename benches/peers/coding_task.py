"""One coding task, the same for every agent, played in each agent's own tools."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from acp_client import AgentFailed
from bench import Bench, fill
from dialects import ToolCall
from overhead import QUIET_SECONDS
from prefix_cache import cached_share
from repository import FAULTS, TEST_COMMAND, Repository
from results import Results
from scripted_model import ModelRequest, Reply

PROMPT = "The tests of prices fail. Find out why and mend the code."
TYPING_SECONDS = 0.5


@dataclass(frozen=True)
class Step:
    """One tool call. Each of `shows` is a pattern that its result must bring to the model."""

    tool: str
    values: dict[str, str]
    shows: Sequence[str] = ()


STEPS = [
    Step("run", {"command": TEST_COMMAND}, [r"FAILED \(failures=3\)"]),
    Step("search", {"pattern": "def adjust_price"}, [fault.path for fault in FAULTS]),
    *(Step("read", {"path": fault.path}, [fault.last_line]) for fault in FAULTS),
    *(Step("edit", {"path": f.path, "old": f.wrong, "new": f.right}) for f in FAULTS),
    Step("run", {"command": TEST_COMMAND}, [r"Ran 3 tests in [\d.]+s(?:\\[rn])+OK"]),
]


def _replies(bench: Bench, repository: Repository) -> list[Reply]:
    if missing := {step.tool for step in STEPS} - bench.agent.tools.keys():
        raise AgentFailed(f"peers.json names no tool for: {', '.join(sorted(missing))}")
    root = {"root": str(repository.path)}
    calls = [ToolCall(**fill(bench.agent.tools[step.tool], step.values | root)) for step in STEPS]
    return [*map(Reply, calls), Reply(["I mended three faults, and the tests pass."])]


def _check(requests: Sequence[ModelRequest], repository: Repository) -> None:
    """The model is scripted and would not notice a failed tool, so each result is checked here."""
    if len(requests) != len(STEPS) + 1:
        raise AgentFailed(f"the turn ended after {len(requests)} of {len(STEPS) + 1} requests")
    bodies = (request.body.decode() for request in requests)
    for step, (before, after) in zip(STEPS, itertools.pairwise(bodies), strict=True):
        for pattern in step.shows:
            if len(re.findall(pattern, after)) <= len(re.findall(pattern, before)):
                raise AgentFailed(f"the result of `{step.tool}` did not show `{pattern}`")
    if not repository.is_mended():
        raise AgentFailed("the files are not as the edits should have left them")


def measure(bench: Bench, repository: Repository, results: Results) -> None:
    repository.reset()
    script = bench.model.expect(PROMPT, _replies(bench, repository))
    test_seconds = repository.time_tests(bench.env)
    with bench.spawn(repository.path) as client:
        client.initialize()
        session = client.new_session().result["sessionId"]
        client.rest(TYPING_SECONDS)
        pending = client.start_prompt(session, PROMPT)
        response = client.wait_response(pending)
        response.expect_stop("end_turn")
        client.rest(QUIET_SECONDS)  # A request that follows the turn is paid for too.
    _check(script.requests, repository)
    test_seconds += repository.time_tests(bench.env)

    model_seconds = sum(request.model_seconds for request in script.requests)
    results.add_seconds("task_ms", response.at - pending.sent_at - model_seconds - test_seconds)
    bodies = [request.body for request in bench.model.requests]
    sent, share = sum(map(len, bodies)), cached_share(bodies, bench.model.dialect.PROMPT_FIELDS)
    results.add("task_bytes", sent)
    results.add("task_cached_percent", 100 * share)
    results.add("task_uncached_bytes", sent * (1 - share))
    results.add("task_dialogs", client.dialogs)
