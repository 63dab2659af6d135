"""One loop for the client and the scripted model, so that no clock waits for a thread."""

from __future__ import annotations

import os
import select
import time
from collections.abc import Callable

_buffer = memoryview(bytearray(1 << 18))


class EventLoop:
    def __init__(self) -> None:
        self._poll = select.epoll()
        self._readers: dict[int, Callable[[], None]] = {}
        self._unsent: dict[int, memoryview] = {}

    def add(self, descriptor: int, on_readable: Callable[[], None]) -> None:
        os.set_blocking(descriptor, False)
        self._readers[descriptor] = on_readable
        self._poll.register(descriptor, select.EPOLLIN)

    def remove(self, descriptor: int) -> None:
        if self._readers.pop(descriptor, None):
            self._poll.unregister(descriptor)
        self._unsent.pop(descriptor, None)

    def write(self, descriptor: int, data: bytes) -> None:
        """Write what fits now, and the rest as the other side makes room."""
        if descriptor in self._unsent:
            self._unsent[descriptor] = memoryview(bytes(self._unsent[descriptor]) + data)
        elif (count := _write_some(descriptor, data)) < len(data):
            self._unsent[descriptor] = memoryview(data)[count:]
            self._poll.modify(descriptor, select.EPOLLIN | select.EPOLLOUT)

    def run_until(self, is_done: Callable[[], bool], seconds: float) -> bool:
        """Serve every descriptor until `is_done`. Gives False if the time ran out first."""
        deadline = time.perf_counter() + seconds
        while not is_done():
            if (left := deadline - time.perf_counter()) <= 0:
                return False
            for descriptor, events in self._poll.poll(left, 16):
                if events & select.EPOLLOUT and descriptor in self._unsent:
                    self._write_more(descriptor)
                if events != select.EPOLLOUT and descriptor in self._readers:
                    self._readers[descriptor]()
        return True

    def _write_more(self, descriptor: int) -> None:
        data = self._unsent.pop(descriptor)
        if rest := data[_write_some(descriptor, data) :]:
            self._unsent[descriptor] = rest
        else:
            self._poll.modify(descriptor, select.EPOLLIN)


def _write_some(descriptor: int, data: bytes | memoryview) -> int:
    try:
        return os.write(descriptor, data)
    except BlockingIOError:
        return 0
    except ConnectionError:
        return len(data)  # The descriptor's reader will learn that the other side has gone.


def read_some(descriptor: int) -> bytes:
    """What a readable descriptor holds; nothing once the other side has gone."""
    try:
        return bytes(_buffer[: os.readv(descriptor, [_buffer])])
    except ConnectionError:
        return b""
