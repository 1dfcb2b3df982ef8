"""Kernels that transformers fetches from the Hugging Face Hub by default, through the `kernels` package."""

from __future__ import annotations

import os
import traceback
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from http.client import HTTPException
from typing import Any
from unittest import mock

import pytest

from pytest_gpumatrix import note
from pytest_gpumatrix._core.records import HUB_KERNELS_OFF

from ._marks import is_installed

_SWITCH = "USE_HUB_KERNELS"
_PATIENCE = 5  # seconds. The Hub's own client waits for minutes where a firewall drops its packets.


class _NotFetched(BaseException):
    """Not an Exception, since the libraries catch some of those and go on without the kernel."""


@cache
def go_offline_without_a_hub() -> None:
    """Must run before the Hub's client is imported, which reads the variable once."""
    if not _is_offline() and not (is_installed("kernels") and _hub_answers()):
        os.environ["HF_HUB_OFFLINE"] = "1"


def with_default_kernels(check: Callable[..., None]) -> Callable[..., None]:
    """Runs a check with the libraries' defaults, and again with Hub kernels off if one cannot be fetched."""

    @wraps(check)
    def run(*arguments: Any, **fixtures: Any) -> None:
        __tracebackhide__ = True
        if not is_installed("kernels"):
            return check(*arguments, **fixtures)
        if _is_on(_SWITCH, "1") and _passes(lambda: check(*arguments, **fixtures)):
            return None
        import torch

        note(HUB_KERNELS_OFF)
        torch.manual_seed(torch.initial_seed())
        with mock.patch.dict(os.environ, {_SWITCH: "0"}):
            if not _passes(lambda: check(*arguments, **fixtures)):
                pytest.skip(
                    f"a kernel could not be fetched from the Hub, and {_SWITCH}=0 did not turn it off"
                )

    return run


def _passes(check: Callable[[], None]) -> bool:
    """False where a fetch ended it. Any other failure is raised."""
    __tracebackhide__ = True
    try:
        with _watched_fetches():
            check()
    except _NotFetched as stopped:
        note(f"Not fetched from the Hub: {stopped}")
        return False
    return True


@contextmanager
def _watched_fetches() -> Iterator[None]:
    import kernels

    load = getattr(kernels.LayerRepository, "load", None)  # early releases lack it, and fetch on request only

    def watched_load(repository: Any) -> Any:
        try:
            return load(repository)  # type: ignore[misc]
        except Exception as error:
            if _is_a_failed_fetch(error):
                raise _NotFetched(str(error).partition("\n")[0] or type(error).__name__) from None
            raise

    try:
        with mock.patch.object(kernels.LayerRepository, "load", watched_load, create=True):
            yield
    finally:
        loaded: list[Any] = getattr(kernels, "get_loaded_kernels", list)()
        sources = {f"{info.repo_id}@{info.revision}" for each in loaded if (info := each.repo_info)}
        if sources:
            note(f"Kernels from the Hub in this process: {', '.join(sorted(sources))}")


def _is_a_failed_fetch(error: BaseException | None) -> bool:
    """The Hub's client raised it, or the cache lacks the kernel. A kernel that does not load is a fault."""
    if _is_offline() and isinstance(error, (ValueError, FileNotFoundError)):
        return True
    while error is not None:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
        if any(name.partition(".")[0] == "huggingface_hub" for name in modules):
            return True
        error = error.__cause__
    return False


def _hub_answers() -> bool:
    try:
        request = urllib.request.Request(
            os.environ.get("HF_ENDPOINT") or "https://huggingface.co", method="HEAD"
        )
        urllib.request.urlopen(request, timeout=_PATIENCE).close()
    except urllib.error.HTTPError:
        return True
    except (OSError, ValueError, HTTPException):
        return False
    return True


def _is_offline() -> bool:
    return _is_on("HF_HUB_OFFLINE") or _is_on("TRANSFORMERS_OFFLINE")


def _is_on(variable: str, default: str = "") -> bool:
    return os.environ.get(variable, default).lower() in ("1", "true", "yes", "y", "on")
