"""What one module imports and reads of other modules as it runs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import takewhile

from .language import features_in
from .layout import Layout
from .statements import (
    Guard,
    Import,
    Statement,
    alternatives_in,
    emptied_by,
    flags_in,
    imports_in,
    outside_functions,
    statements_of,
    sure_to_run,
)

_ATTRIBUTES = re.compile(r"(?<![\w.])(\w+)((?:\.\w+)*)(\()?")
_PARAMETER = re.compile(r"(?:def|[(,*])\s*(\w+)(?![\w.])")
_MAY_BE_SKIPPED = re.compile(r".\bif\b|\b(and|or|for|lambda)\b|^type ")
_ASSIGNED = re.compile(
    r"for ([\w, ()]+?) in |(?:with|except) .* as (\w+)|(?!\w+\()([\w, ()]+(?:= \w+ )*)(?::[^=]*)?="
)
_IMPORTS_EACH = re.compile(r"\[\s*(importlib\.)?import_module\(.*\bfor\b(?!.*\bif\b)|^from \. import \*")
_ENDING = re.compile(r"""\.endswith\(["'](\w*\.py)["']\)""")
#: A helper that gives a module, or None without its package: `np = get_module("numpy")`.
_OPTIONAL_MODULE = re.compile(
    r"""^(\w+) = [\w.]*(?:get_module|(?:try|optional|safe|maybe)_import\w*)\(\s*["'](\w+)["']""", re.M
)
#: A module that puts another in place, or gives one a name, before it uses that.
_PATCHED_MODULE = re.compile(r"""sys\.modules\W+(?:setdefault\W+)?([\w.]+)["']""")
_PATCHED_NAMES = (
    re.compile(r"\n[ \t]*(?!self\.)[\w.]+\.(\w+) *= "),
    re.compile(r"""setattr\([\w.]+, *["'](\w+)"""),
)
_LOADS_LATER = re.compile(r"__getattr__|sys\.modules")


class Module:
    def __init__(self, layout: Layout, name: str) -> None:
        self._source = source = layout.source(name) or ""
        self._layout, self._name = layout, name
        self.folder, self.block = layout.folder(name), statements_of(source)
        self._skips_annotations = bool(re.search(r"(?m)^from __future__ import .*annotations", source))
        self.functions = {each.defined: each for each in self.block if each.keyword == "def"}
        self.patched_modules = _PATCHED_MODULE.findall(source)
        self.patched_names = [name for each in _PATCHED_NAMES for name in each.findall(f"\n{source}")]
        if "sys.path" in source:  # it may import its own copies of other packages
            is_sure = any("sys.path" in each.text for each in outside_functions(self.block))
            self.patched_modules += layout.words if is_sure else layout.vendored
        self.uses = cache(lambda function="": list(self._uses(function)))

    @cached_property
    def is_lazy(self) -> bool:
        return any(_LOADS_LATER.search(each.text) for each in outside_functions(self.block))

    @cached_property
    def lazy_names(self) -> dict[str, str]:
        """What it imports on first use, as it tells type checkers."""
        told = [each for each in self.block if each.keyword == "if" and "TYPE_CHECKING" in each.text]
        told += statements_of(self._layout.stub(self._name)) if "attach_stub" in self._source else []
        found = (each for line in outside_functions(told) for each in imports_in(line, self.folder))
        return {each.alias: spelt(each) for each in found if each.name not in ("", "*") and self.is_lazy}

    def scanned_ending(self) -> str:
        """Of a package that lists its folder and imports the files with one ending."""
        imports_all = any(_IMPORTS_EACH.search(each.text) for each in self.block if not each.keyword)
        return endings[0] if imports_all and len(endings := _ENDING.findall(self._source)) == 1 else ""

    @cached_property
    def choices(self) -> list[list[list[str]]]:
        """For each choice that it makes, such as that of a back end, what each alternative imports."""
        found = (
            [
                [use for use, guard in self._uses_in(sure_to_run(body, {}), {}, False) if not guard]
                for body in bodies
            ]
            for bodies in alternatives_in(self.block)
        )
        return list(filter(all, found))

    @property
    def tried(self) -> Iterator[str]:
        """What it imports in a `try`."""
        lines = (line for each in self.block if each.keyword == "try" for line in each.body)
        return (spelt(each) for line in lines for each in imports_in(line, self.folder))

    @cached_property
    def language(self) -> set[str]:
        """What it needs of Python's language, that some releases lack."""
        sure = (each for each, guard in sure_to_run(self.block, {}) if not guard)
        return set(features_in(self.block, [self._evaluated(e, False) for e in sure if ":" in e.text]))

    def _uses(self, function: str) -> Iterator[tuple[str, Guard | None]]:
        """Of its own statements, or those of one of its functions up to where that may return."""
        sure, meanings = sure_to_run(self.block, self._flags), self._outer_meanings
        if function:
            if not (defined := self.functions.get(function)):
                yield from [(f"{meanings[function]}()", None)] if function in meanings else ()
                return
            called = [defined, *self._decorator_made_by(defined)]
            sure = sure_to_run([line for each in called for line in _before_return(each.body)], {})
            meanings = self.meanings_in(called)
        yield from self._uses_in(sure, meanings, bool(function))

    def meanings_in(self, functions: list[Statement], base: str = "") -> dict[str, str]:
        """Of the names that they spell, and of their class's `base`: a large module has many others."""
        body = [line for each in functions for line in each.body]
        local = {name for each in functions for name in _PARAMETER.findall(each.text)} | _assigned(body)
        text = " ".join([base, *(line.text for each in functions for line in each.everything())])
        outer = {word for word in re.findall(r"\w+", text) if word in self._outer_meanings} - local
        return {name: self._outer_meanings[name] for name in outer} | self._meanings(body)

    def _decorator_made_by(self, function: Statement) -> list[Statement]:
        """`@register(name)` calls the function that `register` returns."""
        inner = [each for each in function.body if each.keyword == "def"]
        if not any(each.text.startswith(f"@{function.defined}(") for each in self.block):
            return []
        return [each for each in inner if function.body[-1].text == f"return {each.defined}"]

    def _uses_in(
        self,
        sure: Iterable[tuple[Statement, Guard | None]],
        meanings: Mapping[str, str],
        is_in_function: bool,
    ) -> Iterator[tuple[str, Guard | None]]:
        for statement, guard in sure:
            if imports := imports_in(statement, self.folder):
                yield from ((use, guard) for each in imports for use in {each.module, spelt(each)})
                continue
            for use, name, call in uses_in(self._evaluated(statement, is_in_function), meanings):
                # Without its package, an optional module may be a stand-in that has any name.
                optional = Guard("", meanings[name]) if name in self._optional_modules else None
                # Code that names these knows what torch.load refuses.
                is_careful = use == "torch:load" and re.search("weights_only|safe_globals", self._source)
                yield use + "()" * bool(call and not is_careful), guard or optional

    @cached_property
    def _outer_meanings(self) -> dict[str, str]:
        functions = {name: f"{self._name}:{name}" for name in self.functions}
        return functions | self._meanings(self.block) | self._optional_modules

    @cached_property
    def _optional_modules(self) -> dict[str, str]:
        return dict(_OPTIONAL_MODULE.findall(self._source))

    @cached_property
    def _flags(self) -> dict[str, str]:
        return self._optional_modules | dict(self._imported_flags()) | flags_in(self.block)

    def _imported_flags(self) -> Iterator[tuple[str, str]]:
        tested = {each.text[3:-1].removeprefix("not ") for each in self.block if each.keyword == "if"}
        for alias in tested & self._outer_meanings.keys():
            module, _, name = self._outer_meanings[alias].partition(":")
            if package := flags_in(statements_of(self._layout.source(module) or "")).get(name):
                yield alias, package

    def _meanings(self, block: list[Statement]) -> dict[str, str]:
        """The names that stand for one import, whichever branch runs."""
        meanings: dict[str, set[str]] = {}
        for statement in outside_functions(block):
            for each in imports_in(statement, self.folder):
                top = each.module.partition(".")[0]
                meanings.setdefault(each.alias or top, set()).add(spelt(each) if each.alias else top)
        assigned = _assigned(block, but=[line for each in block for line in emptied_by(each)])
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


def uses_in(text: str, meanings: Mapping[str, str]) -> Iterator[tuple[str, str, int]]:
    """Each with the variable that it starts from, and for a call the place of its opening bracket, or 0."""
    for found in _ATTRIBUTES.finditer(text):
        name, attributes, call = found.groups()
        if name in meanings and (attributes or call):
            use = meanings[name] + attributes
            use = use if ":" in use or not attributes else f"{meanings[name]}:{attributes[1:]}"
            yield use, name, found.end() - 1 if call and ":" in use else 0


def spelt(each: Import) -> str:
    return f"{each.module}:{each.name}" if each.name not in ("", "*") else each.module


def _assigned(block: list[Statement], but: Collection[Statement] = ()) -> set[str]:
    lines = (each for each in outside_functions(block) if each not in but)
    targets = (each.defined or _ASSIGNED.match(each.text) for each in lines)
    names = (each if isinstance(each, str) else each[1] or each[2] or each[3] for each in targets if each)
    return set(re.findall(r"\w+", " ".join(names)))


def _before_return(body: list[Statement]) -> list[Statement]:
    """Without a `try` whose handler may return."""
    end = len(list(takewhile(_cannot_return, body)))
    while 0 < end < len(body) and body[end].keyword == "except":
        end -= 1
    return body[:end]


def _cannot_return(statement: Statement) -> bool:
    return not any(re.search(r"\b(return|yield)\b", each.text) for each in statement.everything())
