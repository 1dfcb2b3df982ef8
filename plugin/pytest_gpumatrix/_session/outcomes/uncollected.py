"""Finds the features of the test files that pytest did not collect whole.

pytest lists nothing of a file that failed to import, skipped itself or was left out by the arguments.
A feature with checks in such a file would seem to work on the strength of its other checks.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..._core.records import Check, Result, source_files, stand_in_id
from ..marks import Listing
from ..session_info import SessionInfo

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
# Not the syntax tree: the file may be one that does not parse.
_FEATURE = re.compile(r"""^[^#\n]*?\bmark\.feature\(\s*["']([^"'\n]+)["']""", re.MULTILINE)


def stand_ins(listing: Listing, info: SessionInfo) -> Iterator[tuple[Check, Result]]:
    """One for each file, feature and kind of target on which that feature has other checks."""
    checks = [entry.check for entry in listing.entries]
    others = {(check.feature, check.gpu): check for check in checks if check.feature}
    collected = {check.id.partition("::")[0] for check in checks}
    narrowed = {info.path(word.partition("::")[0]).resolve() for word in info.config.args if "::" in word}
    for file in _test_files(listing.places, info.root) if others else ():
        name = file.relative_to(info.root).as_posix()
        if name in collected and file.resolve() not in narrowed:
            continue
        features = _features_in(file)
        for (feature, gpu), other in others.items():
            if feature in features:
                check = Check(stand_in_id(name, feature, gpu=gpu), feature, gpu, other.kernels)
                reason = f"{name} has checks of {feature}, and was not collected whole"
                yield check, Result(check.id, "skipped", cause="deselected", reason=reason)


def _test_files(places: Iterable[Path], root: Path) -> list[Path]:
    files: set[Path] = set()
    for place in filter(lambda place: place.is_relative_to(root), places):
        files.update(source_files(place) if place.is_dir() else [place])
    return sorted(file for file in files if _TEST_FILE.fullmatch(file.name))


def _features_in(file: Path) -> set[str]:
    with suppress(OSError):
        return set(_FEATURE.findall(file.read_text(encoding="utf-8", errors="replace")))
    return set()
