"""Which library an error came from, by the error's own line and the frames above it.

CUDA's words are the same whichever library lacks the code, so the fix depends on this.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from .phrases import Excerpt
from .programs import Program, program_named, program_of_module, programs
from .setting import Setting

_SEPARATOR = r"[/\\]{1,2}"
_INSTALLED = re.compile(rf"(?:site|dist)-packages{_SEPARATOR}(\w{{1,60}})")
#: A frame as Python, IPython and pytest print it.
_FRAME = re.compile(r'\.pyx?(?:", line \d|:\d{1,6}\b| in \w)')
#: These frames only pass a call on, to torch's own kernels or to another library's.
_RELAY = re.compile(
    rf"torch{_SEPARATOR}(?:_ops|_library|library|_compile|_dynamo|autograd|amp|utils|fx|_functorch"
    rf"|nn{_SEPARATOR}modules{_SEPARATOR}module)\b|contextlib\.py|\btriton{_SEPARATOR}(?:runtime|compiler|backends)"
)
_CALLS_AN_EXTENSION = re.compile(
    r"(?:\b_c|\b_c_\w+|_cuda|_gpu|_ext|\bext_\w+|_backend|_kernels?|\b_qattn\w*)\.\w+\(|torch\.ops\.|grid\]\("
)
_CALLS_TORCH = re.compile(r"\b(?:torch(?!\.ops\.)|f)(?:\.\w+)+\(|\.(?:to|cuda|float|half|zero_|fill_)\(")
_TORCH_SPEAKS = re.compile(r"(?:runtime|accelerator)error: (?:cuda|cudnn) error:|torch")


class ErrorSource(NamedTuple):
    program: Program
    #: Nothing pointed to it: it is torch because torch words its errors so.
    is_a_guess: bool = False


def source_of(excerpt: Excerpt, log: Set[str], setting: Setting) -> ErrorSource:
    """`log` names the programs that have a sign anywhere in the log."""
    present = log | {each.name for each in programs().values() if setting.version_of(each.distributions)}
    line, above = excerpt.lines.lower(), excerpt.before.lower().rpartition("traceback (most recent")[2]
    if found := _named_in(line) or _by_frames(above):
        hosts = (host for host in found.inside if host in (present if found.without_torch else _signed(line)))
        return ErrorSource(program_named(next(hosts, found.name)))
    others = [program for program in programs().values() if program.name in present and program.holds_kernels]
    if not _TORCH_SPEAKS.search(line) and (alone := [each for each in others if each.without_torch]):
        return ErrorSource(alone[0])
    nearby = [each for each in others if each.name in _signed(above[-300:] + excerpt.after.lower())]
    return ErrorSource(nearby[0]) if nearby else ErrorSource(programs()["torch"], is_a_guess=True)


def _signed(text: str) -> list[str]:
    """The programs that this text names, the first one named first."""
    places = {
        name: min(at)
        for name, program in programs().items()
        if (at := [text.find(sign) for sign in program.signs if sign in text])
    }
    return sorted(places, key=places.__getitem__)


def _named_in(text: str) -> Program | None:
    if modules := _INSTALLED.findall(text):
        return _owner(modules[-1])
    return next(map(program_named, _signed(text)), None)


def _owner(module: str) -> Program:
    return program_of_module(module) or program_named(module.replace("_", "-"))


def _by_frames(above: str) -> Program | None:
    torch = programs()["torch"]
    for place, source in _frames(above):
        if _RELAY.search(place):
            continue
        owner = _named_in(place)
        if _CALLS_AN_EXTENSION.search(source) and owner is not torch:
            return owner if owner and owner.holds_kernels else _named_in(source) or owner
        if owner and (owner.without_torch or "import " in source):
            return owner
        if owner is torch or _CALLS_TORCH.search(source):
            return torch
        return _named_in(source) or (owner if owner and owner.holds_kernels else None)
    return None


def _frames(above: str) -> Iterator[tuple[str, str]]:
    """Each frame's own line and the source that is shown under it, the innermost first."""
    source = ""
    for line in reversed(above.splitlines()):
        if _FRAME.search(line):
            yield line, source
            source = ""
        else:
            source = f"{line}\n{source}"
    if source.strip():  # a paste that starts inside a frame
        yield "", source[-300:]
