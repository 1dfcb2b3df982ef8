"""What a package takes from others as it is imported. Its code is read, never run.

Only what is sure to run counts, since a function, a `try` or a condition may spare the rest.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from .changing import changing_in_python, is_in_python
from .layout import Layout, is_product, with_parents
from .statements import Guard, Import, Statement, imports_in, statements_of, sure_to_run

_IMPORT_LINE = re.compile(r"^(?:from|import) [^\n#(]*", re.MULTILINE)
#: A module belongs to the core if this share of the package's modules import it, and at least so many.
_CORE_SHARE, _CORE_USERS = 0.1, 5
_FEW_PARTS = 150
_ATTRIBUTES = re.compile(r"(?<![\w.])(\w+)((?:\.\w+)*)(\()?")
_MAY_BE_SKIPPED = re.compile(r".\bif\b|\b(and|or|for|lambda)\b|^type ")
_ASSIGNED = re.compile(r"([\w, ()]+)(?::[^=]*)?=")
#: A module that puts another in place, or gives one a name, before it uses that.
_PATCHED_MODULE = re.compile(r"""sys\.modules\W+(?:setdefault\W+)?([\w.]+)["']""")
_PATCHED_NAME = re.compile(r"""^\s*(?!self\.)[\w.]+\.(\w+) *= |setattr\([\w.]+, *["'](\w+)""", re.MULTILINE)


class Imported(NamedTuple):
    own: set[str]  # the modules that importing it imports
    #: What it takes from other packages, with its core: `module`, `module:name` and `module:name.attribute`.
    #: A call ends with `()`.
    others: set[str]
    #: What it cannot be imported without: others' top-level modules, and the names that some Python lacks.
    needed: set[str]
    of_parts: set[str]  # as `others`, for the modules that its users must import by themselves


def imported_at_start(main: str, layout: Layout) -> Imported:
    """A package that imports little by itself still needs its core, the modules that many others import."""
    run = _Run(layout)
    run.follow([main] if main else [])
    own, sure = set(run.own), set(run.taken(run.unguarded))
    needed = {use if is_in_python(use) else re.split("[.:]", use)[0] for use in sure}
    run.follow(_core(main, layout))
    others = run.others()
    run.follow(_parts(main, layout))
    sure_ones = others - {
        use for use in others if use.startswith("pkg_resources")
    }  # `needed` has the rule for it
    return Imported(own, sure_ones, needed, run.others() - sure_ones)


def _parts(main: str, layout: Layout) -> list[str]:
    """Its public modules, or of many the outermost. None for a package that loads them on first use."""
    code = _outside_functions(statements_of(layout.source(main) or ""))
    if any(re.search(r"__getattr__|sys\.modules", each.text) for each in code):
        return []
    public = [
        each for each in layout.files if re.fullmatch(rf"{main}(\.[^\W_]\w*)+", each) and is_product(each)
    ]
    return [each for each in public if len(public) <= _FEW_PARTS or each.rpartition(".")[0] == main]


def _core(main: str, layout: Layout) -> list[str]:
    modules = [each for each in layout.files if main in with_parents(each) and is_product(each)]
    users = Counter[str]()
    for module in modules:
        lines = (Statement(line, []) for line in _IMPORT_LINE.findall(layout.source(module) or ""))
        lines = (
            line._replace(text=f"{line.text} _") if line.text.endswith("import ") else line for line in lines
        )
        users.update({each.module for line in lines for each in imports_in(line, layout.folder(module))})
    return [each for each in modules if users[each] >= max(_CORE_USERS, _CORE_SHARE * len(modules))]


