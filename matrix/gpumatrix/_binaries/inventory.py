"""Reads one package's files once, for all that an audit asks: its kernels, and what it needs to load."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.facts import library_of
from pytest_gpumatrix._core.records import cuda_in_torch_version

from .code import GpuCode
from .declared import Declared
from .library import HEAD, is_library_name, kind_of, loads_on, may_be_binary, read_library
from .linkage import (
    ANY_MODULE,
    TORCH_LIBRARY,
    Imported,
    Layout,
    Linkage,
    LinkReader,
    Links,
    NameSet,
    Offers,
    OwnBinaries,
    Signatures,
    Soname,
    imported_at_start,
    imported_for,
    library_in_wheel,
    soname_of,
    supplied_by,
)
from .loose_kernels import LooseKernels, is_kernel_file, loose_kernels
from .package import PackageCode, file_name
from .package_files import PackageFiles, text_of

INVENTORY_FORMAT = 30  # for caches; it rises whenever more is read from the same files
_MOST_SINGLE_READS = 20  # each is a request to a server, and so is reading all files in their order
_PTH = re.compile(r"[^/]+\.pth")


@dataclass(frozen=True)
class Inventory:
    """Of a package on one OS."""

    libraries: Mapping[str, GpuCode] = field(default_factory=dict)  # the binaries with GPU code, by path
    linkage: Linkage = field(default_factory=Linkage)
    cuda: str | None = None  # for torch: its CUDA release, or "cpu"
    loose: LooseKernels | None = None
    has_code_for_another_os: bool = False

    def to_json(self) -> dict[str, Any]:
        offers = self.linkage.offers
        return {
            "libraries": {path: [code.to_json(), code.size] for path, code in self.libraries.items()},
            "linkage": self.linkage.to_json(),
            "offers": offers.to_json() if isinstance(offers, NameSet) else "",
            "cuda": self.cuda,
            "loose": self.loose,
            "another_os": self.has_code_for_another_os,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Inventory:
        return cls(
            {path: GpuCode.from_json(*code) for path, code in stored["libraries"].items()},
            Linkage.from_json(stored["linkage"], NameSet.from_json(stored["offers"])),
            stored["cuda"],
            LooseKernels(*stored["loose"]) if stored["loose"] else None,
            stored["another_os"],
        )


def take_inventory(
    files: PackageFiles, name: str, os: str, known_code: Mapping[str, GpuCode] | None = None
) -> Inventory:
    """`name` is canonical and `os` linux or windows. `known_code` spares reading the kernels again."""
    return _Reader(files, name, os, known_code).inventory()


def needs_of_source(files: PackageFiles, name: str) -> Linkage:
    """Of a source that compiles code. Its build may add modules, so none counts as absent or offered."""
    reader = _Reader(files, name, "linux", {})
    built = re.findall(r"""["'](\w+)["'.]""", text_of(files, "setup.py")) if "setup.py" in files.paths else ()
    tops = tuple(sorted(reader.tops().union(built)))
    return replace(
        reader.imported.linkage, needed=(), core_needs=(), part_needs={}, later=NameSet(), tops=tops
    )


def lacking_imports(files: PackageFiles, wanted: Collection[str]) -> list[str]:
    """Those of the uses of this package that surely fail."""
    layout, calls = _read_on_demand(files), {use for use in wanted if use.endswith("=)")}
    names = [use for use in wanted if use not in calls]
    return [*Offers(layout).lacking(names), *filter(Signatures(layout).refuses, sorted(calls))]


def reached_imports(files: PackageFiles, taken: Sequence[Sequence[str]]) -> list[dict[str, Any]]:
    """For what each importer takes from this package, the `Linkage` of the modules that then run."""
    return [each.to_json() for each in imported_for(taken, _read_on_demand(files))]


def _read_on_demand(files: PackageFiles) -> Layout:
    texts: dict[str, str] = {}

    def read(path: str) -> str:
        if path not in texts and len(texts) == _MOST_SINGLE_READS and files.is_sequential:
            texts.update((each, text_of(files, each)) for each in files.paths if each.endswith(".py"))
        if path not in texts:
            texts[path] = text_of(files, path)
        return texts[path]

    return Layout(files.paths, read)


class _Reader:
    def __init__(
        self, files: PackageFiles, name: str, os: str, known_code: Mapping[str, GpuCode] | None
    ) -> None:
        self._files, self._name, self._os, self._entry = files, name, os, library_of(name)
        self._paths = set(files.paths)
        self._declared = Declared(name, os, files.paths, self._text)
        self._reads_code = known_code is None
        self._code = dict(known_code or {})
        self._links: dict[str, Links] = {}
        self._sizes: dict[str, int] = {}
        self._texts: dict[str, str] = {}
        self._kernel_files: list[str] = []
        self._has_code_for_another_os = False

    def inventory(self) -> Inventory:
        for path in self._files.paths:
            if path.endswith(".py") and self._files.is_sequential and self._name != "torch":
                self._texts[path] = text_of(self._files, path)
            else:
                self._look_at(path)
        version = self._text("torch/version.py")
        loose = None
        if self._kernel_files and not (self._code or self._entry):
            sources = {path: self._text(path) for path in self._files.paths if path.endswith(".py")}
            loose = loose_kernels(self._kernel_files, sources, self.imported.own)
        cuda = cuda_in_torch_version(version) if version else None
        return Inventory(self._code, self._linkage(), cuda, loose, self._has_code_for_another_os)

    def _look_at(self, path: str) -> None:
        entry = self._entry
        is_described = bool(entry and (entry.essential or entry.optional))
        if is_library_name(path):
            kind: str | None = "windows" if loads_on("windows", path) else "linux"
        elif is_described or not (may_be_binary(path) and self._reads_code):
            kind = "kernels" if is_kernel_file(path) else None
        else:
            kind = "kernels" if is_kernel_file(path) else kind_of(path, self._files.read(path, HEAD))
        if kind == "kernels":
            self._kernel_files.append(path)
        elif kind == self._os:
            self._sizes[path] = self._files.size(path)
            if self._reads_code and not (entry and is_described and not entry.names_binary(path)):
                self._links_of(path, with_code=True)
        elif kind and self._reads_code and not (is_described or self._has_code_for_another_os):
            with self._files.open(path) as source:
                self._has_code_for_another_os = bool(read_library(source))

    def _links_of(self, path: str, with_code: bool = False) -> Links:
        if path not in self._links:
            with self._files.open(path) as source:
                reader = LinkReader(source)
                if with_code and (code := read_library(source)):
                    self._code[path] = code
                self._links[path] = reader.read()
        return self._links[path]

    def _linkage(self) -> Linkage:
        supplies = tuple(sorted(set(filter(None, map(self._supplied_by, self._sizes))), key=str))
        if library_in_wheel(self._name):  # NVIDIA's wheels state their needs of each other
            return Linkage(supplies=supplies)
        plain = [need for need in self._declared.requirements if "extra" not in str(need.marker)]
        requires = sorted({canonicalize_name(need.name) for need in plain})
        own = OwnBinaries(PackageCode(self._name, None, self._code), self._sizes, self._links_of)
        needs = own.needs()
        imported, layout = self.imported, self._layout
        loaded = {layout.files[module] for module in imported.own}
        numpy_1 = "" if self._name in ("torch", "numpy") else own.compiled_against_numpy_1(loaded)
        torch_ranges = (str(need.specifier) for need in plain if need.name == "torch")
        of_torch = next((path for path, each in needs.items() if each.symbols), "")
        stated = dict(self._declared.stated()) or dict(self._declared.in_build_info() if self._code else ())
        plugins = (
            () if self._code else self._declared.brought_by({extra for _, extra in self._declared.stated()})
        )
        return replace(
            imported.linkage,
            binaries=needs,
            stated=stated if self._code or plugins else {},
            plugins=plugins,
            plugin_ranges=self._declared.plugin_ranges(),
            idle_extra="" if self._code or plugins else self._declared.idle_extra(stated),
            main=layout.main(self._name),
            packages=(*layout.packages, *self._redirected()),
            tops=tuple(sorted(self.tops())),
            oldest={
                name: each
                for name, each in self._declared.oldest_in_extras(imported.linkage.imports).items()
                if name not in requires
            },
            torch_range=next(torch_ranges, "") if of_torch else "",
            built=self._files.date(of_torch) if of_torch else "",
            numpy_1=numpy_1,
            does_without_numpy_1=numpy_1 in map(layout.files.get, imported.tried),
            numpy_1_arrays="" if self._name in ("torch", "numpy") else own.bound_to_numpy_1(loaded),
            executable_stack=own.with_executable_stack(loaded),
            short_run_path=own.lone_cudnn_loader() or (own.with_short_run_path() if stated else ""),
            requires=tuple(requires),
            supplies=supplies,
            offers=NameSet(self._offers()),
        )

    def _supplied_by(self, path: str) -> Soname | None:
        """Old builds of torch rename NVIDIA's files, and the loader still knows them by their own names."""
        name = file_name(path)
        is_renamed = self._name == "torch" and "-" in name and soname_of(name)
        return supplied_by(self._links_of(path).own_name if is_renamed else name)

    def _redirected(self) -> Iterator[str]:
        """A `.pth` file's hook may serve numba_cuda/numba/cuda in the place of another's numba.cuda."""
        for path in self._files.paths if any(map(_PTH.fullmatch, self._paths)) else ():
            found = re.fullmatch(r"(\w+/(\w+))/(\w+)/__init__\.py", path)
            if found and f"{found[1]}/__init__.py" not in self._paths:
                yield f"{found[2]}.{found[3]}"

    def tops(self) -> set[str]:
        """A `.pth` file or a source's build may put any folder on the path."""
        paths, own = self._files.paths, self._name.replace("-", "_")
        if not paths or any(path.startswith("__editable__") for path in paths):
            return {ANY_MODULE}
        extends_path = (
            re.search(r"(?m)^(?!import\b|#)\S|sys\.path\b", self._text(p)) for p in paths if _PTH.fullmatch(p)
        )
        if "PKG-INFO" in paths or not any(".dist-info/" in path for path in paths) or any(extends_path):
            return {
                own,
                *(
                    word
                    for path in paths
                    for word in re.findall(r"(?:^|/)(\w+)(?=/|\.py$|\.so|\.pyd|\.cp)", path)
                ),
            }
        return {
            own,
            *self._layout.tops,
            *self._layout.buried,
            *(path.partition("/")[0] for path in paths if re.match(r"\w+/", path)),
        }

    def _offers(self) -> Iterator[str]:
        if self._entry and not self._reads_code:  # for the catalogue; any other package's files are asked
            yield from Offers(self._layout).listed(self._entry.module)
        if self._name == "torch":
            yield "torch"
        for path in self._sizes if self._name == "torch" else ():
            if TORCH_LIBRARY.fullmatch(file_name(path)) and "linalg" not in path:
                yield from self._links_of(path).exports

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._files.paths, self._text)

    @cached_property
    def imported(self) -> Imported:
        main = "" if self._name == "torch" else self._layout.main(self._name)
        return imported_at_start(
            main, self._layout, [canonicalize_name(e.name) for e in self._declared.requirements]
        )

    def _text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = text_of(self._files, path) if path in self._paths else ""
        return self._texts[path]
