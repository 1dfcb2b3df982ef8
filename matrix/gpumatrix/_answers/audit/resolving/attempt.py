"""One call of `uv pip compile`, which is forbidden to build."""

from __future__ import annotations

import json
import re
import sys
import tempfile
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pytest_gpumatrix._core import ProgramError, run_program

from ...._base import RunError
from ...._base.config import read_toml
from ...._base.index import PipSettings
from ...._base.uv import (
    as_url,
    find_uv,
    left_out,
    platform_name,
    source_flags,
    source_variables,
    without_logins,
    write_lines,
)
from .pins import GLIBC, Pin, Platform, pins_in_pylock

_SECONDS = 1800
_STAND_INS = "gpumatrix-stand-ins"
#: Kept from building, uv passes over a release that has only a source. Nothing but its log says so.
_LOG = "uv_resolver::candidate_selector=trace"
_FOUND = re.compile(r"Found candidate for package (\S+) .*: (\S+) version")


class StandIn(NamedTuple):
    """A release that uv cannot read without building or reaching it. It gets a wheel of metadata alone."""

    pin: Pin
    needs: list[str] | None  # None: not read yet


@dataclass
class Attempt:
    """All that uv is told. The resolver changes it until uv takes what pip would."""

    lines: list[str]
    sources: PipSettings
    ties: dict[str, str] = field(default_factory=dict)  # package -> the one index that it may come from
    constraints: list[str] = field(default_factory=list)
    overrides: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    stand_ins: dict[tuple[str, str], StandIn] = field(default_factory=dict)  # by name and version
    set_aside: dict[str, Pin] = field(default_factory=dict)  # uv sees neither these nor what they need
    #: The values of pip's --no-binary and --only-binary, in their order. True is for the first.
    from_source: list[tuple[str, bool]] = field(default_factory=list)

    def is_built_from_source(self, name: str) -> bool:
        """As for pip, the last word that covers the package holds."""
        covering = (is_source for word, is_source in self.from_source[::-1] if word in (name, ":all:"))
        return next(covering, False)


class Outcome(NamedTuple):
    pins: dict[str, Pin] | None  # None if it failed
    complaint: str
    passed_over: dict[str, list[str]]  # the releases that had no wheel to take


def compile_pins(attempt: Attempt, platform: Platform) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="gpumatrix-") as name:
        folder = Path(name)
        command = [find_uv(), "--color=never", "pip", "compile", *_write_inputs(attempt, folder)]
        command += ["--output-file=pylock.toml", "--no-header", "--no-build", *attempt.flags]
        command += ["--python", sys.executable, "--python-version", platform.python]
        command += ["--python-platform", platform_name(platform.os, platform.processor, GLIBC)]
        command += [f"--constraint={as_url(place)}" for place in attempt.sources.constraints]
        variables = {"UV_HTTP_RETRIES": "1"} | source_variables(attempt.sources) | {"RUST_LOG": _LOG}
        try:
            child = run_program(
                [*command, *source_flags(attempt.sources, [str(folder / _STAND_INS)])],
                seconds=_SECONDS,
                env=variables,
                cwd=folder,
            )
        except ProgramError as error:
            raise RunError(f"uv {error}") from None
        complaint, passed_over = _read_log(child.stderr)
        if child.returncode:
            return Outcome(None, complaint, passed_over)
        packages = read_toml(folder / "pylock.toml", limit=2**26).get("packages", [])
        pins = {pin.name: pin for pin in pins_in_pylock(packages, platform, folder)}
    for pin in [pin for pin in pins.values() if f"/{_STAND_INS}/" in pin.url]:
        pins[pin.name] = attempt.stand_ins[pin.name, pin.version].pin
    return Outcome(pins, "", passed_over)


def _write_inputs(attempt: Attempt, folder: Path) -> list[str]:
    write_lines(folder / "wanted.in", attempt.lines)
    write_lines(folder / "limits.in", attempt.constraints)
    write_lines(folder / "overrides.in", [*attempt.overrides, *map(left_out, attempt.set_aside)])
    indexes = {url: f"index{number}" for number, url in enumerate(dict.fromkeys(attempt.ties.values()))}
    # JSON's strings and lists of strings are TOML's too.
    settings = ["[project]", 'name = "gpumatrix-audit"', 'version = "0"']
    settings += [f"dependencies = {json.dumps([*attempt.ties])}", "[tool.uv.sources]"]
    settings += [f'"{package}" = {{ index = "{indexes[url]}" }}' for package, url in attempt.ties.items()]
    for url, index in indexes.items():
        settings += ["[[tool.uv.index]]", f'name = "{index}"', f"url = {json.dumps(url)}", "explicit = true"]
    write_lines(folder / "pyproject.toml", settings)
    for stand_in in attempt.stand_ins.values():
        _write_wheel(stand_in, folder / _STAND_INS)
    tied = ["pyproject.toml"] if attempt.ties else []
    return ["wanted.in", *tied, "--constraint=limits.in", "--override=overrides.in"]


def _write_wheel(stand_in: StandIn, folder: Path) -> None:
    pin, needs = stand_in.pin, stand_in.needs or []
    extras = sorted({extra for line in needs for extra in re.findall(r'extra == "([\w.-]+)"', line)})
    fields = ["Metadata-Version: 2.1", f"Name: {pin.name}", f"Version: {pin.version}"]
    fields += [*(f"Requires-Dist: {line}" for line in needs), *(f"Provides-Extra: {name}" for name in extras)]
    stem = f"{pin.name.replace('-', '_')}-{pin.version}"
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(fields) + "\n")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")


def _read_log(log: str) -> tuple[str, dict[str, list[str]]]:
    said = []
    first_found: dict[str, str] = {}
    passed_over: dict[str, list[str]] = {}
    for line in log.splitlines():
        if not line.startswith("TRACE"):
            said.append(line)
        elif found := _FOUND.search(line):
            first_found.setdefault(found[1], found[2])
        elif ended := re.search(r"Returning (incompatible )?candidate for package (\S+)", line):
            version = first_found.pop(ended[2], None)
            if version and ended[1]:
                passed_over.setdefault(ended[2], []).append(version)
    return without_logins("\n".join(said)), passed_over
