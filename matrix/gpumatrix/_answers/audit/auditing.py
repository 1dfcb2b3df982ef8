"""An audit: one resolution for each platform, and a verdict for each card on it."""

from __future__ import annotations

import platform as this_machine
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import Any

from pytest_gpumatrix._core.hardware import this_os

from ..._base import Interpreter, UserError
from ..._base.index import PipSettings, read_pip_settings
from ..._base.resolving import Platform, pins_in_pylock
from .fixes import Setup, with_fixes
from .installed import Installed
from .resolving import Resolution, Resolver, Unsatisfiable
from .subject import Subject
from .verdicts import Content, PackageVerdict, Target, Verdict, contents_of, judge, verdict_of

_Progress = Callable[[str], None]
#: The name of a finding that is about no single package.
WHOLE = "(requirements)"


@dataclass(frozen=True)
class Cell:
    target: Target
    findings: tuple[PackageVerdict, ...]  # one for each package
    together: str = ""  # the changes that remove all that blocks it, where several packages do

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings)


@dataclass(frozen=True)
class Audit:
    label: str
    python: str
    cells: tuple[Cell, ...]

    @property
    def passes(self) -> bool:
        return all(cell.verdict in ("clear", "limited") for cell in self.cells)


def audit(
    subject: Subject,
    targets: Sequence[Target],
    python: str,
    ignored: Collection[str],
    progress: _Progress,
    before_fixes: Callable[[Audit], None] = lambda _: None,
) -> Audit:
    """`ignored` are the canonical names of packages whose obstacles the user accepts."""
    by_platform: dict[Platform, list[Target]] = {}
    for target in targets:
        by_platform.setdefault(_platform_of(target, python), []).append(target)
    resolver = Resolver(read_pip_settings(), progress)

    def on(platform: Platform) -> Setup | Unsatisfiable:
        try:
            return _on_platform(subject, platform, by_platform[platform], ignored, resolver)
        except Unsatisfiable as error:
            return error

    with ThreadPool(len(by_platform)) as pool:
        answers = dict(zip(by_platform, pool.map(on, by_platform, chunksize=1)))
        errors = {platform: each for platform, each in answers.items() if isinstance(each, Unsatisfiable)}
        if not (setups := [each for each in answers.values() if isinstance(each, Setup)]):
            error = next(iter(errors.values()))
            hint = " Choose another Python with --python." if "Python" in str(error) else ""
            raise UserError(f"{subject.label}: cannot be satisfied with Python {python}: {error}{hint}")
        cells = {t: _cell(setup, t, setup.findings(t)) for setup in setups for t in setup.targets}
        for platform, error in errors.items():
            whole = PackageVerdict(WHOLE, "", "blocked", f"they do not resolve: {error}", "uv's resolution")
            cells |= {target: Cell(target, (whole,)) for target in by_platform[platform]}
        before_fixes(Audit(subject.label, python, tuple(cells[target] for target in targets)))
        for setup, fixed in zip(setups, pool.map(with_fixes, setups, chunksize=1)):
            cells |= {target: _cell(setup, target, *each) for target, each in fixed.items()}
    return Audit(subject.label, python, tuple(cells[target] for target in targets))


def audit_environment(interpreter: Interpreter, targets: Sequence[Target]) -> list[Cell]:
    """For this OS, and without fixes."""
    return _cells(Installed(interpreter).contents(), targets)


def audit_pylock(
    packages: Sequence[Mapping[str, Any]],
    sources: PipSettings,
    python: str,
    targets: Sequence[Target],
    parent: Interpreter | None,
    progress: _Progress,
) -> list[Cell]:
    """For packages that are resolved for the targets' one platform, on top of `parent`, without fixes."""
    platform = _platform_of(targets[0], python)
    pins = pins_in_pylock(packages, platform, {})
    inherited = Installed(parent).contents() if parent else {}
    return _cells(
        inherited | contents_of(Resolution(pins, sources), platform, progress, is_partial=bool(parent)),
        targets,
    )


def _platform_of(target: Target, python: str) -> Platform:
    return Platform(_wheel_os(target.os), target.processor, python)


def _cells(contents: Mapping[str, Content], targets: Sequence[Target]) -> list[Cell]:
    return [Cell(target, tuple(judge(contents, target).values())) for target in targets]


def _on_platform(
    subject: Subject, platform: Platform, targets: list[Target], ignored: Collection[str], resolver: Resolver
) -> Setup:
    is_arm = this_machine.machine().lower() in ("aarch64", "arm64")
    is_here = (platform.os, platform.processor == "aarch64") == (_wheel_os(this_os()), is_arm)
    if subject.installed and is_here:
        contents = subject.installed.contents()
        resolution = Resolution(
            {name: content.pin for name, content in contents.items()},
            resolver.settings,
            unaccounted=subject.wanted.unaccounted,
        )
    else:
        resolution = resolver.resolve(subject.wanted, platform)
        contents = contents_of(resolution, platform, resolver.progress, wanted=subject.wanted)
    return Setup(subject.wanted, platform, resolver, resolution, contents, targets, ignored)


def _cell(setup: Setup, target: Target, findings: Mapping[str, PackageVerdict], together: str = "") -> Cell:
    if not setup.resolution.failure:
        return Cell(target, tuple(findings.values()), together)
    why = f"{setup.resolution.failure}; only the exact pins that the catalogue knows were judged"
    whole = PackageVerdict(
        WHOLE, "", "unknown", why, "uv's resolution", fix="Audit again once that is put right."
    )
    return Cell(target, (whole, *(each for each in findings.values() if each.verdict != "unknown")))


def _wheel_os(os: str) -> str:
    return "linux" if os == "wsl" else os
