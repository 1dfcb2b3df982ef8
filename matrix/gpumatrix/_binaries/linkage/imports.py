"""What a package takes from others as it is imported. Its code is read, never run.

Only what is sure to run counts, since a function, a `try` or a condition may spare the rest.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

from .bounds import ALWAYS, Bound, Check, absent, both
from .calls import calls_in
from .changing import FROM_SETUPTOOLS, as_needed, changing_in_python, is_a_newcomer, is_in_python
from .checks import CheckReader
from .layout import Layout, is_product, with_parents
from .model import ANY_MODULE, Linkage
from .names import NameSet
from .statements import Guard, Statement, imports_in
from .uses import Module, spelt

_IMPORT_LINE = re.compile(r"^(?:from|import) [^\n#(]*", re.MULTILINE)
#: A module belongs to the core if this share of the package's modules import it, and at least so many.
_CORE_SHARE, _CORE_USERS, _MANY_USERS = 0.1, 5, 20
_FEW_PARTS, _DEEPEST_PART, _MANY_LAZY_NAMES = 150, 2, 10
_SOME_SUBPACKAGES = range(3, 20)  # fewer have no telling majority, and more take long to follow


class Imported(NamedTuple):
    own: set[str]  # the modules that importing it imports
    tried: set[str]  # the modules that it carries on without
    linkage: Linkage  # what its Python files need


class _Step(NamedTuple):
    use: str  # of the package's own
    guard: Guard | None = None


def imported_at_start(main: str, layout: Layout, declared: Collection[str]) -> Imported:
    """A package that imports little by itself still needs its core, the modules that many others import.

    `declared` are the distributions that it names, even in extras, and so may know how to do without.
    """
    run = _Run(files := _Files(layout))
    run.follow([main] if main else [])
    own, needed, language = set(run.own), run.needed(), run.language()
    at_start = run.others()
    is_lazy, (core, much_used) = bool(main) and run.module(main).is_lazy, _core(main, layout)
    imports_little = len(own) <= max(_CORE_USERS, _CORE_SHARE * len(layout.files))
    if is_lazy or imports_little:
        run.follow_lazily(core)
    more = set(run.needed()).difference(needed) if len(own) == 1 or is_lazy else ()
    core_needs = tuple(sorted(each for each in more if not _is_named(each, declared)))
    optional = run.optional(is_lazy) - at_start  # the rest of it works without an optional package
    imports, checks = tuple(use for use in run.imports() if use not in optional), run.checks(own)
    lazy = [f"{name}.{each}" for name in own for each in run.module(name).lazy_names]
    later = NameSet(filter(is_product, [*lazy, *layout.files.keys() - own]))
    run.follow_lazily([*core, *much_used, *_parts(main, layout, run.module)] if main else [])
    of_parts = tuple(sorted(run.others().difference(imports)))
    checks += run.part_checks({*imports, *of_parts, *(each.use for each in checks)})
    found = Linkage(
        imports=imports,
        part_imports=of_parts,
        needed=needed,
        core_needs=core_needs,
        part_needs=_part_needs(main, files, needed, imports_little and not is_lazy),
        checks=checks,
        language=language,
        later=later,
    )
    tried = {
        step for name in own for use in run.module(name).tried for step in with_parents(use.replace(":", "."))
    }
    return Imported(own, tried - own, found)


def imported_for(taken: Iterable[Sequence[str]], layout: Layout) -> Iterator[Linkage]:
    """For what each importer takes from a package, what that package then needs.

    The user takes `[ANY_MODULE, main]`, and so calls the functions of its public modules.
    """
    files = _Files(layout)
    for uses in taken:
        run = _Run(files)
        if ANY_MODULE in uses:
            main = uses[-1]
            run.follow_lazily([main, *chain(*_core(main, layout)), *_parts(main, layout, run.module)])
            yield Linkage(called=run.called())
            continue
        run.follow(uses)
        own, needed, language = set(run.own), run.needed(), run.language()
        run.follow_lazily(uses)  # a lazy name may have a stand-in for a package that is absent
        yield Linkage(imports=run.imports(), needed=needed, checks=run.checks(own), language=language)


def _part_needs(main: str, files: _Files, needed: Collection[str], is_a_shell: bool) -> dict[str, list[str]]:
    """What subpackages need besides. The users of a package that is a mere shell import those instead."""

    @cache
    def needs_of(part: str) -> list[str]:
        run = _Run(files)
        run.follow([part])
        return [each for each in run.needed() if each not in needed and not is_in_python(each)]

    layout = files.layout
    parts = [each for each in layout.files if re.fullmatch(rf"{main}\.[^\W_]\w*", each) and is_product(each)]
    parts, extras = list(filter(layout.is_package, parts)), layout.extras
    found = {part: needs_of(part) for part in parts if part.rpartition(".")[2] in extras}
    if is_a_shell and len(parts) in _SOME_SUBPACKAGES:
        users = Counter(each for part in parts for each in needs_of(part))
        found[""] = sorted(each for each, count in users.items() if count > len(parts) / 2)
    return {part: needs for part, needs in found.items() if needs}


def _is_named(module: str, distributions: Collection[str]) -> bool:
    """Roughly, as PIL is by pillow."""
    stem = re.sub(r"[\d_]", "", module.lower()).removeprefix("sk")
    return any(stem in each.replace("-", "") for each in distributions)


def _parts(main: str, layout: Layout, read: Callable[[str], Module]) -> list[str]:
    """Its public modules, or the names that it loads on first use. Of many, the outermost."""
    public = [
        each for each in layout.files if re.fullmatch(rf"{main}(\.[^\W_]\w*)+", each) and is_product(each)
    ]
    near = [each for each in public if each.removeprefix(main).count(".") <= _DEEPEST_PART]
    lazy = list(read(main).lazy_names.values())
    parts = lazy if len(lazy) >= _MANY_LAZY_NAMES else near + lazy
    if len(public) <= _FEW_PARTS:
        return parts
    outermost = [module for each in parts if (module := each.partition(":")[0]).rpartition(".")[0] == main]
    promised = (use for module in outermost for use in read(module).lazy_names.values())
    return outermost if parts is lazy else [*outermost, *promised]


def _core(main: str, layout: Layout) -> tuple[list[str], list[str]]:
    """And what is much used, though by a smaller share of a large package."""
    modules = [each for each in layout.files if main in with_parents(each) and is_product(each)]
    users = Counter[str]()
    for module in modules:
        lines = (Statement(line, []) for line in _IMPORT_LINE.findall(layout.source(module) or ""))
        lines = (
            line._replace(text=f"{line.text} _") if line.text.endswith("import ") else line for line in lines
        )
        imports = [each for line in lines for each in imports_in(line, layout.folder(module))]
        users.update({use for each in imports for use in (each.module, spelt(each))})
    least, own = max(_CORE_USERS, _CORE_SHARE * len(modules)), set(modules)
    uses = [use for use in users if use.partition(":")[0] in own]
    return [use for use in uses if users[use] >= least], [use for use in uses if users[use] >= _MANY_USERS]


class _Files:
    """Reads each module once for all runs."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.module = cache(partial(Module, layout))
        self._checks = CheckReader(layout)
        self.checks_in, self.floor = cache(self._checks.checks_in), cache(self._floor)
        self.is_own = cache(self._is_own)

    def _floor(self, module: str, guard: str) -> str:
        """The oldest version that a function such as `is_peft_available` accepts. Empty if unknown."""
        statements = self.module(module).functions[guard].everything()
        is_choosy = any(re.search(r"(?<!-)[<>]|compare|min_version", each.text) for each in statements)
        return self._checks.newest_named(module, guard) if is_choosy else "0"

    def _is_own(self, use: str) -> bool:
        steps = with_parents(use.replace(":", "."))
        shares_the_top = any(package.startswith(f"{steps[0]}.") for package in self.layout.packages)
        if shares_the_top and steps[1:]:
            return any(
                module == steps[1] or module.startswith(f"{steps[1]}.") for module in self.layout.files
            )
        return steps[0] in self.layout.tops


