"""`gpumatrix scan`"""

from __future__ import annotations

import argparse
import platform
import sys

from pytest_gpumatrix._core.facts import OSES, processor_of

from .._answers.scan import Question, as_json, as_lines, judge, may_not_run, scan_targets, single_line, worst
from .._base import UserError, for_terminal
from .._binaries import Target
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
    if question and question.processor == "aarch64" and system == "linux":
        processor = question.processor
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
        options.print_json({**gpu, "targets": [as_json(*each, question) for each in judged]})
    else:
        blocks = (map(single_line, as_lines(*each, question, card, system)) for each in judged)
        print("\n\n".join(map("\n".join, blocks)))
    in_doubt = [target for target, judgements in judged if question and may_not_run(judgements, question)]
    for target in in_doubt:
        doubt = f"{target.name}: some of its CUDA versions hold nothing for this card; choose one with --cuda"
        print(f"gpumatrix: {single_line(doubt)}", file=sys.stderr)
    return status or int(bool(in_doubt) or any(worst(judgements) == "no" for _, judgements in judged))


def _question(arguments: argparse.Namespace) -> tuple[str, Question | None]:
    if arguments.gpu is None:
        if arguments.driver or arguments.cuda:
            raise UserError("--driver and --cuda only change the verdict for a card; name one with --gpu")
        return "", None
    cuda = arguments.cuda and f"{arguments.cuda.major}.{arguments.cuda.minor}"
    return arguments.gpu.name, Question(arguments.gpu.cc, arguments.driver, cuda, processor_of(arguments.gpu))
