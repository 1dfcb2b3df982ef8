"""What the built-in suite's runs showed, feature by feature: all that an outlook rests on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import resolve_gpu
from pytest_gpumatrix._core.records import BUILT_IN_SUITE, HUB_KERNELS_OFF, Run

from ..build import Table
from ..cell import CardResult, Cell
from ..columns import Column
from ..observation import Source, places
from ..rollup import roll_up
from ..vocabulary import FAULTS, PASSES, Status
from .features import FEATURES, TOOLKIT

_REASON_LIMIT = 200
#: The variable that each of these notes of a check stands for.
_SETTINGS = {HUB_KERNELS_OFF: "USE_HUB_KERNELS=0"}


class Shown(NamedTuple):
    """One feature on one card. It is `untested` only where a check was tried and gave no answer."""

    status: Status
    reason: str = ""
    peak_memory: int | None = None  # bytes, at most
    out_of_memory: bool = False
    pinned_for_managed: bool = False  # the machine forbade managed memory
    settings: tuple[str, ...] = ()  # the variables that a pass was got with, as NAME=VALUE


@dataclass(frozen=True)
class CardRuns:
    """The runs of one stack on one card model, real or emulated."""

    versions: Mapping[str, str]  # only releases from an index; and the toolkit
    torch_cuda: str | None
    cc: Capability
    os: str
    processor: str
    prefetch: bool
    memory: int
    real_card: str
    emulated_card: str | None  # None where the real card ran as itself
    features: Mapping[str, Shown]
    simulated: bool = False  # no GPU ran, and `real_card` is the simulated one


class Seen(NamedTuple):
    """One feature's result, with where it was got."""

    runs: CardRuns
    shown: Shown


Experience = tuple[CardRuns, ...]


def experience_of(table: Table) -> Experience:
    columns = (*table.columns.values(), *table.replaced)
    return tuple(runs for column in columns if column.runs for runs in _of_column(column, table))


def _of_column(column: Column, table: Table) -> Iterator[CardRuns]:
    cc = column.target.cc
    if cc is None or any(run.suite.name != BUILT_IN_SUITE for run in column.runs):
        return
    yield from _failed_imports(column, cc)
    cells: dict[str, list[Cell]] = {}
    for check, cell in column.cells.items():
        if cell.applies and table.feature(check) in FEATURES:
            cells.setdefault(table.feature(check), []).append(cell)
    newest = {
        seen.source: seen.run
        for cell in column.cells.values()
        for card in _cards(cell).values()
        for seen in card.observations[-1:]
        if seen.run.stack.identity == column.stack.identity
    }
    for source, run in sorted(newest.items()):
        shown = {feature: _shown(own, source) for feature, own in sorted(cells.items())}
        yield _card_runs(run, cc, source, {feature: each for feature, each in shown.items() if each})


def _failed_imports(column: Column, cc: Capability) -> Iterator[CardRuns]:
    """No feature that rests on a library can work where that library did not import beside the card."""
    for run, setback in column.failed_imports:
        shown = Shown("uninstallable", setback.reason[:_REASON_LIMIT])
        modules = {name: map(_module_of, feature.rests_on) for name, feature in FEATURES.items()}
        features = {name: shown for name, own in modules.items() if setback.module in own}
        for target, source in places(run):
            if target == column.target and features:
                yield _card_runs(run, cc, source, features)


def _module_of(library: str) -> str:
    return library.removesuffix("-python").replace("-", "_")


def _cards(cell: Cell) -> dict[Source, CardResult]:
    return {card.observations[0].source: card for found in cell.findings.values() for card in found.cards}


def _shown(cells: list[Cell], source: Source) -> Shown | None:
    own = [cell.on(source) for cell in cells]
    roll = roll_up(own)
    status = roll.status if roll else "untested"
    cards = [card for cell in own if cell.status == status for card in _cards(cell).values()]
    if status in FAULTS or status == "unsupported":
        return Shown(status, cards[0].reason[:_REASON_LIMIT], None, cards[0].example.out_of_memory)
    if status not in PASSES:
        tried = (
            seen for cell in cells for seen in cell.observations if seen.source == source and seen.is_attempt
        )
        reasons = [seen.reason for seen in tried if seen.status == "untested" and seen.applies]
        return Shown("untested", reasons[-1][:_REASON_LIMIT]) if reasons else None
    peaks = [card.example.peak_memory for card in cards]
    peak = None if None in peaks else max(filter(None, peaks), default=0)
    was_pinned = any(card.example.pinned_memory for card in cards)
    return Shown(status, peak_memory=peak, pinned_for_managed=was_pinned, settings=settings_of(cards))


def settings_of(cards: Iterable[CardResult]) -> tuple[str, ...]:
    notes = {note for card in cards for note in card.example.notes}
    return tuple(setting for note, setting in _SETTINGS.items() if note in notes)


def _model(name: str) -> str:
    try:
        return resolve_gpu(name).name
    except ValueError:
        return name


def _card_runs(run: Run, cc: Capability, source: Source, features: Mapping[str, Shown]) -> CardRuns:
    machine, profile, packages = run.machine, run.profile, run.stack.packages
    real = next((card for card in machine.gpus if card.name == source.card), machine.gpus[0])
    versions = {name: each.version.partition("+")[0] for name, each in packages.items() if not each.source}
    emulated = profile and (profile.card or (f"card of capability {cc}" if profile.cc else _model(real.name)))
    return CardRuns(
        versions={**versions, **({TOOLKIT: machine.toolkit} if machine.toolkit else {})},
        torch_cuda=packages["torch"].cuda if "torch" in packages else None,
        cc=cc,
        os=machine.os,
        processor=machine.processor,
        prefetch=real.prefetch and (profile is None or profile.prefetch),
        memory=(profile and profile.memory) or real.memory,
        real_card=_model(real.name),
        emulated_card=emulated or None,
        features=features,
        simulated=run.is_simulated,
    )
