"""Reads the shape that most refusals share, in any package's words: one thing is needed, another was found.

A terminal may have wrapped a message anywhere, so the space between two words is optional in these patterns.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pytest_gpumatrix._core import ARCHITECTURES, CAPABILITIES, Capability

from .phrases import Block, Excerpt
from .programs import program_of_word

#: Every refusal holds one of these. Only the messages around them are read.
_KEYWORDS = (
    *("requir", "need", "support", "compatib", "minimum", "least", "must", "only", "sufficient"),
    *("too old", "compiled", "built", "upgrade", "available", "please", "newer", "later", "higher", "above"),
    *("found", "find", "load", "locate", "missing", "install", "defined", "enough", "outdated"),
)
#: Bounds the time for a block that is full of them. An error stands near the end.
_MOST_PLACES = 1500


def _pattern(*choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices).replace(" ", " ?"))


_NEEDS = (
    r"requir(?!ement already)|need(?:s|ed)?(?![a-z]{2})|(?<![-_])only|min(?:imum|\.? cap)|at least|must"
    r"|make sure|please install|upgrade|expected|(?:supported|available) (?:before|below)"
)
_DENIES = (
    r"(?:not|n't|no longer) (?:yet |currently |be )?(?:support|compatible|available|implemented|compiled)"
    r"|unsupported|incompatible|too old|insufficient|no compiled|without support"
)
_FINDS = r"current|your|found|\bgot|detected|installed|\bbut\b|\bhas\b|you have"
_CUE = _pattern(f"(?P<needs>{_NEEDS})", f"(?P<denies>{_DENIES})", _FINDS)
_NEED_FOLLOWS = _pattern(
    r"[\s)`'\"]{0,3}"
    r"(?:\+|(?:or|and) (?:higher|newer|later|above|greater|up|less)|(?:is )?(?:required|needed))"
)
#: How far a cue reaches, in characters.
_REACH = 70

_FLOORS = {name: min(each) for name, each in ARCHITECTURES.items()}
_FLOORS |= {"a100": Capability(8, 0), "h100": Capability(9, 0)}
_CAPABILITY = _pattern(
    r"(?:capabilit(?:y|ies)|(?:cuda|gpu)_? arch[a-z]{0,9}|(?<![a-z.])(?:sm|cc)|sm_)"
    r"(?:[^a-z\d]|of|is|must be|at least|version|(?:higher|greater|less) than|below|or equal to|sm){0,9}"
    r"(?P<number>\d{1,3}(?:[.,] [\dx])?)(?!\d)(?: or (?P<other>\d\d?\.\d))?",
    r"(?P<first>\d\d?\.\d)\+? (?:compute )?(?:capability|architecture)",
    rf"(?<![a-z/\\_-])(?P<name>{'|'.join(_FLOORS)})(?![a-z/\\_])",
    r"(?<=compute\s)capabilit",
)
_THE_CARD = r"(?:your|this|current) (?:cuda )?(?:gpu|card|graphics|arch(?:itecture)?|hardware)"
_DENIES_THE_CARD = _pattern(
    rf"(?:{_DENIES})[a-z]{{0,3}} (?:on|for|by|in|with) (?:the )?{_THE_CARD}",
    rf"{_THE_CARD} (?:is |does )?(?:{_DENIES})",
    "unsupported gpu",
)

_FILLER = (
    "versions?|package|toolkit|runtime|library|of|is|be|to|must|at least|minimum|required|used"
    "|greater|higher|or equal|than"
)
_VERSION = r"\d{1,5}(?:\.\d{1,4}){0,3}(?:(?:rc|\.post|\.dev)\d{1,9})?"
_VERSIONED = _pattern(
    rf"(?<![\w./\\-])(?!(?:{_FILLER}|at|least|or|and|with|against)\b)(?P<name>[a-z][\w-]{{1,40}})"
    rf"(?P<filler>(?:[\s`'\":,(]|\.\s|{_FILLER}){{0,16}}?)(?P<operator>[<>]=?|[=~]=|\s|\()[\s`'\"]?v?"
    rf"(?P<version>{_VERSION})(?P<bounds>(?:, (?:[<>]=?|!=){_VERSION}){{0,9}})(?![\d%]| [gm]i?b)"
)
_BUILT_FOR = r"(?:built|compiled) (?:against|with|for)\D{0,30}\d"
_BUILT_FOR_ANOTHER = _pattern(
    rf"(?:but|whereas).{{0,60}}{_BUILT_FOR}", rf"{_BUILT_FOR}.{{0,60}}(?:but|whereas)"
)
_ABOUT_INSTALLING = re.compile("version|install|upgrade|import|module")
#: What the system supplies and no kind of fault is about.
_TOOLS = re.compile(r"c?python\d?|pip|setuptools|cmake|gcc|clang|glibc|node|macos|windows|rocm|error|line")
_WITHOUT_AN_ENTRY = ("cuda", "nvcc", "driver", "numpy")
_UP_TO = _pattern(" or (?:less|lower|older)")
_IS_STALE = _pattern(
    r"(?P<name>[a-z][\w-]{1,40})\W{0,2} (?:version )?(?:is )?(?:too old|not new enough|outdated|too new)",
    r"(?:upgrade|update|outdated|version of) (?:your )?[`'\"]?(?P<other>[a-z][\w-]{1,40})",
)
_IS_AN_ERROR = re.compile("error|exception")

_IS_ABSENT = _pattern(
    r"(?:not|n'?t) (?:be |been |able to be )?(?:found|loaded|installed|located)|missing|'_c' is not defined",
    r"(?:can not|can't|could not|couldn't|unable to|fail(?:ed|ure)? to) (?:find|load|locate|dlopen)",
)
_PART = _pattern(
    r"(?P<nvcc>(?<![a-z-])(?:nvcc|ptxas|cuobjdump|cuda (?:compiler|toolkit))(?![\w-]))",
    r"(?P<compiler>cl\.exe|\bc(?:\+\+)?\scompiler|msvc)",
    r"(?P<extension>(?:cuda|c\+\+|custom|compiled|fused) (?:extension|ops|kernels|operators)|'_c')",
    r"(?P<library>(?<![\w/])(?:lib)?(?:cudnn|cublas|cusparse|cusolver|cufft|cudart|nvrtc|nccl)"
    r"(?![a-z_-]| info)|libdevice|(?:cuda|gpu) (?:runtime )?librar|\bcuda (?:was|could|can))",
)
#: Source under a frame holds messages that were never raised, and installers list needs that are met.
_NO_REFUSAL = re.compile(
    r"(?:raise|assert|if|warnings\.warn|logger\.\w+|f?[\"'#])[ (\"']"
    r"|collecting |requires-|requirement already"
)


class Refusal(NamedTuple):
    of: Literal["card", "version", "part"]
    #: The lowest capability that is taken, and the card's own, where the message states them.
    floor: Capability | None = None
    found: Capability | None = None
    name: str = ""  # the package whose version is refused, or the sort of part that is absent
    needed: str = ""  # such as `torch>=2.1`; empty where the message gives no such bound
    place: int = 2**31  # of what is needed, in the message


def refusals_in(block: Block) -> Iterator[tuple[Refusal, Excerpt]]:
    places = sorted(place for keyword in _KEYWORDS for place in block.places_of(keyword))
    end = 0
    for place in places[-_MOST_PLACES:]:
        if place < end:
            continue
        start, end = block.message_at(place)
        lines = [line.strip(" \t│|") for line in block.text[start:end].lower().split("\n")]
        if _NO_REFUSAL.match(lines[0]):
            continue
        for joint in (" ", "")[: len(lines)]:  # wrapped between words, or anywhere
            if refusal := _read(joint.join(lines)):
                yield refusal, block.excerpt(start, end)
                break


def _read(message: str) -> Refusal | None:
    """What is needed first counts: "CUDA 12.8 is required for sm_120" refuses the toolkit."""
    found = filter(None, (_of_the_card(message), _of_a_version(message), _of_a_part(message)))
    return min(found, key=lambda refusal: refusal.place, default=None)


def _role(message: str, mention: re.Match[str]) -> str | None:
    """Whether the words around a capability or version say that it is needed, or deny it."""
    if _NEED_FOLLOWS.match(message, mention.end()):
        return "needs"
    before = list(_CUE.finditer(message, max(0, mention.start() - _REACH), mention.end()))
    after = _CUE.search(message, mention.end(), mention.end() + _REACH // 2)
    role = before[-1].lastgroup if before else None
    if role is None and after and after.lastgroup == "denies":
        role = "denies"
    return "needs" if role and re.search("[<>]|below|less", mention[0]) else role


def _of_the_card(message: str) -> Refusal | None:
    mentions = [(_capability(each), _role(message, each), each) for each in _CAPABILITY.finditer(message)]
    is_refused = any(role for cc, role, each in mentions if cc or "capabilit" in each[0])
    if not is_refused and not _DENIES_THE_CARD.search(message):
        return None
    floors = {cc: each.start() for cc, role, each in mentions if cc and role == "needs"}
    found = next((cc for cc, _, each in mentions if cc and cc not in floors and not each["name"]), None)
    if not floors:
        return Refusal("card", found=found)
    return Refusal("card", min(floors), found, place=min(floors.values()))


def _capability(mention: re.Match[str]) -> Capability | None:
    """From `8.6`, `(8, 6)`, `86`, `860`, `8.x`, `8` or `Ampere`. Of `9.0 or 8.9`, the lower."""
    numbers = [re.sub(r"\D", "", mention[group] or "") for group in ("number", "other", "first")]
    spellings = {
        f"sm_{each}" for digits in numbers for each in (digits, digits + "0", digits.removesuffix("0"))
    }
    return next((cc for cc in CAPABILITIES if cc.sm in spellings), _FLOORS.get(mention["name"] or ""))


def _of_a_version(message: str) -> Refusal | None:
    mentions = [each for each in _VERSIONED.finditer(message) if _is_a_package(each, message)]
    if mentions and _BUILT_FOR_ANOTHER.search(message):
        return Refusal("version", name=mentions[0]["name"])
    for mention in mentions:
        if _role(message, mention) == "needs":
            name = mention["name"]
            operator = mention["operator"].strip(" (") or (
                "<=" if _UP_TO.match(message, mention.end()) else ">="
            )
            needed = name + operator + mention["version"] + mention["bounds"].replace(" ", "")
            return Refusal(
                "version", name=_driver_or_toolkit(name, message), needed=needed, place=mention.start()
            )
    stale = (each["name"] or each["other"] for each in _IS_STALE.finditer(message))
    name = next((name for name in stale if program_of_word(name)), None)
    return Refusal("version", name=name) if name and _IS_AN_ERROR.search(message) else None


def _of_a_part(message: str) -> Refusal | None:
    for absent in _IS_ABSENT.finditer(message):
        if part := _PART.search(message, max(0, absent.start() - _REACH // 2), absent.end() + _REACH // 2):
            return Refusal("part", name=part.lastgroup or "")
    return None


def _driver_or_toolkit(name: str, message: str) -> str:
    """A message that asks for a newer CUDA means the driver's, if it says so, or else the toolkit's."""
    if name != "cuda":
        return name
    return "driver" if "driver" in message else "nvcc"


def _is_a_package(mention: re.Match[str], message: str) -> bool:
    """`lr >= 0.1` has the shape too, so an unknown name counts only in a message about installing."""
    name = mention["name"]
    if name in _WITHOUT_AN_ENTRY or program_of_word(name):
        return "." in mention["version"] or int(mention["version"]) > 8  # not the number of a device
    is_marked = mention["operator"].strip(" (") or "version" in mention["filler"]
    is_named = not _TOOLS.fullmatch(name) and not _CUE.match(name) and "." in mention["version"]
    return bool(is_marked and is_named and _ABOUT_INSTALLING.search(message))
