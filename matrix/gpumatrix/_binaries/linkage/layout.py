"""Which modules a package's files make."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cached_property

_MODULE_FILE = re.compile(
    r"(?:[^/]+\.data/(?:pure|plat)lib/)?((?:\w+/)*\w+)(?:\.py|(?:\.[\w-]+)?\.(?:so|pyd))"
)
_METADATA = re.compile(r"[^/]+-([^/-]+)\.dist-info/METADATA")
_FOR_COPIES = re.compile(r"vendor|third|extern")
_SHARED = re.compile(r"declare_namespace|extend_path")
_NO_PRODUCT = re.compile(r"(^|\.)(tests?|testing|examples?|docs?|benchmarks?|scripts|conftest|setup)(\.|$)")


def with_parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def is_product(module: str) -> bool:
    """Not a test or an example."""
    return not _NO_PRODUCT.search(module)


class Layout:
    def __init__(self, paths: Collection[str], read: Callable[[str], str]) -> None:
        self.paths, self.read = set(paths), read
        found = map(_MODULE_FILE.fullmatch, sorted(paths, key=lambda path: not path.endswith(".py")))
        #: By module. As in Python, an extension hides a source file of its name.
        self.files = {each[1].removesuffix("/__init__").replace("/", "."): each[0] for each in found if each}

    def source(self, module: str) -> str | None:
        """None for an extension, and for a folder without `__init__.py`."""
        path = self.files.get(module, "")
        return self.read(path) if path.endswith(".py") else None

    def original(self, module: str, ending: str = ".py") -> str | None:
        """As `source`, or the file beside an extension that it was compiled from.

        That shows its names and checks. Its imports may be for the compiler alone.
        """
        path = self.files.get(module, "")
        path = path if path.endswith(".py") else re.sub(r"\.[^/]+$", ending, path)
        return self.read(path) if path in self.paths else None

    def stub(self, module: str) -> str:
        stem = module.replace(".", "/")
        return "".join(map(self.read, self.paths & {f"{stem}.pyi", f"{stem}/__init__.pyi"}))

    def is_package(self, module: str) -> bool:
        return "/__init__." in self.files.get(module, "")

    def folder(self, module: str) -> list[str]:
        parts = module.split(".")
        return parts if self.is_package(module) else parts[:-1]

    def declares(self, distribution: str) -> bool:
        """As a requirement, even of an extra."""
        return bool(self._lines_about(distribution))

    def leaves_to_extras(self, distribution: str) -> bool:
        return {"extra ==" in line for line in self._lines_about(distribution)} == {True}

    def _lines_about(self, distribution: str) -> list[str]:
        name = re.escape(distribution).replace("_", "[-_]")
        return re.findall(rf"(?im)^Requires-Dist: {name}(?![\w.-]).*", self._headers)

    @property
    def extras(self) -> list[str]:
        return re.findall(r"""(?m)^Requires-Dist: .*extra == ["'](\w+)["']""", self._headers)

    @property
    def _headers(self) -> str:
        return self.read(self._metadata[0]) if self._metadata else ""

    @property
    def version(self) -> str | None:
        return self._metadata[1] if self._metadata else None

    @cached_property
    def _metadata(self) -> re.Match[str] | None:
        return next(filter(None, map(_METADATA.fullmatch, self.paths)), None)

    @cached_property
    def words(self) -> set[str]:
        """Those in the paths of its modules, under which a changed `sys.path` may offer them."""
        return self._words_in(self.paths)

    @cached_property
    def vendored(self) -> set[str]:
        """The words of the paths that lie in a folder for others' code, or in one that is no package."""
        return self._words_in(path for path in self.paths if not self._is_in_place(path))

    @property
    def stubs(self) -> set[str]:
        """Modules that a stub describes. One binary may make all of them."""
        stems = (path.removesuffix(".pyi") for path in self.paths if path.endswith(".pyi"))
        return {stem.removesuffix("/__init__").replace("/", ".") for stem in stems}

    @property
    def buried(self) -> set[str]:
        """Those in a plain folder such as python_packages, which another wheel may put on the path."""
        deep = (each for each in self.files if re.search(r"packages\.\w+$", each) and self.is_package(each))
        return {e.rpartition(".")[2] for e in deep if not any(map(self.is_package, with_parents(e)[:-1]))}

    @cached_property
    def tops(self) -> set[str]:
        return {module.partition(".")[0] for module in self.files}

    @cached_property
    def packages(self) -> list[str]:
        """The outermost ones that are its own, such as `yaml` and `google.protobuf`, the largest first."""
        owners = (next(filter(self._is_own, with_parents(module)[:2]), "") for module in sorted(self.files))
        return [package for package, _ in Counter(filter(None, owners)).most_common()]

    def main(self, distribution: str) -> str:
        """What its users import; empty if nothing tells."""
        singles = sorted(self.tops & self.files.keys())
        names = list(filter(is_product, self.packages + singles))
        named = (
            name for name in names if f"{distribution}-".startswith(re.sub(r"[._]|$", "-", name.lower()))
        )
        return max(named, key=len, default=names[0] if names else "")

    def _words_in(self, paths: Iterable[str]) -> set[str]:
        modules = (path for path in paths if path.endswith((".py", ".so", ".pyd", ".zip", ".whl", ".egg")))
        return set(re.findall(r"\w+", " ".join(modules))) - self.tops

    def _is_in_place(self, path: str) -> bool:
        parents = with_parents(path.partition(".")[0].replace("/", "."))[:-1]
        return not _FOR_COPIES.search(path) and all(map(self.is_package, parents))

    def _is_own(self, package: str) -> bool:
        return self.is_package(package) and package not in self._shared

    @cached_property
    def _shared(self) -> set[str]:
        """Namespaces of the older kind, which have an `__init__.py` and no code besides."""
        sources = {top: self.source(top) or "" for top in self.tops}
        return {
            top
            for top, text in sources.items()
            if _SHARED.search(text) and not re.search(rf"(?m)^from (\.|{top}\b)", text)
        }
