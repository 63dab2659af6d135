"""An agent's processes and their memory, from Linux's /proc."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path


def _stat(pid: int) -> list[str] | None:
    """Fields of /proc/PID/stat from the state on; None once the process has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return fields if fields and fields[0] != "Z" else None


def process_tree(root: int) -> list[int]:
    """Running members of the session that `root` leads, and all their descendants."""
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    stats = {pid: fields for pid in pids if (fields := _stat(pid))}
    tree = [pid for pid, fields in stats.items() if root in (pid, int(fields[3]))]
    for parent in tree:
        tree.extend([p for p, f in stats.items() if int(f[1]) == parent and p not in tree])
    return tree


def rss_bytes(pids: Iterable[int]) -> int:
    """Summed resident memory. A page that two processes share counts twice."""
    pages = (int(fields[21]) for pid in pids if (fields := _stat(pid)))
    return sum(pages) * os.sysconf("SC_PAGE_SIZE")
