"""The samples of each agent, and the table that compares them."""

from __future__ import annotations

import contextlib
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from acp_client import AgentFailed, Json

MEGABYTE = 1e6


@dataclass(frozen=True)
class Row:
    title: str
    best: Literal["least", "most"] | None = "least"
    is_count: bool = False


ROWS = {
    "initialize_ms": Row("Spawn to `initialize` response (ms)"),
    "session_ms": Row("Spawn to `session/new` response (ms)"),
    "rss_mb": Row("Memory after six turns (MB)"),
    "idle_rss_mb": Row("Memory before the first turn (MB)"),
    "first_prompt_ms": Row("First prompt to first chunk (ms)"),
    "warm_prompt_ms": Row("Warm prompt to first chunk (ms)"),
    "warm_model_ms": Row("Of that, in the scripted model (ms)", best=None),
    "stream_ms": Row("Relay 20,000 chunks (ms)"),
    "stream_frames": Row("Frames in which they reached the client", is_count=True),
    "cancel_ms": Row("Cancel to `cancelled` response (ms)"),
    "pipelined_per_s": Row("Pipelined cheap requests (per s)", best="most"),
    "request_bytes": Row("First model request (bytes)"),
    "installed_mb": Row("Installed size (MB)"),
    "task_ms": Row("Coding task: time in the agent (ms)"),
    "task_bytes": Row("Coding task: sent to the model (bytes)"),
    "task_cached_percent": Row("Coding task: share that a prefix cache serves (%)", best="most"),
    "task_uncached_bytes": Row("Coding task: the rest (bytes)"),
    "task_dialogs": Row("Coding task: dialogs", is_count=True),
}


@dataclass
class Results:
    """What the runs of one agent gave."""

    samples: dict[str, list[float]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    advertised: Json = field(default_factory=dict)

    def add(self, row: str, value: float) -> None:
        self.samples.setdefault(row, []).append(value)

    def add_seconds(self, row: str, seconds: float) -> None:
        self.add(row, seconds * 1000)

    def median(self, row: str) -> float | None:
        return statistics.median(self.samples[row]) if row in self.samples else None

    @contextlib.contextmanager
    def noting_failure(self, step: str) -> Iterator[None]:
        try:
            yield
        except AgentFailed as error:
            self.failures.append(f"{step}: {str(error)[:400]}")


def _figure(row: Row, value: float | None) -> str:
    if value is None:
        return "-"
    decimals = 0 if row.is_count or value >= 100 else 1 if value >= 10 else 2
    return f"{value:,.{decimals}f}"


def _ratio(key: str, ours: Results, peers: dict[str, Results]) -> str:
    """How many times better we are than the best peer; under 1 where that peer is better."""
    best, own = ROWS[key].best, ours.median(key)
    theirs = [
        (value, name) for name, one in peers.items() if (value := one.median(key)) is not None
    ]
    if best is None or own is None or not theirs:
        return "-"
    value, name = min(theirs) if best == "least" else max(theirs)
    if not own or not value:
        return f"{own:g} against {value:g} ({name})"
    ratio = value / own if best == "least" else own / value
    return f"{ratio:.{1 if ratio >= 2 else 2}f}x ({name})"


def markdown(
    results: dict[str, Results], ours: Sequence[str], peers: Sequence[str], notes: dict[str, str]
) -> str:
    rivals = {name: results[name] for name in peers}
    compared = ours if rivals else []
    headings = [*results, *(f"{name} against the best peer" for name in compared)]
    table = [["Median", *headings], ["---", *("---:" for _ in headings)]]
    for key, row in ROWS.items():
        figures = [_figure(row, one.median(key)) for one in results.values()]
        ratios = [_ratio(key, results[name], rivals) for name in compared]
        table.append([row.title, *figures, *ratios])
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    failures = [
        f"- {name} failed {one.failures.count(failure)} time(s) in {failure}"
        for name, one in results.items()
        for failure in dict.fromkeys(one.failures)
    ]
    remarks = [f"- {name}: {note}" for name, note in notes.items() if note]
    return "\n".join([*lines, "", *remarks, *failures]).rstrip()
