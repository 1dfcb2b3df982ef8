"""Reads the dependencies in a pyproject.toml: the standard table with uv's sources, or Poetry's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pytest_gpumatrix._core import unknown

from .model import Checkout, Tie, Wanted
from .packages import local_path, parse_package, requirement_name, with_marker
from .pip_file import read_pip_file
from .toml import Table


def read_pyproject(document: Table, extras: Sequence[str]) -> Wanted:
    project, tools = document.table("project"), document.table("tool")
    poetry = tools.table("poetry")
    if "dependencies" not in project.values and poetry.table("dependencies").values:
        return _poetry(poetry, extras)
    if not project.values:
        raise ValueError("has no [project] table, and so names no dependencies")
    lines = [*project.strings("dependencies"), *_optional(project, extras, set())]
    wanted = _with_uv_settings(lines, tools.table("uv"), extras)
    if "dependencies" in project.strings("dynamic"):
        files = tools.table("setuptools").table("dynamic").table("dependencies").strings("file")
        if not files:
            raise ValueError(
                "its dependencies are known only by building it; audit the installed environment"
            )
        for file in files:
            wanted += read_pip_file(local_path(file, document.file.parent))
    ties = [
        tie
        for name, given in poetry.table("dependencies").values.items()
        for tie in _ties(name, given, poetry)
    ]
    return wanted + Wanted(ties=tuple(ties), python=project.get("requires-python", str, ""))


def choose_extras(offered: Mapping[str, Any], extras: Sequence[str]) -> list[Any]:
    """What each extra holds."""
    known = {canonicalize_name(name): held for name, held in offered.items()}
    for extra in extras:
        if canonicalize_name(extra) not in known:
            raise ValueError(unknown("extra", extra, known) if known else f"has no extras, so no {extra!r}")
    return [known[canonicalize_name(extra)] for extra in extras]


def _optional(project: Table, extras: Sequence[str], seen: set[str]) -> Iterator[str]:
    """An extra may name other extras of the project itself."""
    fresh = [extra for extra in extras if extra not in seen]
    seen.update(fresh)
    for lines in choose_extras(project.table("optional-dependencies").values, fresh):
        for need in map(Requirement, lines):
            if canonicalize_name(need.name) == canonicalize_name(project.get("name", str, "")):
                inner = _optional(project, sorted(need.extras), seen)
                yield from (with_marker(line, str(need.marker or "")) for line in inner)
            else:
                yield str(need)


def _with_uv_settings(lines: Sequence[str], uv: Table, extras: Sequence[str]) -> Wanted:
    indexes, root = uv.get("index", list, []), uv.file.parent
    urls = {index.get("name"): _url(index["url"], uv) for index in indexes}
    sources = {str(canonicalize_name(name)): given for name, given in uv.table("sources").values.items()}
    entries: list[str | Checkout] = []
    for index in indexes:
        if not index.get("explicit"):
            flag = "--index-url" if index.get("default") else "--extra-index-url"
            entries.append(
                f"{'--find-links' if index.get('format') == 'flat' else flag} {_url(index['url'], uv)}"
            )
    for key in ("index-url", "extra-index-url", "find-links"):
        entries += [f"--{key} {_url(place, uv)}" for place in uv.strings(key)]
    ties = []
    for line in lines:
        entry = parse_package(line, root)
        name = requirement_name(entry) if isinstance(entry, str) else ""
        given = sources.get(name, [])
        elsewhere = False
        for source in given if isinstance(given, list) else [given]:
            marker = source.get("marker", "")
            if "group" in source or ("extra" in source and source["extra"] not in extras):
                continue
            if "index" in source:
                ties.append(Tie(name, urls[source["index"]], marker))
            elif place := _place(source):
                line_marker = str(Requirement(line).marker or "")
                entries.append(parse_package(with_marker(f"{name} @ {place}", marker, line_marker), root))
                elsewhere |= not marker
            elif source.get("workspace"):
                raise ValueError(f"{name} is a member of a uv workspace; audit the workspace's uv.lock")
        entries += [] if elsewhere else [entry]
    return replace(
        Wanted.of(entries),
        ties=tuple(ties),
        constraints=uv.strings("constraint-dependencies"),
        overrides=uv.strings("override-dependencies"),
    )


def _url(place: str, table: Table) -> str:
    return place if "://" in place else local_path(place, table.file.parent).as_uri()


def _place(source: Mapping[str, Any]) -> str:
    """Where a table of uv or Poetry says that a package lies, if on no index."""
    if "git" in source:
        revision = source.get("rev") or source.get("tag") or source.get("branch")
        return f"git+{source['git'].removeprefix('git+')}" + (f"@{revision}" if revision else "")
    return str(source.get("url") or (f"./{source['path']}" if "path" in source else ""))


def _poetry(poetry: Table, extras: Sequence[str]) -> Wanted:
    chosen = {
        canonicalize_name(n) for names in choose_extras(poetry.table("extras").values, extras) for n in names
    }
    dependencies = dict(poetry.table("dependencies").values)
    python = poetry_specifier(dependencies.pop("python", "*"))
    entries: list[str | Checkout] = [
        f"--extra-index-url {source['url']}"
        for source in poetry.get("source", list, [])
        if "url" in source and source.get("priority") != "explicit"
    ]
    ties = []
    for name, given in dependencies.items():
        ties += _ties(name, given, poetry)
        for each in _alternatives(given):
            if not each.get("optional") or canonicalize_name(name) in chosen:
                named = f"{name}[{','.join(each['extras'])}]" if each.get("extras") else name
                what = (
                    f" @ {place}" if (place := _place(each)) else poetry_specifier(each.get("version", "*"))
                )
                entries.append(parse_package(with_marker(named + what, _marker(each)), poetry.file.parent))
    return replace(Wanted.of(entries), ties=tuple(ties), python=python)


def _alternatives(given: Any) -> list[Mapping[str, Any]]:
    return given if isinstance(given, list) else [{"version": given} if isinstance(given, str) else given]


def _ties(name: str, given: Any, poetry: Table) -> list[Tie]:
    urls = {source["name"]: source.get("url") for source in poetry.get("source", list, [])}
    tied = (each for each in _alternatives(given) if urls.get(each.get("source")))
    return [Tie(canonicalize_name(name), urls[each["source"]], _marker(each)) for each in tied]


def _marker(dependency: Mapping[str, Any]) -> str:
    parts = [f"({dependency['markers']})"] if "markers" in dependency else []
    parts += [f"sys_platform == '{dependency['platform']}'"] if "platform" in dependency else []
    bounds = re.findall(r"([<>=!]+)([\d.*]+)", poetry_specifier(dependency.get("python", "*")))
    return " and ".join([*parts, *(f"python_full_version {sign} '{version}'" for sign, version in bounds)])


def poetry_specifier(constraint: str) -> str:
    """Poetry's `^1.2` and `~1.2`, and a bare version, in the standard's words."""
    if "|" in constraint:
        raise ValueError(f"{constraint!r} cannot be written as a requirement; audit the poetry.lock")
    bounds = []
    for sign, version in re.findall(r"(\^|~=?|[<>=!]*)\s*(\d[\w.*+!-]*)", constraint):
        if sign not in ("^", "~"):
            bounds.append(f"{sign if sign not in ('', '=') else '=='}{version}")
            continue
        numbers = [int(part) for part in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
        first_set = next((place for place, number in enumerate(numbers) if number), len(numbers) - 1)
        kept = first_set if sign == "^" else min(1, len(numbers) - 1)
        bounds += [
            f">={version.partition('+')[0]}",
            f"<{'.'.join(map(str, [*numbers[:kept], numbers[kept] + 1]))}",
        ]
    return ",".join(bounds)
