"""Runs beside each test: skips it where its demands are not met, and notes what its reports do not say."""

from __future__ import annotations

import statistics
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pytest

from ... import _api
from ..._core.hardware import View
from ..session_info import SessionInfo
from . import torch_state
from .demands import Demands
from .expectation import Expectation, excuse, judge_pass, symptom_of
from .listing import Entry, check_id
from .observation import observe
from .placement import Placement, as_seen, expectations, place

_UNPINNED = "nothing shows that it ran on this card, not another; use gpu.device or --gpumatrix-isolate"
_MOVED = "the tests changed CUDA_VISIBLE_DEVICES or CUDA_DEVICE_ORDER, so its card is not known"


@dataclass
class _Attempt:
    """One test on one placement."""

    placement: Placement
    expected: list[Expectation]
    remarks: _api.Remarks = field(default_factory=_api.Remarks)
    has_gpu_fixture: bool = False
    allocations: list[int] | None = None  # before the test, where it could stray onto another card model
    moved: bool = False  # its device numbers may have meant other cards
    in_call: bool = False  # reports made meanwhile are subtests'
    all_passed: bool = True


class Observer:
    def __init__(
        self, info: SessionInfo, demands: Mapping[pytest.Item, Demands], entries: Mapping[pytest.Item, Entry]
    ) -> None:
        self._info, self._demands, self._entries = info, demands, entries
        #: Set by an isolated worker, which is told where each test runs.
        self.assigned: Placement | None = None
        self._attempts: dict[pytest.Item, _Attempt] = {}

    def watch(self) -> None:
        _api.running.append(_api.Remarks())
        self._info.config.add_cleanup(_api.running.pop)  # type: ignore[arg-type]

    def expected_of(self, item: pytest.Item, placement: Placement) -> list[Expectation]:
        demands = self._demands.get(item)
        return expectations(demands, self._info, placement) if demands and not placement.skip else []

    def give_gpu(self, item: pytest.Item) -> _api.Gpu:
        attempt = self._attempts.get(item) or self._attempts.setdefault(item, _Attempt(Placement(), []))
        if not attempt.placement.cards:  # asked for at run time, through `getfixturevalue`
            pinned = self._info.pinned
            found = [Placement(pinned[:1])] if pinned else place(Demands(gpu=True), self._info)
            attempt.placement = min(found, key=lambda placement: placement.skip is not None)
            self._enter(attempt)
        attempt.has_gpu_fixture = True
        cards, pinned = attempt.placement.cards, self._info.pinned
        card = as_seen(self._info.machine.gpus[cards[0]], self._info)
        devices = tuple(f"cuda:{pinned.index(position) if pinned else position}" for position in cards)
        return _api.Gpu(card.name, card.cc, card.memory, card.prefetch, devices, bool(self._info.profile))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if entry := self._entries.get(item):
            placement = self.assigned or entry.runs[0]
            attempt = self._attempts[item] = _Attempt(placement, self.expected_of(item, placement))
            _api.running[-1] = attempt.remarks
            self._enter(attempt)

    def _enter(self, attempt: _Attempt) -> None:
        placement = attempt.placement
        if placement.skip:
            pytest.skip(placement.skip.reason)
        if placement.cards and self._info.pinned is None and len(self._info.machine.models) > 1:
            torch_state.make_current(placement.cards[0])
            attempt.allocations = torch_state.allocation_counts(len(self._info.machine.gpus))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        attempt = self._attempts.get(item) or _Attempt(Placement(), [])
        attempt.in_call = True
        attempt.moved |= self._has_moved(attempt.placement)
        yield
        attempt.in_call = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        attempt = self._attempts.get(item)
        if attempt is None:
            return
        observe(report, check=check_id(item, self._info), card=attempt.placement.card)
        attempt.all_passed &= report.passed
        if call.excinfo and (report.failed or hasattr(report, "wasxfail")):
            symptom = symptom_of(call.excinfo.value)
            observe(report, symptom=symptom[:2000])
            excuse(report, attempt.expected, "fails", symptom)
        elif report.skipped:
            self._explain_skip(item, report, attempt)
        elif call.when == "call" and not attempt.in_call and attempt.all_passed and attempt.expected:
            judge_pass(report, attempt.expected)
        if call.when == "teardown":
            self._sum_up(report, self._attempts.pop(item))

    def _explain_skip(self, item: pytest.Item, report: pytest.TestReport, attempt: _Attempt) -> None:
        if skip := attempt.placement.skip:
            report.longrepr = (str(item.path), (item.location[1] or 0) + 1, f"Skipped: {skip.reason}")
            observe(report, cause=skip.cause, lacks=skip.lacks)
        elif attempt.remarks.refusal is not None and not attempt.in_call:
            observe(report, cause="refused", reason=attempt.remarks.refusal)

    def _sum_up(self, report: pytest.TestReport, attempt: _Attempt) -> None:
        remarks, cards, info = attempt.remarks, attempt.placement.cards, self._info
        notes = list(remarks.notes)
        if cards and not attempt.placement.skip:
            first, *others = (info.machine.gpus[position].name for position in cards)
            notes += [f"ran together with {name}" for name in dict.fromkeys(others) if name != first]
            if not remarks.used_gpu and torch_state.never_started_cuda():
                observe(report, cuda_unused=True)
            elif attempt.moved or self._has_moved(attempt.placement):
                observe(report, doubt=_MOVED)
            elif not remarks.used_gpu and self._may_have_strayed(attempt):
                observe(report, doubt=_UNPINNED)
        if notes:
            observe(report, notes=notes)
        if remarks.timings and not info.profile and not info.shares_cards:
            observe(report, timings={name: _figures(times) for name, times in remarks.timings.items()})

    def _has_moved(self, placement: Placement) -> bool:
        if placement.skip or not placement.cards:
            return False
        probed, pinned, view = self._info.probed, self._info.pinned, View.current()
        return not all(
            probed.is_model_of(card, pinned.index(card) if pinned else card, view) for card in placement.cards
        )

    def _may_have_strayed(self, attempt: _Attempt) -> bool:
        """A process that sees several card models must not credit one with another's work."""
        if attempt.allocations is None:
            return False
        gpus = self._info.machine.gpus
        given = {gpus[position].model for position in attempt.placement.cards}
        counts = zip(gpus, attempt.allocations, torch_state.allocation_counts(len(gpus)))
        if used := {card.model for card, before, after in counts if after > before}:
            return not used <= given
        return not attempt.has_gpu_fixture and gpus[0].model not in given


def _figures(times: list[float]) -> list[float]:
    low, median, high = statistics.quantiles(times, n=4, method="inclusive")
    return [round(median, 5), round(high - low, 5), len(times)]
