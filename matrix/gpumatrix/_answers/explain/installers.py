"""The rules for an installer's refusals, which name their package and their reason over several lines."""

from __future__ import annotations

import re
from dataclasses import replace

from .case import Case
from .programs import program_of

_DEPENDS = re.compile(r"(?<![\w-])([A-Za-z][\w-]{1,40})(?:\[[\w,-]{1,60}\])? \d[\w.+]{0,30} depends on")
_WITHOUT_A_WHEEL = re.compile(
    r"(?:Distribution `|requirement |found for |versions of )([A-Za-z][\w-]{1,40})"
    r"|(?<![\w.+-])([A-Za-z][\w-]{1,40})(?:[<>=!~{]\S{1,200})? has no wheels"
)
_PLATFORM = re.compile(r"manylinux_2_(\d\d?)_(x86_64|aarch64|ppc64le)|(?:win|macosx|musllinux)_\w{1,20}")
#: Of glibc 2.x. Most GPU wheels are built for this one now.
_USUAL_GLIBC = 28


def last_requirer(case: Case) -> Case:
    """pip lists who needs what, and ends with the need that it could not meet."""
    requirers = _DEPENDS.findall(case.excerpt.after)
    return case.saying(package=program_of(requirers[-1].lower()).name) if requirers else case


def without_a_wheel(case: Case) -> Case | None:
    """It counts for a package with GPU code."""
    case = _naming_its_package(case)
    return case if case.at_fault and case.at_fault.holds_kernels else None


def older_glibc(case: Case) -> Case | None:
    """uv names the machine's own platform first, and then those of the wheels."""
    own, *offered = _PLATFORM.findall(case.excerpt.far_after) or [("", "")]
    glibc, processor = own
    if not glibc:
        return None
    offered = [each for each in offered if each != own]
    needed = [int(theirs) for theirs, for_processor in offered if for_processor == processor]
    if offered and not (needed and min(needed) > int(glibc)):
        return None
    case = _naming_its_package(case)
    return case if needed or int(glibc) < _USUAL_GLIBC else replace(case, confidence="possible")


def _naming_its_package(case: Case) -> Case:
    found = _WITHOUT_A_WHEEL.search(case.quote)
    return case.saying(package=program_of("".join(found.groups("")).lower()).name) if found else case
