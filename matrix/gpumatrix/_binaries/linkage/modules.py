"""Whether a package has the modules and names that others take from it. In doubt it has."""

from __future__ import annotations

import re
from collections.abc import Collection, Container, Iterator, Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple

from .changing import as_needed
from .layout import Layout, is_product, with_parents
from .model import Linkage
from .statements import Statement, imports_in, outside_definitions, statements_of

_MAKES_MODULES = re.compile(r"__path__|meta_path|declare_namespace")
_ADDS_A_FINDER = re.compile(r"^sys\.meta_path\.(append|insert)\(", re.MULTILINE)
_MAKES_NAMES = re.compile(
    r"(?<! in )\bglobals\((?!\)\.(get|keys)\()|\b(exec|initpkg)\(|global_enum"
    r"|sys\.modules(\W+(get\W+)?__(name|package|spec)__|\[.*\] *=[^=]|\.update|\.setdefault)"
)
_OF_ANY_MODULE = re.compile(r"__(?!version)")
_MAKES_NAMES_OUTSIDE_FUNCTIONS = re.compile(r"(?<! in )\b(locals|vars|setattr)\(|^(def )?__getattr__")
#: A package that loads its names on first use imports many of its modules for type checkers.
_FOR_TYPE_CHECKERS = re.compile(
    r"^if (?:\w+\.)?TYPE_CHECKING(?: or \w+)?:.*\n((?:[ #].*\n?|\n)*)", re.MULTILINE
)
_OWN_IMPORT, _MANY = re.compile(r"^ +from \.\w", re.MULTILINE), 10
_TAKES_ALL_NAMES, _MANY_STARS = re.compile(r"\bfrom +[\w.]+[\s\\]+import\s*\*"), 20
_LISTS_ALL = re.compile(r"""^__all__ = [\[(][\s"',\w]*[\])]\s*\Z""", re.MULTILINE)  # as its last statement
_QUOTED_WORD, _WORD = re.compile(r"""["'](\w+)["']"""), re.compile(r"(?<![\w.])[^\W\d]\w*")
#: The catalogue lists the names of the outer modules. Packages reach into any of torch's.
_LISTED = re.compile(r"\w+(\.\w+){0,2}|torch\..*")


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
            is_missing = f"{module}:{name}" not in offers and f"{module}:" in offers
            return f"{module}.{name}" if is_missing and not _OF_ANY_MODULE.match(name) else None
        module = f"{module}.{name}"
    return None


def asked_for(install: Mapping[str, Linkage]) -> list[str]:
    """The packages that no other requires."""
    required = {name for linkage in install.values() for name in linkage.requires}
    return [name for name in install if name not in required]


def idle_in(install: Mapping[str, Linkage], named: Collection[str]) -> set[str]:
    """The packages that came as dependencies, and that no code which was read is sure to use."""
    used = {
        as_needed(use)
        for each in install.values()
        for use in (*each.needed, *each.imports, *each.part_imports, *each.called)
    }
    wanted = [*asked_for(install), *named]
    for name in wanted:  # a package without code stands for those that it requires
        brought = () if install[name].main else install[name].requires
        wanted += [each for each in brought if each in install and each not in wanted]
    return {name for name, each in install.items() if each.tops and used.isdisjoint(each.tops)} - {*wanted}


def wanted_from_each(install: Mapping[str, Linkage]) -> dict[str, list[str]]:
    uses = {use for linkage in install.values() for use in linkage.imports}
    asked = [install[name] for name in asked_for(install)]
    return by_owner(uses.union(*({*each.part_imports, *each.called} for each in asked)), install)


def by_owner(uses: Collection[str], install: Mapping[str, Linkage]) -> dict[str, list[str]]:
    """Those where one package alone has that Python package."""
    owners: dict[str, list[str]] = {}
    for name, linkage in install.items():
        for package in linkage.packages:
            owners.setdefault(package, []).append(name)
    wanted: dict[str, list[str]] = {}
    for each in sorted(uses):
        steps = with_parents(each.partition(":")[0])[:2]
        if len(found := [owner for step in steps for owner in owners.get(step, ())]) == 1:
            wanted.setdefault(found[0], []).append(each)
    return wanted


class _Namespace(NamedTuple):
    """Of one module, without what it takes with `import *`."""

    bound: set[str]  # without the package's own modules
    quoted: set[str]  # as in `__all__`
    is_open: bool  # it may make other names as it runs


