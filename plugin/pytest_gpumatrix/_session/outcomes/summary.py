"""The lines that the plugin adds to the output of pytest."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..._core.records import Result
from ..marks import Listing
from ..session_info import NO_MANAGED_MEMORY, SessionInfo


class Summary:
    def __init__(self, info: SessionInfo) -> None:
        self._info = info
        self._listing = Listing()
        self._shown: set[str] = set()
        self._lacking: Counter[str] = Counter()
        self._ran_on: Counter[str] = Counter()
        self._remarks: list[str] = []
        self._untested: dict[str, list[str]] = defaultdict(list)  # checks, by reason
        self._cuda_unused = 0

    def begin(self, listing: Listing) -> None:
        self._listing = listing

    def header(self) -> list[str]:
        """The lines not yet shown. The hardware is named as soon as it is known to matter."""
        info, lines = self._info, []
        if info.tracks_all_tests or self._listing.asks_for_gpu:
            machine = info.machine
            parts = [machine.hardware, machine.os]
            parts += [f"driver {machine.driver.version}"] if machine.driver.version else []
            parts += [f"CUDA {machine.driver.cuda}"] if machine.driver.cuda else []
            parts += (
                [f"{'simulating' if info.is_simulated else 'emulating'} {info.profile.name}"]
                if info.profile
                else []
            )
            lines.append(f"gpumatrix: {', '.join(parts)}")
        if info.unwatched and info.forbids_managed_memory and info.machine.gpus:
            lines.append(
                f"gpumatrix: {NO_MANAGED_MEMORY} skips marked tests and cannot stop others: {info.unwatched}"
            )
        elif info.unwatched and info.recording and info.machine.gpus:
            lines.append(
                f"gpumatrix: only kernels that torch is seen to run prove a pass here: {info.unwatched}"
            )
        if markers := [name for name in self._listing.left_alone if name != "gpu"]:
            lines.append(
                f"gpumatrix: the project registers {', '.join(markers)} itself, so the plugin leaves that "
                "alone; the ini option gpumatrix_markers hands a marker over"
            )
        if "gpu" in self._listing.left_alone:
            lines.append(
                "gpumatrix: the project has its own gpu fixture or parameter; the plugin leaves it alone"
            )
        fresh = [line for line in lines if line not in self._shown]
        self._shown.update(fresh)
        return fresh

    def add(self, result: Result, observations: Sequence[Mapping[str, Any]]) -> None:
        facts = {key: value for observation in observations for key, value in observation.items()}
        if facts.get("lacks"):
            self._lacking[result.reason] += 1
        if facts.get("fixed") and result.outcome == "passed":
            self._remarks.append(f"fixed in this build: {result.check} ({result.known_issue})")
        if result.reason in (facts.get("doubt"), facts.get("unproved")) or result.cause == "emulation":
            self._untested[result.reason].append(result.check)
        if result.cuda_unused:
            self._cuda_unused += 1
        elif result.card is not None and result.outcome != "skipped":
            self._ran_on[self._info.machine.gpus[result.card].name] += 1

    def add_spoiled(self, correction: Result) -> None:
        self._untested[correction.reason].append(correction.check)

    @property
    def misses_required_gpu(self) -> bool:
        option = self._info.config.option
        ran_before = any(card for _, card in self._info.context.done)
        has_run = (self._ran_on or ran_before) and not self._info.is_simulated
        return bool(option.gpumatrix_require_gpu and not (has_run or option.collectonly))

    def lines(self) -> Iterator[str]:
        for reason, count in self._lacking.most_common():
            yield f"{count} skipped: {reason}"
        yield from self._remarks
        for reason, (check, *others) in self._untested.items():
            yield f"untested: {check}{f' and {len(others)} more' * bool(others)}: {reason}"
        if self._cuda_unused:
            yield f"{self._cuda_unused} counted for the CPU: given a GPU, but did no work there"
        profile = self._info.profile
        for name, count in self._ran_on.items():
            if profile and profile.simulated:
                yield f"{count} ran as a simulated {profile.name}, where a pass is `clear`, never `works`"
            else:
                yield f"{count} ran on {name}" + (f", emulating {profile.name}" if profile else "")
        if self.misses_required_gpu:
            found = "a simulated card" if self._info.is_simulated else self._info.machine.hardware
            yield f"--gpumatrix-require-gpu: no GPU test ran; found {found}"
        elif self._listing.asks_for_gpu and not self._ran_on and not self._info.config.option.collectonly:
            yield "no GPU was tested"
