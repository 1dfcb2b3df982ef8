"""A version is needed, and another was found."""

from __future__ import annotations

import re

from ..programs import program_of_word
from .refusal import CUE, Refusal, near, pattern, role_of

_FILLER = (
    "versions?|package|toolkit|runtime|library|of|is|be|to|must|at least|minimum|required|used"
    "|greater|higher|or equal|than|release"
)
_VERSION = r"\d{1,5}(?:\.\d{1,4}){0,3}(?:(?:rc|\.post|\.dev)\d{1,9})?"
_VERSIONED = pattern(
    rf"(?<![\w./\\-])(?!(?:{_FILLER}|at|least|or|and|with|against)\b)(?P<name>[a-z][\w-]{{1,40}})"
    rf"(?P<filler>(?:[\s`'\":,(]|\s=\s|\.\s|{_FILLER}){{0,16}}?)(?P<operator>[<>]=?|[=~]=|\s|\()[\s`'\"]?v?"
    rf"(?P<version>{_VERSION})(?P<bounds>(?:, (?:[<>]=?|!=){_VERSION}){{0,9}})(?![\d%]| [gm]i?b)"
)
_BUILT_FOR = r"(?:built|compiled) (?:against|with|for)\D{0,30}\d"
_BUILT_FOR_ANOTHER = pattern(
    rf"(?:but|whereas).{{0,60}}{_BUILT_FOR}", rf"{_BUILT_FOR}.{{0,60}}(?:but|whereas)"
)
_ABOUT_INSTALLING = re.compile("version|install|upgrade|import|module")
#: What the system supplies and no kind of fault is about.
_TOOLS = re.compile(r"c?python\d?|pip|setuptools|cmake|gcc|clang|node|macos|windows|rocm|error|line")
_WITHOUT_AN_ENTRY = ("cuda", "nvcc", "driver", "numpy", "glibc")
_UP_TO = pattern(" or (?:less|lower|older)")
_IS_STALE = pattern(
    r"\b(?P<name>[a-z][\w-]{1,40})\W{0,2} (?:version )?(?:is )?(?:too old|not new enough|outdated|too new)",
    r"\b(?P<used>[a-z][\w-]{1,40})==[\w.]{1,20} (?:is used but |is )incompatible",
    r"\b(?P<mismatched>[a-z][a-z\d-]{1,40})(?:_status_\w{0,12}|\W{1,3})version[\s_]?(?:mismatch|incompatib)",
    r"(?:(?:up|down)grade|update|outdated|incompatible|unsupported|version of|a newer(?!\s?vers)|install -u)"
    r" (?:your |the )?"
    r"[`'\"]?(?P<other>[a-z][\w-]{1,40})",
)
#: The package is named only with the version that was found.
_NEEDS_A_BARE_VERSION = pattern(
    rf"(?:require|need)s? (?:a )?version (?P<operator>[<>]=?) (?P<version>{_VERSION})"
)
_REMOVED = pattern(r"(?:was|been) removed (?:in|from) (?:the )?(?P<name>[a-z][\w-]{1,40})")
_FORMAT = (
    r"(?:magic|opset|ir_? version|pre-tokenizer|(?:quantization|ggml) type"
    r"|(?:model|file|binary|format)[a-z\s]{0,15} version)"
)
_UNKNOWN_FORMAT = pattern(
    rf"(?:unknown|unsupported|unrecognized|invalid|a newer)\W{{0,2}}{_FORMAT}",
    rf"{_FORMAT}.{{0,20}}(?:not supported|under development)|file with version \d.{{0,30}}maximum",
)
_IS_AN_ERROR = re.compile(r"error|exception|\[e\]")
_INSISTS = pattern("requires", "incompatible with")
_DIFFER = pattern(r"(?:not|n't) (?:match|compatible)|mismatch|incompatib|different|unsupported")
_THE_DRIVER = r"(?:nvidia|cuda|gpu|graphics|display) drivers?"
_STALE_DRIVER = pattern(
    rf"{_THE_DRIVER}(?: version)?[\s\d.()]{{0,14}}(?:is |are |may be )?"
    r"(?:too old|outdated|out of date|older than)",
    rf"(?:please |need to |must )up(?:date|grade) (?:your |the )?{_THE_DRIVER}",
    rf"(?:requires?|needs?) a (?:newer|more recent) {_THE_DRIVER}|minimum required {_THE_DRIVER}",
    r"driver does not support the required",
)
_NOT_ON_THE_INDEX = pattern("satisfies the requirement", "no matching distribution")


def of_a_version(message: str) -> Refusal | None:
    if _NOT_ON_THE_INDEX.search(message):
        return None
    if _STALE_DRIVER.search(message) and not re.search("amd|vulkan|intel|opengl", message):
        return _refusal("driver")
    mentions = [each for each in _VERSIONED.finditer(message) if _is_a_package(each, message)]
    if mentions and _BUILT_FOR_ANOTHER.search(message):
        return _refusal(mentions[0]["name"])
    for mention in mentions:
        if role_of(message, mention) == "needs":
            name = mention["name"]
            operator = mention["operator"].strip(" (") or (
                "<=" if _UP_TO.match(message, mention.end()) else ">="
            )
            needed = name + operator + mention["version"] + mention["bounds"].replace(" ", "")
            return _refusal(_driver_or_toolkit(name, message))._replace(needed=needed, place=mention.start())
    if mentions and (bare := _NEEDS_A_BARE_VERSION.search(message)):
        name = mentions[0]["name"]
        return _refusal(name)._replace(needed=name + bare["operator"] + bare["version"])
    stale = [each["name"] for each in mentions if role_of(message, each) == "denies"]
    stale += ("".join(each.groups("")) for each in _IS_STALE.finditer(message))
    stale += _REMOVED.findall(message)
    known = next((name for name in stale if program_of_word(name)), None)
    return _refusal(known) if known and (_IS_AN_ERROR.search(message) or _INSISTS.search(message)) else None


def of_a_format(message: str) -> Refusal | None:
    """A file was written by a later release than the one that reads it."""
    return Refusal("name", about="format") if _UNKNOWN_FORMAT.search(message) else None


def of_a_mismatch(message: str) -> Refusal | None:
    """Versions differ, and only the log around the message tells whose."""
    differ = any(near(message, each, re.compile("version")) for each in _DIFFER.finditer(message))
    return Refusal("name", about="version") if differ and _IS_AN_ERROR.search(message) else None


def _refusal(name: str) -> Refusal:
    return Refusal("version", about=name, package=name)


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
    is_named = not _TOOLS.fullmatch(name) and not CUE.match(name) and "." in mention["version"]
    return bool(is_marked and is_named and _ABOUT_INSTALLING.search(message))
