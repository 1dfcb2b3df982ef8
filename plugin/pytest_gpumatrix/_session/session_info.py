"""What a run takes place in: the machine, a profile, the installed packages. Each is found when needed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

import pytest

if TYPE_CHECKING:
    from .._core.hardware import Machine, ProbeResult, Profile
    from .._core.records import Package, RunContext
    from .._emulation import Watch

NO_MANAGED_MEMORY = "GPUMATRIX_NO_MANAGED_MEMORY"


class Preloading(NamedTuple):
    """What came of bringing the preloaded library into this process."""

    probed: ProbeResult | None = None  # kept, so that a run probes once
    watch: Watch | None = None  # where this run started one
    problem: str = ""


PRELOADING: pytest.StashKey[Preloading] = pytest.StashKey()


def asks_for_isolation(option: Any) -> bool:
    return bool(option.gpumatrix_isolate or option.gpumatrix_timeout or option.gpumatrix_emulate is not None)


class SessionInfo:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        option = config.option
        self.isolated = asks_for_isolation(option) and not option.collectonly
        self.recording = option.gpumatrix_record is not None and not option.collectonly
        #: Every test is accounted for, not only the marked ones.
        self.tracks_all_tests = self.isolated or self.recording or option.gpumatrix_require_gpu
        self.uses_xdist = bool(getattr(option, "tx", None)) and option.dist != "no"
        self.search_path = list(sys.path)
        #: Replaced in a worker, so that a run probes once.
        self.probe: Callable[[], ProbeResult] = self._probe
        preloading = config.stash.get(PRELOADING, None)
        self._early_probe = preloading and preloading.probed
        #: Why the tests run without the preloaded library, where they should have it.
        self.unwatched = preloading.problem if preloading else ""
        #: The cards that this process sees, as positions in `machine.gpus`. None where it sees all.
        self.pinned: tuple[int, ...] | None = None
        #: Other workers use the same cards, so times mean nothing.
        self.shares_cards = False
        self.profile = self._find_profile()
        self._packages: dict[str, Package | None] = {}

    @cached_property
    def probed(self) -> ProbeResult:
        return self.probe()

    @property
    def machine(self) -> Machine:
        return self.probed.machine

    @cached_property
    def context(self) -> RunContext:
        from .._core.records import RunContext

        path = self.config.option.gpumatrix_context
        try:
            return RunContext.load(self.path(path)) if path else RunContext()
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise pytest.UsageError(f"{path}: is no context file of gpumatrix: {error}") from None

    @cached_property
    def root(self) -> Path:
        """Where check ids start.

        pytest chooses its root before it knows our options, and so takes the folder in
        `--gpumatrix-record DIR` for a test path. Where nothing anchors its choice, that must not move ids.
        """
        config = self.config
        anchored = config.inipath or config.option.rootdir or (config.rootpath / "setup.py").exists()
        return config.rootpath if anchored else config.invocation_params.dir

    @cached_property
    def watch(self) -> Watch | None:
        """Sees what this process and its children do on the GPU, where the library is preloaded."""
        if "GPUMATRIX_LEDGER" not in os.environ:
            return None
        from .._emulation import Watch

        return Watch.current()

    @cached_property
    def forbids_managed_memory(self) -> bool:
        """Not where this process has proved that such memory never reaches the driver."""
        if NO_MANAGED_MEMORY not in os.environ:
            return False
        from .._emulation import diverts_managed_memory, forbids_managed_memory

        return forbids_managed_memory() and not diverts_managed_memory()

    def path(self, text: str) -> Path:
        return self.config.invocation_params.dir / os.path.expanduser(text)

    def packages(self, names: Iterable[str] = ()) -> dict[str, Package]:
        """Those of the named packages that are installed, or the libraries under test."""
        from .._core.records import LIBRARIES, installed_packages

        wanted = list(names) or [*LIBRARIES, *self.context.packages]
        if missing := [name for name in wanted if name not in self._packages]:
            found = installed_packages(self.search_path, missing, self.context.sources)
            self._packages.update({**dict.fromkeys(missing), **found})
        return {name: package for name in wanted if (package := self._packages[name])}

    def verify_profile(self) -> None:
        """A process that runs tests under a profile proves first that the profile has hold of it."""
        supervises = self.isolated and self.pinned is None
        if self.profile and not supervises and not self.config.option.collectonly:
            from .._emulation import EmulationError, prove_loaded

            try:
                prove_loaded(self.profile)
            except EmulationError as error:
                raise pytest.UsageError(f"gpumatrix: {error}") from None

    def _find_profile(self) -> Profile | None:
        asked, inherited = self.config.option.gpumatrix_emulate, os.environ.get("GPUMATRIX_PROFILE")
        if asked is None and not inherited:
            return None
        from .._emulation import from_variable, parse_profile

        try:
            return parse_profile(asked) if asked is not None else from_variable(inherited or "")
        except ValueError as error:
            raise pytest.UsageError(f"gpumatrix: {error}") from None

    def _probe(self) -> ProbeResult:
        from .._core.hardware import ProbeResult, View, probe

        if self._early_probe and self._early_probe.view == View.current():
            return self._early_probe
        return ProbeResult(probe(), View.current())
