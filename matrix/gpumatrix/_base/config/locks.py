"""Turns a lock file into pinned requirements, each with the marker under which it is installed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name

from .model import Checkout, Tie, Wanted
from .packages import local_path, parse_package, with_marker
from .pyproject import choose_extras, poetry_specifier
from .toml import Table

_Entry = Mapping[str, Any]
#: A package's place in the lock, and one of its extras or "".
_Node = tuple[int, str]
_Edge = tuple[_Node, str]  # with its marker
_PYPI = re.compile(r"https://pypi\.(python\.)?org/")
_MOST_WAYS = 32


def read_pylock(document: Table, extras: Sequence[str]) -> Wanted:
    choose_extras(dict.fromkeys(document.strings("extras")), extras)
    chosen = {"extras": set(extras), "dependency_groups": set(document.strings("default-groups"))}
    lock = _Lock(document)
    for package in document.get("packages", list, []):
        marker = re.sub(
            r"""['"]([\w.-]+)['"] (not )?in (extras|dependency_groups)""",
            lambda found: _constant((found[1] in chosen[found[3]]) != bool(found[2])),
            package.get("marker", ""),
        )
        place = ""
        if vcs := package.get("vcs"):
            place = f"git+{vcs.get('url') or lock.url(vcs['path'])}@{vcs['commit-id']}"
        elif where := package.get("directory") or package.get("archive"):
            place = where.get("url") or lock.url(where["path"])
        files = [*package.get("wheels", []), *filter(None, [package.get("sdist")])]
        for file in files if "index" not in package else ():
            if (url := file.get("url") or lock.url(file["path"])).startswith("file:"):
                lock.entries.append(f"--find-links {url.rpartition('/')[0]}")
        lock.add(package, marker, place, package.get("index", ""))
    return lock.wanted(document.get("requires-python", str, ""))


def read_uv_lock(document: Table, extras: Sequence[str]) -> Wanted:
    packages: list[_Entry] = document.get("package", list, [])
    places = _places_by_name(packages)
    members = document.table("manifest").strings("members")
    roots = [
        place
        for place, package in enumerate(packages)
        if package["name"] in members
        or "." in (package["source"].get("editable"), package["source"].get("virtual"))
    ]
    if not roots:
        raise ValueError("names no project of its own")
    choose_extras(
        {name: None for root in roots for name in packages[root].get("optional-dependencies", {})}, extras
    )
    active = {
        f"extra-{len(n := packages[root]['name'])}-{n}-{canonicalize_name(e)}"
        for root in roots
        for e in extras
    }

    def edges(node: _Node) -> Iterator[_Edge]:
        package, extra = packages[node[0]], node[1]
        needs = (
            package.get("optional-dependencies", {}).get(extra, [])
            if extra
            else package.get("dependencies", [])
        )
        for need in needs:
            for place in places[need["name"]]:
                if all(need[key] == packages[place].get(key) for key in ("version", "source") if key in need):
                    marker = _without_extras(need.get("marker", ""), active)
                    yield from (((place, each), marker) for each in ["", *need.get("extra", [])])

    lock = _Lock(document)
    starts = [(root, each) for root in roots for each in ["", *map(canonicalize_name, extras)]]
    for place, marker in _markers(starts, edges).items():
        source = packages[place]["source"]
        if "git" in source:
            url = urlsplit(source["git"])
            lock.add(packages[place], marker, f"git+{url.scheme}://{url.netloc}{url.path}@{url.fragment}")
        elif "registry" in source:
            lock.add(packages[place], marker, index=source["registry"])
        elif place not in roots and "virtual" not in source:
            folder_or_file = source.get("url") or source.get("path") or source.get("directory")
            lock.add(packages[place], marker, lock.url(folder_or_file or source["editable"]))
    return lock.wanted(document.get("requires-python", str, ""))


