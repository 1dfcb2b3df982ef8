"""Finds the test files that pytest did not collect whole, and the features that they may hold.

pytest lists nothing of a file that failed to import, skipped itself or was left out by the arguments.
A feature with checks in such a file would seem to work on the strength of its other checks.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..._core.records import ANY_FEATURE, Run, holds, is_test_file, read_source, source_files
from ..marks import Listing
from ..session_info import SessionInfo

# Not the syntax tree: the file may be one that does not parse. Without a group, the name is no plain string.
_FEATURE = re.compile(r"""\.feature\b(?:\(\s*["']([^"'\n\\]+)["']\s*,?\s*\))?|getattr\(.*\bmark\b""")
_USES_MARKS = re.compile(r"\bpytest\b.*\bmark\b|\bmark\.feature\b", re.DOTALL)
_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)


def with_collection(run: Run, listing: Listing, failed: Iterable[str], info: SessionInfo) -> Run:
    """Says in the run what it collected. `failed` are the collectors with an error, a skip or a crash."""
    root, collectors = info.root, [collector.partition("::")[0] for collector in failed]
    places = [place for place in listing.places if place.is_relative_to(root)]
    opened = {file.relative_to(root).as_posix() for file in listing.whole_files if root in file.parents}
    whole = {file for file in opened if not any(holds(collector, file) for collector in collectors)}
    listed = {entry.check.id.partition("::")[0] for entry in listing.entries}
    candidates = {
        *_test_files(places, info),
        *opened,
        *listed,
        *(c for c in collectors if (root / c).is_file()),
    }
    # Of a file outside the places, the suite has only the tests that the config names.
    inside = (file for file in candidates - whole if any(map((root / file).is_relative_to, places)))
    missing = sorted(file for file in inside if not file.endswith("conftest.py"))
    if not missing and not collectors:
        return replace(run, collected=tuple(sorted({place.relative_to(root).as_posix() for place in places})))
    return replace(run, collected=tuple(sorted(whole)), uncollected=_features(missing, listing, info))


def _test_files(places: Iterable[Path], info: SessionInfo) -> set[str]:
    patterns = info.config.getini("python_files")
    files = (file for place in places for file in (source_files(place) if place.is_dir() else [place]))
    return {file.relative_to(info.root).as_posix() for file in files if any(map(file.match, patterns))}


def _features(files: list[str], listing: Listing, info: SessionInfo) -> dict[str, tuple[str, ...]]:
    """A file may hold the features that it names, and any that reach tests from elsewhere."""
    root = info.root
    named_in = cache(lambda file: _named_features(root / file))
    checks = {(entry.check.id.partition("::")[0], entry.check.feature) for entry in listing.entries}
    given = {feature for file, feature in checks if feature and not {feature, ANY_FEATURE} & named_in(file)}
    given.update(rule.feature for rule in info.context.rules if rule.feature)
    known_tests = {root / file for file in (*files, *(file for file, _ in checks))}
    helpers = (file for file in source_files(root) if file.suffix == ".py" and not is_test_file(file))
    given.update(*(_named_features(file) for file in helpers if file not in known_tests))
    features = {file: named_in(file) | given for file in files}
    return {
        file: (ANY_FEATURE,) if ANY_FEATURE in own else tuple(sorted(own)) for file, own in features.items()
    }


def _named_features(file: Path) -> set[str]:
    text = _COMMENT.sub("", read_source(file))
    return {name or ANY_FEATURE for name in _FEATURE.findall(text)} if _USES_MARKS.search(text) else set()
