"""The card is refused, or lacks a number type or memory."""

from __future__ import annotations

import re

from pytest_gpumatrix._core import ARCHITECTURES, CAPABILITIES, Capability

from .refusal import CANNOT, DENIES, Refusal, near, pattern, role_of

_FLOORS = {name: min(each) for name, each in ARCHITECTURES.items()}
_FLOORS |= {"a100": Capability(8, 0), "h100": Capability(9, 0)}
_SERIES = {"20": Capability(7, 5), "30": Capability(8, 6), "40": Capability(8, 9), "50": Capability(12, 0)}
_CAPABILITY = pattern(
    r"(?:capabilit(?:y|ies)|(?:cuda|gpu)_? arch[a-z]{0,9}|(?<![a-z.])(?:sm|cc)|sm_|compute)"
    r"(?:[^a-z\d]|of|is|must be|at least|version|(?:higher|greater|less) than|below|or equal to|sm){0,9}"
    r"(?P<number>\d{1,3}(?:[.,] [\dx])?)(?!\d)(?: or (?P<other>\d\d?\.\d))?",
    r"(?P<first>\d\d?\.\d)\+? (?:compute )?(?:capability|architecture)",
    rf"(?<![a-z/\\_-])(?P<name>{'|'.join(_FLOORS)})(?![a-z/\\_])",
    r"\brtx (?P<series>[2-5]0)(?:xx|00)?[\s-]series"
    r"(?= (?:gpus? |cards? )?(?:or|and) (?:newer|later|above|up))",
    r"(?<=compute\s)capabilit",
)
_THE_CARD = r"(?:your|this|current) (?:cuda )?(?:gpu|card|graphics|arch(?:itecture)?|hardware|device)"
_DENIES_THE_CARD = pattern(
    rf"(?:{DENIES})[a-z]{{0,3}} (?:on|for|by|in|with) (?:the )?{_THE_CARD}",
    rf"{_THE_CARD} (?:is |does )?(?:{DENIES})",
    r"unsupported (?:gpu|(?:cuda|device|compute|sm) (?:arch|version of sm)|sm\b)",
    r"(?:compiled|built) for .{0,60}but (?:your|the) (?:current )?(?:gpu|card|device)",
    rf"gpu, which is (?:{DENIES})",
    rf"gpu arch[a-z]{{0,9}} (?:is )?(?:{DENIES})",
    r"\.cuh?\W\d{1,6}\W{1,3}unsupported arch",
    # A model has an architecture too, but a loader's refusal names it.
    r"(?:\.[ch]pp\W\d{1,6}\W{1,3}|(?:runtime|assertion)error: )unsupported arch(?:itecture)?\W{0,3}$",
    rf"error: (?:gpu|cuda device) (?:is )?(?:{DENIES})[a-z]{{0,3}}\W{{0,3}}$",
    r"cutlass.{0,40}arch(?:itecture)? (?:mismatch|unsupported)|arch unsupported for",
    r"tensor cores? (?:is |are )?(?:required|not (?:available|supported))"
    r"|requires? (?:a gpu with )?tensor cores",
    r"no supported (?:cuda|gpu) (?:arch|compute cap)",
)

_DENIAL = pattern(DENIES)
_TYPE = pattern(r"bf(?:loat)?16", r"(?:fp|float)[48]", "e4m3", "e5m2")
#: CUDA's headers declare an intrinsic only for the architectures that have it.
_INTRINSIC = pattern(r"identifier \W(__\w{1,40})\W is undefined")

_SHORT_OF_MEMORY = pattern(
    r"(?:out_? of_?|insufficient|not? (?:have )?(?:enough|sufficient)) (?:[a-z]{3,9} ){0,2}(?:memory|vram)",
    r"(?:not|n't|too (?:large|big) to) fit (?:in|on|into) (?:the |your )?(?:available )?(?:gpu|vram)",
    r"(?:memory|vram) (?:is )?(?:not enough|insufficient|exhausted)"
    r"|more (?:gpu |video )?(?:memory|vram) than",
    r"(?:error:|cuda|gpu) oom\b|insufficient space in device",
    rf"{CANNOT} (?:cuda)?m?alloc|alloc(?:ation|ating)?.{{0,15}} failed",
)
_ON_THE_CARD = pattern(
    r"gpu|cuda|cumem|vram|video|graphics|device alloc"
    r"|(?:on|from) (?:the )?device|device memory|resource_? exhausted",
    r"mem-fraction|max_num_seqs|\[trt\]|(?<!lang\.)outofmemoryerror",
)
#: Of a kernel. The system's shared memory is a file system, which containers keep small.
_SHORT_OF_SHARED_MEMORY = pattern(
    r"(?:out of|enough|insufficient|too much|exceed\w{0,3}|not fit)[\w\s]{0,30} (?:shared[\s_-]?mem|smem)",
    r"(?:shared[\s_-]?mem|smem).{0,80}(?:exceed|too (?:large|big)|but (?:only|this|the))",
    rf"{CANNOT} set .{{0,30}}dynamic shared mem|maxdynamicsharedmem.{{0,120}}invalid ?(?:argument|value)",
)
_SYSTEM_S_SHARED_MEMORY = pattern(r"(?<![a-z])shm|dataloader|bus error|segment|docker")
_ELSEWHERE = pattern(r"shared memory|pinned|host|cpuallocator|system memory|_status_alloc")


def of_the_card(message: str) -> Refusal | None:
    mentions = [(_capability(each), role_of(message, each), each) for each in _CAPABILITY.finditer(message)]
    is_refused = any(role for cc, role, each in mentions if cc or "capabilit" in each[0])
    if not is_refused and not _DENIES_THE_CARD.search(message):
        return None
    floors = {cc: each.start() for cc, role, each in mentions if cc and role == "needs"}
    found = next((cc for cc, _, each in mentions if cc and cc not in floors and not each["name"]), None)
    if not floors:
        return Refusal("card", found=found)
    place = min(floors.values())
    statement = message[:place] + message[place:].partition(". ")[0]
    return Refusal("card", floor=min(floors), found=found, place=place, statement=statement)


def _capability(mention: re.Match[str]) -> Capability | None:
    """From `8.6`, `(8, 6)`, `86`, `860`, `8.x`, `8` or `Ampere`. Of `9.0 or 8.9`, the lower."""
    numbers = [re.sub(r"\D", "", mention[group] or "") for group in ("number", "other", "first")]
    spellings = {
        f"sm_{each}" for digits in numbers for each in (digits, digits + "0", digits.removesuffix("0"))
    }
    named = _FLOORS.get(mention["name"] or "") or _SERIES.get(mention["series"] or "")
    return next((cc for cc in CAPABILITIES if cc.sm in spellings), named)


def of_a_type(message: str) -> Refusal | None:
    """A number type is refused, and the message does not say that the card is why."""
    if intrinsic := _INTRINSIC.search(message):
        return Refusal("type", about="intrinsic of " + ("bf16" if "bfloat16" in intrinsic[1] else "CUDA"))
    types = filter(None, (near(message, denial, _TYPE) for denial in _DENIAL.finditer(message)))
    return next((Refusal("type", about=each[0]) for each in types), None)


def of_memory(message: str) -> Refusal | None:
    if _SHORT_OF_SHARED_MEMORY.search(message) and not _SYSTEM_S_SHARED_MEMORY.search(message):
        return Refusal("memory", about="shared")
    is_short = _SHORT_OF_MEMORY.search(message) and _ON_THE_CARD.search(message)
    return Refusal("memory", about="global") if is_short and not _ELSEWHERE.search(message) else None
