"""A Python file as a tree of statements, and those of them that are sure to run.

`ast` would refuse the code of any Python that is newer than the running one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

_STRING_OR_COMMENT = re.compile(
    r'''#[^\n]*|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|"[^"\\\n]*(?:\\.[^"\\\n]*)*"'''
    r"""|'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|'[^'\\\n]*(?:\\.[^'\\\n]*)*'""",
    re.DOTALL,
)
_IMPORT = re.compile(r"(?:from +(\.*)([\w.]*) +)?import\b(.*)")
_IMPORTED_NAME = re.compile(r"(?:^|[,(])\s*([\w.]+|\*)(?: +as +(\w+))?")
_KEYWORD = re.compile(r"(?:async +)?(def|class|if|elif|else|try|except|finally|with|for|while|match|case)\b")
#: `if is_triton_available():` asks whether a package is installed.
_IF_INSTALLED = re.compile(
    r"if (not )?(?:[\w.]+\.)?(_?(?:is_|has_)(\w+?)(?:_available|_installed|_\w*compatible)?)(?:\(\))?:",
    re.IGNORECASE,
)
_IF_SET = re.compile(r"if (not )?(\w+)( is not None| is None)?:")
#: A call that does what an import statement would: `np = import_module("numpy")`.
_IMPORTING_CALL = re.compile(
    r"""^([ \t]*)(?:(\w+) = )?(?:(?:importlib\.)?import_module|__import__)\(["'](\w[\w.]*)["']\)(.*)""", re.M
)
_FOR_TYPE_CHECKERS = re.compile(r"if (\w+\.)?TYPE_CHECKING:")
_WITHOUT_WARNINGS = re.compile(r"with (warnings\.)?catch_warnings\(\):")
_ROUND = bytes.maketrans(b"[{]}", b"(())")
_FEW_BACK_ENDS = 3
_DEEPEST = 100  # Python's own limit


class Statement(NamedTuple):
    text: str  # on one line, without strings and comments; of a compound statement, the header
    body: list[Statement]

    @property
    def keyword(self) -> str:
        return found[1] if (found := _KEYWORD.match(self.text)) else ""

    @property
    def defined(self) -> str:
        """The name of a function or class."""
        return found[1] if (found := re.match(r"(?:async +)?(?:def|class) +(\w+)", self.text)) else ""

    @property
    def only_base(self) -> str:
        """Of a class with exactly one."""
        return found[1] if (found := re.match(r"class \w+\(\s*([\w.]+)\s*\)", self.text)) else ""

    def everything(self) -> Iterator[Statement]:
        yield self
        for each in self.body:
            yield from each.everything()


class Guard(NamedTuple):
    function: str  # is_triton_available; empty where any release of the package will do
    package: str  # triton


class Import(NamedTuple):
    module: str
    name: str  # what is taken from the module; empty for the module itself
    alias: str  # what it is called here; `import a.b` gives none, and binds `a`


@lru_cache(maxsize=4096)  # a package is asked several questions, and each reads the same files
def statements_of(source: str) -> list[Statement]:
    source = source.replace("\r\n", "\n").lstrip("\ufeff")
    if "import_module(" in source or "__import__(" in source:
        source = _IMPORTING_CALL.sub(_as_statement, source)
    code = _STRING_OR_COMMENT.sub("", source).replace("\\\n", " ")
    open_blocks = [(-1, Statement("", []))]
    line, brackets = "", 0
    for part, plain in zip(code.split("\n"), code.encode("ascii", "replace").translate(_ROUND).split(b"\n")):
        line += part
        brackets += plain.count(b"(") - plain.count(b")")
        if brackets <= 0 and (line := line.rstrip()):
            indent = len(line) - len(line.lstrip())
            while open_blocks[-1][0] >= indent or len(open_blocks) > _DEEPEST:
                open_blocks.pop()
            for text in [line] if _KEYWORD.match(line.lstrip()) else line.split(";"):
                open_blocks[-1][1].body.append(statement := Statement(text.strip(), []))
            open_blocks.append((indent, statement))
            line, brackets = "", 0
    return open_blocks[0][1].body


def _as_statement(call: re.Match[str]) -> str:
    indent, alias, module, rest = call.groups()
    if not re.fullmatch(r"(\.\w+(\([^()]*\))?)*\s*(#.*)?", rest):
        return call[0]
    is_named = alias and not rest.startswith(".") and ("." not in module or "__import__" not in call[0])
    return f"{indent}import {module} as {alias if is_named else '_'}"


