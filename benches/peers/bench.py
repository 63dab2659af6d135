"""An entry of peers.json, and the surroundings in which it runs."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any, Literal

from acp_client import AcpClient, Json
from dialects import DIALECTS, ToolCall
from event_loop import EventLoop
from isolation import require_isolation
from scripted_model import OK, Reply, ScriptedModel

BINARY_VARIABLES = ("CHATCLI_BIN", "CHATCLI_RELEASED_BIN")


@dataclass(frozen=True)
class Agent:
    """README.md explains the fields."""

    command: list[str]
    installed: str
    role: Literal["floor", "ours", "peer"] = "peer"
    api: str = "chat-completions"
    model_name: str = "gpt-4o"
    env: dict[str, str] = field(default_factory=dict)
    home_files: dict[str, Json | list[str]] = field(default_factory=dict)
    side_calls: list[str] = field(default_factory=list)
    verdicts: dict[str, Json] = field(default_factory=dict)
    tools: dict[str, Json] = field(default_factory=dict)
    note: str = ""


def load_agents() -> dict[str, Agent]:
    entries = json.loads(Path(__file__).with_name("peers.json").read_text())
    for name, entry in entries.items():
        if like := entry.pop("like", None):
            entries[name] = entries[like] | entry
    return {name: Agent(**entry) for name, entry in entries.items()}


def fill(template: Any, values: dict[str, str]) -> Any:
    """Put the values in place of each `${name}`, in every string of a JSON value."""
    if isinstance(template, dict):
        return {key: fill(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [fill(value, values) for value in template]
    return Template(template).substitute(values) if isinstance(template, str) else template


class Bench:
    """One agent with its own HOME, empty project and scripted model, all in `root`."""

    def __init__(self, agent: Agent, peers: Path, root: Path) -> None:
        require_isolation()
        self.agent = agent
        self._loop = EventLoop()
        side_calls = dict.fromkeys(agent.side_calls, OK)
        side_calls |= {text: Reply(ToolCall(**call)) for text, call in agent.verdicts.items()}
        self.model = ScriptedModel(self._loop, DIALECTS[agent.api], agent.model_name, side_calls)
        home, self.project, scratch = (root / name for name in ("home", "project", "tmp"))
        for directory in (home, self.project, scratch):
            directory.mkdir(parents=True)
        values = {
            "peers": str(peers.resolve()),
            "model": self.model.url,
            "model_name": agent.model_name,
        }
        for name in BINARY_VARIABLES:
            binary = os.environ.get(name)
            values[name] = str(Path(binary).resolve()) if binary else f"${name}"

        self._command: list[str] = fill(agent.command, values)
        self.installed = Path(fill(agent.installed, values))
        self.env: dict[str, str] = {
            "HOME": str(home),
            "TMPDIR": str(scratch),
            "PATH": fill("${peers}/node/bin:/usr/local/bin:/usr/bin:/bin", values),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
        } | fill(agent.env, values)
        for name, content in fill(agent.home_files, values).items():
            text = "\n".join(content) if isinstance(content, list) else json.dumps(content)
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text + "\n")

    def spawn(self, project: Path) -> AcpClient:
        self.model.requests.clear()
        return AcpClient(self._loop, self._command, self.env, project)

    def installed_bytes(self) -> int:
        path = self.installed
        files = [path] if path.is_file() else [p for p in path.rglob("*") if not p.is_symlink()]
        return sum(file.stat().st_size for file in files if file.is_file())
