"""What a module's functions take from other modules once they are called."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Set
from itertools import takewhile

from .statements import Statement, imports_in, outside_functions
from .uses import Module, spelt, uses_in

#: A condition that may be about versions, or about what another package has.
_MAY_GUARD = re.compile(
    r"(?i:version|available|installed|support)|hasattr|getattr|signature|\b[A-Z_][A-Z_\d]{2,}\b"
    r"|\b_?(is|has)_\w*\d|_(ge|gt|lt|le|greater|less|newer|older)(_|\b)"
)
#: Variables that keep the answer to such a question.
_KEEPS_AN_ANSWER = re.compile(r"(\w+(?:, \w+)*) *=.*(__version__|version_info|\bhasattr\(|\bsignature\()")
_CHOOSES = re.compile(r".\bif\b|\b(and|or)\b")
_LEAVES = re.compile(r"(^|: *)(return|raise|continue|break)\b")
_RETURNS = re.compile(r"(^|: *)return\b")
_CATCHES = re.compile(r"except:|\b(Base)?Exception\b|\b(Import|ModuleNotFound|Attribute|Type)Error\b")
_INSISTS = re.compile(r"_?(assert|require|check)")
_CALLS_ITS_BASE = re.compile(r"\bsuper\([^()]*\)\.__init__\(")
_ANNOTATION = re.compile(r"^[\w.]+ *:[^=]*")  # a function does not evaluate that of a variable
#: Variables that hide a module of their name, and that no plain assignment makes.
_BINDS = re.compile(r"\bfor ([\w, ()*]+?) in\b|\blambda\b([\w, *]*)|\bas (\w+)|\b(\w+) *:=")
_IN_ARGUMENTS = re.compile(r"([(\[{])|[)\]}]|(?<=[(,])\s*(\w+)\s*=(?!=)|(\blambda\b)")
_WORD = re.compile(r"\w+")


def calls_in(module: Module) -> Iterator[tuple[str, str]]:
    """Each use, with the function that has it. An argument by name is spelt `module:name(argument=)`."""
    of_the_module = _answers_in(outside_functions(module.block))
    for outer in module.block:
        for function in outer.body if outer.keyword == "class" else [outer]:
            if function.keyword != "def" or function.defined.startswith("test"):
                continue
            name = ".".join(dict.fromkeys((outer.defined, function.defined)))
            answers = of_the_module | _answers_in(function.everything())
            yield from ((use, name) for use in _uses_of(function, outer.only_base, module, answers))


def _uses_of(function: Statement, base: str, module: Module, answers: Set[str]) -> Iterator[str]:
    def may_guard(text: str) -> bool:
        return bool(_MAY_GUARD.search(text) or (answers and not answers.isdisjoint(_WORD.findall(text))))

    code = "\n".join(line.text for line in function.everything() if "import " not in line.text)
    hidden = {word for each in _BINDS.findall(code) for word in _WORD.findall(" ".join(each))}
    meanings = {k: v for k, v in module.meanings_in([function], base).items() if k not in hidden}
    for line in _unguarded(function.body, may_guard):
        text = line.text if line.keyword else _ANNOTATION.sub("", line.text)
        text = _CALLS_ITS_BASE.sub(f"{base}(", text) if base else text
        if imports := imports_in(line, module.folder):
            yield from map(spelt, imports)
        elif not (_CHOOSES.search(text) and may_guard(text)):
            for use, _, bracket in uses_in(text, meanings):
                yield use
                yield from (f"{use}({each}=)" for each in (_keywords(text, bracket) if bracket else ()))


def _answers_in(lines: Iterable[Statement]) -> set[str]:
    found = (_KEEPS_AN_ANSWER.match(each.text) for each in lines)
    return {name for each in found if each for name in _WORD.findall(each[1])}


def _unguarded(block: list[Statement], may_guard: Callable[[str], bool]) -> Iterator[Statement]:
    """Those that some call runs whatever is installed, and whose failure reaches the caller."""
    is_guarded = False  # the present `if` or `try`, with its further branches
    for place, statement in enumerate(block):
        keyword, text = statement.keyword, statement.text
        if keyword in ("if", "elif", "while", "match"):
            is_guarded = (is_guarded and keyword == "elif") or may_guard(text)
        elif keyword in ("try", "except"):
            is_guarded = keyword == "except" or _may_catch(block[place + 1 :])
        elif keyword != "else":
            is_guarded = bool(statement.defined) or (keyword == "with" and "suppress" in text)
        if not is_guarded:
            yield statement
            yield from _unguarded(statement.body, may_guard)
        # A function often returns early because of what another release sets or leaves out.
        inner = () if statement.defined else statement.everything()
        ends = _LEAVES if is_guarded and keyword not in ("try", "except") else _RETURNS
        is_last = re.match(r"raise\b", text) or (_INSISTS.match(text) and may_guard(text))
        if is_last or any(ends.search(each.text) for each in inner):
            return


def _may_catch(after_a_try: list[Statement]) -> bool:
    handlers = takewhile(lambda each: each.keyword == "except", after_a_try)
    return any(_CATCHES.search(each.text) for each in handlers)


def _keywords(text: str, bracket: int) -> Iterator[str]:
    """Of the call that opens there, up to a lambda, whose defaults look the same."""
    depth = 0
    for found in _IN_ARGUMENTS.finditer(text, bracket):
        if found[2]:
            yield from [found[2]] * (depth == 1)
        elif found[3] or not (depth := depth + (1 if found[1] else -1)):
            return
