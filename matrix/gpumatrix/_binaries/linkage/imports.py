"""The modules that a package holds, and those that importing it imports. Its code is parsed, never run."""

from __future__ import annotations

import ast
import re
import threading
import warnings
from collections.abc import Container, Iterable, Iterator, Mapping

_MODULE_FILE = re.compile(r"((?:\w+/)*\w+)(?:\.py|(?:\.[\w-]+)?\.(?:so|pyd))")
#: `is_triton_available()`, `HAS_TRITON`: a test of whether a package is installed, and of nothing else.
_IS_INSTALLED = re.compile(r"(not )?(?:[\w.]+\.)?_?(?:is_|has_)(\w+?)(?:_available|_installed)?(?:\(\))?")
_PARSING = threading.Lock()  # the warnings filter is shared, and Python 3.11 cannot parse in two threads


def module_of(path: str) -> str | None:
    found = _MODULE_FILE.fullmatch(path)
    return found[1].removesuffix("/__init__").replace("/", ".") if found else None


def modules_in(paths: Iterable[str], top: str, its_init: bytes) -> set[str]:
    """The modules below `top`. A package, whose modules are all listed, is there with a final dot too."""
    modules = {name for name in map(module_of, paths) if name and name.partition(".")[0] == top}
    packages = {parent for name in modules for parent in _with_parents(name)[:-1]}
    aliases = re.findall(rf"""["'](?:\{{__name__\}}|{top})((?:\.\w+)+)["']""", its_init.decode("latin-1"))
    named = {parent for alias in aliases for parent in _with_parents(top + alias)}
    return modules | named | packages | {f"{package}." for package in packages}


def missing_module(wanted: str, modules: Container[str]) -> str | None:
    """The first step of an import that fails. `modules` are as `modules_in` gives them."""
    for step in _with_parents(wanted)[1:]:
        if f"{step.rpartition('.')[0]}." not in modules:
            return None  # a compiled module makes its own submodules
        if step not in modules:
            return step
    return None


def imported_at_start(sources: Mapping[str, bytes]) -> set[str]:
    """Every module, its own or another's, that importing the package is certain to ask for."""
    paths = {module_of(path): path for path in sources}
    tops = [name for name in paths if name and "." not in name and name not in ("test", "tests", "setup")]
    waiting = [name for name in tops if paths[name].endswith("/__init__.py")] or tops
    imported, replaced = set(waiting), set[str]()
    while waiting:
        path = paths[waiting.pop()]
        replaced.update(
            re.findall(r"""sys\.modules\W+(?:setdefault\W+)?([\w.]+)["']""", sources[path].decode("latin-1"))
        )
        for name, members in _imports(_parse(sources[path]), path.split("/")[:-1]):
            own = [f"{name}.{member}" for member in members if f"{name}.{member}" in paths]
            new = {*_with_parents(name), *own} - imported
            imported |= new
            waiting += [each for each in new if each in paths]
    return {name for name in imported if replaced.isdisjoint(_with_parents(name))}


def _parse(source: bytes) -> list[ast.stmt]:
    with _PARSING, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # it may be for a newer Python
            return []


def _imports(body: list[ast.stmt], package: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Not those in a function or a `try`, nor under a condition, unless that only asks for the module."""
    for statement in body:
        if isinstance(statement, ast.Import):
            yield from ((alias.name, []) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            base = package[: len(package) + 1 - statement.level] if statement.level else []
            yield ".".join(filter(None, [*base, statement.module])), [alias.name for alias in statement.names]
        elif isinstance(statement, ast.If) and (
            test := _IS_INSTALLED.fullmatch(ast.unparse(statement.test).lower())
        ):
            guarded = _imports(statement.orelse if test[1] else statement.body, package)
            yield from (each for each in guarded if each[0].partition(".")[0].lower() == test[2])


def _with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]
