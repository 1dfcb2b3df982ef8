"""What a watcher adds to the record once its pytest has ended."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

import pytest

from .._core.records import Check, Record, RecordWriter, Result, read_record
from .._emulation import Watch
from .._session import SessionInfo
from .._session.marks import Usage
from .._session.outcomes import ProcessHistory
from .._session.startup import record_failed_start
from .crash_log import describe_exit
from .process import SECONDS_TO_FOLLOW
from .progress import RunningTest
from .relay import Death
from .watcher import Ending

_FROM_OUTSIDE = (-signal.SIGINT, -signal.SIGTERM)


def record_ending(config: pytest.Config, ending: Ending, watch: Watch | None, *, is_main: bool) -> bool:
    """Tells whether there was a fault to add. `is_main` is false where another program called pytest."""
    progress, status = ending.progress, ending.status
    is_orderly = (
        progress.status is not None and status >= 0 and (not is_main or status in (0, progress.status))
    )
    was_stopped = ending.from_outside or status in _FROM_OUTSIDE
    if progress.record is None:
        if not was_stopped and not progress.is_over:  # or else pytest has written what there was to say
            _record_failed_start(config, ending)
            return True
        return False
    if is_orderly and not progress.resting_on and not progress.collector:
        return False
    record = read_record(progress.record)
    if record is None or (was_stopped and progress.status is None):  # the record stays one that was cut off
        return False
    history = ProcessHistory(record.results)
    history.resting_on = progress.resting_on
    writer = RecordWriter.reopen(progress.record)
    if progress.collector and not progress.was_interrupted:
        reason = f"called sys.exit() while collecting {progress.collector}"
        writer.add_checks([Check(progress.collector, collector=True)])
        results = [Result(progress.collector, "crashed", reason=reason, error=reason)]
    elif is_orderly:
        results = list(history.after_other_deaths(_deaths(watch)))
    elif progress.test:
        results = list(_death_in_test(progress.test, status, record, watch, writer))
        results[:0] = history.after_bad_teardown(progress.torn_down, results[0])
    else:
        results = list(history.after_own_death(_death_outside_tests(status, was_stopped=was_stopped)))
    for result in results:
        writer.add_result(result)
    writer.end(status)
    if results:
        print(
            f"\ngpumatrix: {results[-1].check}: {results[-1].reason}\nrecord: {writer.path}", file=sys.stderr
        )
    return any(result.outcome == "crashed" for result in results)


def _record_failed_start(config: pytest.Config, ending: Ending) -> None:
    vars(config.option).update(vars(config.known_args_namespace))
    collector = ending.progress.collector.strip(".")
    moment = "while collecting" if collector else "before the tests were collected"
    report = Death("crashed", describe_exit(ending.status), "", "").collect_report(
        collector or "conftest.py", moment
    )
    for line in record_failed_start(SessionInfo(config), report, ending.status):
        print(line, file=sys.stderr)


def _death_in_test(
    test: RunningTest, status: int, record: Record, watch: Watch | None, writer: RecordWriter
) -> Iterator[Result]:
    cause, card = describe_exit(status), test.card
    usage = Usage.of(watch.read(test.mark)) if watch and test.mark else Usage()
    models = record.run.machine.models
    if card is None and models and (usage.tried_work or test.names_cuda):
        listed = next((check for check in record.checks if check.id == test.check), Check(test.check))
        writer.add_checks([replace(listed, gpu=True, seen=True)])
        card = models[0] if len(models) == 1 else None  # among several models nothing shows which it used
    yield Result(
        test.check, "crashed", card, reason=f"{cause} during the test", error=cause, launches=usage.launches
    )


def _death_outside_tests(status: int, *, was_stopped: bool) -> Result:
    """A signal is a crash. A status alone may be no more than a closed pipe or a plugin's complaint."""
    reason = f"pytest's process {'was' if status < 0 else 'has'} {describe_exit(status)} after its last test"
    if was_stopped or 0 <= status < 0xC0000000:
        return Result("", "skipped", cause="other", reason=f"it passed, but {reason}", no_answer="death")
    return Result("", "crashed", reason=reason, error=describe_exit(status))


def _deaths(watch: Watch | None) -> list[tuple[int, str]]:
    """A process that outlives pytest has no known ending."""
    if watch is None:
        return []
    give_up = time.monotonic() + SECONDS_TO_FOLLOW
    while (seen := watch.read()).still_running and time.monotonic() < give_up:
        time.sleep(0.02)
    return Usage.unfinished(seen)
