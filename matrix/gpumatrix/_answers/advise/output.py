"""Advice as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from pytest_gpumatrix._core.facts import GpuModel

from ..._compat import Limit, Needs, hardware_limits
from ..._table import CheckedStack, in_words
from .advice import Advice, dropped_by_driver, from_pypi_alone
from .checked import checked_text, drawbacks, install_text, models_text
from .wrapping import wrapped

_UNTRIED = "Install, though it is untried:"


def as_json(advice: Advice) -> dict[str, Any]:
    needs = advice.needs
    gpus = [{"name": card.name, "cc": str(card.cc), "arch": card.cc.arch} for card in needs.cards]
    other = from_pypi_alone(advice)
    return {
        "gpu": gpus[0],
        "gpus": gpus,
        "os": needs.os,
        "packages": advice.packages,
        "changes": advice.changes,
        "cuda": advice.cuda,
        "install": advice.install,
        "indexes": advice.indexes,
        "pypi_alone": {"packages": other.packages, "install": other.install, "notes": other.notes}
        if other
        else None,
        "problem": advice.problem or None,
        "split": [as_json(part) for part in advice.split],
        "will_not_work": [asdict(limit) for limit in advice.limits if limit.rules_out],
        "caveats": [asdict(limit) for limit in advice.limits if not limit.rules_out],
        "evidence": advice.evidence,
        "notes": advice.notes,
        "checked": advice.checked and asdict(advice.checked),
        "older_drivers": list(map(asdict, advice.older_drivers)),
    }


def as_text(advice: Advice) -> Iterator[str]:
    needs = advice.needs
    facts = {"": needs.os, "driver ": needs.driver, "Python ": needs.python}
    known = ", ".join(f"{what}{value}" for what, value in facts.items() if value)
    together = " in one machine," if len(needs.cards) > 1 else ""
    yield f"{' and '.join(map(_card, needs.cards))}{together} on {known}"
    yield ""
    if advice.problem:
        yield f"No {'one ' if advice.split else ''}stack: {advice.problem}."
        for part in advice.split:
            yield ""
            yield from as_text(part)
    elif advice.checked and not needs.environment:
        yield from _checked_first(advice, advice.checked)
    else:
        title = "The smallest change to that interpreter:" if needs.environment else _UNTRIED
        yield from _newest_or_nearest(advice, title)
        if advice.checked:
            yield from ("", "Or, for a new environment, the checked stack:", *install_text(advice.checked))


def each_in_brief(each: Sequence[Advice]) -> Iterator[str]:
    """What precedes the answer for one machine, since the cards may be alternatives."""
    yield "For each card on its own (--each gives these answers in full):"
    for advice in each:
        checked = None if advice.needs.environment else advice.checked
        yield f"  {_card(advice.needs.cards[0])}{_standing(advice, checked)}"
        if line := checked.install if checked else advice.install:
            yield f"    {line}"
    yield ""


def _standing(advice: Advice, checked: CheckedStack | None) -> str:
    if advice.problem:
        return f" has no stack: {advice.problem}."
    if not (checked or advice.install):
        return " needs no change."
    floor = advice.needs.driver_floor(checked.cuda if checked else advice.cuda)
    return f", {'checked' if checked else 'untried'}{f', with {floor}' if floor else ''}:"


def _checked_first(advice: Advice, checked: CheckedStack) -> Iterator[str]:
    needs = advice.needs
    of_the_card = hardware_limits(needs)
    of_the_driver = list(dropped_by_driver(needs))
    yield from (f"Warning: {limit.why} to {limit.instead}.\n" for limit in of_the_driver)
    yield from checked_text(checked, needs.features, "Install the checked stack:")
    yield from _wanted(advice, of_the_card)
    yield from models_text(checked, needs.os)
    units = [limit for limit in of_the_card if limit.rules_out and limit.features[0] not in checked.features]
    yield from _limits("The card also lacks", units, needs)
    yield from _limits("Take care", drawbacks(checked, needs), needs)
    yield from _older_drivers(advice)
    if checked.packages != advice.packages:
        yield ""
        own = tuple(limit for limit in advice.limits if limit not in (*of_the_card, *of_the_driver))
        rest = replace(advice, limits=own, older_drivers=())
        yield from _newest_or_nearest(rest, "The newest stack, which is untried:", " with the newest stack")


def _newest_or_nearest(advice: Advice, title: str, where: str = "") -> Iterator[str]:
    needs = advice.needs
    if advice.install:
        yield from (title, f"  {advice.install}")
    else:
        yield f"Nothing to change: {', '.join(f'{name} {v}' for name, v in advice.packages.items())}."
    yield from _wanted(advice, advice.limits, where)
    rest = [limit for limit in advice.limits if not _is_wanted(limit, needs)]
    yield from _limits(f"Will not work{where}", [limit for limit in rest if limit.rules_out], needs)
    yield from _limits("Take care", [limit for limit in rest if not limit.rules_out], needs)
    yield from _section("Notes", [f"  {note}" for note in advice.notes])  # unwrapped: some hold a command
    if other := from_pypi_alone(advice):
        own = [note for note in other.notes if note.startswith("It needs")]
        yield from _section(
            "Or an older torch, from PyPI alone", [f"  {line}" for line in (other.install, *own)]
        )
    yield from _older_drivers(advice)
    yield from _section("Evidence", [wrapped(line) for line in advice.evidence])


def _older_drivers(advice: Advice) -> Iterator[str]:
    for older in advice.older_drivers:
        what = "the checked stack" if older.is_checked else "this untried one"
        title = f"If you must keep an older driver, from {older.driver} on, install {what}"
        yield from _section(title, [f"  {line}" for line in (older.install, *older.notes)])


def _is_wanted(limit: Limit, needs: Needs) -> bool:
    return limit.rules_out and bool({*limit.features} & {*needs.features})


def _wanted(advice: Advice, limits: Sequence[Limit], where: str = "") -> list[str]:
    """By the names with which they were asked for."""
    needs = advice.needs
    lines = [
        _limit(", ".join(name for name in limit.features if name in needs.features), limit, needs)
        for limit in limits
        if _is_wanted(limit, needs)
    ]
    return _section(f"Wanted, and will not work{where}", lines)


def _limits(title: str, limits: Sequence[Limit], needs: Needs) -> list[str]:
    return _section(title, [_limit(in_words(limit.features), limit, needs) for limit in limits])


def _card(card: GpuModel) -> str:
    chip = f"{card.cc.arch} {card.cc}"
    return card.name if card.name.lower() == chip else f"{card.name} ({chip})"


def _limit(features: str, limit: Limit, needs: Needs) -> str:
    cards = f" on {' and '.join(limit.cards)}" if len(needs.cards) > 1 else ""
    return wrapped(f"{features}{cards}: {limit.why}. Use {limit.instead}.")


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", f"{title}:", *lines] if lines else []
