"""The one function that grants `works`, and `clear` on a simulated card."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

#: What kept a pass from being proved.
Gap = Literal["doubt", "death", "kernel", "work", "silicon", "numbers"]


@dataclass(frozen=True)
class Witnessed:
    """What was seen of a check or program that passed. The defaults prove nothing."""

    for_card: bool = True  # false where the result speaks for the CPU
    #: It, its children or its fixtures launched a kernel on that card, or it vouched for the card's use.
    worked_on_card: bool = False
    unwatched: str = ""  # why launches could not be counted
    deaths: Sequence[str] = ()  # in words, each process that used the card and did not end well
    kernel_did_not_run: bool = False  # a launch failed, or its code was missing
    doubts: Sequence[str] = ()
    silicon: str = ""  # what it depends on in the real chip, where a profile took that chip's place
    simulated: bool = False
    made_up_reads: Sequence[str] = ()  # the lines that read a value which the simulation had made up
    about_numbers: bool = False  # it exists to check computed values


class Proof(NamedTuple):
    status: Literal["works", "clear", "untested"]
    reason: str = ""
    gap: Gap | None = None


def prove_pass(seen: Witnessed) -> Proof:
    if gap := _gap(seen):
        return Proof("untested", gap[1], gap[0])
    if not seen.simulated:
        return Proof("works")
    unchecked = f"its numbers went unchecked: {read_at(seen.made_up_reads)}" if seen.made_up_reads else ""
    return Proof("clear", unchecked)


def _gap(seen: Witnessed) -> tuple[Gap, str] | None:
    if seen.doubts:
        return "doubt", "; ".join(dict.fromkeys(seen.doubts))
    if seen.deaths:
        return "death", f"it passed, but a process that used the card did not end well: {seen.deaths[0]}"
    if seen.kernel_did_not_run:
        return "kernel", "it passed although a kernel did not run, so a failed launch may have gone unchecked"
    if seen.silicon:
        return "silicon", needs_the_chip(seen.silicon)
    if seen.for_card and not seen.worked_on_card:
        if seen.unwatched:
            return "work", f"nothing shows that it worked on the card, as {seen.unwatched}"
        return "work", "it launched nothing on the card"
    if seen.about_numbers and seen.made_up_reads:
        return "numbers", f"it is about numbers that no kernel computed: {read_at(seen.made_up_reads)}"
    return None


def needs_the_chip(silicon: str) -> str:
    return f"a profile cannot answer this, as it depends on {silicon}"


def read_at(lines: Sequence[str]) -> str:
    return f"a value that the simulation had made up was read ({lines[0]})"
