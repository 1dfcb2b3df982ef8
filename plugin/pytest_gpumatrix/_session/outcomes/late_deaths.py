"""A worker that dies outside any test, such as after its last one, has put its passes in doubt."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._core.records import Result


class WorkerHistory:
    """As much of one worker's results as its death would change."""

    def __init__(self) -> None:
        self._last: Result | None = None  # of a test that ran
        self._last_passes: dict[str, Result] = {}  # by feature

    def add(self, result: Result, feature: str | None) -> None:
        if result.outcome != "skipped":
            self._last = result
        if result.outcome == "passed" and feature:
            self._last_passes[feature] = result

    def corrections(self, death: Result) -> Iterator[Result]:
        """The last test takes the fault, as it does for the teardown of a session's fixtures.

        Any of the others may be the cause, so none of their features may be said to work.
        """
        last = self._last
        if last and last.outcome == "passed":
            yield _as(last, death)
        reason = f"it passed, but may be the cause of this: {death.reason}"
        doubt = Result("", "skipped", cause="other", reason=reason)
        yield from (_as(result, doubt) for result in self._last_passes.values() if result is not last)


def _as(passed: Result, ending: Result) -> Result:
    return replace(
        ending,
        check=passed.check,
        card=passed.card,
        cuda_unused=passed.cuda_unused,
        seconds=passed.seconds,
        corrects=True,
    )
