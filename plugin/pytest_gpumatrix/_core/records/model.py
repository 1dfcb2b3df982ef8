"""The lines of a run record. They hold observations; statuses are derived from them elsewhere."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from typing import Literal

from ..hardware import Machine, Profile

FORMAT = 1

Outcome = Literal["passed", "failed", "crashed", "hung", "skipped"]

#: Why a check was skipped.
#: floor: the card lies below the check's `cc=` or `features=`.
#: refused: the check called `unsupported()`.
#: inapplicable: it is for another architecture, OS, kind of prefetch or number of cards.
#: no-gpu: it needs a GPU, and the machine has none that works.
#: emulation: a profile cannot answer it.
#: deselected: collected, then left out by `-k`, `-m` or the like.
#: other: any other skip.
SkipCause = Literal["floor", "refused", "inapplicable", "no-gpu", "emulation", "deselected", "other"]


@dataclass(frozen=True)
class Package:
    version: str
    cuda: str | None = None  # the CUDA release of a torch build, or "cpu"
    source: str | None = None  # git:<commit> or path:<content hash>, for what no index served


@dataclass(frozen=True)
class Stack:
    name: str
    python: str  # major.minor
    packages: dict[str, Package]  # the libraries under test, by canonical name

    @property
    def identity(self) -> str:
        builds = sorted((name, p.version, p.cuda, p.source) for name, p in self.packages.items())
        return hashlib.sha256(json.dumps([self.python, builds]).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Suite:
    name: str  # "gpumatrix" for the built-in suite
    version: str  # a hash of its source


@dataclass(frozen=True)
class Kernels:
    """What a scan of one installed package found."""

    library: str  # the file name of its main library
    runs: dict[str, str]  # capability -> native, jit, partly or no


@dataclass(frozen=True)
class Run:
    """The first line: `"type": "run"`."""

    id: str  # random; the same record given twice has the same id
    started: str  # UTC, ISO 8601 with microseconds, so that text order is time order
    tool: str  # the version of gpumatrix
    machine: Machine  # always the real hardware, also under a profile
    stack: Stack
    suite: Suite
    profile: Profile | None = None
    kernels: dict[str, Kernels] = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True)
class Check:
    """An entry of a `"type": "checks"` line. A record may have several such lines."""

    id: str
    feature: str | None = None
    gpu: bool = False  # it asks for a GPU
    kernels: tuple[str, ...] = ()  # the packages whose GPU code it needs
    #: Its markers' conditions, each as the keyword arguments that `Condition.parse` takes.
    needs: tuple[dict[str, object], ...] = ()


@dataclass(frozen=True)
class Timing:
    median_ms: float
    spread_ms: float  # the interquartile range
    samples: int


@dataclass
class Result:
    """A `"type": "result"` line: one check on one card model, or on the CPU."""

    check: str
    outcome: Outcome  # passed only if set-up, call, every subtest and teardown passed
    card: int | None = None  # a position in `machine.gpus`; None where it asked for no GPU, or got none
    cuda_unused: bool = False  # it had a card, loaded torch and never initialised CUDA: it counts for cpu
    cause: SkipCause | None = None
    reason: str = ""  # one line
    detail: str = ""  # the traceback, or the last native output and the Python stack
    seconds: float = 0.0
    #: The id (in known_issues.json), link or text of the expected failure that this is. On a pass, of the
    #: one that was expected and did not come.
    known_issue: str | None = None
    notes: tuple[str, ...] = ()
    timings: dict[str, Timing] = field(default_factory=dict)


@dataclass(frozen=True)
class Setback:
    """A `"type": "setback"` line: the runner could not get the stack as far as its checks."""

    blame: Literal["stack", "machine"]  # the versions do not resolve or import; or no network, a full disk
    reason: str
    detail: str = ""


@dataclass(frozen=True)
class Compile:
    """A `"type": "compile"` line: whether one compiler builds for one capability. It fills no GPU cell."""

    toolkit: str
    compiler: str  # nvcc, ptxas or nvrtc
    cc: str
    accepted: bool
    message: str = ""


@dataclass(frozen=True)
class End:
    """The last line, `"type": "end"`. A record without it was cut off."""

    exit_status: int


@dataclass
class Record:
    """A whole record, as read from a file."""

    run: Run
    checks: list[Check] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    compiles: list[Compile] = field(default_factory=list)
    setback: Setback | None = None
    end: End | None = None
