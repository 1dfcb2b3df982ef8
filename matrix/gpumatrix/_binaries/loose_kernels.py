"""Kernels in files of their own, which a package picks or compiles as it runs, and who would use them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .package_files import PackageFiles, text_of

_NEVER_RUN = re.compile(r"(^|/)(tests?|examples?|samples?|docs?|benchmarks?)/")
_HANDS_TO_CUPY = re.compile(r"\b(cupy|cp)\.Raw(Module|Kernel)\(")
_COMPILES = re.compile(r"nvcc|nvrtc|cpp_extension|\.cu\b", re.IGNORECASE)
_GPU_WORDS = re.compile(r"cuda|cupy|gpu|nvcc|nvrtc|cpp_extension|\.cu\b", re.IGNORECASE)


class LooseKernels(NamedTuple):
    example: str  # the path of one of the files, and of a compiled one if there is any
    #: The subpackages that hold them, such as numba.cuda, if importing the package leaves these alone.
    #: Empty where any use of the package may reach them.
    only_through: Sequence[str]


def is_kernel_file(path: str) -> bool:
    return path.endswith((".cubin", ".fatbin", ".ptx", ".cu"))


def loose_kernels(
    paths: Sequence[str], sources: Mapping[str, str], imported: Collection[str]
) -> LooseKernels | None:
    """`sources` are the package's Python files, and `imported` the modules that importing it imports."""
    paths = [path for path in paths if not _NEVER_RUN.search(path)]
    if sources and not any(map(_GPU_WORDS.search, sources.values())):  # as with CMake's templates
        beside_python = {path.rpartition("/")[0] for path in sources}
        paths = [p for p in paths if not p.endswith(".cu") or p.rpartition("/")[0] in beside_python]
    paths = [path for path in paths if not _is_for_cupy(path, sources)]
    if not paths:
        return None
    folders = {"/".join(path.split("/")[:2]) for path in paths}
    subpackages = sorted(folder.replace("/", ".") for folder in folders)
    is_imported = any(f"{module}.".startswith(f"{each}.") for module in imported for each in subpackages)
    are_packages = all(f"{folder}/__init__.py" in sources for folder in folders)
    is_apart = not is_imported and (are_packages or _are_stray(paths, folders, sources))
    return LooseKernels(
        min(paths, key=lambda path: path.endswith(".cu")),
        subpackages if is_apart else [],
    )


def _are_stray(paths: Sequence[str], folders: Collection[str], sources: Mapping[str, str]) -> bool:
    """Sources in folders that hold the lesser part of the package, whose other code runs no compiler."""
    others = [path for path in sources if "/".join(path.split("/")[:2]) not in folders]
    texts = [sources[path] for path in others if "/scripts/" not in path and not _NEVER_RUN.search(path)]
    names = "|".join(re.escape(folder.rpartition("/")[2]) for folder in folders)
    if any(re.search(rf"(?m)^(from|import) [^#\n]*\b({names})\b", text) for text in texts):
        texts += [sources[path] for path in sources.keys() - others]
    are_below = all(path.count("/") > 1 and path.endswith(".cu") for path in paths)
    return are_below and 2 * len(others) >= len(sources) and not any(map(_COMPILES.search, texts))


def _is_for_cupy(path: str, sources: Mapping[str, str]) -> bool:
    """CuPy compiles a source for whichever card is there, and is judged itself."""
    name = path.rpartition("/")[2]
    users = [text for text in sources.values() if name in text] if path.endswith(".cu") else []
    return bool(users) and all(map(_HANDS_TO_CUPY.search, users))


def names_module(files: PackageFiles, modules: Sequence[str]) -> bool:
    """Whether any Python file imports or mentions one of these subpackages."""
    ways = [
        rf"\b{top}\.{sub}\b|\bfrom {top} import (\([^)]*|.*)\b{sub}\b" for top, sub in map(_split, modules)
    ]
    pattern = re.compile("|".join(ways))
    paths = (path for path in files.paths if path.endswith(".py") and not _NEVER_RUN.search(path))
    return any(pattern.search(text_of(files, path)) for path in paths)


def _split(module: str) -> tuple[str, str]:
    top, _, sub = module.partition(".")
    return re.escape(top), re.escape(sub)
