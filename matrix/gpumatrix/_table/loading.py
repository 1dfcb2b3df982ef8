"""Finds record files and reads each run once."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pytest_gpumatrix._core.records import Record, RecordError, is_in_future, read_record

from .._base import UserError
from .observe import ObservedRun, observe

RECORD_LIMIT = 50_000
RESULT_LIMIT = 10_000_000
# Issue trackers take only some kinds of attachment, so people add an ending to the name.
_ENDINGS = (".jsonl", ".jsonl.txt", ".jsonl.log")


def record_files(places: Iterable[Path]) -> list[Path]:
    """A file stands for itself, and a folder for the records at any depth in it."""
    files: set[Path] = set()
    for place in places:
        if not os.path.exists(place):
            raise UserError(f"{place}: no such file or folder")
        files.update(_records_under(place) if place.is_dir() else [place])
        if len(files) > RECORD_LIMIT:
            raise UserError(f"{place}: one table takes at most {RECORD_LIMIT:,} records")
    return sorted(files)


def load_runs(files: Iterable[Path], warn: Callable[[str], None]) -> list[ObservedRun]:
    """Of several copies of one run, the longest counts. Every file that is refused is named."""
    runs: dict[str, tuple[Path, ObservedRun]] = {}
    problems, results = [], 0
    for path in files:
        try:
            record = read_record(path)
            if record is None:
                warn(f"{path}: was cut off inside its first line, and holds nothing")
                continue
            if record.run.id in runs and not _extends(path, record, runs[record.run.id][0]):
                continue
        except RecordError as error:
            problems.append(str(error))
            continue
        if is_in_future(record.run):
            warn(
                f"{path}: is dated in the future ({record.run.started[:19]}Z), so it counts as the oldest. "
                "Set the clock of the machine that wrote it"
            )
        runs[record.run.id] = (path, observe(record))
        results += max(len(record.results), len(record.checks))
        if results > RESULT_LIMIT:
            raise UserError(f"{path}: one table takes at most {RESULT_LIMIT:,} results")
    if problems:
        raise UserError("\n".join(problems))
    return [run for _, run in runs.values()]


def _records_under(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename}: cannot be read: {error.strerror}")

    for folder, _, names in os.walk(top, onerror=refuse):
        for name in names:
            # macOS leaves a `._name` beside each file that it copies to a foreign disk.
            if name.lower().endswith(_ENDINGS) and not name.startswith("._"):
                yield Path(folder, name)


def _extends(path: Path, record: Record, earlier_path: Path) -> bool:
    earlier = read_record(earlier_path)
    if earlier is None or _starts_with(record, earlier):
        return True
    if _starts_with(earlier, record):
        return False
    raise RecordError(f"{path}: has the run id of {earlier_path} and other content; keep the true one")


def _starts_with(whole: Record, part: Record) -> bool:
    return (
        whole.run == part.run
        and whole.checks[: len(part.checks)] == part.checks
        and len(whole.results) >= len(part.results)
        and all(
            ours == theirs or ours.corrects for ours, theirs in zip(whole.results, part.results, strict=False)
        )
        and whole.compiles[: len(part.compiles)] == part.compiles
        and part.setback in (None, whole.setback)
        and part.end in (None, whole.end)
    )
