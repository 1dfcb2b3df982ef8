"""A card's verdict as a line of text, and as JSON."""

from __future__ import annotations

from typing import Any

from ..._base import one_line
from .attempts import Attempt
from .causes import in_units, sentence


def as_line(attempt: Attempt) -> str:
    verdict, observed, memory = attempt.verdict, attempt.observed, attempt.profile.memory
    headline, emulated = verdict.headline, verdict.emulated
    evidence = f" ({verdict.evidence})" if verdict.evidence else ""
    parts = [f"{attempt.profile.name}: {headline.status}{evidence}.", headline.reason]
    if emulated != headline:
        how = "Simulated" if attempt.profile.simulated else "Emulated"
        parts += [f"{how} as if it had that code: {emulated.status}.", emulated.reason]
    if observed.substituted and emulated.status == "works":
        parts.append(f"The real GPU's code ran in place of the card's in {', '.join(observed.substituted)}.")
    of_the_card = f" of {in_units(memory)}" if memory else ""
    parts.append(f"Peak memory: {in_units(observed.peak_memory)}{of_the_card}.")
    if fix := _fix(attempt):
        parts.append(f"Fix: {fix}")
    return one_line(" ".join(parts))


def as_json(attempt: Attempt) -> dict[str, Any]:
    profile, verdict, observed = attempt.profile, attempt.verdict, attempt.observed
    real = attempt.machine.gpus[0] if attempt.machine else None
    cc = profile.cc or (real.cc if real else None)
    assert cc
    return {
        "gpu": {"name": profile.card or profile.name, "cc": str(cc), "arch": cc.arch},
        "profile": profile.name,
        "status": verdict.headline.status,
        "evidence": verdict.evidence,
        "reason": verdict.headline.reason,
        "emulated_status": verdict.emulated.status,
        "emulated_reason": verdict.emulated.reason,
        "fix": _fix(attempt),
        "clear": verdict.headline.clear,
        "exit_code": attempt.ended.exit_code,
        "launches": observed.launches,
        "peak_memory": observed.peak_memory,
        "memory": profile.memory or (real and real.memory),
        "missing_code": [missing._asdict() for missing in observed.missing_code],
        "stand_ins": observed.substituted,
        "real_gpu": real and real.name,
        "simulated": profile.simulated,
        "made_up_reads": observed.made_up_reads,
    }


def _fix(attempt: Attempt) -> str:
    """The last ends without a full stop of ours, since it may be a command."""
    fixes = [
        fix for fix in dict.fromkeys((attempt.verdict.emulated.fix, attempt.verdict.headline.fix)) if fix
    ]
    return " ".join([*map(sentence, fixes[:-1]), *fixes[-1:]])
