"""The git repository of the coding task: 10,000 files, three of which have a fault."""

from __future__ import annotations

import itertools
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

FILES = 10_000
TEST_COMMAND = "python3 -B -m unittest tests.test_prices"


@dataclass(frozen=True)
class Fault:
    module: str
    wrong: str
    right: str

    @property
    def path(self) -> str:
        return f"shop/{self.module}.py"

    @property
    def last_line(self) -> str:
        return f"# This is the end of the {self.module} rules."

    def source(self, line: str) -> str:
        return f"def adjust_price(cents):\n{line}\n{_functions(self.module, 40)}{self.last_line}\n"


FAULTS = [
    Fault("tax", "    return cents * 102 // 100", "    return cents * 120 // 100"),
    Fault("discount", "    return cents + cents // 10", "    return cents - cents // 10"),
    Fault("shipping", "    return cents + 50", "    return cents + 500"),
]

_TESTS = """\
import unittest

from shop import discount, shipping, tax


class Prices(unittest.TestCase):
    def test_tax(self):
        self.assertEqual(tax.adjust_price(1000), 1200)

    def test_discount(self):
        self.assertEqual(discount.adjust_price(1000), 900)

    def test_shipping(self):
        self.assertEqual(shipping.adjust_price(1000), 1500)
"""


def _functions(name: str, count: int) -> str:
    function = "\n\ndef {0}_rule_{1}(order):\n    return order.get({0!r}, 0) * {1} + len(order)\n"
    return "".join(function.format(name, number) for number in range(count))


def _files() -> Iterator[tuple[str, str]]:
    yield "tests/test_prices.py", _TESTS
    yield from ((fault.path, fault.source(fault.wrong)) for fault in FAULTS)
    for number in itertools.count():
        folder = f"services/area{number // 1000}/part{number // 50 % 20}"
        yield f"{folder}/item{number}.py", _functions(f"item{number}", 12)


class Repository:
    def __init__(self, parent: Path) -> None:
        self._names = (parent / f"shop-{number:03}" for number in itertools.count())
        self.path = next(self._names)
        for name, text in itertools.islice(_files(), FILES):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self._git("init", "--initial-branch=main")
        self._git("config", "user.name", "Bench")
        self._git("config", "user.email", "bench@example.invalid")
        self._git("config", "gc.auto", "0")
        # This puts the files straight into one pack, as after a clone.
        self._git("-c", "core.bigFileThreshold=1", "add", ".")
        self._git("commit", "--message=Open the shop")

    def reset(self) -> None:
        """Bring the faults back, in a place of which no agent has a cache or a checkpoint."""
        self.path = self.path.rename(next(self._names))
        self._git("reset", "--hard")
        self._git("clean", "-dxf")

    def is_mended(self) -> bool:
        """Whether the three files are as they should be, and no other tracked file has changed."""
        changed = self._git("diff", "--name-only", "HEAD").split()
        return set(changed) == {fault.path for fault in FAULTS} and all(
            (self.path / fault.path).read_text() == fault.source(fault.right) for fault in FAULTS
        )

    def time_tests(self, env: Mapping[str, str]) -> float:
        """The seconds that the tests take with no agent: the lesser of two runs."""

        def once() -> float:
            start = time.perf_counter()
            command = TEST_COMMAND.split()
            subprocess.run(command, cwd=self.path, env=env, capture_output=True, check=False)
            return time.perf_counter() - start

        return min(once(), once())

    def _git(self, *arguments: str) -> str:
        return subprocess.check_output(["git", *arguments], cwd=self.path, text=True)
