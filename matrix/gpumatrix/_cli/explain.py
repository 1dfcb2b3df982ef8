"""`gpumatrix explain`."""

from __future__ import annotations

import argparse
import json
import re
import sys
import textwrap
from dataclasses import asdict

from pytest_gpumatrix._core import unknown
from pytest_gpumatrix._core.facts import OSES, GpuModel, resolve_gpu

from .._answers.explain import Finding, Setting, explain_blocks, read_log, stated_setting, to_version
from .._base import UserError, one_line

#: People describe their cards as in a bug report: "2x RTX 5090 (32 GB each)", "two V100 gpus".
_AROUND_A_NAME = re.compile(
    r"^(?:\d{1,2} ?[x\u00d7*]|(?:one|two|four|eight|dual) )| \(\d[^()]{0,60}\)$| gpus$| with \d.*| x\d$", re.I
)
_NOTHING = (
    "No compatibility fault found: nothing in this log shows that the card, driver or library versions\n"
    "do not fit together. To test the libraries themselves, run: gpumatrix check"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("log", nargs="?", metavar="LOG", help="a file, or - for standard input (the default)")
    parser.add_argument("--gpu", metavar="NAME", help="a card's name, 6.1, sm_61 or pascal")
    parser.add_argument("--os", help=", ".join(OSES))
    parser.add_argument("--cuda", metavar="V", help="the CUDA version of the toolkit or of torch's build")
    parser.add_argument("--driver", metavar="V", help="the NVIDIA driver's version")
    parser.add_argument(
        "--package", action="append", default=[], metavar="NAME==VERSION", help="may be repeated"
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: argparse.Namespace) -> int:
    stated = _stated(arguments)
    if arguments.log is None and sys.stdin.isatty():
        raise UserError("give a log file, pipe one in, or give - and paste it")
    findings, setting = explain_blocks(read_log(arguments.log or "-"), stated)
    facts = _facts(setting)
    if arguments.json:
        print(json.dumps({"findings": list(map(asdict, findings)), "setting": facts}, indent=2))
        return 0
    sections = list(map(_described, findings)) or [_NOTHING]
    if facts:
        sections.append(one_line("Assumed: " + ", ".join(f"{key} {value}" for key, value in facts.items())))
    print("\n\n".join(sections))
    return 0


def _stated(arguments: argparse.Namespace) -> Setting:
    try:
        gpu = None if arguments.gpu is None else described_gpu(arguments.gpu)
    except ValueError as error:
        raise UserError(f"--gpu: {error}") from None
    os = arguments.os and arguments.os.strip().lower()
    if os is not None and os not in OSES:
        raise UserError(f"--os: {unknown('OS', arguments.os, OSES)}")
    cuda = arguments.cuda and re.sub(r"^(?:cu)?(1\d)(\d)$", r"\1.\2", arguments.cuda.lower())
    for flag, value, example in (("cuda", cuda, "12.6"), ("driver", arguments.driver, "550.54.14")):
        if value is not None and to_version(value) is None:
            raise UserError(f"--{flag}: {value!r} is not a version such as {example}")
    packages = dict(map(_package, arguments.package))
    return stated_setting(
        gpu.cc if gpu else None, gpu.name if gpu else "", os, cuda, arguments.driver, packages
    )


def described_gpu(text: str) -> GpuModel:
    return resolve_gpu(_AROUND_A_NAME.sub("", text))


def _package(text: str) -> tuple[str, str]:
    found = re.fullmatch(r"\s*([\w.-]+)\s*==\s*([\w.+!-]+)\s*", text)
    if not found or (found[1].lower() in ("bitsandbytes", "torch") and to_version(found[2]) is None):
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
    return "\n".join([f"{finding.kind} ({finding.confidence})", *lines])
