"""What the runner says while it works."""

from __future__ import annotations

import os
import queue
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Generic, TypeVar

from ..._base import for_log, for_terminal
from ..stacks import Progress

T = TypeVar("T")
_QUIET_SECONDS = 15


def say(line: str = "") -> None:
    print(for_log(for_terminal(line)), flush=True)


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """The descriptor too, which pytest inherits."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


class Task(Generic[T]):
    """Work in another thread. Its progress shows only while it is waited for, so it cuts into no output."""

    def __init__(self, name: str, work: Callable[[Progress], T]) -> None:
        self._name = name
        self._steps: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._error: BaseException | None = None
        self._started = time.monotonic()
        sysconfig.get_config_vars()  # before Python 3.12, two threads must not be the first to ask
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def result(self) -> T:
        """To be called once."""
        last, shown = "working", time.monotonic()
        while True:
            try:
                step = self._steps.get(timeout=0.5)
            except queue.Empty:
                if time.monotonic() - shown > _QUIET_SECONDS:
                    shown = time.monotonic()
                    say(f"{self._name}: still {last} ({shown - self._started:.0f} s)")
                continue
            if step is None:
                break
            last, shown = step, time.monotonic()
            say(f"{self._name}: {step}")
        if self._error:
            raise self._error
        return self._value

    def _run(self, work: Callable[[Progress], T]) -> None:
        try:
            self._value = work(self._steps.put)
        except BaseException as error:
            self._error = error
        self._steps.put(None)
