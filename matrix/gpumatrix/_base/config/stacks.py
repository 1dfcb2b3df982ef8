"""Reads one `[stacks.NAME]` table into the stacks that it stands for."""

from __future__ import annotations

import datetime
import itertools
import math
import os
import re
import shlex
from dataclasses import replace
from functools import reduce
from operator import add
from pathlib import Path

from packaging.utils import canonicalize_name

from pytest_gpumatrix._core import unknown

from .model import Checkout, StackSpec, Wanted
from .packages import local_path, parse_package, requirement_name
from .requirements import read_wanted
from .toml import Table

_INSTALL_KEYS = (
    "packages", "requirements", "python", "torch_build", "as_of", "inherit", "no_deps", "vary", "build",
    "borrow",
)  # fmt: skip
_KEYS = (*_INSTALL_KEYS, "interpreter", "imports", "env", "gpu_env", "pytest_args", "note", "when")
_WHEN = ("always", "gpu", "named")
_MOST_VARIANTS = 500


def read_stacks(name: str, table: Table, root: Path) -> list[StackSpec]:
    if not name.strip() or not name.isprintable() or len(name) > 100:
        raise table.error("", "a stack's name is 1 to 100 printable characters")
    _refuse_dotted_name(name, table)
    table.allow(_KEYS)
    _refuse_conflicts(table)
    listed = _requirements(table, root)
    stack = StackSpec(
        name=name,
        requirements=listed.lines,
        listed=listed,
        checkouts=listed.checkouts,
        python=_python(table),
        torch_build=_torch_build(table),
        as_of=_date(table),
        inherit=table.get("inherit", bool, False),
        no_deps=table.get("no_deps", bool, False),
        interpreter=_interpreter(table, root),
        build=table.strings("build"),
        borrow=_borrow(table, root),
        imports=table.strings("imports") if "imports" in table.values else None,
        env=_variables(table.table("env")),
        gpu_env=_variables(table.table("gpu_env")),
        pytest_args=_pytest_args(table),
        note=table.get("note", str, ""),
        when=table.get("when", str, "always"),
    )
    if stack.when not in _WHEN:
        raise table.error("when", unknown("value", stack.when, _WHEN))
    packages = [_package(table, "packages", text, root) for text in table.strings("packages")]
    return _vary(_with_packages(stack, packages), table.table("vary"), root)


def stack_of(name: str, keys: dict[str, object]) -> StackSpec:
    """From the command line, which gives what a stack's table would hold."""
    (stack,) = read_stacks(name, Table(keys, Path("the command line")), Path.cwd())
    return stack


def _refuse_dotted_name(name: str, table: Table) -> None:
    for key, value in table.values.items():
        if key[:1].isdigit() and isinstance(value, dict):
            raise table.error("", f'a name with a dot needs quotes: [stacks."{name}.{key}"]')


def _refuse_conflicts(table: Table) -> None:
    given = [key for key in _INSTALL_KEYS if table.values.get(key, False) is not False]
    if "interpreter" in table.values and given:
        raise table.error(given[0], "cannot go with `interpreter`, which is used as it is")
    for key in ("python", "torch_build"):
        if "inherit" in given and key in given and table.values[key] != "auto":
            raise table.error(key, "cannot go with `inherit`, which keeps the current Python and its torch")
    if not given and "interpreter" not in table.values:
        raise table.error("", "says nothing to run in: give `packages`, `inherit` or `interpreter`")


def _package(table: Table, key: str, text: str, root: Path) -> str | Checkout:
    try:
        return parse_package(text, root)
    except ValueError as error:
        raise table.error(key, str(error)) from None


def _with_packages(stack: StackSpec, packages: list[str | Checkout]) -> StackSpec:
    return replace(
        stack,
        packages=stack.packages + tuple(entry for entry in packages if isinstance(entry, str)),
        checkouts=stack.checkouts + tuple(entry for entry in packages if isinstance(entry, Checkout)),
    )


