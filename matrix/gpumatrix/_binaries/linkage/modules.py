"""Whether a package has the modules and names that others take from it. In doubt it has."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from .layout import Layout, is_product, with_parents
from .model import Linkage
from .statements import Statement, imports_in, statements_of

_MAKES_MODULES = re.compile(r"__path__|meta_path|declare_namespace")
_MAKES_NAMES = re.compile(r"\b(globals|exec|initpkg)\(|sys\.modules|global_enum")
_MAKES_NAMES_OUTSIDE_FUNCTIONS = re.compile(r"\b(locals|vars|setattr)\(|^(def )?__getattr__")
#: A package that loads its names on first use imports many of its modules for type checkers.
_FOR_TYPE_CHECKERS, _MANY = re.compile(r"^    from \.\w", re.MULTILINE), 10
_QUOTED_WORD, _WORD = re.compile(r"""["'](\w+)["']"""), re.compile(r"(?<![\w.])[^\W\d]\w*")
#: The catalogue lists the names of the modules that other packages commonly reach into.
_LISTED = re.compile(r"\w+(\.(?!_inductor|onnx\.|ao\.)\w+){0,2}")


def first_missing(use: str, offers: Container[str]) -> str | None:
    """The step of `module:name.attribute` that fails.

    `offers` holds modules as `a.b` and names as `a.b:name`. It holds `a.` if it knows all the modules of
    that package, and `a.b:` if it knows all the names of that module.
    """
    module, _, names = use.removesuffix("()").partition(":")
    for step in with_parents(module)[1:]:
        if step not in offers:  # a module that is one file makes its own submodules
            return step if f"{step.rpartition('.')[0]}." in offers else None
    for name in filter(None, names.split(".")):
        if f"{module}.{name}" not in offers:
            is_missing = f"{module}:" in offers and f"{module}:{name}" not in offers
            return f"{module}.{name}" if is_missing and not name.startswith("__") else None
        module = f"{module}.{name}"
    return None


def wanted_from_each(install: Mapping[str, Linkage]) -> dict[str, list[str]]:
    """What the packages take from each, where one alone has that Python package."""
    owners: dict[str, list[str]] = {}
    for name, linkage in install.items():
        for package in linkage.packages:
            owners.setdefault(package, []).append(name)
    wanted: dict[str, list[str]] = {}
    for each in sorted(
        {each for linkage in install.values() for each in (*linkage.imports, *linkage.part_imports)}
    ):
        steps = with_parents(each.partition(":")[0])[:2]
        if len(found := [owner for step in steps for owner in owners.get(step, ())]) == 1:
            wanted.setdefault(found[0], []).append(each)
    return wanted


class _Namespace(NamedTuple):
    bound: set[str]  # without the package's own modules
    quoted: set[str]  # as in `__all__`
    is_open: bool  # it may make other names as it runs


class Offers:
    """Answers `first_missing` from a package's files."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._packages = {parent for module in layout.files for parent in with_parents(module)[:-1]}
        self._modules = self._packages | layout.files.keys()
        for top in layout.tops:
            aliases = re.findall(
                rf"""["'](?:\{{__name__\}}|{top})((?:\.\w+)+)["']""", layout.source(top) or ""
            )
            self._modules |= {parent for alias in aliases for parent in with_parents(top + alias)}
        self._namespace = cache(self._with_stars)

    def __contains__(self, asked: object) -> bool:
        module, is_name, name = str(asked).partition(":")
        if not is_name:
            return module[:-1] in self._packages if module.endswith(".") else module in self._modules
        found = self._namespace(module)
        return name in found.bound | found.quoted if name else not (found.is_open or self._is_hidden(module))

    def lacking(self, wanted: Collection[str]) -> Iterator[str]:
        """Those that surely fail."""
        for use in wanted:
            if step := first_missing(use, self):
                is_module = step in with_parents(use.partition(":")[0])
                parents = (each for each in with_parents(step)[:-1] if each in self._layout.files)
                if not (is_module and any(self._may_make(parent, step) for parent in parents)):
                    yield use

    def listed(self, top: str) -> Iterator[str]:
        """For the catalogue. torch makes its top-level names as it runs, and its stubs spell them out."""
        for module in (each for each in self._modules if each.partition(".")[0] == top):
            yield from (module, f"{module}.") if module in self._packages else (module,)
            if _LISTED.fullmatch(module) and is_product(module):
                yield ":".join(module.rpartition(".")[::2]).lstrip(":")
                if module == "torch" or f"{module}:" in self:
                    found = self._namespace(module)
                    yield from (f"{module}:{name}" for name in ("", *found.bound, *found.quoted))

    def _is_hidden(self, module: str) -> bool:
        """By a function or class of its name, as after `from .load import load`."""
        parent, _, name = module.rpartition(".")
        return bool(parent) and (name in self._namespace(parent).bound or self._is_hidden(parent))

    def _may_make(self, parent: str, module: str) -> bool:
        source, last = self._layout.source(parent), module.rpartition(".")[2]
        if source is None or _MAKES_MODULES.search(source):
            return True
        return "sys.modules" in source and bool(
            re.search(rf"""["']\.?{last}["']|\b{last} *=|import .*\b{last}\b""", source)
        )

    def _with_stars(self, module: str) -> _Namespace:
        reached, bound, quoted, is_open = [module], set[str](), set[str](), False
        for each in reached:
            found, stars = self._own_names(each)
            bound |= found.bound
            quoted |= found.quoted
            is_open |= found.is_open
            reached += [star for star in stars if star not in reached]
        return _Namespace(bound, quoted, is_open)

    def _own_names(self, module: str) -> tuple[_Namespace, list[str]]:
        """And the modules from which it takes all names."""
        source, stem = self._layout.source(module), module.replace(".", "/")
        stubs = (path for path in (f"{stem}.pyi", f"{stem}/__init__.pyi") if path in self._layout.paths)
        text = source or "".join(map(self._layout.read, stubs))
        folder = self._layout.folder(module) if source else module.split(".")
        bound, stars, block = set[str](), [], statements_of(text)
        code = [each.text for statement in block for each in statement.everything()]
        makes_names = any(map(_MAKES_NAMES.search, code))
        bound.update(name for line in code if line.startswith("global ") for name in _WORD.findall(line))
        for statement in _at_top_level(block):
            makes_names |= _makes_names(statement)
            if imports := imports_in(statement, folder):
                stars += [each.module for each in imports if each.name == "*"]
                bound.update(
                    name
                    for each in imports
                    if (name := each.alias or each.module.partition(".")[0])
                    and ".".join(filter(None, each[:2])) != f"{module}.{name}"
                )
            else:
                bound.update([statement.defined] if statement.defined else _WORD.findall(statement.text))
        is_lazy = len(_FOR_TYPE_CHECKERS.findall(text.partition("TYPE_CHECKING:")[2])) >= _MANY
        is_open = source is None or (
            makes_names and not (is_lazy and not (stars and "def __getattr__" in text))
        )
        return _Namespace(bound, set(_QUOTED_WORD.findall(text)), is_open), stars


def _makes_names(statement: Statement) -> bool:
    """A `__getattr__` that only compares the name, or has a table of deprecations, spells its names out."""
    if (asked := re.match(r"def __getattr__\(\s*(\w+)", statement.text)) and statement.body:
        lines = (each.text for inner in statement.body for each in inner.everything())
        return any(
            re.search(rf"\b{asked[1]}\b(?! ==)", line) for line in lines if not line.startswith("raise")
        )
    return (
        bool(_MAKES_NAMES_OUTSIDE_FUNCTIONS.search(statement.text)) and "_deprecations)" not in statement.text
    )


def _at_top_level(block: list[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        yield from _at_top_level([] if statement.defined else statement.body)
