"""Install lines for an owner who must keep a driver that is older than the advice needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..._compat import Needs, choose, install_line, requirement_notes, torch_builds
from ..._table import Experience, checked_stack


@dataclass(frozen=True)
class ForOlderDriver:
    driver: str  # the oldest that runs it
    install: str
    is_checked: bool  # else it is the newest stack for that driver, and untried
    notes: tuple[str, ...]


def for_older_drivers(experience: Experience, needs: Needs, cuda: str) -> Iterator[ForOlderDriver]:
    """A line for each floor below that of `cuda`, newest first."""
    if needs.driver or needs.environment or any(card.cc.is_tegra for card in needs.cards):
        return
    releases = {build.cuda for build in torch_builds(needs) if needs.is_known_to(build.cuda or "0")}
    for floor in sorted({needs.driver_floor(release) for release in releases}, reverse=True):
        if not floor or floor >= needs.driver_floor(cuda):
            continue
        older = replace(needs, driver=floor.version)
        if checked := checked_stack(experience, older):
            cuda, line, notes = checked.cuda, checked.install, checked.notes
        elif choice := choose(older):
            cuda, line = choice.cuda, install_line(choice.packages, needs.os)
            notes = tuple(requirement_notes(older, choice))
        else:
            continue
        own = tuple(note for note in notes if note.startswith("It needs"))
        yield ForOlderDriver(str(needs.driver_floor(cuda).version), line, checked is not None, own)
