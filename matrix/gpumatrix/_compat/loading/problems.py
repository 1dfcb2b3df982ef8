"""Will it load? Holds what each package of an install needs against what the others bring."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from pytest_gpumatrix._core.facts import in_range, library_of

from ..._binaries import (
    BinaryNeeds,
    Linkage,
    Soname,
    asked_for,
    changing_names,
    file_name,
    holder_of,
    idle_in,
    variant_key,
)
from ..fit import Host
from ..releases import fits
from .faults import known_faults
from .model import LoadProblem, Member, Variants
from .names import name_problems
from .nvidia import NvidiaSupply, compiler_problems, linker_problems, overwriting_problems
from .torch_extensions import torch_problems

_NO_EXECUTABLE_STACK = "2.41"
_LAST_WITH_PKG_RESOURCES = "setuptools==80.*"


def load_problems(
    install: Mapping[str, Member], host: Host, on_system: Collection[Soname] = (), glibc: str | None = None
) -> Iterator[LoadProblem]:
    """`on_system` are those of NVIDIA's libraries that the loader is known to find outside the install."""
    idle = idle_members(install)
    for problem in _problems(install, host, on_system, glibc):
        name = problem.package
        is_spare = name in idle and not (install[name].code or library_of(name))
        yield _of_a_spare(problem, install) if is_spare and problem.outcome in ("fails", "doubt") else problem


def _of_a_spare(problem: LoadProblem, install: Mapping[str, Member]) -> LoadProblem:
    """Of a library with GPU code, too little is read to tell that it starts without the package."""
    for name, member in install.items():
        if problem.package in member.linkage.requires and member.code and library_of(name):
            why = f"{problem.why}; {name} requires it, and may not start without it"
            return problem._replace(outcome="doubt", why=why)
    return problem._replace(outcome="feature", lost="all that imports it")


def idle_members(install: Mapping[str, Member]) -> set[str]:
    """Those that came as dependencies, and that nothing is sure to use."""
    named = [name for name, member in install.items() if member.is_named]
    return idle_in({name: member.linkage for name, member in install.items()}, named)


def _problems(
    install: Mapping[str, Member], host: Host, on_system: Collection[Soname], glibc: str | None
) -> Iterator[LoadProblem]:
    os = "windows" if host.os == "windows" else "linux"
    nvidia = NvidiaSupply(install, on_system)
    modules = {name: entry.module for name in install if (entry := library_of(name))}
    sources = {
        name: modules.get(name, "")
        for name, member in install.items()
        if member.lacks or name in modules or name in changing_names()
    }
    linkages = {name: member.linkage for name, member in install.items()}
    asked = asked_for(linkages)
    yield from _refusals(linkages, {name: member.version for name, member in install.items()})
    yield from known_faults(install, host)
    yield from linker_problems(install, host.torch_cuda)
    yield from overwriting_problems(install, host.torch_cuda)
    for name, member in install.items():
        yield from name_problems(name, install, sources, name in asked and not member.absent)
        yield from _numpy_problems(name, member.linkage, install.get("numpy"))
        yield from _absent_problems(name, member)
        yield from _stack_problems(name, member.linkage, glibc)
        yield from _too_old_for_extras(name, member.linkage, install)
        yield from _foreign_plugins(name, install)
        yield from _shadowed(name, install) if member.code else ()
        if (extra := member.linkage.idle_extra) and not member.linkage.binaries:
            why = f"its build for Windows holds no GPU code, though it has the extra {extra}. Use WSL"
            yield LoadProblem(name, "fails", why, "a scan of its files")
        elif member.code or member.linkage.binaries:
            binaries = _loaded(member, host)
            yield from torch_problems(name, member, binaries, install.get("torch"), os, host.torch_cuda)
            yield from nvidia.problems(name, member.linkage, binaries)
            yield from compiler_problems(name, host.cc)
        elif _has_its_plugin(member.linkage, install):
            yield from nvidia.problems(name, member.linkage, [])


def _has_its_plugin(linkage: Linkage, install: Mapping[str, Member]) -> bool:
    """A package without GPU code may name NVIDIA's libraries for another, as jax 0.4 does."""
    plugins = [install.get(name) for name in linkage.plugins]
    return any(each and each.code and not each.linkage.stated for each in plugins) and all(plugins)


def _loaded(member: Member, host: Host) -> list[Variants]:
    """The main binaries first. Of a package with a binary for each CUDA release, the one that it picks."""
    code, binaries = member.code, member.linkage.binaries
    if code and code.cuda_versions:
        cuda = host.chosen_cuda or code.cuda_beside(host.torch_cuda, {})
        picked = set(map(file_name, code.essential(host.cc, cuda)))
        return (
            [{path: needs} for path, needs in binaries.items() if file_name(path) in picked]
            if cuda
            else [binaries]
        )
    groups: dict[str, dict[str, BinaryNeeds]] = {}
    for path in sorted(binaries, key=lambda path: not binaries[path].is_main):
        groups.setdefault(variant_key(path), {})[path] = binaries[path]
    return list(groups.values())


