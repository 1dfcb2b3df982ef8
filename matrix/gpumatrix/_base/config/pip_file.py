"""Reads a requirements file by pip's rules."""

from __future__ import annotations

import optparse
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urljoin

from packaging.requirements import Requirement

from ..errors import UserError
from ..files import decode, read_text, within_limit
from ..index import open_url, read_pip_settings, shown
from .model import USUAL_INDEXES, Checkout, LockedFile, Unaccounted, Wanted
from .packages import local_path, parse_package, place_url, requirement_name

_WITH_A_VALUE = """-i/--index-url/--pypi-url --extra-index-url -f/--find-links -r/--requirement
    -c/--constraint -e/--editable --no-binary --only-binary --all-releases --only-final --trusted-host
    --use-feature --hash -C/--config-settings --global-option --install-option"""
_SWITCHES = "--no-index --pre --prefer-binary --require-hashes --no-require-hashes"
_PASSED_ON = """--no-index --pre --prefer-binary --no-binary --only-binary --trusted-host --all-releases
    --only-final"""
_LIMIT, _DEEPEST = 2**23, 50


class _Options(optparse.OptionParser):
    """pip uses optparse too, which decides on short forms and abbreviations."""

    def __init__(self) -> None:
        super().__init__(add_help_option=False)
        for names in f"{_WITH_A_VALUE} {_SWITCHES}".split():
            kind: Any = None if names in _SWITCHES.split() else "string"
            self.add_option(*names.split("/"), action="callback", callback=self._note, type=kind)

    def _note(self, option: optparse.Option, _: str, value: str | None, parser: object) -> None:
        self._found.append((option.get_opt_string(), value or ""))

    def read(self, text: str) -> list[tuple[str, str]]:
        self._found: list[tuple[str, str]] = []
        self.parse_args(shlex.split(text.replace("\\", "\\\\")))  # keeps a Windows path's \
        return self._found

    def error(self, msg: str) -> NoReturn:
        raise ValueError(msg)


def read_pip_file(file: Path, text: str | None = None) -> Wanted:
    """`text` is for lines that are part of another kind of file."""
    reader = _Reader()
    reader.read(
        os.path.abspath(file), False, (), read_text(file, limit=_LIMIT) if text is None else text, file
    )
    found: dict[str, Any] = {name: tuple(dict.fromkeys(values)) for name, values in reader.found.items()}
    return Wanted.of(found.pop("entries", ()), indexes=tuple(dict.fromkeys(reader.indexes)), **found)


