"""Whose error it is: by the error's own line, and by the innermost frame that does more than pass a call on.

CUDA's words are the same whichever library lacks the code, so the fix depends on this.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from typing import Literal, NamedTuple

from .moved_names import library_with_class, span_of_name
from .phrases import Excerpt
from .places import (
    INSTALLED,
    SERVES_A_BUILD,
    built_in,
    checkout_in,
    compiled_for,
    installed_in,
    owner_of,
    packages_in,
    served_in,
)
from .programs import (
    Program,
    is_an_extension,
    program_named,
    program_of,
    program_of_word,
    program_with,
    programs,
    signed_in,
)
from .projects import project_in
from .refusals import Refusal
from .setting import Setting
from .source_index import Span, author_of

_IMPORTS_FROM = re.compile(r"from (\w{1,60})[\w.]{0,99} import")
#: How a library with lazy modules passes an error on.
_FAILED_IMPORT = re.compile(r"failed to import (?!torch\.)([a-z]\w{1,40})\.[a-z]")
_EXCEPTION_CLASS = re.compile(r"(?<![\w./])([a-z]\w{1,40})\.[\w.]{0,80}(?:error|exception):")
#: These raise errors for the code that they run: torch, Triton, CUDA's bindings, Python, .NET and Java.
_REPORT_FOR_OTHERS = ("torch", "triton", "cuda", "subprocess", "system", "java")
#: A product's name as the subject of a message: "FlashInfer requires", "Detectron2 is not compiled".
_SUBJECT = re.compile(
    r"\b(?!B?[Ff]loat|Int)([A-Z][a-z]{2,}[A-Z\d]\w{0,20}|[A-Z]{3}[a-z]{3,20})"
    r"(?: [A-Z]\w{2,20})? (?:version|is|was|requires|needs|only|does|failure|(?:CUDA )?error)\b"
)
#: A command or a prompt that is shown in place of a traceback.
_TYPED_IMPORT = re.compile(r"(?:\n ?|python[\d.]{0,4} -c \W)(?:import|from) (\w{1,60})[^\n]{0,200}\s*\Z")
#: A frame as Python, IPython and pytest print it.
_FRAME = re.compile(r'\.pyx?(?:", line \d|:\d{1,6}\b| in [\w<])|file "<frozen')
_RAISED = re.compile(r"(?:error|exception): ")
#: These frames only pass a call on: torch's dispatch, Python's own modules, Triton's launcher and installers.
_RELAY = re.compile(
    r"torch/(?:_ops|_library|library|_compile|_dynamo|autograd|(?:cuda/)?amp|utils|fx|_functorch|nn/modules/module)\b"
    r"|<frozen|/lib/(?:python[\d.]{1,4}/)?(?!site-|dist-|python)[\w/]{1,60}\.py"
    r"|\btriton/(?:runtime|compiler|backends)|-packages/(?:pip|setuptools|wheel)/"
)
_EXTENSION_CALL = re.compile(
    r"(?:\b_c|\b_c_\w+|_cuda|_gpu|_ext|\bext_\w+|_backend|_kernels?|\b_qattn\w*)\.\w+\(|torch\.ops\.|grid\]\("
)
_IMPORTED = re.compile(r"(?m)^[\s\d>-]{0,20}(?:from|import) (\w{1,60})")
#: An error under any other line of code may have come from further in, or from a kernel that ran before.
_RUNS_A_BINARY = re.compile(rf"{_EXTENSION_CALL.pattern}|\bimport |cdll\(|load_?library\(")
_RAISES_ANEW = re.compile(r"\braise [\w.]{1,80}\(|\bassert |_assert\(")
_TORCH_CALL = re.compile(r"\b(?:torch(?!\.ops\.)|f)(?:\.\w+)+\(|\.(?:to|cuda|float|half|zero_|fill_)\(")
#: How torch reports a failed CUDA call, whether the call was its own or an extension's.
_IN_TORCH_S_WORDS = re.compile(
    r"(?:runtime|accelerator)error: (?:(?:cuda|cudnn) (?:runtime )?error|cutlass[fb]:)|when calling `cu"
)


class ErrorSource(NamedTuple):
    program: Program
    #: `shown` by a frame, a path or its own words; `hinted` by a name nearby; else torch is `assumed`.
    basis: Literal["shown", "hinted", "assumed"] = "shown"
    #: The innermost library outside torch, where a frame shows one.
    caller: Program | None = None
    #: The libraries that the error's line merely mentions, torch last.
    mentioned: tuple[str, ...] = ()
    #: The releases that have the name which is absent.
    span: Span | None = None
    #: The program's name, where the error is seen to start in it and nothing points to another.
    origin: str = ""
    #: Where nothing names a library: the project that was built or run.
    project: str = ""


def source_of(
    excerpt: Excerpt, signed: Set[str], setting: Setting, refusal: Refusal | None, holder: str
) -> ErrorSource:
    """`signed` names the programs that have a sign anywhere in the log, and `holder` a wording's source."""
    torch = programs()["torch"]
    line = SERVES_A_BUILD.sub("", _plain(excerpt.lines))
    above = _plain(excerpt.before).rpartition("traceback (most recent")[2]
    frames = _owned_frames(above)
    caller = next((owner for owner, _ in frames if owner and owner is not torch), None)
    caller = caller or next(map(program_of, _FAILED_IMPORT.findall(above[-300:] + line)), None)
    in_torch_s_words = bool(_IN_TORCH_S_WORDS.search(line))
    given = [program_of(name) for name in setting.packages]
    present = signed | {each.name for each in given}

    by_frame = _by_frame(*frames[0], in_torch_s_words) if frames else None
    is_of_a_name = refusal and refusal.of in ("name", "part")
    others = [each for each in given if each.is_known and each is not torch and not each.part_of]
    asker = caller or (others[0] if len(others) == 1 else None)
    is_of_a_file = refusal and refusal.of == "file"
    span = span_of_name(refusal, caller, setting) if refusal else None
    named = refusal and is_of_a_name and _by_name(refusal, frames[0][1] if frames else "", asker, span)
    if (
        own := named
        or _by_own_line(line, caller)
        or compiled_for(_plain(excerpt.lines), _plain(excerpt.before + excerpt.far_after))
    ):
        own = _given_as(own, given)
        origin = _unrivalled(own, line, _plain(excerpt.before + excerpt.lines + excerpt.far_after), present)
        return ErrorSource(_host_of(own, present, line, caller), "shown", caller, span=span, origin=origin)
    if refusal and refusal.of == "name" and caller:  # torch only reports what a module's attribute lacks
        return ErrorSource(caller, "hinted", caller)
    if by_frame and _RAISED.search(line):
        program, code = by_frame.program, frames[0][1]
        could_word_it = holder == program.name or bool(refusal and refusal.of == "card")
        starts_it = _RUNS_A_BINARY.search(code) or (could_word_it and _RAISES_ANEW.search(code))
        is_seen = starts_it and by_frame.basis == "shown"
        origin = _unrivalled(program, f"{line}\n{code}", above, present) if is_seen else ""
        return by_frame._replace(caller=caller, origin=origin)

    around = _plain(excerpt.before + excerpt.lines + excerpt.far_after)
    project = None if in_torch_s_words else project_in(SERVES_A_BUILD.sub("", around), given)
    is_in_a_library_s_words = refusal and not in_torch_s_words and "cmake" not in above[-200:] + line
    author = author_of(excerpt.lines) if is_in_a_library_s_words else None  # a wording names its own
    hints = [program_of(author) if author not in (None, "torch") else None]
    hints += [*_named(excerpt.lines), by_frame and by_frame.program]
    hints += [*map(program_named, signed_in(line)), _served(line, project)]
    if not in_torch_s_words and "torch" not in line:
        signed_programs = [each for name, each in programs().items() if name in signed]
        hints += [each for each in (*given, *signed_programs) if each.without_torch]
    if not in_torch_s_words:
        nearby = above[-300:] + _plain(excerpt.after)
        hints += [built_in(above + _plain(excerpt.far_after)), *map(program_named, signed_in(nearby))]
        hints += [
            installed_in(_plain(excerpt.after)) if is_of_a_file else None,
            checkout_in(_plain(excerpt.after)),
        ]
        hints += [
            owner for owner, _ in _owned_frames(_plain(excerpt.after))
        ]  # a paste may start with its error
        hints += map(program_of, _TYPED_IMPORT.findall(above))
        hints += [each for each in others if each.holds_kernels != bool(refusal and refusal.of == "name")]
    elif not frames and torch not in given:  # who gives an extension alone has seen it fail
        hints += [asker if asker and asker.holds_kernels and not asker.without_torch else None]
    hint = next(filter(None, hints), None)
    if hint and hint.without_torch:
        hint = _host_of(hint, present, line, caller)
    mentioned = _mentioned(line + " torch" * in_torch_s_words)
    if hint:
        return ErrorSource(hint, "hinted", caller, mentioned)
    if project and project.without_torch:
        return ErrorSource(project, "hinted", caller, mentioned)
    return ErrorSource(torch, "assumed", caller, mentioned, project=project.name if project else "")


