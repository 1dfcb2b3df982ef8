"""A diagnosis for the terminal, for programs and for a bug report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from typing import Any

from pytest_gpumatrix._core.records import Scrubber
from pytest_gpumatrix._version import __version__

from ..._base import for_markdown, for_terminal, one_line
from ..._compat import command_line
from ..advise import wrapped
from .diagnosis import Diagnosis
from .notice import SEVERITIES


def as_json(diagnosis: Diagnosis) -> dict[str, Any]:
    machine, environment = diagnosis.setup.machine, diagnosis.setup.environment
    gpus = [{**asdict(card), "cc": str(card.cc), "arch": card.cc.arch} for card in machine.gpus]
    public = _scrubbing(diagnosis)
    return {
        **asdict(machine),
        "driver": asdict(replace(machine.driver, problem=public(machine.driver.problem))),
        "gpus": gpus,
        "python": {
            "version": environment.interpreter.version,
            "path": Scrubber().text(str(environment.interpreter.executable)),
        },
        "packages": {name: asdict(package) for name, package in environment.packages.items()},
        "kernels": _kernels(diagnosis),
        "torch_cuda_arch_list": diagnosis.arch_list,
        "findings": [
            asdict(replace(f, cause=public(f.cause), fix=public(f.fix), remark=public(f.remark)))
            for f in diagnosis.findings
        ],
    }


def as_text(diagnosis: Diagnosis) -> str:
    facts = [*_facts(diagnosis), ("Interpreter", str(diagnosis.setup.environment.interpreter.executable))]
    width = max(len(name) for name, _ in facts)
    lines = [f"{name:<{width}}  {one_line(value)}" for name, value in facts]
    for finding in diagnosis.findings:
        lines += ["", f"{finding.severity}: {finding.kind}", wrapped(finding.cause)]
        lines += [f"  Fix: {finding.fix}"] if finding.fix else []
        lines += [wrapped(finding.remark)] if finding.remark else []
    return for_terminal("\n".join([*lines, "", _summary(diagnosis)]))


def as_markdown(diagnosis: Diagnosis) -> str:
    scrubbed = _scrubbing(diagnosis)

    def public(text: str) -> str:
        return for_markdown(scrubbed(text))

    lines = [f"### gpumatrix doctor {__version__}", "", "| | |", "|---|---|"]
    lines += [f"| {for_markdown(name)} | {public(value)} |" for name, value in _facts(diagnosis)]
    lines.append("")
    for finding in diagnosis.findings:
        fix = f" Fix: {public(finding.fix)}" if finding.fix else ""
        lines.append(f"- **{finding.severity}** ({finding.kind}): {public(finding.cause)}{fix}")
    return "\n".join([*lines, *([""] if diagnosis.findings else []), _summary(diagnosis)])


def _scrubbing(diagnosis: Diagnosis) -> Callable[[str], str]:
    """JSON and Markdown get pasted into bug reports. A fix still runs where the environment is active."""
    scrubber = Scrubber()
    python = str(diagnosis.setup.environment.interpreter.executable)
    quoted = command_line([python], diagnosis.setup.machine.os).removeprefix("& ")
    return lambda text: scrubber.text(
        text.replace(quoted, "python").replace(python, "python"), public_indexes=True
    )


def _facts(diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    machine, environment = diagnosis.setup.machine, diagnosis.setup.environment
    yield "OS", f"{machine.os} {machine.processor}" + (f", glibc {machine.glibc}" if machine.glibc else "")
    yield "GPU", machine.hardware
    if machine.driver.cuda:
        yield "Driver", f"{machine.driver.version or 'of unknown version'}, for CUDA {machine.driver.cuda}"
    yield "nvcc", machine.toolkit or "none"
    if diagnosis.arch_list:
        yield "Build with", f'TORCH_CUDA_ARCH_LIST="{diagnosis.arch_list}"'
    yield "Python", environment.interpreter.version
    kernels = _kernels(diagnosis)
    for name, package in environment.packages.items():
        words = [package.version, package.source]
        words.append(package.cuda and ("no CUDA" if package.cuda == "cpu" else f"CUDA {package.cuda}"))
        words += [
            f"kernels for {cc}: {verdict or 'unknown'}" for cc, verdict in kernels.get(name, {}).items()
        ]
        yield name, ", ".join(filter(None, words))


def _kernels(diagnosis: Diagnosis) -> dict[str, dict[str, str | None]]:
    environment, cards = diagnosis.setup.environment, diagnosis.setup.cards
    fits = {
        name: {str(card.cc): environment.fit(name, card.cc, card.name).runs for card in cards}
        for name in environment.with_gpu_code
        if environment.cuda or "torch" not in environment.packages
    }
    return {
        name: {cc: None if runs == "unknown" else runs for cc, runs in each.items()}
        for name, each in fits.items()
    }


def _summary(diagnosis: Diagnosis) -> str:
    counts = Counter(finding.severity for finding in diagnosis.findings)
    found = [f"{counts[s]} {s}{'s' * (counts[s] > 1)}" for s in SEVERITIES[:2] if counts[s]]
    return f"Found {' and '.join(found) or 'nothing wrong'}. This is inspection: no kernel was run."