def _vary(stack: StackSpec, vary: Table, root: Path) -> list[StackSpec]:
    if not vary.values:
        return [stack]
    axes = [_axis(vary, package, root) for package in vary.values]
    if math.prod(map(len, axes)) > _MOST_VARIANTS:
        raise vary.error("", f"makes more than the limit of {_MOST_VARIANTS} stacks")
    varied = set(map(canonicalize_name, vary.values))

    def unvaried(lines: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(line for line in lines if requirement_name(line) not in varied)

    base = replace(stack, packages=unvaried(stack.packages), requirements=unvaried(stack.requirements))
    return [
        replace(
            _with_packages(base, [package for _, package in choice]),
            name="-".join([stack.name, *(label for label, _ in choice)]),
            family=stack.name,
        )
        for choice in itertools.product(*axes)
    ]


def _axis(vary: Table, package: str, root: Path) -> list[tuple[str, str | Checkout]]:
    """Each value's part of a stack's name, and its package."""
    choices = []
    for value in vary.strings(package):
        if value == "latest":
            label, text = value, package
        elif re.match(r"v?\d[^/\\]*$|[<>=!]|~=", value):
            label, text = value.removeprefix("=="), package + ("" if value[0] in "<>=!~" else "==") + value
        else:
            label, text = re.split(r"[/\\@]", value.rstrip("/\\"))[-1], f"{package} @ {value}"
        choices.append((label.strip(".") or "checkout", _package(vary, package, text, root)))
    if not choices:
        raise vary.error(package, "needs at least one version")
    return choices


def _borrow(table: Table, root: Path) -> tuple[str, ...]:
    releases = [_package(table, "borrow", text, root) for text in table.strings("borrow")]
    if not all(isinstance(release, str) and re.search("==|@", release) for release in releases):
        raise table.error("borrow", 'names one release or wheel, such as "bitsandbytes==0.48.2"')
    return tuple(map(str, releases))


def _python(table: Table) -> str | None:
    if "python" not in table.values:
        return None
    version = table.get("python", str, "")
    found = re.fullmatch(r"3\.(\d{1,2})(\.\d+)?", version)
    if not found or int(found[1]) < 9:
        raise table.error("python", f'must be a version from "3.9" up, such as "3.11", not {version!r:.60}')
    return version


def _torch_build(table: Table) -> str:
    build = table.get("torch_build", str, "auto").lower()
    if not re.fullmatch(r"auto|cpu|cu\d{3}", build):
        raise table.error(
            "torch_build", f'must be "auto", "cpu" or a CUDA build like "cu126", not {build!r:.60}'
        )
    return build


def _date(table: Table) -> datetime.date | None:
    if "as_of" not in table.values:
        return None
    try:
        return datetime.date.fromisoformat(re.split("[T ]", str(table.values["as_of"]))[0])
    except ValueError:
        raise table.error("as_of", "must be a date, such as 2023-07-20") from None


def _requirements(table: Table, root: Path) -> Wanted:
    files = [local_path(text, root) for text in table.strings("requirements")]
    for file in files:
        if not os.path.isfile(file):
            raise table.error("requirements", f"there is no file {file}")
    return reduce(add, map(read_wanted, files)) if files else Wanted()


def _interpreter(table: Table, root: Path) -> str | None:
    if "interpreter" not in table.values:
        return None
    text = table.get("interpreter", str, "")
    if not text:
        raise table.error("interpreter", "is empty")
    is_command = not re.search(r"[/\\]", text) and not (root / text).exists()
    return text if is_command else str(local_path(text, root))


def _variables(table: Table) -> dict[str, str]:
    for name in table.values:
        if not re.fullmatch(r"[^=\0]+", name):
            raise table.error("", f"{name!r} is not the name of a variable")
    return {
        name: str(value) if type(value) is int else table.get(name, str, "")
        for name, value in table.values.items()
    }


def _pytest_args(table: Table) -> tuple[str, ...]:
    if not isinstance(line := table.values.get("pytest_args"), str):
        return table.strings("pytest_args")
    try:
        return tuple(shlex.split(line.replace("\\", "\\\\") if os.name == "nt" else line))  # keeps a path's \
    except ValueError as error:
        raise table.error("pytest_args", str(error)) from None