def sure_to_run(
    block: list[Statement], flags: Mapping[str, str], guard: Guard | None = None
) -> Iterator[tuple[Statement, Guard | None]]:
    """Those whose failure is the block's, each with the package that must be installed for it to run.

    `flags` are the variables that are true where a package is installed, with that package.
    """
    for place, statement in enumerate(block):
        keyword, body = statement.keyword, statement.body
        if keyword in ("", "class", "def", "if", "with"):
            yield statement, guard
        if keyword == "class" or _WITHOUT_WARNINGS.fullmatch(statement.text):
            yield from sure_to_run(body, flags, guard)
        elif keyword == "try":
            if all(map(_gives_up, _further_branches(statement, block[place + 1 :]))):
                yield from sure_to_run(body, flags, guard)
        elif keyword == "if":
            otherwise = next(
                (each.body for each in block[place + 1 : place + 2] if each.keyword == "else"), []
            )
            if _FOR_TYPE_CHECKERS.fullmatch(statement.text):
                yield from sure_to_run(otherwise, flags, guard)
            elif (asked := _IF_SET.fullmatch(statement.text)) and not asked[3] and _is_on(asked[2], block):
                yield from sure_to_run(otherwise if asked[1] else body, flags, guard)
            elif not guard and (asked := _IF_SET.fullmatch(statement.text)) and asked[2] in flags:
                is_negated = bool(asked[1]) != (asked[3] == " is None")
                yield from sure_to_run(otherwise if is_negated else body, flags, Guard("", flags[asked[2]]))
            elif not guard and (asked := _IF_INSTALLED.fullmatch(statement.text)):
                branch = otherwise if asked[1] else body
                yield from sure_to_run(branch, flags, Guard(asked[2], asked[3].lower()))


def _is_on(name: str, block: list[Statement]) -> bool:
    """A constant, as `JAX_MODE = True` is."""
    if not (name.isupper() and Statement(f"{name} = True", []) in block):
        return False
    sets = re.compile(rf"\b{name} *[&|:]?=(?!=)|^(from|import|global) .*\b{name}\b")
    return sum(bool(sets.search(line.text)) for each in block for line in each.everything()) == 1


def alternatives_in(block: list[Statement]) -> Iterator[list[list[Statement]]]:
    """The branches of each `if` or `try` of which one must run to its end."""
    for place, first in enumerate(block):
        if first.keyword in ("if", "try") and not _FOR_TYPE_CHECKERS.fullmatch(first.text):
            branches = [first, *_further_branches(first, block[place + 1 :])]
            bodies = [each.body for each in branches if not _gives_up(each)]
            if len(bodies) > _FEW_BACK_ENDS and any("globals().update(" in each.text for each in bodies[-1]):
                del bodies[-1]  # it takes the names of a plugin, which the user would have to choose
            if branches[-1].keyword in ("else", "except") and bodies:
                yield bodies


def _further_branches(first: Statement, rest: list[Statement]) -> Iterator[Statement]:
    kinds = ("elif", "else") if first.keyword == "if" else ("except",)
    return takewhile(lambda each: each.keyword in kinds, rest)


def _gives_up(branch: Statement) -> bool:
    return bool(branch.body and re.match(r"raise\b|sys\.exit\(", branch.body[-1].text))


def flags_in(block: list[Statement]) -> dict[str, str]:
    """The variables that tell whether a `try` could import one package, each with that package."""
    flags: dict[str, str] = {}
    for tried, handler, after in zip(block, block[1:], [*block[2:], Statement("", [])]):
        if tried.keyword != "try":
            continue
        lines = [*tried.body, *(after.body if after.keyword == "else" else ())]
        imports = [each for line in lines for each in imports_in(line, [])]
        # A part of the package may be gone, and then the flag is false though the package is there.
        if len(imports) == 1 and imports[0].module.isidentifier() and not imports[0].name:
            true = {found[1] for line in lines if (found := re.fullmatch(r"(\w+) = True", line.text))}
            true.add(imports[0].alias or imports[0].module)
            false = {each.text.partition(" ")[0] for each in emptied_by(handler)}
            flags |= dict.fromkeys(true & false, imports[0].module)
    return flags


def emptied_by(handler: Statement) -> list[Statement]:
    """The statements by which an `except` notes that an import failed."""
    lines = handler.body if handler.keyword == "except" else ()
    return [each for each in lines if re.fullmatch(r"\w+ = (None|False)", each.text)]


def outside_functions(block: list[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        yield from outside_functions(statement.body if statement.keyword != "def" else [])


def outside_definitions(block: list[Statement]) -> Iterator[Statement]:
    for statement in block:
        yield statement
        yield from outside_definitions([] if statement.defined else statement.body)


def imports_in(statement: Statement, package: list[str]) -> list[Import]:
    """`package` is the folder of the statement's file."""
    if not (found := _IMPORT.match(statement.text)):
        return []
    dots, module, names = found[1], found[2], _IMPORTED_NAME.findall(found[3])
    if not (dots or module):
        return [Import(name, "", alias) for name, alias in names]
    base = package[: len(package) + 1 - len(dots)] if dots else []
    return [Import(".".join(filter(None, [*base, module])), name, alias or name) for name, alias in names]
