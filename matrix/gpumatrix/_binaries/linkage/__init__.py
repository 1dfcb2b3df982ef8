"""What a package needs in order to load: NVIDIA's libraries, torch's symbols, and Python modules."""

from .absent import Absent, absent_imports, modules_of
from .changing import changing_names, first_dropped
from .imports import Imported, imported_at_start, imported_for
from .layout import Layout
from .links import TORCH_LIBRARY, LinkReader, Links
from .model import ANY_MODULE, BUILT_HERE, BinaryNeeds, Linkage
from .modules import Offers, asked_for, first_missing, idle_in, wanted_from_each
from .names import NameSet
from .needs import OwnBinaries, variant_key
from .nvidia import NvidiaLibrary, Soname, library_in_wheel, nvidia_libraries, soname_of, supplied_by
from .reaching import Answers, Questions, holder_of, with_reached
from .signatures import Signatures

__all__ = [
    "ANY_MODULE",
    "BUILT_HERE",
    "TORCH_LIBRARY",
    "Absent",
    "Answers",
    "BinaryNeeds",
    "Imported",
    "Layout",
    "LinkReader",
    "Linkage",
    "Links",
    "NameSet",
    "NvidiaLibrary",
    "Offers",
    "OwnBinaries",
    "Questions",
    "Signatures",
    "Soname",
    "absent_imports",
    "asked_for",
    "changing_names",
    "first_dropped",
    "first_missing",
    "holder_of",
    "idle_in",
    "imported_at_start",
    "imported_for",
    "library_in_wheel",
    "modules_of",
    "nvidia_libraries",
    "soname_of",
    "supplied_by",
    "variant_key",
    "wanted_from_each",
    "with_reached",
]
