"""What a package needs in order to load: NVIDIA's libraries, torch's symbols, and Python modules."""

from .imports import imported_at_start, missing_module, module_of, modules_in
from .links import TORCH_LIBRARY, LinkReader, Links
from .model import BinaryNeeds, Linkage
from .names import NameSet, place_of
from .needs import OwnBinaries, variant_key
from .nvidia import NvidiaLibrary, Soname, library_in_wheel, nvidia_libraries, supplied_by

__all__ = [
    "TORCH_LIBRARY",
    "BinaryNeeds",
    "LinkReader",
    "Linkage",
    "Links",
    "NameSet",
    "NvidiaLibrary",
    "OwnBinaries",
    "Soname",
    "imported_at_start",
    "library_in_wheel",
    "missing_module",
    "module_of",
    "modules_in",
    "nvidia_libraries",
    "place_of",
    "supplied_by",
    "variant_key",
]
