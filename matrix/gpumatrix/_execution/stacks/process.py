"""Runs the programs that build an environment, from any thread, and ends them when the user interrupts."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .setbacks import StackError, failure
from .workspace import Progress

_WORTH_SHOWING = re.compile(r"\s*(Downloading|Building) ")
_running: set[subprocess.Popen[bytes]] = set()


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
    try:
        child = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # so that its compilers can be ended with it
        )
    except OSError as error:
        raise StackError(
            "machine", f"{error.filename or command[0]} cannot be run: {error.strerror}"
        ) from None
    lines = []
    limit = threading.Timer(seconds or 0, end_tree, [child])
    limit.daemon = True
    with child:
        _running.add(child)
        try:
            if seconds:
                limit.start()
            for line in child.stdout or ():
                lines.append(line.decode(errors="replace").rstrip())
                if progress and _WORTH_SHOWING.match(lines[-1]):
                    progress(lines[-1].strip().lower().partition(" @ ")[0])
        except BaseException:
            end_tree(child)
            raise
        finally:
            limit.cancel()
            _running.discard(child)
    if child.returncode:
        raise failure(what, "\n".join(lines), child.returncode)
    return "\n".join(lines)


def end_tools() -> None:
    for child in list(_running):
        end_tree(child)


def end_tree(child: subprocess.Popen[bytes]) -> None:
    """For a child that leads its own session."""
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True, check=False)
        else:
            os.killpg(child.pid, signal.SIGKILL)


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """SIGTERM counts as Ctrl-C, and no installer outlives the run."""
    is_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    try:
        yield
    finally:
        end_tools()
        if is_main:
            signal.signal(signal.SIGTERM, before)
