"""What the results add up to."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from .cases import AGREES, FALSE_FAILURE, FALSE_PASS, SCORES
from .running import Result


class Target(NamedTuple):
    fewest_scored: int
    least_agreement: float
    never: tuple[str, ...]


OF_EMULATION = Target(40, 0.9, (FALSE_PASS,))
OF_SIMULATION = Target(30, 0.85, (FALSE_PASS, FALSE_FAILURE))


def meets_target(results: list[Result], target: Target = OF_EMULATION) -> bool:
    scores = [result.score for result in _scored(results)]
    enough_agree = scores.count(AGREES) >= target.least_agreement * len(scores)
    return len(scores) >= target.fewest_scored and enough_agree and not set(target.never) & set(scores)


def summary(results: list[Result], target: Target = OF_EMULATION) -> str:
    scored = _scored(results)
    apart = [result for result in results if result.unscored_because]
    lines = [f"{result.score}: {_miss(result)}" for result in scored if result.score != AGREES]
    if apart:
        lines += ["", "Listed apart, and not scored:", *map(_apart, apart)]
    if scored:
        counts = Counter(result.score for result in scored)
        working = sum(result.case.outcome == "works" for result in scored)
        lines += ["", f"{len(scored)} scored verdicts, of which {working} work on the real card:"]
        lines += [f"  {score}: {counts[score]} ({counts[score] / len(scored):.0%})" for score in SCORES]
    never = " or ".join(target.never)
    wanted = (
        f"at least {target.fewest_scored} verdicts, {target.least_agreement:.0%} agreement and no {never}"
    )
    return "\n".join(
        [*lines, f"The target is {wanted}: {'met' if meets_target(results, target) else 'MISSED'}"]
    )


def _scored(results: list[Result]) -> list[Result]:
    return [result for result in results if not result.unscored_because]


def _miss(result: Result) -> str:
    reason = result.answer.get("emulated_reason") or _last_line(result.tried.stderr)
    return f"{result.case.name}: {reason[:200]}"


def _apart(result: Result) -> str:
    if not result.native.passed:
        return f"  {result.case.name}: {result.unscored_because} {_last_line(result.native.stderr)[:200]}"
    statuses = f"status {result.answer.get('status')}, emulated {result.answer.get('emulated_status')}"
    return f"  {result.case.name}: {statuses}. {result.unscored_because}"


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2]
