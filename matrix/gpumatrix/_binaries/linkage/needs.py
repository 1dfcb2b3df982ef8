"""Which binaries a package's main job loads, and what each of them needs from outside the package."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..package import PackageCode, file_name
from .links import Links
from .model import BinaryNeeds
from .nvidia import Soname, nvidia_libraries, soname_of, supplied_by

_EXTENSION_MODULE = re.compile(r"\.(cpython-[\w-]+\.so|abi3\.so|pyd)$")
_OLD_PYBIND11 = "numpy.core.multiarray"  # from 2.12 on, it puts the name together as it runs
#: What an extension imports, and what Cython and NumPy's headers make it say if that fails.
_NUMPY_1 = {"numpy.core._multiarray_umath", "numpy.core.multiarray failed to import"}
_NUMPY_2 = {each.replace(".core", "._core") for each in _NUMPY_1}


def variant_key(path: str) -> str:
    """Binaries whose paths differ only in numbers are builds of one thing, of which one is loaded."""
    return re.sub(r"\d+", "", path)


@dataclass(frozen=True)
class OwnBinaries:
    code: PackageCode
    sizes: Mapping[str, int]  # of every binary for this OS, by path
    links_of: Callable[[str], Links]  # reads a binary that has not been read

    def needs(self) -> dict[str, BinaryNeeds]:
        """Of the main binaries and their variants, and of any other extension of torch."""
        entry = self.code.entry
        if entry and entry.gpu_code == "run-time":
            return {}
        if entry and (entry.essential or entry.optional):
            return {path: self._needs(path, True) for path in self._own if entry.is_essential(path)}
        of_torch = [path for path in self._own if self.links_of(path).takes]
        of_torch.sort(key=lambda path: -len(self.links_of(path).takes))
        with_kernels = self.code.main_binaries if not entry or entry.gpu_code != "none" else []
        chosen = [*with_kernels, *of_torch[:1], *self._extension_modules[:1]] or self._own[:1]
        main = set(map(variant_key, chosen))
        found = {
            path: self._needs(path, variant_key(path) in main)
            for path in self._own
            if variant_key(path) in main or path in of_torch
        }
        return found if any(each.linked or each.opened or each.symbols for each in found.values()) else {}

    def compiled_against_numpy_1(self, imported: Collection[str]) -> str:
        """`imported` are the files that importing the package loads."""
        return self._first(
            imported, lambda links: bool(links.strings & _NUMPY_1 and not links.strings & _NUMPY_2)
        )

    def bound_to_numpy_1(self, imported: Collection[str]) -> str:
        """Such an extension loads beside NumPy 2, and misreads its arrays."""
        names = {_OLD_PYBIND11, *_NUMPY_2, "numpy._core.multiarray"}
        return self._first(imported, lambda links: links.strings & names == {_OLD_PYBIND11})

    def with_executable_stack(self, imported: Collection[str]) -> str:
        return self._first(imported, lambda links: links.executable_stack)

    def lone_cudnn_loader(self) -> str:
        """auditwheel copies only the file of cuDNN that opens the others, and gives it no path to them."""
        names = [name for name in self._by_name if name.startswith("libcudnn")]
        return self._by_name[names[0]] if len(names) == 1 and names[0].startswith("libcudnn-") else ""

    def with_short_run_path(self) -> str:
        """A binary that opens libraries by name finds them by its own run path, not by its neighbour's."""
        largest = self._own[:1]
        if not any(b"cudnn" in self.links_of(path).searched for path in largest):
            return ""
        linked = (self._by_name.get(name.lower()) for name in self.links_of(largest[0]).needed)
        for path in filter(None, linked):
            links = self.links_of(path) if path in self._own else Links()
            if "libcuda.so.1" in links.strings and links.searched and b"cudnn" not in links.searched:
                return path
        return ""

    def _first(self, imported: Collection[str], is_it: Callable[[Links], bool]) -> str:
        """Of the imported extension modules and the largest one, each with the files that it links to."""
        untagged = [path for path in self._own if re.search(r"(^|/)(?!lib)\w+\.so$", path)]
        paths = (
            *(path for path in self._own if path in imported),
            *(self._extension_modules or untagged)[:1],
        )
        return next((path for path in paths if any(map(is_it, self._loaded_with(path)))), "")

    @cached_property
    def _own(self) -> list[str]:
        """Largest first, without NVIDIA's libraries."""
        paths = (path for path in self.sizes if not soname_of(file_name(path)))
        return sorted(paths, key=lambda path: -self.sizes[path])

    @cached_property
    def _extension_modules(self) -> list[str]:
        entry = self.code.entry
        return [p for p in self._own if _EXTENSION_MODULE.search(p) and not (entry and entry.feature_of(p))]

    @cached_property
    def _by_name(self) -> dict[str, str]:
        return {file_name(path).lower(): path for path in self.sizes}

    def _needs(self, path: str, is_main: bool) -> BinaryNeeds:
        loaded = self._loaded_with(path)
        takes = {name for each in loaded for name in each.takes}
        symbols = tuple(sorted(takes.difference(*(each.exports for each in loaded))))
        if not is_main:
            return BinaryNeeds(symbols=symbols, is_main=False)
        linked = self._outside(name for each in loaded for name in each.needed)
        if not self.code.libraries:  # without kernels, a library that it merely names is a back end
            return BinaryNeeds(linked, (), symbols)
        named = self._outside(name for each in loaded for name in each.strings)
        numbered = {each.library for each in named if each.major is not None}
        settled = {
            each.library for each in (*linked, *filter(None, map(supplied_by, map(file_name, self.sizes))))
        }
        opened = tuple(
            each
            for each in named
            if not (nvidia_libraries()[each.library].optional or each.library in settled)
            if each.major is not None or each.library not in numbered
        )
        return BinaryNeeds(linked, opened, symbols)

    def _loaded_with(self, path: str) -> Sequence[Links]:
        paths = [path]
        for each in paths:
            needed = (self._by_name.get(name.lower()) for name in self.links_of(each).needed)
            paths += [other for other in dict.fromkeys(needed) if other in self._own and other not in paths]
        return list(map(self.links_of, paths))

    def _outside(self, names: Iterable[str]) -> tuple[Soname, ...]:
        """Of these files, NVIDIA's libraries that the package does not hold, or holds only the front of."""
        found = set()
        for name in names:
            if soname := soname_of(name):
                whole = nvidia_libraries()[soname.library].whole
                if name.lower() not in self._by_name or not any(whole in own for own in self._by_name):
                    found.add(soname)
        return tuple(sorted(found, key=str))
