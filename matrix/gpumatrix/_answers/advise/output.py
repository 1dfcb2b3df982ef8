"""Advice as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from pytest_gpumatrix._core.facts import GpuModel

from ..._compat import Limit
from ..._table import CheckedStack
from .advice import Advice, from_pypi_alone
from .checked import checked_text, install_text
from .wrapping import wrapped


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
    }


def as_text(advice: Advice) -> Iterator[str]:
    needs = advice.needs
    facts = {"": needs.os, "driver ": needs.driver, "Python ": needs.python}
    known = ", ".join(f"{what}{value}" for what, value in facts.items() if value)
    yield f"{' and '.join(map(_card, needs.cards))} on {known}"
    yield ""
    if advice.problem:
        yield f"No {'one ' if advice.split else ''}stack: {advice.problem}."
        for part in advice.split:
            yield ""
            yield from as_text(part)
        return
    checked = advice.checked
    if checked and not needs.environment:
        yield from checked_text(checked, needs.features, "Install the checked stack:")
        if checked.packages == advice.packages:
            return
        yield ""
    yield from _newest_or_nearest(advice)
    if checked and needs.environment:
        yield from ("", "Or, for a new environment, the checked stack:", *install_text(checked))


def _newest_or_nearest(advice: Advice) -> Iterator[str]:
    needs = advice.needs
    after_checked = advice.checked is not None and not needs.environment
    if advice.install:
        title = "The newest stack, which is untried:" if after_checked else "Install, though it is untried:"
        yield "The smallest change to that interpreter:" if needs.environment else title
        yield f"  {advice.install}"
    else:
        yield f"Nothing to change: {', '.join(f'{name} {v}' for name, v in advice.packages.items())}."

    wanted = [limit for limit in advice.limits if limit.rules_out and {*limit.features} & {*needs.features}]
    said = advice.checked if after_checked else None
    rest = [limit for limit in advice.limits if limit not in wanted and not _is_said(limit, said)]
    for title, some in (
        ("Wanted, and will not work", wanted),
        (
            "Will not work either" if after_checked else "Will not work",
            [limit for limit in rest if limit.rules_out],
        ),
        ("Take care", [limit for limit in rest if not limit.rules_out]),
    ):
        yield from _section(title, [wrapped(_limit(limit, len(needs.cards))) for limit in some])
    yield from _section("Notes", [f"  {note}" for note in advice.notes])  # unwrapped: some hold a command
    if other := from_pypi_alone(advice):
        own = [note for note in other.notes if note.startswith("It needs")]
        yield from _section(
            "Or an older torch, from PyPI alone", [f"  {line}" for line in (other.install, *own)]
        )
    yield from _section("Evidence", [wrapped(line) for line in advice.evidence])


def _is_said(limit: Limit, checked: CheckedStack | None) -> bool:
    """A limit of the card holds for any stack, so the checked one's outlook has told it."""
    known = [checked.features.get(feature) for feature in limit.features] if checked else [None]
    return limit.rules_out and all(found and found.is_hardware_limit for found in known)


def _card(card: GpuModel) -> str:
    chip = f"{card.cc.arch} {card.cc}"
    return card.name if card.name.lower() == chip else f"{card.name} ({chip})"


def _limit(limit: Limit, card_count: int) -> str:
    cards = f" on {' and '.join(limit.cards)}" if card_count > 1 else ""
    return f"{', '.join(limit.features)}{cards}: {limit.why}. Use {limit.instead}."


def _section(title: str, lines: Sequence[str]) -> list[str]:
    return ["", f"{title}:", *lines] if lines else []
