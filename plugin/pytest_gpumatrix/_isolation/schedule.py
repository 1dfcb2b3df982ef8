"""Which worker runs which test, and which cards a new worker gets."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._core.hardware import Machine
from .._session.marks import Entry, Placement

Cards = tuple[int, ...]


@dataclass(frozen=True)
class Task:
    number: int  # its place in the order of collection
    entry: Entry
    placement: Placement


class Schedule:
    """Tasks wait in one queue for each kind of worker: the card models that it sees, or () for any."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._queues: dict[Cards, deque[Task]] = {}

    def __bool__(self) -> bool:
        return any(self._queues.values())

    def add(self, entries: Iterable[Entry]) -> None:
        runs = ((entry, placement) for entry in entries for placement in entry.runs)
        for number, (entry, placement) in enumerate(runs):
            task = Task(number, entry, placement)
            self._queues.setdefault(self._kind_for(task), deque()).append(task)

    def take(self, cards: Cards) -> Task | None:
        """The earliest task that a worker with these cards can run."""
        queues = [self._queues.get(self.kind(cards)), self._queues.get(()) if len(cards) < 2 else None]
        waiting = [queue for queue in queues if queue]
        return min(waiting, key=lambda queue: queue[0].number).popleft() if waiting else None

    def give_back(self, task: Task) -> None:
        self._queues[self._kind_for(task)].appendleft(task)

    def cards_for_new_worker(self, busy: Sequence[Cards]) -> Cards:
        """For the waiting kind that has the fewest workers, the least used cards of its models."""
        workers, load = Counter(map(self.kind, busy)), Counter(card for cards in busy for card in cards)
        waiting = [kind for kind, queue in self._queues.items() if queue]
        kind = min(
            waiting, key=lambda kind: (not kind, workers[kind], self._queues[kind][0].number), default=()
        )
        everyone = range(len(self._machine.gpus))
        if not kind:
            models = Counter(self.kind([card]) for card in load.elements())
            return tuple(sorted(everyone, key=lambda card: (load[card], models[self.kind([card])]))[:1])
        chosen: list[int] = []
        for model in kind:
            twins = [card for card in everyone if self.kind([card]) == (model,) and card not in chosen]
            chosen.append(min(twins, key=load.__getitem__))
        return tuple(chosen)

    def kind(self, cards: Sequence[int]) -> Cards:
        """Each card as the first of its model."""
        models = [card.model for card in self._machine.gpus]
        return tuple(models.index(models[card]) for card in cards)

    def _kind_for(self, task: Task) -> Cards:
        return () if task.placement.skip else self.kind(task.placement.cards)


def match_ids(listed: Sequence[str], collected: Sequence[str]) -> dict[str, str]:
    """A worker's id for each listed test that it has. Ids made from a clock or chance match by position."""
    known, wanted = set(collected), set(listed)
    matches = {nodeid: nodeid for nodeid in listed if nodeid in known}
    spare: dict[str, deque[str]] = {}
    for nodeid in collected:
        if nodeid not in wanted:
            spare.setdefault(nodeid.partition("[")[0], deque()).append(nodeid)
    for nodeid in listed:
        if nodeid not in known and (others := spare.get(nodeid.partition("[")[0])):
            matches[nodeid] = others.popleft()
    return matches