def _served(line: str, project: Program | None) -> Program | None:
    """A program's file may have any name, such as `main`, so its project tells more."""
    program = served_in(line)
    return project if program and project and not program.is_known else program


def _given_as(program: Program, given: Sequence[Program]) -> Program:
    """An unknown module is that of the given package whose name starts alike: `warp_ops` of `warp`."""
    name = program.name
    alike = (each for each in given if name.startswith(each.name) or each.name.startswith(f"{name}-"))
    return program if program.is_known else next((each for each in alike if not _has_add_ons(each)), program)


def _has_add_ons(program: Program) -> bool:
    """`torchsort` is no part of torch."""
    return bool(program.entry) or (program.is_known and not program.holds_kernels)


def _unrivalled(program: Program, words: str, around: str, present: Set[str]) -> str:
    """Its name, unless the error's words point to another library too, or it may be another's copy."""
    imported = map(program_of_word, _IMPORTED.findall(words))
    others = [*map(program_named, signed_in(words)), *_named(words), *imported]
    rivals = {each.name for each in others if each and each.is_known and program.name not in each.inside}
    rivals |= {program_of(module).name for module, _ in INSTALLED.findall(words)}
    rivals |= {host for host in program.inside if host in present or host in around}
    if program.is_known:
        # Many programs copy a source that is no package, such as llama.cpp's, under names of their own.
        is_named = program.name in words or not (program.inside and program.without_python)
    else:  # a checkout's folder may have any name
        is_named = program.name in packages_in(around)
    return program.name if is_named and rivals <= {program.name} else ""


