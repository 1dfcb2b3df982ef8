"""The project that a log comes from: the last hint, for an error that names no library.

Texts are in lower case, with `/`.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from .places import INSTALLED, NO_PACKAGE
from .programs import Program, program_of, program_of_word

#: What builds, installs or hosts a project, and the parts of the system.
_TOOL = re.compile(
    r"c?make|ninja|gcc|g\+\+|clang|llvm|msvc|visual-?studio.*|vs\d*|nvcc|cuda.*|nvidia.*|driver|glibc|libstdc.*"
    r"|pip|uv|poetry|setuptools|wheel|(?:ana|mini)?conda\d?|(?:micro)?mamba|miniforge\d?|docker|rustc?|cargo|go"
    r"|node|bazel|vcpkg|ubuntu|debian|centos|windows|linux|wsl\d?|kernel|numpy|py(?:thon)?[\d.]*"
)
#: A builder's or an installer's words for what it works on.
_WORKED_ON = re.compile(
    r"custom build command for `([a-z][\w-]{1,40})|could not compile `([a-z][\w-]{1,40})"
    r"|registry/src/[^/\s]{1,60}/([a-z][\w-]{1,40}?)-\d|/\.julia/packages/(\w{2,40})/"
    r"|/node_modules/(?:@[\w-]{1,40}/)?([a-z][\w.-]{1,40})/"
    r"|(?:pip3?|uv) (?:install|add) (?:-[\w-]{1,30} ){0,4}['\"]?(?!-)([a-z][\w-]{1,40})(?![\w./+-])"
    r"|(?:setup\.py \w{1,12}|building editable|failed building wheel) for ([a-z][\w-]{1,40})"
)
#: The folder of a shell's prompt, in the forms of Windows, Debian and Red Hat.
_PROMPT = re.compile(
    r"(?m)^ ?(?:\([\w .-]{1,40}\) ?)?(?:(?:ps )?((?:[a-z]:/)[\w ./-]{1,200}|[a-z][\w./-]{2,99})>(?= ?[a-z.])"
    r"|[\w.-]{1,40}@[\w.-]{1,60}: ?([~/][\w./-]{1,200}) ?[$#]"
    r"|\[[\w.-]{1,40}@[\w.-]{1,60} ([\w.-]{1,60})\][$#])"
)
_PATH = re.compile(r"(?<![\w./+-])(?:[\w.+~-]{0,80}/){1,30}")
#: These hold the system, a toolkit or an environment, whatever lies below them.
_ELSEWHERE = re.compile(
    r"^/(?:usr(?!/src)|lib|lib64|etc|proc|dev|tmp/tmp\w+)/|^(?:files|x86)|^//|nvidia|toolkit|visual|conda|/\.?v?envs?/"
    r"|/\.(?:cache|local|cargo)/|/lib/python|/appdata/|/tmp/pip-"
)
#: The folders inside a project. The one above the first of them bears its name.
_INSIDE = re.compile(
    r"c?src|sources?|lib|libs|bin|build[\w-]*|include|ops|kernels|cuda|cmake|cmakefiles|third_?party|submodules"
    r"|extensions|models?|modules|\w*utils|tools|scripts|examples|tests?|target"
)
_OF_A_USER = ("home", "users", "user", "people", "u")
_RELEASE = re.compile(r"(?:[-_](?:main|master|dev|latest|v?\d[\w.]{0,20})|\.git)+$")
#: CMake names a project's targets after it.
_CMAKE_TARGET = re.compile(r"cmakefiles/(?!cmtc_)([a-z][a-z\d]{2,40})[\w.-]{0,99}\.dir\b")
#: Rust's loggers put the crate's name before each message.
_CRATE = re.compile(
    r"\n {0,2}(?:warn |debug )?(?!std:|c10:)([a-z]\w{2,40})(?:::[a-z]\w{0,40}){1,9}(?<!error): "
)
_ANYWHERE = ("torch", "triton", "kernels")
_WORD = re.compile(r"[a-z]\w{1,40}(?:[-.][a-z]\w{1,20}){0,3}")


def project_in(text: str, given: Sequence[Program]) -> Program | None:
    """`given` are the packages whose versions the user gave."""
    unknown = [each for each in given if not each.is_known and _may_be_one(each.name)]
    words = text.replace("_", "-")
    names = ("".join(found) for found in _WORKED_ON.findall(text))
    folders = Counter(name for path in _PATH.findall(text) if path[0] in "/~." for name in _project_of(path))
    folders = folders or Counter(name for path in _PATH.findall(text) for name in _project_of(path))
    candidates = (
        *(each for each in unknown if each.name in words),
        *map(_program, filter(_may_be_one, names)),
        *_with_kernels(text),
        *(unknown if len(unknown) == 1 else ()),
        *(_program(name) for name, _ in folders.most_common(1)),
        *(
            _program(name)
            for found in _PROMPT.findall(text)
            for name in _project_of("".join(found) + "/src/")
        ),
        *map(_program, filter(_may_be_one, (*_CMAKE_TARGET.findall(text), *_CRATE.findall(text)))),
    )
    return next((each for each in candidates if not each.part_of), None)


def _project_of(path: str) -> Iterator[str]:
    """At most one name. A user's own folder is never taken for a project."""
    if _ELSEWHERE.search(path) or INSTALLED.search(path):
        return
    parts = [part for part in path.split("/") if part not in ("", ".", "..", "~")]
    for before, name, inside in zip(("", *parts), parts, parts[1:]):
        if _INSIDE.fullmatch(inside) and before not in _OF_A_USER and _may_be_one(name):
            yield _RELEASE.sub("", name)
            return


def _may_be_one(name: str) -> bool:
    is_a_name = re.fullmatch(r"[a-z][\w.-]{2,40}", name)
    return bool(is_a_name) and not any(each.fullmatch(name) for each in (_TOOL, NO_PACKAGE, _INSIDE))


def _program(name: str) -> Program:
    """A fork or a part is named after the whole: `colmap-detector`, `candle-kernels`."""
    return program_of_word(name) or program_of_word(re.split("[-_]", name)[0]) or program_of(name)


def _with_kernels(text: str) -> Iterator[Program]:
    """The known programs with GPU code that the text mentions, the most frequent first."""
    found = Counter(
        program_of_word(word) or program_of_word(re.split("[-.]", word)[0]) for word in _WORD.findall(text)
    )
    return (
        each for each, _ in found.most_common() if each and each.holds_kernels and each.name not in _ANYWHERE
    )
