"""Turns what a project wants into uv's input files, flags and variables."""

from __future__ import annotations

import html
import os
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..config import USUAL_INDEXES, LockedFile, Unaccounted, Wanted, read_toml, stale_lock, toml_lines
from ..index import PYPI, NotFound, PipSettings, is_torch_index, local_path, probe, refusal
from ..uv import as_url, source_flags, source_variables, write_lines
from .pins import Platform

_UV_INDEX_VARIABLES = re.compile(r"UV_(DEFAULT_INDEX|INDEX|(EXTRA_)?INDEX_URL)")


@dataclass(frozen=True)
class Request:
    wanted: Wanted
    platform: Platform
    usual: PipSettings  # of this machine's pip

    @cached_property
    def needs(self) -> list[tuple[str, Requirement]]:
        """The requirements that hold on the platform, each after its canonical name."""
        needs = (need for need in map(Requirement, self.wanted.lines) if self.platform.holds(need.marker))
        return [(canonicalize_name(need.name), need) for need in needs]

    @cached_property
    def sources(self) -> PipSettings:
        """Where a package is looked for, unless it is tied or locked."""
        wanted, usual = self.wanted, self.usual
        own = (*usual.extra_index_urls, usual.index_url)
        *first, last = (url for each in wanted.indexes for url in (own if each == USUAL_INDEXES else [each]))
        options = (*usual.options, *wanted.options)
        hosts = (line.split()[-1] for line in options if line.startswith("--trusted-host"))
        return replace(
            usual,
            index_url=last,
            extra_index_urls=tuple(first),
            find_links=(*usual.find_links, *wanted.find_links),
            no_index=usual.no_index or "--no-index" in options,
            trusted_hosts=(*usual.trusted_hosts, *hosts),
            options=options,
        )

    @property
    def sources_with_ties(self) -> PipSettings:
        """To download with: it holds the login for each index."""
        tied = dict.fromkeys(tie.url for tie in self.wanted.ties)
        return replace(self.sources, extra_index_urls=(*self.sources.extra_index_urls, *tied))

    def with_login(self, url: str) -> str:
        """With that of the index on the same host, if it has one."""
        parts = urlsplit(url)
        hosts = (urlsplit(index).netloc for index in self.sources_with_ties.indexes)
        known = (host for host in hosts if host.endswith(f"@{parts.netloc}"))
        return parts._replace(netloc=next(known, parts.netloc)).geturl()

    def tie_of(self, name: str) -> str:
        """The one index that the package may come from, if there is such a rule."""
        ties = (tie for tie in self.wanted.ties if fnmatch(name, tie.package))
        return next((tie.url for tie in ties if self.platform.holds(tie.marker)), "")

    def sources_of(self, name: str) -> PipSettings:
        if tie := self.tie_of(name):
            return replace(self.sources, index_url=tie, extra_index_urls=(), find_links=(), no_index=False)
        return self.sources

    @cached_property
    def files(self) -> dict[str, list[LockedFile]]:
        files: dict[str, list[LockedFile]] = {}
        for file in self.wanted.files:
            if self.platform.holds(file.marker):
                files.setdefault(file.package, []).append(file)
        return files

    def still_locked(self) -> Request:
        """Without the files of packages that are now asked for in another version, as by `vary`."""
        limits = (Requirement(line) for line in self.wanted.constraints)
        pinned = {
            (name, version)
            for name, need in (*self.needs, *((canonicalize_name(each.name), each) for each in limits))
            for version in [bound.version for bound in need.specifier if bound.operator[:2] == "=="] or [""]
        }
        return self.changed(files=tuple(file for file in self.wanted.files if file[:2] in pinned))

    def changed(self, **changes: object) -> Request:
        return replace(self, wanted=replace(self.wanted, **changes))  # type: ignore[arg-type]

    def with_ties_of(self, names: Iterable[str]) -> Request | None:
        """uv ties only what is asked for by name. None if no tied package came in as a dependency."""
        late = [name for name in names if self.tie_of(name) and name not in dict(self.needs)]
        return self.changed(lines=(*self.wanted.lines, *late)) if late else None

    def refusals(self) -> Iterator[tuple[str, str]]:
        """The indexes that turn us away, with the reason. By pip's rules, uv would go on to the next one."""
        sources = self.sources
        stops_by_itself = self.wanted.settings.get("index-strategy") == "first-index"
        if len(sources.indexes) + len(sources.find_links) > 1 and not stops_by_itself:
            for url in (url for url in sources.indexes if url != PYPI and not is_torch_index(url)):
                if why := refusal(url, dict(self.needs), sources, counts_403=url in self.wanted.indexes):
                    yield url, why

    def silent_index(self) -> str:
        """Why one of the places that uv must look in does not answer; empty if all do."""
        asked = {url: name for name, _ in self.needs for url in self.sources_of(name).indexes}
        pages = (*(f"{url.rstrip('/')}/{name}/" for url, name in asked.items()), *self.sources.find_links)
        errors = (probe(page, self.sources) for page in pages)
        return next((str(error) for error in errors if error and not isinstance(error, NotFound)), "")

    def unaccounted(self, versions: dict[str, str]) -> list[Unaccounted]:
        """`versions` are those that were resolved."""
        lacking = [
            f"{need.name}{need.specifier}"
            for need in map(Requirement, self.wanted.declared)
            if self.platform.holds(need.marker)
            and not _meets(versions.get(canonicalize_name(need.name)), need)
        ]
        stale = [stale_lock(self.wanted.lock, list(dict.fromkeys(lacking)))] if lacking else []
        return list({each.name: each for each in (*self.wanted.unaccounted, *stale)}.values())

    def write(self, folder: Path, verb: str, links: Iterable[str] = ()) -> tuple[list[str], dict[str, str]]:
        """The words and variables of `uv pip compile` or `uv pip install`, which is to run in that folder."""
        wanted, sources = self.wanted, self.sources
        builds = [line for line in sources.options if line.startswith(("--no-binary", "--only-binary"))]
        hashed = self.files if verb == "install" else {}
        lines = [
            f"{need}{''.join(f' --hash={f.hash}' for f in hashed.get(name, ()) if f.hash)}"
            for name, need in self.needs
        ]
        inputs, tied = [write_lines(folder / "wanted.in", [*builds, *lines]).name], self._write_ties(folder)
        inputs += ["pyproject.toml"] if tied else []
        words = ["pip", verb, *(f"--requirement={name}" if verb == "install" else name for name in inputs)]
        if verb == "compile":
            # `==2.7.1` would also take 2.7.1+cpu.
            locked = (files[0] for files in self.files.values() if wanted.is_locked)
            exact = (f"{file.package}==={file.version}" for file in locked if file.version)
            write_lines(folder / "limits.in", [*wanted.constraints, *exact])
            write_lines(folder / "overrides.in", wanted.overrides)
            words += ["--constraint=limits.in", "--override=overrides.in", "--no-header", "--quiet"]
            words += [f"--constraint={as_url(place)}" for place in sources.constraints]
        words.append(f"--build-constraints={write_lines(folder / 'build.in', wanted.build_constraints).name}")
        words += [] if tied else ["--no-sources"]
        words += ["--prerelease=allow"] if "--pre" in sources.options else []
        if sources.no_index and tied:  # --no-index would switch the ties off too
            (folder / "empty").mkdir(exist_ok=True)
            sources = replace(sources, no_index=False, index_url=str(folder / "empty"), extra_index_urls=())
        # uv's own settings on this machine count among the usual indexes, and go where those go.
        is_usual = USUAL_INDEXES in wanted.indexes and not (self.sources.no_index and tied)
        environ = {k: v for k, v in os.environ.items() if is_usual or not _UV_INDEX_VARIABLES.fullmatch(k)}
        named = environ.pop("UV_CONFIG_FILE", "")
        if environ.pop("UV_NO_CONFIG", "") or named or not is_usual:
            words.append("--config-file=uv.toml")
        if wanted.settings or "--config-file=uv.toml" in words:
            own = read_toml(Path(named)) if named and is_usual else {}
            write_lines(folder / "uv.toml", toml_lines(own | wanted.settings))
        strategy = wanted.settings.get("index-strategy", "unsafe-best-match")  # the second is pip's way
        return [*words, *source_flags(sources, links, strategy)], source_variables(sources, environ)

    def _write_ties(self, folder: Path) -> bool:
        """Tells whether there are any. The files that a lock names make an index of their own."""
        wanted, page = self.wanted, folder / "locked.html"
        locked = [file for files in self.files.values() for file in files if file.url and file.version]
        tied = {name: self.tie_of(name) for name, need in self.needs if not need.url}
        tied |= {file.package: page.as_uri() for file in locked if file.package in tied}
        ties = {name: url for name, url in tied.items() if url}
        urls = (f"{self.with_login(file.url)}#{file.hash.replace(':', '=')}".rstrip("#") for file in locked)
        write_lines(page, (f'<a href="{html.escape(url)}">file</a>' for url in urls))
        names = {url: f"tie{number}" for number, url in enumerate(dict.fromkeys(ties.values()))}
        indexes = [
            {"name": name, "url": url, "explicit": True, "format": _format(url, wanted)}
            for url, name in names.items()
        ]
        uv = {"sources": {name: {"index": names[url]} for name, url in ties.items()}, "index": indexes}
        project = {"name": "gpumatrix-request", "version": "0", "dependencies": list(ties)}
        if ties or wanted.settings:  # without it, uv takes its settings from a project further up
            write_lines(folder / "pyproject.toml", toml_lines({"project": project, "tool": {"uv": uv}}))
        return bool(ties)


def placeholder_wheel(
    folder: Path,
    name: str,
    version: str,
    needs: Collection[str],
    tag: str = "py3-none-any",
    files: Mapping[str, str] | None = None,
) -> Path:
    """A wheel with none of the package's code, for a release that uv cannot see."""
    extras = sorted({extra for line in needs for extra in re.findall(r'extra == "([\w.-]+)"', line)})
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [*(f"Requires-Dist: {line}" for line in needs), *(f"Provides-Extra: {each}" for each in extras)]
    stem = f"{name.replace('-', '_')}-{version}"
    with zipfile.ZipFile(path := folder / f"{stem}-{tag}.whl", "w") as wheel:
        for member, text in (files or {}).items():
            wheel.writestr(member, text)
        wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join([*fields, ""]))
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return path


def _format(index: str, wanted: Wanted) -> str:
    holds_wheels = (path := local_path(index)) and any(path.glob("*.whl"))
    return "flat" if holds_wheels or index.endswith(".html") or index in wanted.flat_indexes else "simple"


def _meets(version: str | None, need: Requirement) -> bool:
    return version is not None and (not version or need.specifier.contains(version, prereleases=True))
