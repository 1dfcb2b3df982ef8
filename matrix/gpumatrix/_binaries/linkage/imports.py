"""What importing a package imports from others. Its code is searched, never run.

Only imports at the start of a line count, since a function, a `try` or a condition may spare the others.
That takes a pattern, which is twenty times faster than parsing and reads the code of any Python.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

_MODULE_FILE = re.compile(r"((?:\w+/)*\w+)(?:\.py|(?:\.[\w-]+)?\.(?:so|pyd))")
_STRING_OR_COMMENT = re.compile(
    r'''#[^\n]*|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|'[^'\\\n]*(?:\\.[^'\\\n]*)*'""",
    re.DOTALL,
)
_IMPORT = r"(?:from +(\.*)([\w.]*) +)?import\b *(\([^)]*\)|[^\n;]*)"
_UNCONDITIONAL, _IN_A_BLOCK = re.compile(rf"\n{_IMPORT}"), re.compile(rf"\n    {_IMPORT}")
#: `if is_triton_available():` asks whether a package is installed, and nothing else.
_BLOCK = r"((?:\n(?:[ \t][^\n]*|(?=\n)))*)"
_IF_INSTALLED = re.compile(
    rf"\nif (not )?(?:[\w.]+\.)?_?(?:is_|has_)(\w+?)(?:_available|_installed)?(?:\(\))?: *"
    rf"{_BLOCK}(?:\nelse: *{_BLOCK})?",
    re.IGNORECASE,
)
#: A module that puts another in place, or gives one a name, before it imports that.
_PATCHED = re.compile(r"""sys\.modules\W+(?:setdefault\W+)?([\w.]+)["']""")


class Imported(NamedTuple):
    own: set[str]  # modules
    others: set[str]  # `module`, and `module:name` for each name taken from it; without the standard library


def module_of(path: str) -> str | None:
    found = _MODULE_FILE.fullmatch(path)
    return found[1].removesuffix("/__init__").replace("/", ".") if found else None


def with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def top_packages(paths: Iterable[str]) -> list[str]:
    return sorted(path.partition("/")[0] for path in paths if re.fullmatch(r"\w+/__init__\.py", path))


def imported_at_start(name: str, paths: Collection[str], read: Callable[[str], str]) -> Imported:
    """Of several top-level packages, only the one with the distribution's name is surely imported."""
    modules = {module_of(path): path for path in sorted(paths, key=lambda p: p.endswith(".py"))}
    tops = [top for top in top_packages(paths) if top not in ("test", "tests")]
    waiting = tops if len(tops) == 1 else [top for top in tops if top.lower() == name.replace("-", "_")]
    own, others, patched = set(waiting), set[str](), set[str]()
    not_others = {str(module).partition(".")[0] for module in modules} | sys.stdlib_module_names
    while waiting:
        path = modules[waiting.pop()]
        source = read(path) if path.endswith(".py") else ""
        patched.update(_PATCHED.findall(source))
        if "sys.path" in source:  # it may import its own copies of other packages
            patched.update(each.split("/")[-2] for each in paths if each.endswith("/__init__.py"))
        for module, names in _imports(source, path.split("/")[:-1]):
            if module.partition(".")[0] not in not_others:
                others.update((module, *(f"{module}:{each}" for each in names)))
            reached = {*with_parents(module), *(f"{module}.{each}" for each in names)} & modules.keys()
            waiting += reached - own
            own |= reached
    return Imported(
        own, {each for each in others if patched.isdisjoint(with_parents(each.partition(":")[0]))}
    )


def _imports(source: str, package: list[str]) -> Iterator[tuple[str, list[str]]]:
    code = "\n" + _STRING_OR_COMMENT.sub("", source.replace("\r\n", "\n")).replace("\\\n", " ")
    yield from _parsed(_UNCONDITIONAL.findall(code), package)
    for is_negated, wanted, body, otherwise in _IF_INSTALLED.findall(code):
        guarded = _parsed(_IN_A_BLOCK.findall(otherwise if is_negated else body), package)
        yield from (each for each in guarded if each[0].partition(".")[0].lower() == wanted.lower())


def _parsed(statements: list[tuple[str, str, str]], package: list[str]) -> Iterator[tuple[str, list[str]]]:
    for dots, module, listed in statements:
        names = re.findall(r"(?:^|[,(])\s*([\w.]+)", listed)
        if dots or module:
            base = package[: len(package) + 1 - len(dots)] if dots else []
            yield ".".join(filter(None, [*base, module])), names
        else:
            yield from ((name, []) for name in names)
