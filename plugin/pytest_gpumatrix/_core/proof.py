"""What a run proves. `try`, the plugin and the table all ask here, and nothing else grants `works`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

#: What kept a pass from being proved.
Gap = Literal["doubt", "death", "kernel", "work", "silicon", "numbers"]

#: Errors about what a card or a library can do, or about data types. No tensor's contents cause them.
_WHATEVER_THE_VALUES = re.compile(
    r"expected scalar type|same dtype|not implemented for '|Input type \(.*\) and \w+ type|Found dtype \w+"
    r"|invalid device ordinal|CUBLAS_STATUS_(?:NOT_SUPPORTED|ARCH_MISMATCH)|no kernel found to launch"
    r"|no kernel image|No available kernel|out of resource: shared memory|requires \.target"
    r"|(?:only|n[o']t) (?:\w+ )?support\w* .{0,80}(?:GPU|[Cc]apabilit|sm_?\d|Ampere|Hopper|b?float\d|[fb]p\d)"
    r"|(?:GPU|[Cc]apabilit|sm_?\d|b?float\d|[fb]p\d).{0,80}(?:only|not) support"
    r"|requires .{0,40}(?:[Cc]apabilit|sm_?\d|Ampere|Hopper)"
)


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
    unchecked = f"its numbers went unchecked: {_read_at(seen.made_up_reads)}" if seen.made_up_reads else ""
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
        return "numbers", f"it is about numbers that no kernel computed: {_read_at(seen.made_up_reads)}"
    return None


def needs_the_chip(silicon: str) -> str:
    return f"a profile cannot answer this, as it depends on {silicon}"


def is_refusal(error: str) -> bool:
    """Whether the host's code refused the work, so that it does not matter what any kernel computed."""
    return bool(_WHATEVER_THE_VALUES.search(error))


def doubt_of_failure(
    error: str,
    made_up_reads: Sequence[str],
    *,
    refused: bool,
    out_of_memory: bool,
    size_made_up: bool,
    unstarted: Sequence[str] = (),
) -> str:
    """Why a simulated failure proves no fault; empty where it does.

    `refused` is whether the work ended because the card refused something or lacked code for it.
    `size_made_up` is whether a value that was read could have chosen the size of an allocation, as a count
    can and a loss cannot. `unstarted` are the libraries that could not start earlier in the run.
    """
    if refused or is_refusal(error):
        return ""
    if unstarted:
        return f"it failed after {unstarted[0]} could not start on the simulated card, which may be the cause"
        return ""
    if not made_up_reads or (out_of_memory and not size_made_up):
        return ""
    return f"it failed, but {_read_at(made_up_reads)}, which may be the cause"


def _read_at(lines: Sequence[str]) -> str:
    return f"a value that the simulation had made up was read ({lines[0]})"
