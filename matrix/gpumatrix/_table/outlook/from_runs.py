"""A feature's outlook on a card. The rules are in docs/reference/outlook.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import GpuModel, allowance, shared_memory, sold_sizes

from ..._compat import hardware_limits
from ..vocabulary import FAULTS
from . import words
from .experience import CardRuns, Experience, Seen
from .features import Feature
from .obstacles import build_fits, obstacle
from .question import Outlook, Prospect, Question, least_memory, room_for_a_run

#: No profile stands for a card past Hopper, so such a card leans on a real card from Hopper on.
_HOPPER = Capability(9, 0)
_OTHER_VERSIONS = "another release of the library, or do without the feature"


def outlook_of(experience: Experience, question: Question, feature: Feature) -> Outlook:
    if found := obstacle(question, feature):
        return found
    seen = [
        Seen(runs, runs.features[feature.name])
        for runs in experience
        if feature.name in runs.features and _speaks_for(runs, question, feature)
    ]
    simulated = [each for each in seen if each.runs.simulated and each.runs.cc == question.card.cc]
    seen = [each for each in seen if not each.runs.simulated]
    own = [each for each in seen if each.runs.cc == question.card.cc]
    measured = [each for each in own if _is_measured(each.runs, question, feature)]
    really_paged = [each for each in measured if not each.shown.pinned_for_managed]
    if not _fault(measured, question) and (passed := _best_pass(really_paged, question)):
        return _favourable(
            cast(Prospect, passed.shown.status), words.works(passed), [passed], question, feature
        )
    best = _best_pass(own, question)
    if fault := _fault([*measured, *own, *(() if best else simulated)], question):
        return Outlook("no", words.fault(fault, question, feature), _OTHER_VERSIONS)
    passes = [best] if best else _for_a_newer_card(seen, question)
    if doubt := _doubt(question, feature) or ("" if passes else words.why_no_pass(own, question, feature)):
        why = f"Not known: {doubt}.{words.found_clear(simulated)}"
        return Outlook("unknown", why, command=settling_command([feature.name]))
    return _favourable("expected", words.expected(passes, question, feature), passes, question, feature)


def _favourable(
    prospect: Prospect, why: str, passes: Sequence[Seen], question: Question, feature: Feature
) -> Outlook:
    settings = tuple(dict.fromkeys(setting for each in passes for setting in each.shown.settings))
    is_slow = any(limit.slow and feature.name in limit.features for limit in hardware_limits(question.needs))
    return Outlook(prospect, why + words.provisos(settings, is_slow), is_slow=is_slow, settings=settings)


def settling_command(features: Sequence[str]) -> str:
    """To run on such a card, with the stack installed and its environment active."""
    choice = features[0] if len(features) == 1 else f'"{" or ".join(features)}"'
    return f"gpumatrix check --python python -- -k {choice}"


def had_versions(runs: CardRuns, versions: Mapping[str, str], names: Sequence[str]) -> bool:
    return all(name in versions and runs.versions.get(name) == versions[name] for name in names)


def _speaks_for(runs: CardRuns, question: Question, feature: Feature) -> bool:
    if not had_versions(runs, question.versions, feature.rests_on):
        return False
    if runs.os not in (question.needs.os, "linux"):
        return False
    if runs.os != "windows" and question.needs.os == "windows" and feature.unlike_on_windows:
        return False
    return not feature.goes_by_prefetch or runs.prefetch == bool(question.situation.prefetch)


def _is_measured(runs: CardRuns, question: Question, feature: Feature) -> bool:
    return runs.emulated_card is None and not words.differences(runs, question, feature)


def _fault(seen: Sequence[Seen], question: Question) -> Seen | None:
    faults = (each for each in seen if each.shown.status in (*FAULTS, "unsupported", "uninstallable"))
    return next((each for each in faults if _holds_at_its_size(each, question.card)), None)


def _holds_at_its_size(seen: Seen, card: GpuModel) -> bool:
    """Running out of memory counts only against a card that is no larger."""
    if seen.shown.status == "works":
        return _fits_in_memory(seen, card)
    return not seen.shown.out_of_memory or (least_memory(card) or 0) <= seen.runs.memory


def results_that_hold_at_its_size(experience: Experience, card: GpuModel) -> tuple[bool, ...]:
    """For each result that could speak for the card, whether it does at the card's size."""
    return tuple(
        _holds_at_its_size(Seen(runs, shown), card)
        for runs in experience
        if runs.cc == card.cc or card.cc > _HOPPER
        for shown in runs.features.values()
    )


def _best_pass(seen: Sequence[Seen], question: Question) -> Seen | None:
    def likeness(each: Seen) -> tuple[bool, ...]:
        runs = each.runs
        return (
            runs.emulated_card is None,
            runs.os == question.needs.os,
            not each.shown.settings,
            runs.emulated_card == question.card.name,
            runs.prefetch == question.situation.prefetch,
        )

    passes = (each for each in seen if each.shown.status == "works" and _fits_in_memory(each, question.card))
    return max(passes, key=likeness, default=None)


def _fits_in_memory(seen: Seen, card: GpuModel) -> bool:
    memory, peak = least_memory(card), seen.shown.peak_memory
    if memory is None:
        return False
    if seen.runs.memory <= memory:
        return True
    if peak is None:  # it was not measured, so only the card itself can vouch
        return seen.runs.emulated_card is None and seen.runs.real_card == card.name
    return peak - _allowance_in_peak(seen.runs) <= room_for_a_run(card)


def _allowance_in_peak(runs: CardRuns) -> int:
    """Under a card's profile, a peak already holds what that card's driver and context take."""
    card = runs.emulated_card
    if card is None or card == runs.real_card or not sold_sizes(card):
        return 0
    return sum(allowance(runs.memory, runs.cc, card))


def _for_a_newer_card(seen: Sequence[Seen], question: Question) -> list[Seen]:
    """A pass on a real card shows the newest code paths, and one under a profile the card's limits."""
    cc = question.card.cc
    recent = [each for each in seen if _HOPPER <= each.runs.cc < cc]
    if cc.is_tegra or _fault(recent, question) or not (newest := _best_pass(recent, question)):
        return []
    if _within_shared_memory(newest.runs.cc, cc):
        return [newest]
    limited = [each for each in seen if each.runs.cc < cc and _within_shared_memory(each.runs.cc, cc)]
    for capability in sorted({each.runs.cc for each in limited}, reverse=True):
        if passed := _best_pass([each for each in limited if each.runs.cc == capability], question):
            return [newest, passed]
    return []


def _within_shared_memory(ran: Capability, card: Capability) -> bool:
    used, offered = shared_memory(ran), shared_memory(card)
    return used is not None and offered is not None and used.block <= offered.block


def _doubt(question: Question, feature: Feature) -> str:
    fits = build_fits(question, feature)
    unjudged = next((release for release, fit in fits.items() if fit.runs == "unknown"), None)
    if unjudged:
        return f"nothing tells whether {unjudged} holds code for the card"
    if "torch" in feature.rests_on and not question.torch.pins:
        return "nothing tells which of NVIDIA's libraries this torch brings"
    return ""
