"""Finds what ended a program: the last exception and those that it names as its cause, with `raise from`.

An exception that was merely being handled when the next was raised is no cause. A library that cannot reach
the network, falls back and then fails on a data type has failed on the data type.
"""

from __future__ import annotations

import os
import re
import traceback

from .table import WHILE_DOWNLOADING

_START = "Traceback (most recent call last)"
_HANDLED = "During handling of the above exception, another exception occurred:"
_CAUSED = "The above exception was the direct cause of the following exception:"
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception)\b")
_DECORATION = re.compile(r"\x1b\[[0-9;]*m|^\[rank\d+\]: ?", re.MULTILINE)
_DOWNLOADER = re.compile(r"[\\/](?:huggingface_hub|datasets|fsspec)[\\/]|[\\/]torch[\\/]hub\.py")
_NETWORK_ERROR = re.compile(
    r"(?:httpx\d?|httpcore\d?|requests|urllib3?|http|aiohttp|ssl|socket)\.|Connection\w*Error|TimeoutError"
    r"|huggingface_hub\.[\w.]*(?:HTTP|NotFound|Repo)Error"
)
#: transformers says this of a broken folder, and of a model on the Hub whose download it saw fail.
_NOT_LOADED = re.compile(r"Can't load [\w ]+ for '(\w[\w.-]*(?:/[\w.-]+)?)'\. If you were trying to load")
#: How far from the end of the output an exception may stand and still be what ended the program.
_LAST_LINES = 20
#: How much counts of an output that ends in no exception. `make` adds a line or two to a compiler's error.
_LAST_WORDS = 3


def describe_error(error: BaseException | None) -> str:
    """The messages of an exception and its causes, the exception first."""
    chain: list[BaseException] = []
    while error is not None and not any(error is earlier for earlier in chain):
        chain.append(error)
        error = error.__cause__
    return "\n".join(map(_describe, chain))


def _describe(error: BaseException) -> str:
    kind = type(error)
    try:
        message = without_handled(str(error))  # it may quote the traceback of a worker or a child
    except Exception:
        message = "<unprintable>"
    files = "\n".join(frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    full_name = f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")
    not_loaded = _NOT_LOADED.match(message)
    if not_loaded and not os.path.exists(not_loaded[1]):
        return f"{kind.__name__}: {message} {WHILE_DOWNLOADING}"
    return f"{kind.__name__}: {message}{_download_note(full_name, files)}"


def _download_note(name: str, files: str) -> str:
    return f" {WHILE_DOWNLOADING}" if _NETWORK_ERROR.match(name) and _DOWNLOADER.search(files) else ""


def quotes_a_traceback(message: str) -> bool:
    return _START in message


def without_handled(text: str) -> str:
    """Takes out each chain of tracebacks that Python shows only because it was being handled."""
    if _HANDLED not in text:
        return text
    kept: list[str] = []
    chain_start, is_continued = 0, False
    for line in text.splitlines():
        if _HANDLED in line:
            del kept[chain_start:]
            is_continued = True
            continue
        if _START in line:
            chain_start, is_continued = chain_start if is_continued else len(kept), False
        is_continued |= _CAUSED in line
        kept.append(line)
    return "\n".join(kept)


def ending_of(output: str) -> str:
    """The error with which a failed program's output ends, the last exception first."""
    lines = [line for line in without_handled(_DECORATION.sub("", output)).splitlines() if line.strip()]
    start = max((number for number, line in enumerate(lines) if line.startswith(_START)), default=None)
    recent = max(len(lines) - _LAST_LINES, 0)
    raised = [number for number in range(recent, len(lines)) if _EXCEPTION.match(lines[number])]
    if start is not None:
        message = _message_start(lines, start, len(lines))
        if message >= recent and not any(number > message for number in raised):
            return "\n".join(_chain(lines, start, len(lines)))
    return "\n".join(lines[raised[-1] :] if raised else lines[-_LAST_WORDS:])


def _chain(lines: list[str], start: int, end: int) -> list[str]:
    described = []
    while True:
        message = _message_start(lines, start, end)
        text = "\n".join(lines[message:end])
        described.append(text + _download_note(text, "\n".join(lines[start:message])))
        if start < 2 or _CAUSED not in lines[start - 1]:
            return described
        end = start - 1
        # A cause that was never raised has no traceback, only its line.
        start = max((n for n in range(end) if lines[n].startswith(_START)), default=end - 2)


def _message_start(lines: list[str], start: int, end: int) -> int:
    return next((number for number in range(start + 1, end) if not lines[number].startswith(" ")), end)
