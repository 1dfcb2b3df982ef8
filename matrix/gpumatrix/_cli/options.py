"""The options that several commands share, so that each takes the same spellings everywhere.

A value is parsed as it is read. `purpose` is added to the option's help.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pytest_gpumatrix._core.facts import parse_cuda, parse_driver, parse_os, resolve_gpu

from .._base import UserError

_Value = TypeVar("_Value")
_Parser = argparse._ActionsContainer  # a parser, or a group of its options
CUDA_SYSTEMS = ("linux", "windows", "wsl")


def add_gpu(parser: _Parser, purpose: str = "", *, many: bool = False, **more: Any) -> None:
    """Gives a `GpuModel` or None; with `many`, a list of them."""
    words = _help("a card's name, 6.1, sm_61 or pascal", purpose, many)
    more.setdefault("type", parsed_by(resolve_gpu, "--gpu"))
    parser.add_argument("--gpu", metavar="NAME", help=words, **_repeated(many), **more)


def add_os(
    parser: _Parser, purpose: str = "", *, many: bool = False, among: Sequence[str] = CUDA_SYSTEMS
) -> None:
    """Gives one of `among` or None; with `many`, a list of them."""
    parse = parsed_by(lambda text: parse_os(text, among), "--os")
    parser.add_argument("--os", type=parse, help=_help(", ".join(among), purpose, many), **_repeated(many))


def add_driver(parser: _Parser, purpose: str = "") -> None:
    """Gives a `Version` or None."""
    words = _help("the NVIDIA driver's version, such as 550 or 550.54.14", purpose)
    parser.add_argument("--driver", type=parsed_by(parse_driver, "--driver"), metavar="V", help=words)


def add_cuda(parser: _Parser, purpose: str = "") -> None:
    """Gives a `Version` or None."""
    words = _help("a CUDA version, such as 12.6 or cu126", purpose)
    parser.add_argument("--cuda", type=parsed_by(parse_cuda, "--cuda"), metavar="V", help=words)


def add_python(parser: _Parser, words: str, *, metavar: str = "PATH", **more: Any) -> None:
    """Gives the text as typed, since some commands take an interpreter, and others a version."""
    parser.add_argument("--python", metavar=metavar, help=words, **more)


def add_interpreter(parser: _Parser) -> None:
    """`--python`, for a command that looks into one environment."""
    words = "an interpreter, an environment or an application's folder (default: gpumatrix's own)"
    add_python(parser, words, default=sys.executable)


def add_json(parser: _Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")


def print_json(answer: object) -> None:
    print(json.dumps(answer, indent=2))


def parsed_by(parse: Callable[[str], _Value], flag: str) -> Callable[[str], _Value]:
    """For `type=`. argparse would put "invalid value" in place of a ValueError's own words."""

    def parsed(text: str) -> _Value:
        try:
            return parse(text)
        except ValueError as error:
            raise UserError(f"{flag}: {error}") from None

    return parsed


def _repeated(many: bool) -> dict[str, Any]:
    return {"action": "append", "default": []} if many else {}


def _help(spellings: str, purpose: str, many: bool = False) -> str:
    return "; ".join(filter(None, (spellings, "may be repeated" if many else "", purpose)))
