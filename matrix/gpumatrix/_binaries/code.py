"""The GPU code of one library, and CUDA's rules for loading it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from packaging.version import Version

from pytest_gpumatrix._core import Capability
from pytest_gpumatrix._core.facts import ptx_driver_floor

#: How GPU code loads on a card.
Loading = Literal["native", "jit", "partly", "no"]


class Image(NamedTuple):
    """One entry of a fatbin. Spelt `sm_90a` for a cubin, `compute_90@8.7` for PTX of version 8.7."""

    is_ptx: bool
    cc: Capability
    suffix: str = ""
    ptx_version: tuple[int, int] = (0, 0)  # (0, 0) for a cubin, and where it is not known

    @classmethod
    def parse(cls, text: str) -> Image:
        found = re.fullmatch(r"(sm|compute)_(\d+)(\d)([af]?)(?:@(\d+)\.(\d+))?", text)
        if not found:
            raise ValueError(f"{text!r} names no cubin or PTX")
        version = (int(found[5] or 0), int(found[6] or 0))
        return cls(found[1] == "compute", Capability(int(found[2]), int(found[3])), found[4], version)

    def __str__(self) -> str:
        if not self.is_ptx:
            return self.target
        return f"{self.target.replace('sm', 'compute')}@{self.ptx_version[0]}.{self.ptx_version[1]}"

    @property
    def target(self) -> str:
        return self.cc.sm + self.suffix

    def serves(self, cc: Capability, driver: Version | None) -> bool:
        if self.is_ptx and driver and ptx_driver_floor(self.ptx_version).met_by(driver) is False:
            return False
        if self.cc == cc:
            return True
        if self.suffix == "a" or self.cc > cc:
            return False
        if self.is_ptx and not self.suffix:
            return True
        return cc.runs_cubins_of(self.cc)


#: The images of one fatbin, sorted. The driver picks one of them, for each fatbin anew.
Fatbin = tuple[Image, ...]
#: Beside so many times as many fatbins, objects are those of a static library, such as NVIDIA's runtime.
_FEW_OBJECTS = 50
_KnownLoads = dict[tuple[Capability, Version | None], Counter[Loading]]


@dataclass(frozen=True)
class GpuCode:
    """Fatbins with the same images are counted together."""

    fatbins: Counter[Fatbin] = field(default_factory=Counter)
    #: Separately compiled objects, which the driver links anew when their linked fatbin does not fit.
    objects: Counter[Fatbin] = field(default_factory=Counter)
    #: What the device linker writes when there is nothing to link. It has no kernels and never has PTX.
    stubs: Counter[Fatbin] = field(default_factory=Counter)
    size: int = field(default=0, compare=False)  # bytes

    def __bool__(self) -> bool:
        return bool(self.fatbins or self.objects)

    def count(self, *, ptx: bool) -> dict[str, int]:
        """How many cubins, or PTX texts, there are for each target; oldest target first."""
        images: Counter[Image] = Counter()
        for fatbin, times in (self.fatbins + self.objects + self.stubs).items():
            for image in fatbin:
                images[image._replace(ptx_version=(0, 0))] += times
        return {image.target: images[image] for image in sorted(images) if image.is_ptx == ptx}

    def runs(self, cc: Capability, driver: Version | None = None) -> Loading:
        """Without `driver`, one that is new enough for all PTX."""
        loads = self.loads(cc, driver)
        if not loads["native"] and not loads["jit"]:
            return "no"
        return "partly" if loads["no"] else "jit" if loads["jit"] else "native"

    def loads(self, cc: Capability, driver: Version | None = None) -> Counter[Loading]:
        """How many fatbins load natively, by JIT and not at all. The objects count as one."""
        if (cc, driver) not in self._known_loads:
            self._known_loads[cc, driver] = self._count_loads(cc, driver)
        return self._known_loads[cc, driver]

    @cached_property
    def _known_loads(self) -> _KnownLoads:
        return _loads_of_code(frozenset(self.fatbins.items()), frozenset(self.objects.items()))

    def _count_loads(self, cc: Capability, driver: Version | None) -> Counter[Loading]:
        loads: Counter[Loading] = Counter()
        for fatbin, times in self.fatbins.items():
            loads[_load(fatbin, cc, driver)] += times
        if self.objects:
            each = {_load(fatbin, cc, driver) for fatbin in self.objects}
            linked = self._linked_fatbin
            if linked is None:
                loads["no" if "no" in each else "jit" if "jit" in each else "native"] += 1
            elif _load(linked, cc, driver) == "no" and "no" not in each:
                loads["no"] -= 1
                loads["jit"] += 1
        return +loads

    @cached_property
    def general_kernels(self) -> GpuCode:
        """Its commonest kind of fatbin. The others hold special kernels for some architectures."""
        for fatbin, times in self.fatbins.most_common(1):
            if len({image.cc for image in fatbin}) == 1 and 2 * times < self.fatbins.total():
                return self.widest_kernels  # each architecture has its own, as in cuTENSOR
        return self._only(lambda fatbin: (self.fatbins[fatbin], len(fatbin)))

    @cached_property
    def widest_kernels(self) -> GpuCode:
        """The kind of fatbin for the most architectures, which special kernels may far outnumber."""

        def width(fatbin: Fatbin) -> int:
            return len({image.cc.major for image in fatbin if not image.is_ptx})

        return self._only(lambda fatbin: (width(fatbin), self.fatbins[fatbin]))

    def _only(self, merit: Callable[[Fatbin], tuple[int, int]]) -> GpuCode:
        """Separately compiled code is linked into one fatbin, which all its kernels need."""
        is_linked = _FEW_OBJECTS * self.objects.total() > self.fatbins.total()
        best = max(sorted(self.fatbins), key=merit, default=())
        if not is_linked:
            return GpuCode(Counter([best] if best else []))
        # The objects may be those of a static cuBLAS, beside the library's own, more numerous kernels.
        own = best if self.fatbins[best] > self.objects.total() else None
        return GpuCode(Counter(set(filter(None, (self._linked_fatbin, own)))), self.objects)

    @cached_property
    def _linked_fatbin(self) -> Fatbin | None:
        """The device linker writes cubins only, for the targets of the objects."""
        targets = {image.target for fatbin in self.objects for image in fatbin}
        candidates = sorted(f for f in self.fatbins if not any(image.is_ptx for image in f))
        return min(candidates, key=lambda f: len(targets ^ {image.target for image in f}), default=None)

    def to_json(self) -> dict[str, int]:
        """`{"sm_80 sm_90": 12, "object sm_80 sm_90 compute_90@8.5": 2}`"""
        kinds = (((), self.fatbins), (("object",), self.objects), (("stub",), self.stubs))
        return {
            " ".join([*prefix, *map(str, fatbin)]): times
            for prefix, counted in kinds
            for fatbin, times in sorted(counted.items(), key=lambda entry: (-entry[1], entry[0]))
        }

    @classmethod
    def from_json(cls, counts: dict[str, int], size: int = 0) -> GpuCode:
        code = cls(size=size)
        for text, times in counts.items():
            words = text.split()
            counted = {"object": code.objects, "stub": code.stubs}.get(words[0], code.fatbins)
            images = words if counted is code.fatbins else words[1:]
            counted[_parse_fatbin(tuple(images))] += times
        return code


@lru_cache(maxsize=4096)
def _loads_of_code(fatbins: frozenset[object], objects: frozenset[object]) -> _KnownLoads:
    """Most of the catalogue's binaries hold the same code as many others, and share what is worked out."""
    return {}


_parse_image = lru_cache(maxsize=1024)(Image.parse)


@lru_cache(maxsize=4096)
def _parse_fatbin(images: tuple[str, ...]) -> Fatbin:
    return tuple(sorted(map(_parse_image, images)))


@lru_cache(maxsize=16384)  # the catalogue's builds repeat a few hundred fatbins
def _load(fatbin: Fatbin, cc: Capability, driver: Version | None) -> Loading:
    fitting = {image.is_ptx for image in fatbin if image.serves(cc, driver)}
    return "native" if False in fitting else "jit" if fitting else "no"