class _Run:
    """Follows the imports within one package, and the calls of its own functions that they make."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.own: dict[str, _Module] = {}
        self.unguarded: set[str] = set()
        self._others: set[tuple[str, str]] = set()  # each with the function that guards it
        self._patched_modules: set[str] = set()
        self._patched_names: set[str] = set()

    def follow(self, modules: Iterable[str]) -> None:
        waiting, called = [(module, "") for module in modules], set()
        for module, function in waiting:
            for each in with_parents(module):
                if each in self._layout.files and each not in self.own:
                    self.own[each] = self._read(each)
                    waiting += self._note(self.own[each].uses())
            if function and module in self.own and (module, function) not in called:
                called.add((module, function))
                waiting += self._note(self.own[module].uses(function))

    def others(self) -> set[str]:
        """A guard that compares versions may well keep out the release that lacks the name."""
        functions = (each for module in self.own.values() for each in module.functions.values())
        choosy = {
            function.defined
            for function in functions
            if any(re.search(r"(?<!-)[<>]|compare", each.text) for each in function.everything())
        }
        uses = self.taken(use for use, guard in self._others if guard not in choosy)
        return {use for use in uses if not is_in_python(use)}

    def taken(self, uses: Iterable[str]) -> Iterator[str]:
        for use in uses:
            module, _, names = use.removesuffix("()").partition(":")
            is_patched = not self._patched_modules.isdisjoint(with_parents(module))
            is_patched |= not self._patched_names.isdisjoint(names.split("."))
            if not is_patched and (not is_in_python(use) or changing_in_python(use)):
                yield use

    def _read(self, module: str) -> _Module:
        source = self._layout.source(module) or ""
        self._patched_modules.update(_PATCHED_MODULE.findall(source))
        self._patched_names.update(filter(None, map("".join, _PATCHED_NAME.findall(source))))
        if "sys.path" in source:  # it may import its own copies of other packages
            self._patched_modules.update(re.findall(r"\w+", " ".join(self._layout.paths)))
        return _Module(module, self._layout.folder(module), source)

    def _note(self, uses: Iterable[tuple[str, Guard | None]]) -> Iterator[tuple[str, str]]:
        """Gives the package's own modules that these reach, each with the function that is called there."""
        for use, guard in uses:
            module, _, names = use.partition(":")
            if not self._is_own(use):
                if not guard or module.partition(".")[0].lower() == guard.package:
                    self._others.add((use, guard.function if guard else ""))
                    self.unguarded.update([] if guard else [use])
            elif not guard:
                parts = [module, *filter(None, names.removesuffix("()").split("."))]
                yield ".".join(parts[:2]), ""
                if names.endswith("()"):
                    yield ".".join(parts[:-1]), parts[-1]

    def _is_own(self, use: str) -> bool:
        steps = with_parents(use.replace(":", "."))
        shares_the_top = any(package.startswith(f"{steps[0]}.") for package in self._layout.packages)
        if shares_the_top and steps[1:]:
            return any(
                module == steps[1] or module.startswith(f"{steps[1]}.") for module in self._layout.files
            )
        return steps[0] in self._layout.tops


class _Module:
    def __init__(self, name: str, folder: list[str], source: str) -> None:
        self._name, self._folder, self._block = name, folder, statements_of(source)
        self._skips_annotations = bool(re.search(r"(?m)^from __future__ import .*annotations", source))
        self.functions = {each.defined: each for each in self._block if each.keyword == "def"}

    def uses(self, function: str = "") -> Iterator[tuple[str, Guard | None]]:
        """Of its own statements, or those of one of its functions up to where that may return."""
        sure = list(sure_to_run(self._block))
        meanings = {name: f"{self._name}:{name}" for name in self.functions} | self._meanings(self._block)
        if function:
            if not (defined := self.functions.get(function)):
                yield from [(f"{meanings[function]}()", None)] if function in meanings else ()
                return
            sure = list(sure_to_run(list(takewhile(_cannot_return, defined.body))))
            local = set(re.findall(r"\w+", defined.text)) | _assigned(defined.body)
            meanings = {k: v for k, v in meanings.items() if k not in local} | self._meanings(defined.body)
        for statement, guard in sure:
            if imports := imports_in(statement, self._folder):
                yield from ((use, guard) for each in imports for use in {each.module, _spelt(each)})
                continue
            for name, attributes, call in _ATTRIBUTES.findall(self._evaluated(statement, bool(function))):
                if name in meanings and (attributes or call):
                    use = meanings[name] + attributes
                    use = use if ":" in use or not attributes else f"{meanings[name]}:{attributes[1:]}"
                    yield use + "()" * bool(call and ":" in use), guard

    def _meanings(self, block: list[Statement]) -> dict[str, str]:
        """The names that stand for one import, whichever branch runs."""
        meanings: dict[str, set[str]] = {}
        for statement in _outside_functions(block):
            for each in imports_in(statement, self._folder):
                top = each.module.partition(".")[0]
                meanings.setdefault(each.alias or top, set()).add(_spelt(each) if each.alias else top)
        assigned = _assigned(block)
        return {name: min(each) for name, each in meanings.items() if len(each) == 1 and name not in assigned}

    def _evaluated(self, statement: Statement, is_in_function: bool) -> str:
        text, skips_annotations = statement.text, self._skips_annotations or is_in_function
        if _MAY_BE_SKIPPED.search(text) or (
            statement.keyword in ("def", "if", "with") and not statement.body
        ):
            return ""
        if statement.defined:
            return "" if statement.keyword == "def" and skips_annotations else text.partition("(")[2]
        return text.partition("=")[2] if skips_annotations and re.match(r"[\w.]+ *:", text) else text


def _spelt(each: Import) -> str:
    return f"{each.module}:{each.name}" if each.name not in ("", "*") else each.module


def _outside_functions(block: list[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        yield from _outside_functions(statement.body if statement.keyword != "def" else [])


def _assigned(block: list[Statement]) -> set[str]:
    targets = (each.defined or _ASSIGNED.match(each.text) for each in _outside_functions(block))
    return set(
        re.findall(r"\w+", " ".join(each if isinstance(each, str) else each[1] for each in targets if each))
    )


def _cannot_return(statement: Statement) -> bool:
    return not any(re.search(r"\b(return|yield)\b", each.text) for each in statement.everything())
