"""Finds uv, and tells it pip's settings, which it does not read by itself."""

from __future__ import annotations

import os
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core import ProgramError, run_program

from ..errors import RunError
from ..index import PYPI, PipSettings, local_path

_MANYLINUX_MINORS = (17, 28, *range(31, 41))  # the glibc versions that uv has a name for
_SECONDS = 1800
_finding = threading.Lock()  # before Python 3.12, a second thread may see sysconfig half loaded


@cache
def find_uv() -> str:
    try:
        from uv import find_uv_bin

        with _finding:
            return find_uv_bin()
    except (ImportError, FileNotFoundError):
        if program := shutil.which("uv"):
            return program
        raise ModuleNotFoundError("uv", name="uv") from None


def ask_uv(
    words: Iterable[str], cwd: Path, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Its exit status is 1 for a fault of the input, and 2 for one of the machine or the network."""
    try:
        return run_program([find_uv(), "--color=never", *words], seconds=_SECONDS, env=env, cwd=cwd)
    except ProgramError as error:
        raise RunError(f"uv {error}") from None


def platform_name(os_name: str, processor: str, glibc: str) -> str:
    """For `--python-platform`."""
    if os_name == "windows":
        return f"{processor}-pc-windows-msvc"
    if os_name == "macos":
        return f"{processor}-apple-darwin"
    newest = max(Version(glibc).minor, _MANYLINUX_MINORS[0])
    return f"{processor}-manylinux_2_{max(minor for minor in _MANYLINUX_MINORS if minor <= newest)}"


def source_flags(
    sources: PipSettings, links: Iterable[str] = (), strategy: str = "unsafe-best-match"
) -> list[str]:
    flags = ["--index-strategy", strategy]
    flags += ["--no-index"] if sources.no_index else []
    flags += [f"--find-links={place}" for place in _present([*links, *sources.find_links])]
    return flags + [f"--allow-insecure-host={host}" for host in sources.trusted_hosts]


def source_variables(sources: PipSettings, environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """uv's whole environment. Index URLs go here: they may hold a password, and a command line is public."""
    settings = {
        "UV_DEFAULT_INDEX": None if sources.index_url == PYPI else as_url(sources.index_url),
        "UV_HTTP_TIMEOUT": str(max(round(sources.timeout), 30)),
        "SSL_CERT_DIR" if os.path.isdir(sources.cert or "") else "SSL_CERT_FILE": sources.cert,
        "SSL_CLIENT_CERT": sources.client_cert,
        "ALL_PROXY": sources.proxy,
    }
    variables = {name: value for name, value in settings.items() if value} | dict(environ)
    if indexes := [*_present(sources.extra_index_urls), *environ.get("UV_INDEX", "").split()]:
        variables["UV_INDEX"] = " ".join(indexes)
    for name in ("PYTHONPATH", "UV_SYSTEM_PYTHON", "UV_TORCH_BACKEND", "UV_PYTHON"):
        variables.pop(name, None)
    return variables


def as_url(place: str) -> str:
    """uv runs in another folder, and splits some values at spaces."""
    return place if "://" in place else Path(os.path.abspath(place)).as_uri()


def left_out(name: str) -> str:
    """An override whose marker never holds drops a package, and what only it needs."""
    return f"{name} ; sys_platform == 'never'"


def write_lines(file: Path, lines: Iterable[str]) -> Path:
    file.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return file


def _present(places: Iterable[str]) -> list[str]:
    """pip passes over a local source that is missing, and uv stops."""
    return [as_url(place) for place in places if (path := local_path(place)) is None or path.exists()]
