"""Runs the programs that build an environment, from any thread, and ends them when the user interrupts."""

from __future__ import annotations

import re
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pytest_gpumatrix._core import ProgramError, ProgramTimeout, kill_all_supervised, run_program

from .setbacks import StackError, failure
from .workspace import Progress

_WORTH_SHOWING = re.compile(r"\s*(Downloading|Building) ")


def run_tool(
    command: Sequence[str | Path] | str,
    what: str,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    progress: Progress | None = None,
    seconds: float | None = None,
) -> str:
    """Gives the output. A string goes to the shell. `what` starts the message if the program fails."""
    lines = []

    def take(line: str) -> None:
        lines.append(line.rstrip())
        if progress and _WORTH_SHOWING.match(line):
            progress(line.strip().lower().partition(" @ ")[0])

    try:
        status = run_program(command, seconds=seconds, env=env, cwd=cwd, on_line=take).returncode
    except ProgramTimeout:
        status = -9  # it was killed
    except ProgramError as error:
        raise StackError("machine", f"{error.filename or command[0]} {error}") from None
    if status:
        raise failure(what, "\n".join(lines), status)
    return "\n".join(lines)


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """SIGTERM counts as Ctrl-C, and no installer outlives the run."""
    is_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    try:
        yield
    finally:
        kill_all_supervised()
        if is_main:
            signal.signal(signal.SIGTERM, before)
