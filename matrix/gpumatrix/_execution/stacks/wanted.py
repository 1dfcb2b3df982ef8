"""All that a stack asks for: its own keys, its requirements files, and the sources that its project names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_gpumatrix._core.hardware import Machine

from ..._base import UserError
from ..._base.config import USUAL_INDEXES, Checkout, Config, StackSpec, Wanted, read_project, requirement_name
from ..._base.index import is_torch_index, local_path
from ..._base.resolving import Platform, Request
from ..._base.uv import left_out
from ..._compat import COMPANIONS
from .checkouts import Snapshot, take_snapshot
from .pythons import minor_of, wheel_os
from .setbacks import StackError
from .uv import Uv, package_sources
from .workspace import Workspace


def stack_request(spec: StackSpec, config: Config, machine: Machine, workspace: Workspace) -> Request:
    """Without what its checkouts add."""
    wanted = replace(spec.listed, lines=(*spec.packages, *spec.requirements), checkouts=())
    if spec.inherit or spec.torch_build != "auto":  # the stack itself says which torch it means
        files = tuple(file for file in wanted.files if file.package not in ("torch", *COMPANIONS))
        wanted = replace(wanted, files=files, ties=_without_torch_index(wanted).ties)
    wanted = _with_sources(wanted, _declared_in(config.root))
    return request_for(spec, wanted, machine, workspace).still_locked()


def request_for(spec: StackSpec, wanted: Wanted, machine: Machine, workspace: Workspace) -> Request:
    wanted = _in_wheelhouse(wanted) if workspace.wheelhouse else wanted
    platform = Platform(wheel_os(machine.os), machine.processor, minor_of(spec))
    return Request(wanted, platform, package_sources(workspace))


def with_checkouts(spec: StackSpec, config: Config, uv: Uv) -> tuple[Wanted, dict[str, Snapshot]]:
    """A folder brings its indexes, and the folders and repositories that it takes its dependencies from."""
    # A stack may ask for a certain release of the project, as the base of a diff.
    releases = {
        requirement_name(line) for line in spec.packages if re.search("[<>=@]", line.partition(";")[0])
    }
    wanted, taken = uv.request.wanted, dict[str, Snapshot]()
    waiting = [*spec.checkouts, *filter(None, [config.project])]
    # A lock is installed as it is, unless the stack adds to it or changes it.
    is_locked = spec.listed.is_locked and not spec.packages and tuple(waiting) == spec.listed.checkouts
    for checkout in (each for each in waiting if uv.request.platform.holds(each.marker)):
        project = _Project(checkout, wanted, uv)
        snapshot = take_snapshot(checkout, uv.workspace, project.read)
        if checkout not in spec.checkouts and snapshot.name in {*taken, *releases}:
            if checkout.is_project and not spec.no_deps:
                wanted = project.wanted + _needed_by_tests(checkout, project.declared, snapshot.name)
            continue
        taken[snapshot.name] = snapshot
        own = Wanted() if is_locked or spec.no_deps else project.declared
        if own.is_for_uv and not own.unaccounted:
            # uv must not read the copy's `tool.uv.sources`, whose paths lead nowhere.
            more = Wanted(own.lines, overrides=(left_out(snapshot.name),))
        else:
            more = Wanted(
                (snapshot.requirement(), *(line for line in own.lines if own.ties or " @ " in line))
            )
        wanted = project.wanted + more
        waiting += [each for each in own.checkouts if each not in waiting]
    return replace(wanted, is_locked=is_locked), taken


def _needed_by_tests(project: Checkout, declared: Wanted, name: str) -> Wanted:
    """The checkout's tests also run on a release of the project, and need the checkout's extras there."""
    if not project.extras:
        return Wanted()
    usual = _declared_in(Path(project.location)).lines
    lines = tuple(line for line in declared.lines if line not in usual)
    return Wanted(lines or (f"{name}{project.extras}",))


class _Project:
    """A checkout's pyproject.toml, whose sources must be known before anything of it is built."""

    def __init__(self, checkout: Checkout, wanted: Wanted, uv: Uv) -> None:
        self.wanted, self.declared = wanted, Wanted()
        self._extras, self._uv = re.findall(r"[\w.-]+", checkout.extras), uv

    def read(self, folder: Path) -> Uv:
        self.declared = _declared_in(folder, self._extras)
        self.wanted = _with_sources(self.wanted, self.declared)
        self.wanted += Wanted(build_constraints=tuple(self._build_constraints(self._installer().unlocked())))
        return self._installer()

    def _installer(self) -> Uv:
        wanted = _in_wheelhouse(self.wanted) if self._uv.workspace.wheelhouse else self.wanted
        return replace(self._uv, request=replace(self._uv.request, wanted=wanted))

    def _build_constraints(self, uv: Uv) -> Iterator[str]:
        """uv applies no tie inside a build, so there a tied package is named by its file."""
        lines = self.declared.build_lines
        yield from (line for line in lines if " @ " in line)
        if lines and uv.request.wanted.ties:
            tied = {
                name: pin for name, pin in uv.resolve(lines, prefer={}).items() if uv.request.tie_of(name)
            }
            yield from (
                f"{pin.name} @ {uv.request.with_login(pin.url)}" for pin in uv.files_of(tied) if pin.url
            )


def names_its_torch(spec: StackSpec, request: Request) -> bool:
    """Whether the stack's requirements files say where torch comes from, so that no other build will do."""
    places = (*spec.listed.indexes, *spec.listed.find_links)
    has_index = USUAL_INDEXES not in places or any(map(is_torch_index, places))
    return spec.torch_build == "auto" and bool(
        has_index or request.tie_of("torch") or "torch" in request.files
    )


def _in_wheelhouse(wanted: Wanted) -> Wanted:
    """It takes the place of every index, and the hashes still hold."""
    files = tuple(file._replace(url="") for file in wanted.files)
    links = tuple(filter(local_path, wanted.find_links))
    return replace(wanted, indexes=(USUAL_INDEXES,), find_links=links, ties=(), files=files)


def _declared_in(folder: Path, extras: Sequence[str] = ()) -> Wanted:
    """Each stack chooses its own torch, whichever of PyTorch's builds the project prefers."""
    if not (file := folder / "pyproject.toml").is_file():
        return Wanted()
    try:
        return _without_torch_index(read_project(folder, extras))
    except UserError as error:
        if re.search(rb"tool\.(uv|poetry|pdm)\.(source|index)", file.read_bytes()):
            raise StackError("machine", f"the project's package sources cannot be read: {error}") from None
        return Wanted()  # judging it is its build backend's job


def _with_sources(wanted: Wanted, project: Wanted) -> Wanted:
    return wanted + Wanted(
        indexes=project.indexes,
        find_links=project.find_links,
        ties=project.ties,
        flat_indexes=project.flat_indexes,
        settings={key: value for key, value in project.settings.items() if key == "index-strategy"},
    )


def _without_torch_index(wanted: Wanted) -> Wanted:
    ties = (tie for tie in wanted.ties if not (tie.package.startswith("torch") and is_torch_index(tie.url)))
    indexes = tuple(url for url in wanted.indexes if not is_torch_index(url))
    return replace(wanted, ties=tuple(ties), indexes=indexes or (USUAL_INDEXES,))
