"""Finds the check that somebody means."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Sequence

from pytest_gpumatrix._core.records import Check

from ..._base import UserError

_LISTED = 20


def matching(text: str, checks: Sequence[Check]) -> list[Check]:
    """Those that fit best: by id, then by its end, with or without parameters, then by any part."""
    typed = _plain(text)
    tests: list[Callable[[Check], bool]] = [
        lambda check: check.id == text,
        lambda check: _ends_alike(check.id, text),
        lambda check: _ends_alike(_plain(check.id), typed),
        lambda check: _ends_alike(_plain(check.id).partition("[")[0], typed),
        lambda check: f"test_{typed}" in (_name(check.id), _name(check.id).partition("[")[0]),
        lambda check: typed in _plain(check.id) or typed == check.feature,
    ]
    found = ([check for check in checks if "::" in check.id and test(check)] for test in tests)
    return next(filter(None, found), [])


def choose(text: str, checks: Sequence[Check], *, has_gpu: bool, emulated: bool) -> Check:
    found = matching(text, checks)
    if not found:
        raise UserError(f"--check: there is no check {text!r}{_hint(text, checks)}")
    if emulated:
        found = [check for check in found if check.gpu] or found
    elif not has_gpu:
        found = [check for check in found if not check.gpu] or found
    if len(found) > 1:
        raise UserError(
            f"--check: {text!r} fits {len(found)} checks; give one:{_list([c.id for c in found])}"
        )
    return found[0]


def _hint(text: str, checks: Sequence[Check]) -> str:
    ids = [check.id for check in checks if "::" in check.id]
    typed = _name(text)
    names = {check: _name(check) if "[" in typed else _name(check).partition("[")[0] for check in ids}
    near = difflib.get_close_matches(typed, set(names.values()), n=3)
    if near:
        return f"; did you mean:{_list([check for name in near for check in ids if names[check] == name])}"
    if broken := [check.id for check in checks if "::" not in check.id]:
        return f"; these files could not be collected:{_list(broken)}"
    return f"; choose from:{_list(ids)}" if ids else "; pytest collected none"


def _list(ids: Sequence[str]) -> str:
    more = [f"... and {len(ids) - _LISTED:,} more"] if len(ids) > _LISTED else []
    return "".join(f"\n  {line}" for line in [*ids[:_LISTED], *more])


def _ends_alike(check: str, typed: str) -> bool:
    """People leave out the file or its folders, or give the path from somewhere above."""
    return f"/{check}".endswith((f"/{typed}", f"::{typed}")) or typed.endswith(f"/{check}")


def _plain(text: str) -> str:
    """cmd hands single quotes on, and Windows writes paths its own way."""
    return text.strip().strip("'\"").replace("\\", "/").removeprefix("./").lower()


def _name(check: str) -> str:
    function, bracket, parameters = _plain(check).partition("[")
    return function.rpartition("::")[2] + bracket + parameters
