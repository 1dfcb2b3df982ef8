"""What a package needs in order to load: NVIDIA's libraries, torch's symbols, and Python modules."""

from .imports import Imported, imported_at_start, top_packages
from .links import TORCH_LIBRARY, LinkReader, Links
from .model import BinaryNeeds, Linkage
from .modules import lacking, missing_module, modules_in, wanted_from_each
from .names import NameSet, place_of
from .needs import OwnBinaries, variant_key
from .nvidia import NvidiaLibrary, Soname, library_in_wheel, nvidia_libraries, supplied_by

__all__ = [
    "TORCH_LIBRARY",
    "BinaryNeeds",
    "Imported",
    "LinkReader",
    "Linkage",
    "Links",
    "NameSet",
    "NvidiaLibrary",
    "OwnBinaries",
    "Soname",
    "imported_at_start",
    "lacking",
    "library_in_wheel",
    "missing_module",
    "modules_in",
    "nvidia_libraries",
    "place_of",
    "supplied_by",
    "top_packages",
    "variant_key",
    "wanted_from_each",
]
