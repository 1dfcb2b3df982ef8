"""`gpumatrix explain`."""

from __future__ import annotations

import argparse
import re
import sys
import textwrap
from dataclasses import asdict

from pytest_gpumatrix._core.facts import OSES, library_of, parse_version

from .._answers.explain import Finding, Setting, explain_blocks, read_log, stated_setting
from .._base import UserError, one_line
from . import options

_NOTHING = (
    "No compatibility fault found: nothing in this log shows that the card, driver or library versions\n"
    "do not fit together. To test the libraries themselves, run: gpumatrix check --python PATH\n"
    "If this is only the end of a log, give all of it: vLLM, Ollama and torchrun name the cause further up."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", nargs="?", metavar="LOG", help="a file, or - for standard input (the default)")
    options.add_gpu(parser)
    options.add_os(parser, among=OSES)
    options.add_cuda(parser, "of the toolkit or of torch's build")
    options.add_driver(parser)
    options.add_python(parser, "the failing program's Python, such as 3.11", metavar="V")
    parser.add_argument(
        "--package", action="append", default=[], metavar="NAME==VERSION", help="may be repeated"
    )
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    stated = _stated(arguments)
    if arguments.log is None and sys.stdin and sys.stdin.isatty():
        raise UserError("give a log file, pipe one in, or give - and paste it")
    findings, setting = explain_blocks(read_log(arguments.log or "-"), stated)
    facts = _facts(setting)
    if arguments.json:
        options.print_json({"findings": list(map(asdict, findings)), "setting": facts})
        return 0
    sections = list(map(_described, findings)) or [_NOTHING]
    if facts:
        sections.append(one_line("Assumed: " + ", ".join(f"{key} {value}" for key, value in facts.items())))
    print("\n\n".join(sections))
    return 0


def _stated(arguments: argparse.Namespace) -> Setting:
    gpu, packages = arguments.gpu, dict(map(_package, arguments.package))
    cc, card = (gpu.cc, gpu.name) if gpu else (None, "")
    python = _python(arguments.python) if arguments.python is not None else None
    return stated_setting(cc, card, arguments.os, arguments.cuda, arguments.driver, packages, python)


def _python(text: str) -> str:
    found = re.fullmatch(r"(3\.\d\d?)(?:\.\d\d?)?", text)
    if not found:
        raise UserError(f"--python: {text!r} is not a version such as 3.11")
    return found[1]


def _package(text: str) -> tuple[str, str]:
    found = re.fullmatch(r"\s*([\w.-]+)\s*==\s*([\w.+!-]+)\s*", text)
    if not found or (library_of(found[1]) and parse_version(found[2]) is None):
        raise UserError(f"--package: {text!r} is not a name and version such as bitsandbytes==0.42.0")
    return found[1], found[2]


def _facts(setting: Setting) -> dict[str, str]:
    facts = {
        "gpu": setting.card,
        "cc": setting.cc,
        "os": setting.os,
        "cuda": setting.cuda,
        "nvcc": setting.nvcc,
        "driver": setting.driver,
        "python": setting.python,
    }
    return {key: str(value) for key, value in {**setting.packages, **facts}.items() if value}


def _described(finding: Finding) -> str:
    rows = [
        ("Log", textwrap.shorten(finding.quote, 240, placeholder=" ...")),
        ("Cause", finding.cause),
        ("Fix", finding.fix),
        ("Confirm", finding.confirm),
        *(("Evidence", evidence) for evidence in finding.evidence),
        *(("Tell me", fact) for fact in finding.missing),
    ]
    # Nothing is wrapped, so that a command can be copied whole.
    lines = (f"  {label + ':':<10}{one_line(text)}" for label, text in rows)
    where = f" in {finding.package}" if finding.package else ""
    return "\n".join([f"{finding.kind} ({finding.confidence}){where}", *lines])