class _Run:
    """Follows the imports within one package, and the calls of its own functions that they make."""

    def __init__(self, files: _Files) -> None:
        self._files, self._layout = files, files.layout
        self.module = cache(self._read)
        self.own: set[str] = set()  # those that run under no condition
        self._seen: set[_Step] = set()
        self._entered: set[_Step] = set()
        self._others: set[tuple[str, Guard | None]] = set()
        self._homes: dict[str, str] = {}  # the module of each function
        self._patched_modules: set[str] = set()
        self._patched_names: set[str] = set()

    def follow(self, uses: Iterable[str]) -> None:
        self._follow(map(_Step, uses))

    def follow_lazily(self, uses: Iterable[str]) -> None:
        """And on to the modules behind all the lazy names that have been taken."""
        self.follow(uses)
        while steps := set(self._behind_lazy_names()) - self._seen:
            self._follow(steps)

    def needed(self) -> tuple[str, ...]:
        sure = self._taken(use for use, guard in self._others if not guard)
        return tuple(sorted(set(map(as_needed, sure))))

    def language(self) -> tuple[str, ...]:
        return tuple(sorted({each for name in self.own for each in self.module(name).language}))

    def imports(self) -> tuple[str, ...]:
        return tuple(sorted(self.others()))

    def called(self) -> dict[str, str]:
        """Without torch's names, which seldom go, and other new ones: the callers ask about the version."""
        found: dict[str, str] = {}
        for module in sorted(filter(is_product, self.own), key=lambda each: (each.count("."), each)):
            for use, function in calls_in(self.module(module)):
                found.setdefault(use, f"{module}.{function}")
        others = (use for use in found if as_needed(use) != "torch" and not self._files.is_own(use))
        return {use: found[use] for use in self._taken(others) if not is_a_newcomer(use)}

    def checks(self, sure: Collection[str]) -> tuple[Check, ...]:
        """Only the `sure` modules cannot do without what is absent."""
        found = {
            each._replace(is_needed=module in sure)
            for module in self.own
            for each in self._files.checks_in(module)
        }
        found.update(self._under_guards())
        uses = {*self._taken(each.use for each in found if each.use)}
        uses -= self.others() | {step.use for step in self._seen if not step.guard}
        found = {each for each in found if not each.use or each.use in uses}
        choices = (choice for name in sure for choice in self.module(name).choices)
        return tuple(sorted(found.union(*map(self._without_alternative, list(choices)))))

    def part_checks(self, known: Collection[str]) -> tuple[Check, ...]:
        """What it takes besides from the very package that a guard asks about."""
        found = (each for each in self._under_guards() if as_needed(each.use) == each.case[0].package)
        new = (each for each in found if each.use not in known and any(self._taken([each.use])))
        return tuple(sorted({each._replace(is_of_a_part=True) for each in new}))

    def _under_guards(self) -> Iterator[Check]:
        for use, guard in self._others:
            if guard and not is_in_python(use) and (floor := self._floor(guard, "")):
                yield Check((Bound(guard.package, ">=", floor),), use, is_needed=False)

    def _without_alternative(self, choice: Sequence[list[str]]) -> Iterator[Check]:
        """The first alternative is needed where each of the others lacks a package."""
        cases = ALWAYS
        for uses in choice[1:]:
            tops = (e for e in self._more_needed(uses) if not is_in_python(e) and e not in FROM_SETUPTOOLS)
            if not (cases := both(cases, tuple(case for top in tops for case in absent(top)))):
                return
        yield from (Check(case, each) for each in self._more_needed(choice[0]) for case in cases)

    def _more_needed(self, uses: Iterable[str]) -> list[str]:
        run = _Run(self._files)
        run._entered, run._patched_modules = set(self._entered), set(self._patched_modules)
        run._follow(run._note(((use, None) for use in uses), None))
        return [each for each in run.needed() if (each, None) not in self._others]

    def others(self) -> set[str]:
        """Under a guard, only what it takes from that very package, and if any release of it will do."""
        uses = (
            use
            for use, guard in self._others
            if not guard or (as_needed(use).lower(), self._floor(guard, "0")) == (guard.package.lower(), "0")
        )
        return {use for use in self._taken(uses) if not is_in_python(use)}

    def optional(self, is_lazy: bool) -> set[str]:
        """What it takes from an extra's package. Little works without torch.

        What it takes wherever a package is installed is optional only if it loads its parts on first use.
        """
        is_an_extra = cache(lambda top: top != "torch" and self._layout.leaves_to_extras(top))
        sure = {
            use
            for use, guard in self._others
            if ((not is_lazy or guard.package == "torch") if guard else not is_an_extra(as_needed(use)))
        }
        return {use for use, _ in self._others} - sure

    def _floor(self, guard: Guard, of_a_stranger: str) -> str:
        if not guard.function:
            return "0"
        home = self._homes.get(guard.function)
        return self._files.floor(home, guard.function) if home else of_a_stranger

    def _follow(self, steps: Iterable[_Step]) -> None:
        waiting = list(steps)
        for step in waiting:
            if step in self._seen:
                continue
            self._seen.add(step)
            path, guard = step.use.replace(":", "."), step.guard
            for each in with_parents(path.removesuffix("()")):
                if each in self._layout.files and not {_Step(each), _Step(each, guard)} & self._entered:
                    self._entered.add(_Step(each, guard))
                    self.own.update([] if guard else [each])
                    waiting += self._note(self.module(each).uses(), guard)
                    waiting += [_Step(found, guard) for found in self._found_in_folder(each)]
            module, _, function = path.removesuffix("()").rpartition(".")
            if path.endswith("()") and module in self._layout.files:
                waiting += self._note(self.module(module).uses(function), guard)

    def _found_in_folder(self, package: str) -> list[str]:
        ending = self.module(package).scanned_ending() if self._layout.is_package(package) else ""
        paths = self._layout.files.items() if ending else ()
        return [each for each, path in paths if each.rpartition(".")[0] == package and path.endswith(ending)]

    def _behind_lazy_names(self) -> Iterator[_Step]:
        for use, guard in self._seen:
            module, _, names = use.removesuffix("()").partition(":")
            if names and self._layout.is_package(module):
                behind = self.module(module).lazy_names.get(names.partition(".")[0])
                yield from [_Step(behind, guard)] if behind and self._files.is_own(behind) else ()

    def _taken(self, uses: Iterable[str]) -> Iterator[str]:
        for use in uses:
            module, _, names = use.partition("(")[0].partition(":")
            is_patched = not self._patched_modules.isdisjoint(with_parents(module))
            is_patched |= not self._patched_names.isdisjoint(names.split("."))
            if not is_patched and (not is_in_python(use) or changing_in_python(use)):
                yield use

    def _read(self, name: str) -> Module:
        module = self._files.module(name)
        self._patched_modules.update(module.patched_modules)
        self._patched_names.update(module.patched_names)
        self._homes.update(dict.fromkeys(module.functions.keys() - self._homes.keys(), name))
        return module

    def _note(self, uses: Iterable[tuple[str, Guard | None]], outer: Guard | None) -> Iterator[_Step]:
        """Gives those of the package's own."""
        for use, inner in uses:
            guard = inner or outer
            if outer and guard != outer:
                continue
            if self._files.is_own(use):
                yield _Step(use, guard)
            else:
                self._others.add((use, guard))