class _Reader:
    def __init__(self) -> None:
        self.found: dict[str, list[Any]] = defaultdict(list)  # by the fields of `Wanted`
        self.indexes = [USUAL_INDEXES]
        self._seen: set[tuple[str, bool]] = set()
        self._options = _Options()

    def read(self, place: str, constrains: bool, within: tuple[str, ...], text: str, label: object) -> None:
        for number, line in _lines(text):
            try:
                for included, is_constraint in self._line(line, place, constrains):
                    self._include(included, is_constraint, (*within, place))
            except ValueError as error:
                raise UserError(f"{label}: line {number}: {error}") from None

    def _include(self, place: str, constrains: bool, within: tuple[str, ...]) -> None:
        if place in within or len(within) > _DEEPEST:
            raise ValueError(f"{shown(place)} includes itself, or lies more than {_DEEPEST} includes deep")
        if (place, constrains) in self._seen:
            return
        self._seen.add((place, constrains))
        if _is_remote(place):
            with open_url(place, read_pip_settings()) as file:
                text = decode(within_limit(file.read(_LIMIT + 1), shown(place), _LIMIT), shown(place))
        elif os.path.isfile(place):
            text = read_text(Path(place), limit=_LIMIT)
        else:
            raise ValueError(f"there is no file {place}")
        self.read(place, constrains, within, text, shown(place) if _is_remote(place) else place)

    def _line(self, line: str, place: str, constrains: bool) -> Iterator[tuple[str, bool]]:
        """Gives the files to include, and whether each holds constraints."""
        package, *rest = re.split(r"(?:^| )(?=-)", line, maxsplit=1)
        options = self._options.read(rest[0]) if rest else []
        folder = Path.cwd() if _is_remote(place) else Path(place).parent
        if editable := re.fullmatch(r"(?:-e|--editable)[ =]?((?:(?! -).)+)", line):
            package = editable[1]  # with its marker, and any spaces in its path
        if package := package or dict(options).get("--editable", ""):
            hashes = [value for name, value in options if name == "--hash"]
            self._package(
                package.strip("\"'") if package[0] in "\"'" else package, hashes, folder, constrains
            )
            return  # pip passes over the other options on such a line
        for name, value in sorted(options, key=lambda option: option[0] != "--index-url"):
            if name in ("--requirement", "--constraint"):
                is_remote = _is_remote(place) or _is_remote(value)
                yield urljoin(place, value) if is_remote else str(local_path(value, folder)), name[2] == "c"
            elif name == "--index-url":
                self.indexes = [place_url(value, folder)]
            elif name == "--extra-index-url":
                self.indexes.insert(-1, place_url(value, folder))
            elif name == "--find-links":
                roots = (root for root in (folder, Path.cwd()) if os.path.exists(local_path(value, root)))
                self.found["find_links"].append(place_url(value, next(roots, folder)))
            elif name in _PASSED_ON.split():
                self.found["options"].append(f"{name} {value}".strip())

    def _package(self, text: str, hashes: list[str], folder: Path, constrains: bool) -> None:
        if re.fullmatch(r"[\w.-]+=[\w.]+(=\S+)?|@EXPLICIT", text):
            raise ValueError(f"{text!r} is conda's way to pin; write ==, or audit the installed environment")
        package, *others = _readings(text, folder)
        if others and folder.is_relative_to(Path.cwd()):
            why = f"it was taken from {folder}, and pip would take another package from the working folder"
            self.found["unaccounted"].append(Unaccounted(text, why, "Start from the folder that you mean."))
        if isinstance(package, str):
            self.found["constraints" if constrains else "entries"].append(package)
            need = Requirement(package)
            version = next((bound.version for bound in need.specifier if bound.operator[:2] == "=="), "")
            name, marker = requirement_name(package), str(need.marker or "")
            self.found["files"] += [LockedFile(name, version, "", each, marker) for each in hashes]
        elif constrains:
            why = "a constraint takes it from a folder or repository, which was not applied"
            self.found["unaccounted"].append(Unaccounted(package.name or shown(package.location), why))
        else:
            self.found["entries"].append(package)


def _readings(text: str, folder: Path) -> list[str | Checkout]:
    """From the file's folder, and from the working folder, where pip starts."""
    found, errors = [], []
    for root in dict.fromkeys([folder, Path.cwd()]):
        try:
            found.append(parse_package(text, root))
        except ValueError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return list(dict.fromkeys(found))


def _is_remote(place: str) -> bool:
    return bool(re.match("(?i)https?://", place))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Joined where they are continued, without comments, and with each `${VARIABLE}` filled in."""
    begun: list[str] = []
    for number, part in enumerate([*text.split("\n"), ""], 1):
        is_comment = part.lstrip().startswith("#")
        if part.rstrip().endswith("\\") and not is_comment:
            begun.append(part.rstrip()[:-1])
            continue
        # A web page's no-break spaces and a joined file's byte order marks come along when lines are pasted.
        line = "".join([*begun, " " * is_comment, part]).replace("\ufeff", "")
        line, begun = " ".join(re.sub(r"(^|\s)#.*", "", line).split()), []
        if line:
            yield number, re.sub(r"\$\{(\w+)\}", lambda found: os.environ.get(found[1]) or found[0], line)
