"""New network and process namespaces, in which only loopback exists."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
import sys
from collections.abc import Iterable

_OUTER_NETWORK = "ACP_COMPARE_OUTER_NETWORK"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1


def _network() -> str:
    return os.readlink("/proc/self/ns/net")


def require_isolation() -> None:
    if os.environ.get(_OUTER_NETWORK, _network()) == _network():
        raise SystemExit("refusing to run agents outside a new network namespace")


def isolate(variables: Iterable[str]) -> None:
    """Restart this program with only these variables, and no network but loopback."""
    if _OUTER_NETWORK not in os.environ:
        kept = {_OUTER_NETWORK: _network()} | {name: os.environ.get(name, "") for name in variables}
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        unshare += ["--map-root-user"] if os.geteuid() else []
        env = ["env", "-i", *(f"{name}={value}" for name, value in kept.items())]
        os.execvp("unshare", [*unshare, *env, sys.executable, "-B", *sys.orig_argv[1:]])
    require_isolation()
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
