"""What is wrong with a machine and an environment. Nothing of the environment is imported."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from pytest_gpumatrix._core.hardware import probe

from ..._compat import Environment, driver_of
from .builds import glibc_findings, known_issue_findings, library_findings, torch_findings
from .conflicts import conflict_findings
from .hardware import arch_list, compiler_findings, driver_findings, prefetch_findings
from .loading import loading_findings
from .notice import SEVERITIES, Notice, Setup

_EXAMINATIONS = (
    driver_findings,
    torch_findings,
    library_findings,
    glibc_findings,
    conflict_findings,
    loading_findings,
    known_issue_findings,
    compiler_findings,
    prefetch_findings,
)


@dataclass(frozen=True)
class Diagnosis:
    setup: Setup
    findings: list[Notice]  # the gravest first
    arch_list: str | None

    @property
    def problems(self) -> list[Notice]:
        return [finding for finding in self.findings if finding.severity == "problem"]


def set_up(python: str | Path) -> Setup:
    machine = probe()
    return Setup(machine, Environment.read(python, machine.os, machine.processor, driver_of(machine)))


def diagnose(setup: Setup) -> Diagnosis:
    findings = [finding for examine in _EXAMINATIONS for finding in examine(setup)]
    return Diagnosis(setup, sorted(findings, key=lambda f: SEVERITIES.index(f.severity)), arch_list(setup))
