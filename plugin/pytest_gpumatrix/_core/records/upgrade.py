"""Brings a record of an earlier release into today's terms, so that no other code need know of them."""

from __future__ import annotations

import re
from dataclasses import replace

from .model import NoAnswer, Record, Result
from .placeholders import file_of, holds, is_placeholder

#: What earlier releases said in words, and today's says in a field.
_NO_ANSWERS: dict[NoAnswer, re.Pattern[str]] = {
    "set-up": re.compile(r"set-up error"),
    "stopped": re.compile(r".*(worker was ended from outside|job passed its memory limit)"),
    "death": re.compile(r"it passed, but may be the cause|.*\bworker\b"),
}
_NOT_SELECTED = ("ran on another card of this machine", "only its fixtures were run")
_PINNED = "its managed memory was served from pinned host memory"
_NOT_IMPORTED = re.compile(r"(\w+) does not import")
#: As pytest shows a chain of exceptions.
_HANDLED = "During handling of the above exception, another exception occurred:"
_CAUSED = "The above exception was the direct cause of the following exception:"
_RAISED = re.compile(r"^E {2,}(.*)", re.MULTILINE)


def upgrade(record: Record) -> None:
    if record.run.suite.method:
        return
    if not record.run.suite.files:
        _version_its_files(record)
    for result in record.results:
        _upgrade_result(result)
    if record.setback and (found := _NOT_IMPORTED.match(record.setback.reason)):
        record.setback = replace(record.setback, module=found[1])
    record.checks = [c if "::" in c.id or c.collector else replace(c, collector=True) for c in record.checks]


def _upgrade_result(result: Result) -> None:
    if result.outcome == "passed":
        # Where launches were not counted, the record holds nothing against the pass.
        result.confirmed |= result.card is not None and result.launches is None
    elif result.outcome == "failed":
        result.error = result.error or _error_in(result.detail)
    elif result.cause == "other":
        if result.reason.startswith(_NOT_SELECTED):
            result.cause = "deselected"
        said = (kind for kind, words in _NO_ANSWERS.items() if words.match(result.reason))
        result.no_answer = next(said, result.no_answer)
    result.pinned_memory |= _PINNED in result.notes


def _error_in(traceback: str) -> str:
    """The last exception and then its causes, as `Result.error` holds them."""
    chain = traceback.rpartition(_HANDLED)[2].split(_CAUSED)
    return "\n".join(line for link in reversed(chain) for line in _RAISED.findall(link))


def _version_its_files(record: Record) -> None:
    """The first release hashed only the whole suite, and listed a placeholder for what it did not collect."""
    run, collectors = (
        record.run,
        {check.id for check in record.checks if check.collector or "::" not in check.id},
    )
    uncollected: dict[str, tuple[str, ...]] = {}
    for check in record.checks:
        if is_placeholder(check.id) and check.feature:
            uncollected[file_of(check.id)] = (*uncollected.get(file_of(check.id), ()), check.feature)
    files = sorted(
        {file_of(listed) for listed in (*(c.id for c in record.checks), *(r.check for r in record.results))}
    )
    whole = (
        file for file in files if not any(holds(file_of(part), file) for part in (*collectors, *uncollected))
    )
    # That hash depended on which tests were chosen, so another one shows no edit.
    suite = replace(run.suite, files=dict.fromkeys(files, run.suite.version), method=run.suite.version)
    record.run = replace(run, suite=suite, collected=tuple(whole), uncollected=uncollected)
    record.checks = [check for check in record.checks if not is_placeholder(check.id)]
    record.results = [result for result in record.results if not is_placeholder(result.check)]