def _numpy_problems(name: str, linkage: Linkage, numpy: Member | None) -> Iterator[LoadProblem]:
    if (path := linkage.numpy_1 or linkage.numpy_1_arrays) and numpy and in_range(numpy.version, ">=2"):
        effect = "cannot be imported beside" if linkage.numpy_1 else "misreads the arrays of"
        is_fatal = linkage.numpy_1 and not linkage.does_without_numpy_1
        yield LoadProblem(
            name,
            "fails" if is_fatal else "feature",
            f"{file_name(path)} is compiled against NumPy 1, and {effect} numpy {numpy.version}",
            "the NumPy module that it asks for",
            "numpy",
            ("numpy==1.*",),
            "" if is_fatal else f"what {file_name(path)} does with arrays",
        )


def _absent_problems(name: str, member: Member) -> Iterator[LoadProblem]:
    if absent := member.absent:
        who = absent.part if absent.verb == "uses" else f"importing {absent.part or 'it'}"
        why = f"{who} {absent.verb} {absent.name}, which {absent.where} does not have"
        is_in_setuptools = absent.name.partition(".")[0] in ("pkg_resources", "setuptools", "distutils")
        yield LoadProblem(
            name,
            "fails" if absent.is_fatal else "feature",
            why,
            "its Python files, and the modules of Python and of the install",
            "setuptools" if is_in_setuptools else absent.name,
            (_LAST_WITH_PKG_RESOURCES,) * is_in_setuptools,
            "" if absent.is_fatal else absent.part or "all that imports it",
        )


def _refusals(linkages: Mapping[str, Linkage], versions: Mapping[str, str]) -> Iterator[LoadProblem]:
    for name, linkage in linkages.items():
        for case in (each.case for each in linkage.checks if not each.use):
            if all(others := [holder_of(bound, linkages, versions) for bound in case]):
                why = f"importing it checks for {case[-1].opposite()}, "
                why += f"and the install has {others[-1]} {versions[others[-1]]}"
                why += "".join(f", without {bound.package}" for bound in case if bound.is_absence)
                needed = case[-1].opposite()._replace(package=others[-1])
                pins = (str(needed),) if needed.sign in (">=", "<") else ()  # right for any number of parts
                yield LoadProblem(name, "fails", why, "what it checks as it is imported", others[-1], pins)
                break


def _stack_problems(name: str, linkage: Linkage, glibc: str | None) -> Iterator[LoadProblem]:
    if linkage.executable_stack and (not glibc or in_range(glibc, f">={_NO_EXECUTABLE_STACK}")):
        why = f"{file_name(linkage.executable_stack)} needs an executable stack, "
        why += f"so it cannot be imported with glibc {_NO_EXECUTABLE_STACK} or newer"
        yield LoadProblem(name, "fails" if glibc else "note", why, "the program headers of its binaries")


def _too_old_for_extras(name: str, linkage: Linkage, install: Mapping[str, Member]) -> Iterator[LoadProblem]:
    """No resolver looks at an extra that was not asked for, while the package uses what it finds."""
    for other, oldest in linkage.oldest.items():
        if other in install and not fits(install[other].version, f">={oldest}"):
            why = f"it needs {other} {oldest} or newer, and the install has {install[other].version}"
            yield LoadProblem(name, "feature", why, "its extras", other, lost=f"what it does with {other}")


def _foreign_plugins(name: str, install: Mapping[str, Member]) -> Iterator[LoadProblem]:
    """Compiled parts that are released together, as jax-cuda12-plugin is with jax."""
    for plugin, ranges in install[name].linkage.plugin_ranges.items():
        found = install.get(plugin)
        if found and found.code and not any(in_range(found.version, each) for each in ranges):
            why = (
                f"it is a plugin for another release of {name}, and {install[name].version} needs {ranges[0]}"
            )
            yield LoadProblem(plugin, "fails", why, f"the extras of {name}", name)


def _shadowed(name: str, install: Mapping[str, Member]) -> Iterator[LoadProblem]:
    """As onnxruntime does to onnxruntime-gpu."""
    main = install[name].linkage.main
    for other in (each for each in install if each != name and main and install[each].linkage.main == main):
        why = f"{other} installs the module {main} too, and whichever is installed last overwrites the other"
        yield LoadProblem(name, "feature", f"{why}. Keep one of them", "the files of both", lost="the GPU")
