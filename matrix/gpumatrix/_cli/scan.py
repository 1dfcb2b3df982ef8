"""`gpumatrix scan`"""

from __future__ import annotations

import argparse
import platform
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import OSES, driver_floor

from .._answers.scan import Judgement, Question, judge, scan_targets, worst
from .._base import UserError, for_terminal
from .._binaries import Target
from .._compat import Host, runs_on
from . import options

_THIS_SYSTEM = "windows" if sys.platform == "win32" else "linux"  # a Mac has no CUDA wheels to ask about


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="+",
        metavar="TARGET",
        help="a wheel, library, folder, environment, Python interpreter or name==version",
    )
    options.add_gpu(parser, "the card to judge for")
    options.add_driver(parser, "default: a new one")
    options.add_cuda(parser, "for a package with a binary for each, the one that it loads")
    options.add_os(parser, "the OS whose wheel name==version means", among=OSES)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    card, question = _question(arguments)
    system = arguments.os or _THIS_SYSTEM
    processor = "arm64" if system == "macos" else "x86_64"
    if sys.platform == "linux" and not arguments.os:
        processor = platform.machine()
    targets: list[Target] = []
    status = 0
    for word in arguments.targets:
        try:
            targets += list(scan_targets(word, system, processor))
        except UserError as error:  # the other targets still get their answer
            print(f"gpumatrix: {for_terminal(str(error))}", file=sys.stderr)
            status = max(status, error.exit_status)
    if not targets:
        return status
    judged = [(target, judge(target, targets, question) if question else []) for target in targets]
    if arguments.json:
        gpu = {"gpu": {"name": card, "cc": str(question.cc), "arch": question.cc.arch}} if question else {}
        options.print_json({**gpu, "targets": [_as_json(*each, question) for each in judged]})
    else:
        blocks = (map(_one_line, _as_lines(*each, question, card, system)) for each in judged)
        print("\n\n".join(map("\n".join, blocks)))
    in_doubt = [target for target, judgements in judged if question and _may_not_run(judgements, question)]
    for target in in_doubt:
        doubt = f"{target.name}: some of its CUDA versions hold nothing for this card; choose one with --cuda"
        print(f"gpumatrix: {_one_line(doubt)}", file=sys.stderr)
    return status or int(bool(in_doubt) or any(worst(judgements) == "no" for _, judgements in judged))


def _may_not_run(judgements: Sequence[Judgement], question: Question) -> bool:
    """A gate must not pass because nobody said which of a package's binaries is meant."""
    return any(
        runs_on(each.package, Host(question.cc, driver=question.driver, chosen_cuda=cuda)).runs == "no"
        for each in judgements
        if each.runs is None
        for cuda in each.package.cuda_versions
    )


def _question(arguments: argparse.Namespace) -> tuple[str, Question | None]:
    if arguments.gpu is None:
        if arguments.driver or arguments.cuda:
            raise UserError("--driver and --cuda only change the verdict for a card; name one with --gpu")
        return "", None
    cuda = arguments.cuda and f"{arguments.cuda.major}.{arguments.cuda.minor}"
    return arguments.gpu.name, Question(arguments.gpu.cc, arguments.driver, cuda)


def _as_json(target: Target, judgements: Sequence[Judgement], question: Question | None) -> dict[str, Any]:
    libraries: dict[str, dict[str, Any]] = {}
    for path, code in target.libraries.items():
        libraries[path] = {"cubin": code.count(ptx=False), "ptx": code.count(ptx=True)}
        if question:
            libraries[path]["runs"] = code.runs(question.cc, question.driver)
    entry: dict[str, Any] = {"name": target.name, "libraries": libraries}
    if target.wheel:
        entry["wheel"] = target.wheel
    if question:
        entry["runs"] = worst(judgements)
        entry["packages"] = [
            {
                "name": j.package.name,
                "version": j.package.version,
                "library": j.library,
                "runs": j.runs,
                "reason": j.reason,
            }
            for j in judgements
        ]
    return entry


def _as_lines(
    target: Target, judgements: Sequence[Judgement], question: Question | None, card: str, system: str
) -> Iterator[str]:
    yield f"{target.name} ({target.wheel})" if target.wheel else target.name
    if not target.libraries:
        yield "  no GPU code"
    for path, code in target.libraries.items():
        yield f"  {path}: {code.runs(question.cc, question.driver)}" if question else f"  {path}"
        for kind, counts in (("cubin", code.count(ptx=False)), ("PTX", code.count(ptx=True))):
            yield f"    {kind:6}{', '.join(f'{sm} x{count}' for sm, count in counts.items()) or 'none'}"
    if not question or not judgements:
        return
    yield f"  On {_card_in_words(card, question.cc)}:"
    for each in judgements:
        package = " ".join(filter(None, (each.package.name, each.package.version)))
        verdict = (each.runs or "it depends") + ("" if each.decides else " (only a note)")
        yield f"    {package}: {verdict} - {each.reason}"
    if question.driver and target.torch_cuda and target.torch_cuda != "cpu":
        needed = driver_floor(target.torch_cuda, system)
        if needed.met_by(question.driver) is False:
            yield f"    Whatever the kernels, CUDA {target.torch_cuda} needs {needed}."


def _one_line(line: str) -> str:
    """A file's name must not be able to forge a verdict's line."""
    return for_terminal(line.replace("\n", "\\n"))


def _card_in_words(name: str, cc: Capability) -> str:
    return name if name.endswith(str(cc)) else f"{name} ({cc.arch} {cc})"
