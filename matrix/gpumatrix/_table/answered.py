"""Which checks a run need not repeat, as the table's cells have it."""

from __future__ import annotations

from collections.abc import Iterable

from pytest_gpumatrix._core.records import Run

from .build import shown_columns
from .observation import Observation, place
from .observe import ObservedRun


def answered(observed: Iterable[ObservedRun], coming: Run) -> dict[tuple[str, str], Observation]:
    """By check and card name ("" for the CPU): the newest attempt, where a twin run got an answer."""
    runs = list(observed)
    collectors = set().union(*(run.collectors for run in runs))
    columns = shown_columns([*runs, ObservedRun(coming, [], {}, [], None, complete=False, collectors=set())])
    twins = {run.run.id for run in runs if is_twin(run.run, coming)}
    answers = {}
    for card in (None, *coming.machine.models):
        target, source = place(coming, card)
        name = "" if card is None else coming.machine.gpus[card].name
        for check, cell in columns[coming.stack.name, target].cells.items():
            attempts = (
                seen for seen in reversed(cell.observations) if seen.source == source and seen.is_attempt
            )
            last = next(attempts, None)
            if last and last.stage == "answered" and last.run.id in twins and check not in collectors:
                answers[check, name] = last
    return answers


def is_twin(run: Run, other: Run) -> bool:
    """The cards count for the CPU's results too, since a test that asks for no GPU may use one."""

    def setting(run: Run) -> object:
        cards = {card.model for card in run.machine.gpus}
        machine = run.box, run.machine.os, run.machine.processor, cards
        return run.suite, run.stack.name, run.stack.identity, run.profile, run.settings, machine

    return setting(run) == setting(other)
