"""What an outlook rests on, in sentences."""

from __future__ import annotations

from collections.abc import Sequence

from ..vocabulary import OS_NAMES
from .experience import CardRuns, Seen
from .features import Feature
from .obstacles import build_fits
from .question import Question


def works(passed: Seen) -> str:
    return f"Works. These builds passed on a real {passed.runs.real_card}."


def expected(passes: Sequence[Seen], question: Question, feature: Feature) -> str:
    every = [each.runs for each in passes]
    places = " and ".join(_where(runs, feature) for runs in every)
    unlike = dict.fromkeys(word for runs in every for word in differences(runs, question, feature))
    os = question.needs.os
    on_os = f" on {OS_NAMES[os]}" if any(runs.os != os for runs in every) else ""
    if all(runs.emulated_card is None and runs.cc == question.card.cc for runs in every):
        with_what = " with these builds" if unlike else " with managed memory"
        unrun = f"not run{on_os or with_what}"
    else:
        unrun = f"not run on a real {question.name}{on_os}"
    unscanned = [name for name, fit in build_fits(question, feature).items() if fit.basis == "build settings"]
    settings = f" Known from build settings, and not scanned: {', '.join(unscanned)}." if unscanned else ""
    ran = ", ".join([places, *unlike])
    return f"Expected to work. These versions passed {ran}; {unrun}.{_pinned(passes)}{settings}"


def provisos(settings: Sequence[str], is_slow: bool) -> str:
    """Sentences to add to those of a pass."""
    needed = f" That was with {' and '.join(settings)}." if settings else ""
    return needed + (" It runs slowly, as the card has no hardware for it." if is_slow else "")


def fault(seen: Seen, question: Question, feature: Feature) -> str:
    how = ", ".join([_where(seen.runs, feature), *differences(seen.runs, question, feature)])
    status = seen.shown.status
    verb = f"is {status}" if status in ("flaky", "unsupported", "uninstallable") else status
    return f"It {verb} with these versions {how}: {seen.shown.reason.rstrip('.')}."


def why_no_pass(own: Sequence[Seen], question: Question, feature: Feature) -> str:
    """A clause. `own` are the results at the card's capability."""
    if question.needs.os == "windows" and feature.unlike_on_windows:
        return f"{feature.unlike_on_windows}, and nobody ran it there"
    if any(each.shown.status == "works" for each in own):
        return "it passed on a larger card, and nothing shows that it fits in this one's memory"
    if tried := next((each for each in own if each.shown.status == "untested"), None):
        return f"a run {_where(tried.runs, feature)} gave no answer ({tried.shown.reason.rstrip('.')})"
    paging = " without prefetch" if feature.goes_by_prefetch and not question.situation.prefetch else ""
    return f"no run of these versions at compute capability {question.card.cc}{paging} has a result for it"


def found_clear(simulated: Sequence[Seen]) -> str:
    clear = next((each.runs for each in simulated if each.shown.status == "clear"), None)
    return (
        f" A simulation of the {clear.emulated_card} was clear: it found no obstacle, and ran no kernel."
        if clear
        else ""
    )


def differences(runs: CardRuns, question: Question, feature: Feature) -> list[str]:
    """Each way, but for the card, in which the run was not this stack on this kind of machine."""
    needs, found = question.needs, []
    if "torch" in feature.rests_on and runs.torch_cuda != question.torch.cuda:
        found.append(f"with torch's CUDA {runs.torch_cuda} build")
    if runs.os != needs.os:
        found.append(f"on {OS_NAMES[runs.os]}")
    if runs.processor != needs.processor:
        found.append(f"with an {runs.processor} processor")
    return found


def _where(runs: CardRuns, feature: Feature) -> str:
    if runs.simulated:
        return f"on a simulated {runs.emulated_card}, with no GPU"
    real = f"on a real {runs.real_card}"
    if runs.emulated_card is None:
        return real
    paging = " without prefetch" if feature.goes_by_prefetch and not runs.prefetch else ""
    if runs.emulated_card == runs.real_card:
        return f"{real} that was made to answer{paging}" if paging else real
    return f"as an emulated {runs.emulated_card}{paging} {real}"


def _pinned(passes: Sequence[Seen]) -> str:
    was_pinned = any(each.shown.pinned_for_managed for each in passes)
    return " Its managed memory was served from pinned host memory." if was_pinned else ""