def _host_of(program: Program, present: Set[str], line: str, caller: Program | None) -> Program:
    """The program that ships its own build of this one, or else itself."""
    around = present if program.without_torch else {*signed_in(line), caller.name if caller else ""}
    return next((program_named(host) for host in program.inside if host in around), program)


def _mentioned(line: str) -> tuple[str, ...]:
    known = filter(None, map(program_of_word, re.findall(r"[a-z]\w+", line)))
    names = dict.fromkeys(each.name for each in known if each.name != "kernels" and not each.part_of)
    return tuple(sorted(names, key="torch".__eq__))


def _plain(text: str) -> str:
    return re.sub(r"\\{1,2}", "/", text.lower())


def _by_name(refusal: Refusal, code: str, caller: Program | None, span: Span | None) -> Program | None:
    """The library that is absent or lacks a name. For torch or a loose extension, the one that asks."""
    imported = _IMPORTS_FROM.search(code) if refusal.about == "import" else None
    module = refusal.package or (span.package if span else imported[1] if imported else "")
    if not module:
        owner = program_with(refusal.names) or next(filter(None, map(program_of_word, refusal.names)), None)
        owner = owner or (library_with_class(refusal.names[0]) if refusal.key else None)
        return (caller or owner) if owner and owner.name == "torch" else owner
    is_the_caller_s = module == "torch" or (is_an_extension(module) and not program_of_word(module))
    return (is_the_caller_s and caller) or program_of(module)


def _by_own_line(line: str, caller: Program | None) -> Program | None:
    if installed := INSTALLED.findall(line.replace(" ", "")):  # a path may have been wrapped
        module, then = installed[-1]
        # A binary beside the packages, such as `selective_scan_cuda`, belongs to the one that imports it.
        return program_of_word(module) or (then == "." and caller) or program_of(module)
    if "triton error [cuda]" in line:  # from loading or launching code that Triton itself compiled
        return programs()["triton"]
    names = [*signed_in(line), *_EXCEPTION_CLASS.findall(line)]
    found = [program_of(name) for name in names if name not in _REPORT_FOR_OTHERS]
    found += filter(None, [checkout_in(line)])
    return max(found, key=lambda each: each.is_known, default=None)


def _by_frame(owner: Program | None, code: str, in_torch_s_words: bool) -> ErrorSource | None:
    torch = programs()["torch"]
    if owner is torch or (_TORCH_CALL.search(code) and not re.search(r"\b(?:raise|assert) ", code)):
        return ErrorSource(torch)
    if _EXTENSION_CALL.search(code):
        called = next(map(program_named, signed_in(code)), None) or next(_named(code), None) or owner
        return ErrorSource(called) if called else None
    if owner is None:
        return next((ErrorSource(each, "hinted") for each in _named(code) if not in_torch_s_words), None)
    if not in_torch_s_words or owner.without_torch:
        return ErrorSource(owner)
    # Any line that computes on tensors runs torch's kernels.
    return ErrorSource(owner if owner.holds_kernels or "raise " in code else torch, "hinted")


def _named(text: str) -> Iterator[Program]:
    """The libraries with GPU code that a text mentions. Any log mentions torch and its parts."""
    known = filter(None, map(program_of_word, re.findall(r"[a-z]\w+(?:-[a-z]\w+)?", text.lower())))
    for each in (*known, *(program_of(name.lower()) for name in _SUBJECT.findall(text))):
        if each.name != "torch" and not each.part_of and (each.holds_kernels or not each.is_known):
            yield each


def _owned_frames(text: str) -> list[tuple[Program | None, str]]:
    return [(owner_of(place), code) for place, code in _frames(text) if not _RELAY.search(place)]


def _frames(above: str) -> Iterator[tuple[str, str]]:
    """Each frame's own line and the code that is shown under it, the innermost first."""
    code = ""
    for line in reversed(above.splitlines()):
        if _FRAME.search(line) and not (code and "warning: " in line):  # that of another message
            yield line, code
            code = ""
        else:
            code = f"{line}\n{code}"
    if code.strip():  # a paste that starts inside a frame
        yield "", code[-300:]
