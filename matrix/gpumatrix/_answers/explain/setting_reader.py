"""Reads the card, OS and versions from nvidia-smi tables, collect_env, pip lists, banners and paths."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from pytest_gpumatrix._core import CAPABILITIES
from pytest_gpumatrix._core.facts import (
    GpuModel,
    distributions_of,
    libraries,
    parse_version,
    reported_driver,
    resolve_gpu,
)

from .phrases import Block
from .setting import Setting

_RELEASE = r"(\d{1,2}\.\d{1,2})"
_CC = r"\W{1,4}(?:sm_)?(\d{1,2})(?:\.|, ?)?(\d)(?!\d)"
_PACKAGES = distributions_of(library for library in libraries().values() if library.gpu_code != "none")
#: As pip, conda, uv, collect_env and folder names give a version. A requirement (`>=`) is no version.
_VERSION = (
    r"(?:(?:\.__version__|`? version|\nversion)?(?:==|-|[:=]? {1,60}v?|[:=])| in \S{1,300} \()"
    r"(\d{1,2}\.\d{1,2}\.\d{1,2}[\w.+]{0,40})"
)
#: `open-clip-torch 2.20.0` is another package, and `requires torch==2.0.1` is not what is installed.
_NOT_INSTALLED = re.compile(
    r"(?:[\w-]|requires |requirement |install |uninstalling |uninstalled |installation: )\Z"
)

#: Each fact's patterns, best first, for the lower-cased log. All start with plain words, which is fast.
_PATTERNS = {
    "cc": (
        rf"gpu has (?:compute )?capability{_CC}",
        rf"device is of cuda capability{_CC}",
        rf"which is of (?:cuda capability|compute capability \(cc\)){_CC}",
        rf"with cuda capability{_CC} is not",
        rf"among gpus detected{_CC}",
        rf"highest compute capability{_CC}",
        rf", compute capability{_CC}",
        rf" compute{_CC}",
        rf"current capability{_CC}",
    ),
    "nvcc": (
        rf"cuda compilation tools, release {_RELEASE}",
        rf"cuda compiler identification is nvidia {_RELEASE}",
        rf"cuda[-/\\]v?{_RELEASE}[/\\]{{1,2}}bin[/\\]{{1,2}}nvcc",
        rf"detected cuda version \({_RELEASE}",
        rf"installed cuda version {_RELEASE}",
        rf"cuda runtime version: {_RELEASE}",
        r"found cudatoolkit: [^\n]{0,200}?version \"" + _RELEASE,
        rf"/usr/local/cuda-{_RELEASE}",
        rf"toolkit[/\\]cuda[/\\]v{_RELEASE}",
    ),
    "cuda": (
        rf"cuda used to build pytorch: {_RELEASE}",
        r"\+cu(\d\d)(\d)\b",
        r"cuda_version=(\d\d)(\d)\b",
        r"detected cuda version (\d\d)(\d)\b",
        r"libbitsandbytes_cuda(\d\d)(\d)",
    ),
    "driver": (
        r"driver version\W{1,30}(\d{3}\.\d{1,3}(?:\.\d{1,3})?)",
        r"nvidia-smi (\d{3}\.\d{1,3}(?:\.\d{1,3})?)",
        r"driver:? (\d{3}\.\d{2,3}(?:\.\d{1,3})?)",
    ),
    "python": (
        r"python(3)\.?(\d\d?)[/\\]{1,2}(?:lib[/\\]{1,2})?(?:site|dist)-packages",
        r"python version\W{1,4}(3)\.(\d\d?)\b",
        r"-cp(3)(\d\d?)-cp3",
    ),
    **{name: (name.replace("-", "[-_]") + _VERSION,) for name in _PACKAGES},
}
_STARTS = {
    pattern: re.split(r"[\\(\[]|.\?", pattern)[0] for patterns in _PATTERNS.values() for pattern in patterns
}
#: WSL comes first, since its logs also hold Linux and Windows paths.
_OS_SIGNS = {
    "wsl": ("microsoft-standard", "/usr/lib/wsl", "wsl2", " wsl", "/mnt/c/users"),
    "windows": (
        "\\site-packages",
        ":\\users\\",
        "os: microsoft windows",
        "platform: windows",
        "os: windows",
        "win_amd64",
        ":\\",
        ".dll",
    ),
    "macos": ("os: macos", "macosx_", "/opt/homebrew/"),
    "linux": (
        "os: ubuntu",
        "platform: linux",
        "os: linux",
        "-linux-gnu",
        "/dist-packages/",
        "/site-packages/",
    ),
}
_MODEL = r"[a-z\d]{0,9}(?:[ -][a-z\d]{1,12}){0,4}"
#: One pattern for each first word is faster than one for all.
_CARDS = (
    *(f"({word}{_MODEL})" for word in ("geforce", "tesla", "quadro", "gtx", "rtx", "titan", "jetson")),
    r"nvidia[ -]((?:[abhlt]|g[bh])\d{1,4}[a-z]?\b)",
    r"gpu(?: ?\d)?: {1,30}([abhklmptv]\d{1,4}[a-z]?\b)",
)
_MOST_CARD_TRIES = 24


@lru_cache(maxsize=256)
def _card_in(words: str) -> GpuModel | None:
    """The card whose name these words start with."""
    parts = re.split(r"[ -]+", words)
    for length in range(len(parts), 0, -1):
        name = " ".join(parts[:length])
        if re.search(r"\d|titan|orin|xavier|nano|thor", name):
            with suppress(ValueError):
                return resolve_gpu(name)
    return None


class SettingReader:
    """Takes a log block by block."""

    def __init__(self) -> None:
        self._found: dict[str, str] = {}  # by pattern
        self._oses: set[str] = set()
        self._card_names: list[str] = []

    def read(self, block: Block) -> None:
        for pattern, start in _STARTS.items():
            if pattern not in self._found and block.may_hold(start):
                # A capability stands in a sentence, which a terminal may have wrapped.
                for joint in (" ", "") if pattern in _PATTERNS["cc"] else ("\n",):
                    self._read_pattern(pattern, block.lowered.replace("\n", joint))
        self._oses.update(os for os, signs in _OS_SIGNS.items() if any(map(block.holds, signs)))
        if room := _MOST_CARD_TRIES - len(self._card_names):
            new = (name for name in _card_names(block.lowered) if name not in self._card_names)
            self._card_names += islice(new, room)

    def _read_pattern(self, pattern: str, lowered: str) -> None:
        for found in islice(re.finditer(pattern, lowered), 50):
            before = lowered[max(0, found.start() - 20) : found.start()].removesuffix("py")
            if not pattern.endswith(_VERSION) or not _NOT_INSTALLED.search(before):
                self._found[pattern] = ".".join(found.groups()).rstrip(".")
                return

    def _best(self, fact: str) -> str | None:
        return next((self._found[pattern] for pattern in _PATTERNS[fact] if pattern in self._found), None)

    def setting(self) -> Setting:
        cards = [card for card in map(_card_in, self._card_names) if card]
        stated = next((cc for cc in CAPABILITIES if str(cc) == self._best("cc")), None)
        # Of several cards, the oldest is the one that a floor stops.
        cc = stated or min((card.cc for card in cards), default=None)
        return Setting(
            cc,
            next((card.name for card in cards if card.cc == cc), ""),
            next((os for os in _OS_SIGNS if os in self._oses), None),
            parse_version(self._best("cuda") or ""),
            parse_version(self._best("nvcc") or ""),
            reported_driver(self._best("driver")),
            {name: version for name in _PACKAGES if (version := self._best(name)) and parse_version(version)},
            self._best("python"),
        )


def _card_names(lowered: str) -> Iterator[str]:
    for pattern in _CARDS:
        yield from dict.fromkeys(re.findall(pattern, lowered))
