"""The releases and files of a package, from the indexes and find-links of the user's pip."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin, urlsplit

from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from ..errors import UserError
from ..files import read_text
from .fetch import NotFound, Unreachable, local_path, network_errors, request, shown
from .pip_settings import PipSettings, read_pip_settings

_PAGE_LIMIT = 64 * 2**20
_ACCEPT = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"
_PLATFORMS = {"linux": "linux", "wsl": "linux", "windows": "win", "macos": "macosx"}
_PROCESSORS = ({"x86_64", "amd64"}, {"aarch64", "arm64"})


@dataclass(frozen=True)
class IndexFile:
    filename: str
    version: Version
    url: str  # http(s) or file; `fetch.open_url` opens it
    tags: frozenset[Tag]  # empty for an sdist
    sha256: str | None = None
    size: int | None = None
    uploaded: str | None = None  # YYYY-MM-DD, where the index tells
    requires_python: str | None = None
    yanked: bool = False

    def is_wheel_for(self, os: str, processor: str = "x86_64") -> bool:
        """Whatever its Python version. musl wheels do not count for Linux."""
        names = next((same for same in _PROCESSORS if processor.lower() in same), {processor.lower()})
        platform = rf"any|(many)?{_PLATFORMS[os]}.*_({'|'.join(map(re.escape, names))}|universal2)"
        return any(re.fullmatch(platform, tag.platform) for tag in self.tags)


def list_files(package: str, settings: PipSettings | None = None) -> list[IndexFile]:
    """Oldest version first; of two files with one name, the one that pip would prefer.

    An unknown package gives an empty list. Raises `Unreachable` if nothing was found and a place did
    not answer; like pip, it passes over such a place when another has the package.
    """
    settings = settings or read_pip_settings()
    name = canonicalize_name(package)
    places = [(place, False) for place in settings.find_links]
    pages = [(f"{index.rstrip('/')}/{name}/", True) for index in settings.indexes]
    places += sorted(pages, key=lambda page: local_path(page[0]) is None)
    found: dict[str, IndexFile] = {}
    failure = None
    for place, is_index in places:
        try:
            for link in _links(place, is_index, settings):
                if file := _file(link, name):
                    found.setdefault(file.filename, file)
        except NotFound:
            continue
        except Unreachable as error:
            failure = failure or error
    if failure and not found:
        raise failure
    return sorted(found.values(), key=lambda file: file.version)


def releases(files: Iterable[IndexFile]) -> list[Version]:
    """Oldest first, without pre-releases and yanked ones."""
    return sorted({file.version for file in files if not file.yanked and not file.version.is_prerelease})


@dataclass(frozen=True)
class _Link:
    url: str
    sha256: str | None = None
    size: int | None = None
    uploaded: str | None = None
    requires_python: str | None = None
    yanked: bool = False


def _file(link: _Link, package: str) -> IndexFile | None:
    filename = unquote(urlsplit(link.url).path.rpartition("/")[2])
    try:
        if filename.endswith(".whl"):
            name, version, _, tags = parse_wheel_filename(filename)
        else:
            (name, version), tags = parse_sdist_filename(filename), frozenset()
    except ValueError:
        return None
    return IndexFile(filename, version, tags=tags, **vars(link)) if name == package else None


def _links(place: str, is_index: bool, settings: PipSettings) -> Iterable[_Link]:
    path = local_path(place)
    if path is None:
        return _remote_links(place, settings)
    path = path.absolute()
    if is_index and (path / "index.html").is_file():
        path /= "index.html"
    if path.is_dir():
        try:
            return [_Link(file.as_uri()) for file in sorted(path.iterdir())]
        except OSError as error:
            raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    if not path.is_file():
        return []
    if path.suffix.lower() in {".html", ".htm"}:
        return _html_links(read_text(path, limit=_PAGE_LIMIT), path.as_uri())
    return [_Link(path.as_uri())]


def _remote_links(url: str, settings: PipSettings) -> list[_Link]:
    if urlsplit(url).path.endswith(".whl"):
        return [_Link(url)]
    with request(url, settings, {"Accept": _ACCEPT}) as answer, network_errors(url):
        page = answer.read(_PAGE_LIMIT + 1)
    if len(page) > _PAGE_LIMIT:
        raise Unreachable(f"{shown(url)}: is larger than the limit of {_PAGE_LIMIT // 2**20} MiB")
    try:
        if answer.headers.get_content_type().endswith("json"):
            links = list(_json_links(page, answer.url))
        else:
            links = _html_links(page.decode("utf-8", errors="replace"), answer.url)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Unreachable(f"{shown(url)}: is not a page of a package index") from None
    return [link for link in links if local_path(link.url) is None]  # a server has no say over local files


def _json_links(page: bytes, base: str) -> Iterator[_Link]:
    for entry in json.loads(page)["files"]:
        yield _Link(
            url=urljoin(base, entry["url"]),
            sha256=entry.get("hashes", {}).get("sha256"),
            size=entry.get("size"),
            uploaded=(entry.get("upload-time") or "")[:10] or None,
            requires_python=entry.get("requires-python"),
            yanked=bool(entry.get("yanked")),
        )


def _html_links(page: str, base: str) -> list[_Link]:
    parser = _Anchors(base)
    parser.feed(page)
    return parser.links


class _Anchors(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.links: list[_Link] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if not (href := given.get("href")):
            return
        url, _, fragment = urljoin(self._base, href).partition("#")
        if tag == "base":
            self._base = url
        elif tag == "a":
            link = _Link(
                url=url,
                sha256=fragment.removeprefix("sha256=") if fragment.startswith("sha256=") else None,
                uploaded=(given.get("data-upload-time") or "")[:10] or None,
                requires_python=given.get("data-requires-python"),
                yanked="data-yanked" in given,
            )
            self.links.append(link)
