"""What a package needs of the rest of an install in order to load, and what it offers to the rest."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from .bounds import Bound, Check
from .names import NameSet
from .nvidia import Soname

#: Among a package's `tops`: its files do not tell which modules it provides.
ANY_MODULE = "*"
#: As the date of a build: it was compiled on a user's machine, against the torch that is there.
BUILT_HERE = "here"


@dataclass(frozen=True)
class BinaryNeeds:
    """Of one binary, together with those of its own package that it links to."""

    linked: tuple[Soname, ...] = ()  # each of them
    opened: tuple[Soname, ...] = ()  # by name as it runs; of one library, any of the majors
    symbols: tuple[str, ...] = ()  # of torch
    is_main: bool = True  # else it serves a feature

    def to_json(self) -> dict[str, Any]:
        names = {"linked": list(map(str, self.linked)), "opened": list(map(str, self.opened))}
        return _without_empty(names | {"symbols": self.symbols, "is_feature": not self.is_main})

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> BinaryNeeds:
        linked, opened = (tuple(map(Soname.parse, stored.get(key, ()))) for key in ("linked", "opened"))
        return cls(linked, opened, tuple(stored.get("symbols", ())), not stored.get("is_feature"))


@dataclass(frozen=True, eq=False)
class Linkage:
    binaries: Mapping[str, BinaryNeeds] = field(default_factory=dict)  # by path
    #: NVIDIA's libraries that it says it is built for, as requirements, each with the extra that asks for it.
    stated: Mapping[str, str] = field(default_factory=dict)
    plugins: tuple[str, ...] = ()  # what those extras bring besides, if it has no GPU code itself
    idle_extra: str = ""  # an extra for CUDA, in a build for Windows that has no GPU code
    imports: tuple[str, ...] = ()  # what importing it takes from others, as `Imported` spells it
    part_imports: tuple[str, ...] = ()  # the same for the modules that its users import by themselves
    #: The same for the functions of those modules, each with one that has it. Only of what the user asks for.
    called: Mapping[str, str] = field(default_factory=dict)
    needed: tuple[str, ...] = ()  # top-level modules, and names that some Python lacks
    core_needs: tuple[str, ...] = ()  # the same for the modules that its users are taken to import
    #: The same for each subpackage that is named after an extra, and under "" for most of its subpackages.
    part_needs: Mapping[str, list[str]] = field(default_factory=dict)
    checks: tuple[Check, ...] = ()  # what importing it does beside certain versions of other packages
    language: tuple[str, ...] = ()  # what it needs of Python's language, that some releases lack
    later: NameSet = field(default_factory=NameSet)  # the modules and lazy names that importing it leaves out
    main: str = ""  # the module that its users import
    packages: tuple[str, ...] = ()  # the outermost Python packages that are its own
    tops: tuple[str, ...] = ()  # all top-level modules that it may provide; empty if it was not read
    #: For a package that it uses and does not require, the oldest version that its extras allow.
    oldest: Mapping[str, str] = field(default_factory=dict)
    #: For a distribution that is named after it, the ranges of versions that its extras allow.
    plugin_ranges: Mapping[str, list[str]] = field(default_factory=dict)
    torch_range: str = ""  # the versions of torch that it requires
    built: str = ""  # YYYY-MM-DD, for an extension of torch
    numpy_1: str = ""  # its largest extension module, if that is compiled against NumPy 1
    does_without_numpy_1: bool = False  # it carries on if that module cannot be imported
    numpy_1_arrays: str = ""  # an extension module that loads beside NumPy 2, and misreads its arrays
    executable_stack: str = ""  # an extension module that importing it loads, and that needs one
    short_run_path: str = ""  # a binary that opens cuDNN's files, and does not look in NVIDIA's wheel
    requires: tuple[str, ...] = ()  # the distributions that a plain install brings with it
    supplies: tuple[Soname, ...] = ()
    #: Of a catalogued library, its modules and names. Of torch, its symbols too, and "torch" if known.
    offers: Container[str] = ()

    def to_json(self) -> dict[str, Any]:
        """Without `offers`, which are kept in a form of their own."""
        paths_with: dict[BinaryNeeds, list[str]] = {}
        for path, needs in sorted(self.binaries.items()):
            paths_with.setdefault(needs, []).append(path)
        binaries = [{"files": paths, **needs.to_json()} for needs, paths in paths_with.items()]
        plain = {name: getattr(self, name) for name in (*_AS_THEY_ARE, *_LISTS)}
        plain |= {"checks": self.checks, "later": self.later.to_json()}
        return _without_empty({"binaries": binaries, **plain, "supplies": list(map(str, self.supplies))})

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], offers: Container[str]) -> Linkage:
        binaries = {}
        for group in stored.get("binaries", ()):
            binaries.update(dict.fromkeys(group["files"], BinaryNeeds.from_json(group)))
        plain = {name: stored[name] for name in _AS_THEY_ARE if name in stored}
        plain |= {name: tuple(stored.get(name, ())) for name in _LISTS}
        checks = stored.get("checks", ())
        plain["checks"] = tuple(Check(tuple(map(Bound._make, case)), *rest) for case, *rest in checks)
        plain["later"] = NameSet.from_json(stored.get("later", ""))
        return cls(
            binaries, supplies=tuple(map(Soname.parse, stored.get("supplies", ()))), offers=offers, **plain
        )


_AS_THEY_ARE = (
    "stated",
    "called",
    "idle_extra",
    "numpy_1",
    "does_without_numpy_1",
    "numpy_1_arrays",
    "executable_stack",
    "short_run_path",
    "main",
    "oldest",
    "part_needs",
    "plugin_ranges",
    "torch_range",
    "built",
)
_LISTS = (
    "plugins",
    "imports",
    "part_imports",
    "needed",
    "core_needs",
    "language",
    "packages",
    "tops",
    "requires",
)


def _without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
