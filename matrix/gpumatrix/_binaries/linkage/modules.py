"""Whether a package has the modules and names that others import from it. In doubt it has."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from functools import cache

from .imports import module_of, with_parents
from .model import Linkage

_MAKES_MODULES = re.compile(r"__path__|meta_path|declare_namespace")
_TAKES_ALL_NAMES, _MOST_STARS = re.compile(r"\bfrom +(\.*)([\w.]*)[\s\\]+import\s*\*"), 20
_MAKES_NAMES = re.compile(
    r"\b(globals|locals|vars|exec)\(|^(def )?__getattr__|sys\.modules|global_enum", re.MULTILINE
)
#: A package that loads its names on first use imports many of its modules for type checkers.
_FOR_TYPE_CHECKERS, _MANY = re.compile(r"^    from \.\w", re.MULTILINE), 10


def modules_in(paths: Iterable[str], top: str, its_init: str) -> set[str]:
    """The modules below `top`. A package, whose modules are all listed, is there with a final dot too."""
    modules = {name for name in map(module_of, paths) if name and name.partition(".")[0] == top}
    packages = {parent for name in modules for parent in with_parents(name)[:-1]}
    aliases = re.findall(rf"""["'](?:\{{__name__\}}|{top})((?:\.\w+)+)["']""", its_init)
    named = {parent for alias in aliases for parent in with_parents(top + alias)}
    return modules | named | packages | {f"{package}." for package in packages}


def missing_module(wanted: str, modules: Container[str]) -> str | None:
    """The first step of an import that fails. `modules` are as `modules_in` gives them."""
    for step in with_parents(wanted.partition(":")[0])[1:]:
        if f"{step.rpartition('.')[0]}." not in modules:
            return None  # a module that is one file makes its own submodules
        if step not in modules:
            return step
    return None


def wanted_from_each(install: Mapping[str, Linkage]) -> dict[str, list[str]]:
    """What the packages import from each, where one alone has that top-level package."""
    owners: dict[str, list[str]] = {}
    for name, linkage in install.items():
        for top in linkage.packages:
            owners.setdefault(top, []).append(name)
    wanted: dict[str, list[str]] = {}
    for each in sorted({each for linkage in install.values() for each in linkage.imports}):
        if len(found := owners.get(each.partition(":")[0].partition(".")[0], [])) == 1:
            wanted.setdefault(found[0], []).append(each)
    return wanted


def lacking(wanted: Collection[str], paths: Collection[str], read: Callable[[str], str]) -> Iterator[str]:
    """Those of the `wanted` imports that surely fail. `paths` are the files of the package that they name."""
    files = {module_of(path): path for path in sorted(paths, key=lambda path: not path.endswith(".py"))}

    @cache
    def source(module: str) -> str | None:
        return read(files[module]) if files.get(module, "").endswith(".py") else None

    @cache
    def modules(top: str) -> set[str]:
        return modules_in(paths, top, source(top) or "")

    def may_have(module: str, name: str) -> bool:
        reached = [module]
        for each in reached:
            text = source(each)
            if text is None or len(reached) > _MOST_STARS or _may_have_name(text, name):
                return True
            package = files[each].split("/")[:-1]
            for dots, other in _TAKES_ALL_NAMES.findall(text):
                base = package[: len(package) + 1 - len(dots)] if dots else []
                starred = ".".join(filter(None, [*base, other]))
                if starred not in reached and (starred in files or not dots):
                    reached.append(starred)
        return False

    for each in wanted:
        module, _, name = each.partition(":")
        known = modules(module.partition(".")[0])
        if step := missing_module(module, known):
            if not any(_may_make_module(source(parent), step) for parent in with_parents(step)[:-1]):
                yield each
        elif name and f"{module}.{name}" not in known and not may_have(module, name):
            yield each


def _may_make_module(source: str | None, module: str) -> bool:
    if source is None or _MAKES_MODULES.search(source):
        return True
    last = module.rpartition(".")[2]
    return "sys.modules" in source and bool(
        re.search(rf"""["']\.?{last}["']|\b{last} *=|import .*\b{last}\b""", source)
    )


def _may_have_name(source: str, name: str) -> bool:
    if name.startswith("__") or re.search(rf"\b{name}\b", source):
        return True
    if "def __getattr__" in source and _TAKES_ALL_NAMES.search(source):
        return True
    spells_them_out = len(_FOR_TYPE_CHECKERS.findall(source.partition("TYPE_CHECKING:")[2])) >= _MANY
    return bool(_MAKES_NAMES.search(source)) and not spells_them_out
