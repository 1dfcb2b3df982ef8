"""Runs another program for its output, within a time limit."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


class ProgramError(Exception):
    """The program did not start, or did not end. The message reads on from the program's name."""


class ProgramTimeout(ProgramError):
    """It passed its time limit, and was killed."""


def run_program(
    command: Sequence[str | Path],
    *,
    seconds: float,
    env: Mapping[str, str] | None = None,
    cwd: str | Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """It gets no input. Any exit status is the caller's to judge."""
    try:
        child = subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise ProgramError(f"cannot be run: {error.strerror}") from None
    try:
        output, errors = child.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        raise ProgramTimeout(f"gave no answer in {seconds:g} s") from None
    finally:
        child.kill()  # `subprocess.run` would now wait, and a child stuck in a GPU driver may never die
    return subprocess.CompletedProcess(command, child.returncode, output, errors)
