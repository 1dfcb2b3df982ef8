"""Whether a package's function or class refuses an argument by name. In doubt it takes it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from .layout import Layout
from .statements import Statement, imports_in, outside_definitions, statements_of

_MOST_RELAYS = 40
_PLAIN_DECORATORS = ("classmethod", "staticmethod")


class _Definition(NamedTuple):
    module: str
    statement: Statement
    decorators: list[str]

    @property
    def is_a_plain_class(self) -> bool:
        return self.statement.keyword == "class" and not (
            self.decorators or "metaclass" in self.statement.text
        )


class Signatures:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._block = cache(lambda module: statements_of(layout.source(module) or ""))

    def refuses(self, use: str) -> bool:
        """It is spelt `module:Model.load(keyword=)`."""
        module, names, keyword = re.split(r"[:(]", use.removesuffix("=)"))
        found = self._behind(module, names)
        if found and found.statement.keyword == "class":
            if not found.is_a_plain_class:
                return False
            found = self._method(found, "__new__") or self._method(found, "__init__")
        if not found or re.search(rf"\*\*|\b{keyword}\b", found.statement.text):
            return False
        decorators = (e for e in found.decorators if e not in _PLAIN_DECORATORS)
        wrappers = [self._behind(found.module, each) for each in decorators]
        # A decorator may take an argument away, and then spells its name.
        texts = (self._layout.source(each.module) or "" for each in (found, *wrappers) if each and wrappers)
        return all(wrappers) and not any(re.search(rf"""["']{keyword}["']""", text) for text in texts)

    def _behind(self, module: str, names: str, is_a_base: bool = False) -> _Definition | None:
        """Through imports and classes. None unless exactly one definition can be meant."""
        for _ in range(_MOST_RELAYS):
            name, _, rest = names.partition(".")
            found = list(dict.fromkeys(self._bindings(module, name, set())))
            if not found and f"{module}.{name}" in self._layout.files:
                found = [(f"{module}.{name}", "")]
            if len(found) != 1:
                return None
            if found[0] == (module, name):
                defined = _defined_in(module, self._block(module), name)
                if defined and rest:  # in `class socket(socket.socket)` the class would be its own base
                    return None if is_a_base else self._method(defined, rest)
                return defined
            module, names = found[0][0], ".".join(filter(None, (found[0][1], rest)))
            if not names:
                return None
        return None

    def _bindings(self, module: str, name: str, seen: set[str]) -> Iterator[tuple[str, str]]:
        """Each module and name that this one may stand for."""
        source = self._layout.source(module) or ""
        if module in seen or not (name in source or "import *" in source):
            return
        seen.add(module)
        for line in outside_definitions(self._block(module)):
            if _sets(line, name):
                yield module, name
            for each in imports_in(line, self._layout.folder(module)):
                if each.name == "*":
                    yield from self._bindings(each.module, name, seen)
                elif each.alias == name and f"{each.module}.{each.name}" == f"{module}.{name}":
                    yield f"{module}.{name}", ""
                elif each.alias == name and "dummy" not in each.module:  # Hugging Face's stand-ins
                    yield each.module, each.name

    def _method(self, owner: _Definition, name: str) -> _Definition | None:
        """Its own, or that of its first base."""
        for _ in range(_MOST_RELAYS if owner.statement.keyword == "class" and name.isidentifier() else 0):
            if any(_sets(line, name) for line in outside_definitions(owner.statement.body)):
                return _defined_in(owner.module, owner.statement.body, name)
            base = owner.statement.only_base
            found = self._behind(owner.module, base, is_a_base=True) if base else None
            if not found or not found.is_a_plain_class:
                return None
            owner = found
        return None


def _sets(line: Statement, name: str) -> bool:
    return name in line.text and bool(line.defined == name or re.match(rf"{name} *[:=]", line.text))


def _defined_in(module: str, block: list[Statement], name: str) -> _Definition | None:
    """The last, since overloads come first. None if an assignment or a branch sets the name as well."""
    places = [place for place, each in enumerate(block) if each.defined == name]
    if not places or sum(_sets(each, name) for each in outside_definitions(block)) > len(places):
        return None
    above = takewhile(lambda each: each.text.startswith("@"), reversed(block[: places[-1]]))
    return _Definition(module, block[places[-1]], [re.split(r"[@(]", each.text)[1] for each in above])
