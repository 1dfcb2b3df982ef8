"""The command that confirms a finding, aimed at the environment that wrote the log."""

from __future__ import annotations

import re
import shlex

from .case import Case

#: The Python on the PATH, which is the user's own while their environment is active.
_ACTIVE = "python"
_SAFE = r"[\w.+@ -]"
_POSIX = re.compile(
    rf"(?<![\w.~-])((?:/{_SAFE}{{1,80}}){{1,12}})/lib/(python3\.\d\d?)/(?:site|dist)-packages/"
)
_WINDOWS = re.compile(rf"\b([a-z]:(?:\\{_SAFE}{{1,80}}){{1,12}})\\lib\\site-packages\\", re.IGNORECASE)
#: A Python that is installed here is one of several that share the folder.
_SHARED = ("/usr", "/usr/local", "/.local")
#: In place of `doctor`, for a program that has no Python.
_WITHOUT_PYTHON = {
    "driver-too-old": "nvidia-smi",
    "nvcc-too-new": "nvcc --list-gpu-code",
    "nvcc-too-old": "nvcc --list-gpu-code",
}


def confirm_command(case: Case) -> str:
    if case.source.program.without_python and case.meaning.kind in _WITHOUT_PYTHON:
        return _WITHOUT_PYTHON[case.meaning.kind]
    environment = _environment(case.excerpt.before + case.excerpt.lines)
    commands = {name: f"gpumatrix {name} --python {environment}" for name in ("doctor", "check")}
    scan = _scan(case)
    if scan and case.at_fault and case.at_fault.without_torch and "{check}" in case.meaning.confirm:
        return scan  # the checks need a Python, and this program has none
    return case.meaning.confirm.format(**commands, scan=scan or commands["doctor"])


def _environment(text: str) -> str:
    if found := _POSIX.findall(text):
        folder, python = found[-1]
        return str(python if folder.endswith(_SHARED) else shlex.quote(folder))
    if found := _WINDOWS.findall(text):
        return f'"{found[-1]}"'
    return _ACTIVE


def _scan(case: Case) -> str | None:
    """`doctor` judges the libraries that have an entry. Any other is scanned."""
    program = case.at_fault
    if program is None or program.entry:
        return None
    card = f" --gpu {case.setting.cc}" if case.setting.cc else ""
    folder = "FOLDER_OF_THE_PROGRAM" if program.without_torch else "FOLDER_OF_THE_LIBRARY"
    return f"gpumatrix scan {folder}{card}"
