"""What a module's functions take from other modules once they are called."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from .statements import Statement, imports_in
from .uses import Module, spelt, uses_in

#: A condition that may be about versions, or about what another package has.
_MAY_GUARD = re.compile(
    r"(?i:version|available|installed|support)|hasattr|getattr|signature|\b[A-Z_]{4,}\b|\b_?(is|has)_\w*\d"
    r"|_(ge|gt|lt|le|greater|less|newer|older)(_|\b)"
)
_CHOOSES = re.compile(r".\bif\b|\b(and|or)\b")
_LEAVES = re.compile(r"(return|raise|continue|break)\b")
_RETURNS = re.compile(r"return\b")
_CATCHES = re.compile(r"except:|\b(Base)?Exception\b|\b(Import|ModuleNotFound|Attribute|Type)Error\b")
_INSISTS = re.compile(r"_?(assert|require|check)")
_ONE_BASE = re.compile(r"class \w+\(\s*([\w.]+)\s*\)")
_CALLS_ITS_BASE = re.compile(r"\bsuper\([^()]*\)\.__init__\(")
_IN_ARGUMENTS = re.compile(r"([(\[{])|[)\]}]|(?<=[(,])\s*(\w+)\s*=(?!=)")


def calls_in(module: Module) -> Iterator[tuple[str, str]]:
    """Each use, with the function that has it. An argument by name is spelt `module:name(argument=)`."""
    for outer in module.block:
        base = _ONE_BASE.match(outer.text)
        for function in outer.body if outer.keyword == "class" else [outer]:
            if function.keyword != "def" or function.defined.startswith("test"):
                continue
            name = ".".join(dict.fromkeys((outer.defined, function.defined)))
            meanings = module.meanings_in([function])
            for line in _unguarded(function.body):
                text = _CALLS_ITS_BASE.sub(f"{base[1]}(", line.text) if base else line.text
                if imports := imports_in(line, module.folder):
                    yield from ((spelt(each), name) for each in imports)
                elif not (_CHOOSES.search(text) and _MAY_GUARD.search(text)):
                    for use, _, arguments in uses_in(text, meanings):
                        yield use, name
                        yield from ((f"{use}({each}=)", name) for each in _keywords(arguments))


def _unguarded(block: list[Statement]) -> Iterator[Statement]:
    """Those that some call runs whatever is installed, and whose failure reaches the caller."""
    is_guarded = False  # the present `if` or `try`, with its further branches
    for place, statement in enumerate(block):
        keyword, text = statement.keyword, statement.text
        if keyword in ("if", "elif", "while"):
            is_guarded = (is_guarded and keyword == "elif") or bool(_MAY_GUARD.search(text))
        elif keyword in ("try", "except"):
            is_guarded = keyword == "except" or _may_catch(block[place + 1 :])
        elif keyword != "else":
            is_guarded = bool(statement.defined) or (keyword == "with" and "suppress" in text)
        if not is_guarded:
            yield statement
            yield from _unguarded(statement.body)
        # A function often returns early because of what another release sets or leaves out.
        inner = () if statement.defined else statement.everything()
        ends = _LEAVES if is_guarded else _RETURNS
        if any(ends.match(each.text) for each in inner) or (_INSISTS.match(text) and _MAY_GUARD.search(text)):
            return


def _may_catch(after_a_try: list[Statement]) -> bool:
    handlers = takewhile(lambda each: each.keyword == "except", after_a_try)
    return any(_CATCHES.search(each.text) for each in handlers)


def _keywords(arguments: str) -> Iterator[str]:
    """Of the call whose opening bracket starts the text."""
    depth = 0
    for found in _IN_ARGUMENTS.finditer(arguments.partition("lambda")[0]):
        if found[2]:
            yield from [found[2]] * (depth == 1)
        elif not (depth := depth + (1 if found[1] else -1)):
            return
