"""Whether a change of pins helps a package, and whether it harms another."""

from __future__ import annotations

from collections.abc import Mapping

from pytest_gpumatrix._core.facts import library_of

from ..verdicts import WORST_FIRST, PackageVerdict

Verdicts = Mapping[str, PackageVerdict]


def helps(name: str, before: Verdicts, after: Verdicts) -> bool:
    now = _counterpart(name, after)
    if now is None or now.verdict == "unknown" or harms(before, after):
        return False
    brings_a_fault = any(
        each.is_reported and not (n in before and before[n].is_reported) for n, each in after.items()
    )
    was = before[name]
    is_better = WORST_FIRST.index(now.verdict) > WORST_FIRST.index(was.verdict)
    loads_now = was.cannot_load and not now.cannot_load and now.verdict == "limited"
    return (is_better or loads_now) and not brings_a_fault and (was.cannot_load or not now.cannot_load)


def harms(before: Verdicts, after: Verdicts) -> bool:
    """What the change moves must not be blocked, nor what was blocked only through torch."""
    for name, finding in after.items():
        if finding.cannot_load and name in before and before[name].verdict == "clear":
            return True
        if finding.verdict in ("blocked", "unknown") and not finding.follows_torch:
            was = _counterpart(name, before)
            if was is None or was.follows_torch or was.verdict not in ("blocked", finding.verdict):
                return True
            if finding.verdict == "blocked" and finding.version != was.version:
                return True
    return False


def _counterpart(name: str, findings: Verdicts) -> PackageVerdict | None:
    """Another build of torch brings NVIDIA's libraries under other names."""
    entry = library_of(name)
    return next(filter(None, map(findings.get, (name, *(entry.distributions if entry else ())))), None)