def read_poetry_lock(document: Table, extras: Sequence[str]) -> Wanted:
    packages: list[_Entry] = document.get("package", list, [])
    places = _places_by_name(packages)
    in_extras = choose_extras(document.table("extras").values, extras)
    asked = {canonicalize_name(re.split(r"[ (\[]", name)[0]) for names in in_extras for name in names}

    def edges(node: _Node) -> Iterator[_Edge]:
        for name, given in packages[node[0]].get("dependencies", {}).items():
            for each in given if isinstance(given, list) else [given]:
                marker = each.get("markers", "") if isinstance(each, dict) else ""
                for place in places.get(canonicalize_name(name), []):
                    yield (place, ""), re.sub(r"""extra == ['"][^'"]*['"]""", _constant(True), marker)

    if any("groups" in package for package in packages):  # from Poetry 2 on, each has its own marker
        own = {place: package.get("markers", "") for place, package in enumerate(packages)}
        markers = {
            place: each.get("main", "") if isinstance(each, dict) else each for place, each in own.items()
        }
    else:
        needed = {node for place in range(len(packages)) for node, _ in edges((place, ""))}
        markers = _markers([(p, "") for p in range(len(packages)) if (p, "") not in needed], edges)
        markers |= {place: "" for place in range(len(packages)) if place not in markers}  # in a cycle
    lock = _Lock(document)
    for place, marker in sorted(markers.items()):
        package = packages[place]
        is_main = "main" in package.get("groups", [package.get("category", "main")])
        left_out = package.get("optional") and "extra" not in marker and not asked
        if not is_main or left_out:
            continue
        source, chosen = (
            package.get("source", {}),
            _without_extras(marker, set(map(canonicalize_name, extras))),
        )
        if source.get("type") == "git":
            lock.add(package, chosen, f"git+{source['url']}@{source['resolved_reference']}")
        elif source.get("type") in ("url", "file", "directory"):
            lock.add(package, chosen, lock.url(source["url"]))
        else:
            lock.add(package, chosen, index=source.get("url", ""))
    python = document.table("metadata").get("python-versions", str, "")
    return lock.wanted(poetry_specifier(python) if "|" not in python else "")


class _Lock:
    def __init__(self, document: Table) -> None:
        self._folder: Path = document.file.parent
        self.entries: list[str | Checkout] = []
        self._ties: list[Tie] = []

    def url(self, place: str) -> str:
        return place if "://" in place else local_path(place, self._folder).as_uri()

    def add(self, package: _Entry, marker: str, place: str = "", index: str = "") -> None:
        name = package["name"]
        if place.rstrip("/") == self.url("."):
            return  # the project itself, whose dependencies are all in the lock
        line = f"{name} @ {place}" if place else f"{name}=={package['version']}"
        self.entries.append(parse_package(with_marker(line, marker), self._folder))
        if index and not _PYPI.match(index):
            url = self.url(index)
            is_folder = url.startswith("file:") and any(local_path(url, self._folder).glob("*.whl"))
            if is_folder:
                self.entries.append(f"--find-links {url}")
            else:
                self._ties.append(Tie(canonicalize_name(name), url, marker))

    def wanted(self, python: str) -> Wanted:
        return replace(Wanted.of(self.entries), ties=tuple(self._ties), python=python, is_locked=True)


def _places_by_name(packages: Sequence[_Entry]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, package in enumerate(packages):
        places.setdefault(canonicalize_name(package["name"]), []).append(place)
    return places


def _markers(starts: Iterable[_Node], edges: Callable[[_Node], Iterable[_Edge]]) -> dict[int, str]:
    """For each package that can be reached: the markers along one way to it must all hold, on any way."""
    ways: dict[_Node, set[frozenset[str]]] = {}
    waiting: list[tuple[_Node, frozenset[str]]] = [(node, frozenset()) for node in starts]
    while waiting:
        waiting.sort(key=lambda entry: -len(entry[1]))  # a short way makes the longer ones needless
        node, way = waiting.pop()
        known = ways.setdefault(node, set())
        if any(other <= way for other in known):
            continue
        if len(known) >= _MOST_WAYS:
            raise ValueError("its markers are too tangled to follow; export a requirements file from it")
        known.add(way)
        waiting += [(target, way | {marker} if marker else way) for target, marker in edges(node)]
    return {
        place: " or ".join(sorted(" and ".join(f"({m})" for m in sorted(way)) for way in found))
        if all(found)
        else ""
        for (place, extra), found in sorted(ways.items())
        if not extra
    }


def _without_extras(marker: str, chosen: Iterable[str]) -> str:
    """An installer knows nothing of the project's extras, so each test of one gives way to its answer."""
    pattern = r"""extra (==|!=) ['"]([^'"]*)['"]"""
    return re.sub(pattern, lambda found: _constant((found[2] in chosen) == (found[1] == "==")), marker)


def _constant(truth: bool) -> str:
    return f"os_name {'!=' if truth else '=='} 'never'"
