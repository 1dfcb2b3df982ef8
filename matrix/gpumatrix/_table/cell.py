"""A cell, and the one function that derives its status and evidence."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pytest_gpumatrix._core.facts import known_issues
from pytest_gpumatrix._core.records import Timing

from .._base import error_message
from .observe import Observation
from .vocabulary import EVIDENCE, STATUSES, Evidence, Status, worst

_NO_KERNEL = re.compile(r"no kernel image is available|cudaErrorNoKernelImageForDevice")
_LINK = re.compile(r"https?://[\w.~:/?#\[\]@!$&()*+,;=%-]+", re.IGNORECASE | re.ASCII)


@dataclass(eq=False, slots=True)
class CardResult:
    """The runs of one cell on one card model, with one kind of evidence."""

    name: str  # the real card, also under a profile
    status: Status
    counts: dict[Status, int]
    observations: Sequence[Observation]  # oldest first

    @property
    def timings(self) -> dict[str, list[Timing]]:
        """By name, one for each run that passed, oldest first. Emulated runs have none."""
        timings: dict[str, list[Timing]] = {}
        for seen in self.observations:
            for name, timing in seen.timings.items() if seen.status == "works" else ():
                timings.setdefault(name, []).append(timing)
        return timings


@dataclass(eq=False, slots=True)
class Finding:
    """What one kind of evidence says about a cell. Its status is never `untested`."""

    evidence: Evidence
    status: Status
    reason: str = ""
    known_issue: str = ""  # its title, or the marker's own words
    link: str = ""  # always http(s)
    cards: Sequence[CardResult] = ()
    example: Observation | None = None  # the newest observation of the worst outcome, with its error


class Facts(NamedTuple):
    """What is known about a cell without running it."""

    applies: bool = True
    inspected: Finding | None = None
    reported: Finding | None = None
    why_not_run: str = ""


class Verdict(NamedTuple):
    """As much of a cell as a roll-up needs."""

    status: Status
    evidence: Evidence | None
    emulated: Status | None


@dataclass(eq=False, slots=True)
class Cell:
    """One check on one target and stack. Checks that fared alike share one object."""

    status: Status
    evidence: Evidence | None  # None for `untested`
    reason: str
    applies: bool = True  # false: left out of roll-ups
    findings: dict[Evidence, Finding] = field(default_factory=dict)  # strongest first
    observations: Sequence[Observation] = ()  # oldest first, the untested ones too

    @property
    def headline(self) -> Finding | None:
        return self.findings[self.evidence] if self.evidence else None

    @property
    def emulated_status(self) -> Status | None:
        return self.findings["emulated"].status if "emulated" in self.findings else None

    @property
    def is_blank(self) -> bool:
        """Nobody tried it, and nothing is known."""
        return not self.findings and not self.observations and self.reason == NEVER_RUN

    @property
    def verdict(self) -> Verdict | None:
        return Verdict(self.status, self.evidence, self.emulated_status) if self.applies else None


NEVER_RUN = "never run"


def derive_cell(observations: Sequence[Observation], facts: Facts) -> Cell:
    """The only place where a cell gets its status and evidence. Observations come oldest first."""
    telling = [seen for seen in observations if seen.status != "untested"]
    if facts.inspected:
        telling = [_blame_missing_kernels(seen, facts.inspected) for seen in telling]
    known = {"inspected": facts.inspected, "reported": facts.reported}
    findings = {}
    for evidence in EVIDENCE:
        if finding := known.get(evidence) or _finding([s for s in telling if s.evidence == evidence]):
            findings[evidence] = finding
    if findings:
        headline = next(iter(findings.values()))
        return Cell(headline.status, headline.evidence, headline.reason, True, findings, observations)
    if not observations:
        return Cell("untested", None, facts.why_not_run or NEVER_RUN, facts.applies)
    # A skip with a reason of its own says more than a run that never got there.
    best = max(reversed(observations), key=lambda seen: (seen.reached or not seen.applies, seen.applies))
    applies = best.applies and (best.reached or facts.applies)
    return Cell("untested", None, best.reason, applies, findings, observations)


def _blame_missing_kernels(seen: Observation, inspected: Finding) -> Observation:
    died = seen.evidence == "measured" and seen.status in ("fails", "crashes")
    if died and _NO_KERNEL.search(error_message(seen.reason, seen.detail)):
        return replace(seen, status="unsupported", reason=inspected.reason)
    return seen


def _finding(observations: Sequence[Observation]) -> Finding | None:
    if not observations:
        return None
    by_card: dict[str, list[Observation]] = {}
    for seen in observations:
        by_card.setdefault(seen.card, []).append(seen)
    cards = [_card_result(name, by_card[name]) for name in sorted(by_card)]
    status = worst(card.status for card in cards)
    card = next(card for card in cards if card.status == status)
    outcome = worst(card.counts)
    example = next(seen for seen in reversed(card.observations) if seen.status == outcome)

    parts = [example.reason]
    if status == "flaky":
        parts.insert(0, "runs disagree: " + count_words(card.counts))
    if any(other.status != status for other in cards):
        parts.insert(0, ", ".join(f"{other.name}: {other.status}" for other in cards))
    title, link = _known_issue(example.known_issue if outcome != "works" else None)
    return Finding(example.evidence, status, "; ".join(filter(None, parts)), title, link, cards, example)


def _card_result(name: str, observations: list[Observation]) -> CardResult:
    statuses = [seen.status for seen in observations]
    if statuses.count(statuses[0]) == len(statuses):
        return CardResult(name, statuses[0], {statuses[0]: len(statuses)}, observations)
    return CardResult(name, "flaky", in_order(Counter(statuses)), observations)


def _known_issue(text: str | None) -> tuple[str, str]:
    if not text:
        return "", ""
    if issue := known_issues().get(text):
        return issue.title, issue.link
    found = _LINK.search(text)
    return text, found[0].rstrip(".,;:)") if found else ""


def in_order(counts: Counter[Status]) -> dict[Status, int]:
    return {status: counts[status] for status in STATUSES if status in counts}


def count_words(counts: dict[Status, int]) -> str:
    return ", ".join(f"{count} {status}" for status, count in counts.items())
