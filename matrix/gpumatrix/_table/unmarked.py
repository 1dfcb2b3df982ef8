"""Tests that ask for no GPU. One that fails or skips before its first launch may still be about the card."""

from __future__ import annotations

import re
from dataclasses import replace

from pytest_gpumatrix._core.records import Record

from .vocabulary import function_of

_OTHER_DEVICE = re.compile(r"\[.*(?<![a-z])(cpu|mps|xpu|hpu|npu)(?![a-z])")


def is_for_another_device(check: str) -> bool:
    return bool(_OTHER_DEVICE.search(check))


def with_early_failures_placed(record: Record) -> Record:
    """Where a test used the card with other parameters, its failure with these is the card's too."""
    used_card = {function_of(check.id): check for check in record.checks if check.seen}
    if not used_card or len(record.run.machine.models) != 1:
        return record
    unmarked = {check.id for check in record.checks if not check.gpu and function_of(check.id) in used_card}
    failed = {result.check for result in record.results if result.outcome not in ("passed", "skipped")}
    early = {check for check in unmarked & failed if not is_for_another_device(check)}
    return replace(
        record,
        checks=[
            replace(check, gpu=True, seen=True, kernels=used_card[function_of(check.id)].kernels)
            if check.id in early
            else check
            for check in record.checks
        ],
        results=[replace(result, card=0) if result.check in early else result for result in record.results],
    )
