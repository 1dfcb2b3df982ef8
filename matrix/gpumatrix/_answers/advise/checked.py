"""The checked stack and its outlook, as text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._compat import Limit, Needs, command_line, hardware_limits
from ..._table import FEATURE_WORDS, CheckedStack, ModelThatFits, Outlook, in_words, settling_command
from .wrapping import wrapped

_TITLES = {"works": "Works", "expected": "Expected to work", "no": "Will not work", "unknown": "Not known"}
_HARDWARE = "The card cannot do"
_ORDER = (_TITLES["works"], _TITLES["expected"], _TITLES["no"], _HARDWARE, _TITLES["unknown"])


def checked_text(checked: CheckedStack, wanted: tuple[str, ...], title: str) -> Iterator[str]:
    yield from (title, *install_text(checked), *(f"  {note}" for note in checked.notes))
    sections: dict[str, dict[Outlook, list[str]]] = {title: {} for title in _ORDER}
    for feature, found in checked.features.items():
        if feature in wanted or not checked.features.keys() & wanted:
            section = sections[_HARDWARE if found.is_hardware_limit else _TITLES[found.outlook]]
            section.setdefault(replace(found, command=""), []).append(feature)
    for heading, alike in sections.items():
        yield from ("", f"{heading}:") if alike else ()
        for found, features in alike.items():
            yield wrapped(f"{in_words(features)}: {_reason(found, heading)}")
    if unknown := [feature for features in sections[_TITLES["unknown"]].values() for feature in features]:
        yield f"  To find out: {settling_command(unknown)}"


def models_text(checked: CheckedStack, os: str) -> Iterator[str]:
    models = checked.largest_models
    if not models:
        return
    yield from ("", "The largest common model that fits:")
    for each in models:
        yield f"  {each.card} {each.gibibytes:g} GB, {FEATURE_WORDS[each.feature]}: {each.words}"
    yield wrapped(how_sizes_are_known(models))
    for each in {each.feature: each for each in models}.values():
        words = ["gpumatrix", "fit", "MODEL", "--gpu", f"{each.card} {each.gibibytes:g}GB", *each.options]
        yield f"  For another model with {FEATURE_WORDS[each.feature]}: {command_line(words, os)}"


def how_sizes_are_known(models: Sequence[ModelThatFits]) -> str:
    settings = dict.fromkeys(f"{FEATURE_WORDS[each.feature]}: {each.settings}." for each in models)
    torches = " and ".join(dict.fromkeys(each.packages["torch"] for each in models))
    return f"Simulated on Linux with torch {torches}, and nothing else on the card. {' '.join(settings)}"


def drawbacks(checked: CheckedStack, needs: Needs) -> list[Limit]:
    """The card's, in the features that the stack may have."""
    possible = {name for name, found in checked.features.items() if found.outlook != "no"}
    limits = (limit for limit in hardware_limits(needs) if not limit.rules_out)
    return [
        replace(limit, features=features)
        for limit in limits
        if (features := tuple(name for name in limit.features if name in possible))
    ]


def install_text(checked: CheckedStack) -> Iterator[str]:
    yield f"  {checked.install}"
    if checked.settings:
        yield f"  Set {' and '.join(checked.settings)} in the environment, as the checks did."


def _reason(found: Outlook, heading: str) -> str:
    """Without the words that the heading has said."""
    why = found.why
    for opening in (f"{heading}. ", f"{heading}: ", "A limit of the card: "):
        why = why.removeprefix(opening)
    return why + (f" Use {found.instead}." if found.instead else "")