class Offers:
    """Answers `first_missing` from a package's files."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._packages = {parent for module in layout.files for parent in with_parents(module)[:-1]}
        self._packages |= set(filter(layout.is_package, layout.files))
        self._modules = self._packages | layout.files.keys() | layout.stubs
        for top in layout.tops:
            aliases = re.findall(
                rf"""["'](?:\{{__name__\}}|{top})((?:\.\w+)+)["']""", layout.source(top) or ""
            )
            self._modules |= {parent for alias in aliases for parent in with_parents(top + alias)}
        self._namespace = cache(self._own_names)
        self._adds_a_finder = cache(self._imports_a_finder)

    def __contains__(self, asked: object) -> bool:
        module, is_name, name = str(asked).partition(":")
        if not is_name:
            return module[:-1] in self._packages if module.endswith(".") else module in self._modules
        if name:
            is_in_stub = re.search(rf"(?m)^(class |def )?{re.escape(name)}\b", self._layout.stub(module))
            return bool(is_in_stub) or any(
                self._binds(each, name, each != module) for each in self._with_stars(module)
            )
        return not (self._is_open(module) or self._is_hidden(module))

    def lacking(self, wanted: Collection[str]) -> Iterator[str]:
        """Those that surely fail."""
        for use in wanted:
            if (step := first_missing(use, self)) and not self._adds_a_finder(step.partition(".")[0]):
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
                    spaces = map(self._namespace, self._with_stars(module))
                    names = (name for each in spaces for name in each.bound | each.quoted)
                    yield from (f"{module}:{name}" for name in ("", *names))

    def _binds(self, module: str, name: str, is_starred: bool) -> bool:
        if name not in (text := self._text(module)):  # many times faster than parsing
            return False
        if is_starred and f"{module}.{name}" in self._modules and "__all__" not in text:
            return True
        found = self._namespace(module)
        return name in found.quoted or (name in found.bound and not (is_starred and _LISTS_ALL.search(text)))

    def _is_open(self, module: str) -> bool:
        text = self._text(module)
        if len(_OWN_IMPORT.findall("".join(_FOR_TYPE_CHECKERS.findall(text.replace("\r", ""))))) >= _MANY:
            return "def __getattr__" in text and bool(_TAKES_ALL_NAMES.search(text))
        return any(self._namespace(each).is_open for each in self._with_stars(module))

    def _is_hidden(self, module: str) -> bool:
        """By a function or class of its name, as after `from .load import load`."""
        parent, _, name = module.rpartition(".")
        if not parent:
            return False
        has_name = (
            name in self._namespace(each).bound for each in islice(self._with_stars(parent), _MANY_STARS)
        )
        return any(has_name) or self._is_hidden(parent)

    def _imports_a_finder(self, top: str) -> bool:
        """Such a package may make any module and name as it runs."""
        block, folder = statements_of(self._layout.source(top) or ""), self._layout.folder(top)
        imports = (each for line in block for each in imports_in(line, folder))
        modules = {name for each in imports for name in (each.module, f"{each.module}.{each.name}")}
        return any(_ADDS_A_FINDER.search(self._layout.source(each) or "") for each in modules)

    def _may_make(self, parent: str, module: str) -> bool:
        source, last = self._layout.source(parent), module.rpartition(".")[2]
        if source is None or _MAKES_MODULES.search(source):
            return True
        return "sys.modules" in source and bool(
            re.search(rf"""["']\.?{last}["']|\b{last} *=|import .*\b{last}\b""", source)
        )

    def _text(self, module: str) -> str:
        """For an extension, its stub."""
        return self._layout.original(module) or self._layout.stub(module)

    def _folder(self, module: str) -> list[str]:
        return self._layout.folder(module) if self._layout.original(module) else module.split(".")

    def _with_stars(self, module: str) -> Iterator[str]:
        """And the modules from which it takes all names."""
        reached = [module]
        for each in reached:
            yield each
            found = _TAKES_ALL_NAMES.findall(self._text(each))
            lines = (Statement(" ".join(line.replace("\\", " ").split()), []) for line in found)
            stars = (star.module for line in lines for star in imports_in(line, self._folder(each)))
            reached += [star for star in dict.fromkeys(stars) if star not in reached]

    def _own_names(self, module: str) -> _Namespace:
        block, folder = statements_of(text := self._text(module)), self._folder(module)
        code = [each.text for statement in block for each in statement.everything()]
        is_open = self._layout.original(module) is None or any(map(_MAKES_NAMES.search, code))
        is_open |= bool(re.search(rf"""sys\.modules\W+(get\W+)?{module}["']""", text))
        is_open |= f"setattr({module.rpartition('.')[2]}," in text
        bound = {name for line in code if line.startswith("global ") for name in _WORD.findall(line)}
        for statement in outside_definitions(block):
            is_open |= _makes_names(statement)
            if imports := imports_in(statement, folder):
                bound.update(
                    name
                    for each in imports
                    if (name := each.alias or each.module.partition(".")[0])
                    and ".".join(filter(None, each[:2])) != f"{module}.{name}"
                )
            else:
                bound.update([statement.defined] if statement.defined else _WORD.findall(statement.text))
        return _Namespace(bound, set(_QUOTED_WORD.findall(text)), is_open)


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
