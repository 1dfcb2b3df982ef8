"""What a message refuses, and the words that every shape is made of."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from pytest_gpumatrix._core import Capability


class Refusal(NamedTuple):
    of: Literal["card", "type", "memory", "version", "file", "part", "name"]
    #: Chooses the kind in data/refusals.json. Where it is empty, the whole message does.
    about: str = ""
    #: The package or module that is refused, is absent, or lacks a name.
    package: str = ""
    #: The lowest capability that is taken, and the card's own, where the message states them.
    floor: Capability | None = None
    found: Capability | None = None
    needed: str = ""  # such as `torch>=2.1`; empty where the message gives no such bound
    names: tuple[str, ...] = ()  # the class or function, and last the name that it lacks
    key: str = ""  # of that name in the source index
    place: int = 2**31  # of what is needed, in the message
    statement: str = ""  # the message as far as it refuses the card, without the advice that follows


def pattern(*choices: str) -> re.Pattern[str]:
    """A terminal may have wrapped a message anywhere, so the space between two words is optional."""
    return re.compile("|".join(choices).replace(" ", " ?"))


#: How far a cue reaches, in characters.
REACH = 70
CANNOT = r"(?:can not|can't|could not|couldn't|unable to|fail(?:ed|ure)? to)"
DENIES = (
    r"(?:not|n't|no longer) (?:yet |currently |be )?"
    r"(?:support|compatible|available|implemented|compiled|built)"
    r"|(?:no|not find(?: an?y?)?) compatible|un-?supported|incompatible"
    r"|too (?:old|new)|insufficient|no compiled|without support|cannot run"
)
_NEEDS = (
    r"requir(?!ement already)|need(?:s|ed)?(?![a-z]{2})|(?<![-_])only|min(?:imum|\.? cap)|at least|must"
    r"|make sure|please install|upgrade|expect(?:ed|ing)|(?:supported|available) (?:before|below)"
)
_FINDS = r"current|your|found|\bgot|detected|installed|\bbut\b|\bhas\b|you have"
CUE = pattern(f"(?P<needs>{_NEEDS})", f"(?P<denies>{DENIES})", _FINDS)
_NEED_FOLLOWS = pattern(
    r"[\s)`'\"]{0,3}"
    r"(?:\+(?!\w)|(?:or|and) (?:higher|newer|later|above|greater|up|less)|(?:is )?(?:required|needed))"
)


def role_of(message: str, mention: re.Match[str]) -> str | None:
    """Whether the words around a capability or version say that it `needs` to be so, or one `denies` it."""
    if _NEED_FOLLOWS.match(message, mention.end()):
        return "needs"
    before = list(CUE.finditer(message, max(0, mention.start() - REACH), mention.end()))
    after = CUE.search(message, mention.end(), mention.end() + REACH // 2)
    role = before[-1].lastgroup if before else None
    if role is None and after and after.lastgroup == "denies":
        role = "denies"
    return "needs" if role and re.search("[<>]|below|less", mention[0]) else role


def near(message: str, cue: re.Match[str], wanted: re.Pattern[str]) -> re.Match[str] | None:
    return wanted.search(message, max(0, cue.start() - REACH // 2), cue.end() + REACH // 2)
