"""Whose file a path is, and whose build a compiler works for. Texts are in lower case, with `/`."""

from __future__ import annotations

import re
from itertools import chain

from .programs import Program, program_of, program_of_word, signed_in

INSTALLED = re.compile(r"(?:site|dist)-packages/(?:nvidia/)?(\w{1,60})([/.-])")
#: A checkout shows its package by a folder of compiled code or kernels, or by a folder of its own name.
_CHECKOUT = re.compile(
    r"/([a-z][\w-]{2,40})/\1/"
    r"|/([a-z][\w-]{2,40}?)(?:-(?:main|master|v?\d[\w.]{0,20}))?/(?:csrc/|ops/|kernels/|src/\S{0,80}\.(?:cu|h))"
)
#: Where ComfyUI and the Stable Diffusion web UIs keep their add-ons.
_ADD_ON = re.compile(r"(?:\bcustom_nodes|webui[\w-]{0,20}/extensions)/([a-z][\w.-]{2,60})/")
#: The loader names the program that needs a version. A library's file name seldom tells its package.
_REQUIRED_BY = re.compile(r"\(required by (?:\S{0,200}/)?([a-z][\w-]{2,40})\)")
#: Triton hands ptxas a file from Python's `tempfile`; nvcc and XLA name theirs otherwise.
_PTX_OF_TRITON = re.compile(r"ptxas .{0,200}/tmp(?!xft_)\w{8}\.ptx\b")
#: The folders in which pip, uv and setuptools build a package, and their words for it.
_BUILT = re.compile(
    r"/pip-(?:install|wheel)-\w{1,12}/([a-z][\w-]{1,60}?)(?:_[\da-f]{32})?/|/sdists-v\d{1,3}/pypi/([\w-]{1,60})/"
    r"|(?:building wheel for|failed to build|trying to install package\.\W{1,9}) ?`?([a-z][\w-]{1,60})"
    r"|writing (?:\S{1,200}/)?([a-z]\w{1,60})\.egg-info"
)
NO_PACKAGE = re.compile(
    r"src|lib|aten|c10|home|te?mp\w*|pip-.*|work\w*|root|main|build|release|debug|projects?|apps?|layers|models?"
    r"|native|python|users?|usr|opt|mnt|var|local|data\w*|content|code|git(?:hub)?|repos?|software|scratch"
    r"|desktop|downloads|documents|backend|server|common|core|utils?|modules?"
)
#: torch's builder and headers, and the folders that a compiler is told to search, work for another package.
SERVES_A_BUILD = re.compile(
    r"/torch/(?:utils/cpp_extension|include/\S{1,200})|(?<!\S)-(?:[il]|isystem )\S{0,9}/\S{1,300}"
)
_OF_A_COMPILER = re.compile(
    r"(?:nvcc|ptxas) (?:fatal|error)|\.(?:h|hpp|cuh?|cc?|cpp)[:(][\d:,]{1,12}\)?:? (?:fatal )?error"
)
_COMPILED = re.compile(r"(?<![^\s\"'])[^\s\"']{1,300}\.(?:cu|cpp|cc?)\b")


def compiled_for(line: str, around: str) -> Program | None:
    """A compiler's error belongs to the source that it compiles, in whoever's header it shows."""
    if not _OF_A_COMPILER.search(line):
        return None
    sources = _COMPILED.findall(SERVES_A_BUILD.sub("", f"{line}\n{around}"))
    generated = (program_of(name) for source in sources for name in signed_in(source))
    return next(filter(None, (*map(owner_of, sources), *generated)), None)


def owner_of(place: str) -> Program | None:
    known = filter(None, map(program_of_word, place.split("/")[:-1]))
    add_on = map(program_of, _ADD_ON.findall(place))
    return installed_in(place) or built_in(place) or next(chain(known, add_on), None) or checkout_in(place)


def served_in(line: str) -> Program | None:
    """The program for which the loader or ptxas failed."""
    name = "triton" if _PTX_OF_TRITON.search(line) else next(iter(_REQUIRED_BY.findall(line)), "")
    return program_of(name) if name else None


def installed_in(text: str) -> Program | None:
    installed = INSTALLED.findall(text)
    return program_of(installed[-1][0]) if installed else None


def packages_in(text: str) -> set[str]:
    """Those that are installed or being built, by their folders. A loose binary may have any name."""
    installed = [module for module, then in INSTALLED.findall(text) if then != "."]
    return {program_of(name).name for name in (*installed, *map("".join, _BUILT.findall(text)))}


def built_in(text: str) -> Program | None:
    names = ("".join(found) for found in _BUILT.findall(text))
    return next((program_of(name) for name in names if name not in ("installable", "wheel", "wheels")), None)


def checkout_in(text: str) -> Program | None:
    names = ("".join(found) for found in _CHECKOUT.findall(text))
    return next((program_of(name) for name in names if not NO_PACKAGE.fullmatch(name)), None)
