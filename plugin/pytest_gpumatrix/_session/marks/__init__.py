"""The markers: what they ask for, which card a test gets, and what is observed while it runs."""

from .demands import Demands, read_demands
from .driver_state import loaded_driver
from .expectation import Expectation, excuse, symptom_of
from .listing import Entry, Listing, list_entries
from .missing import missing_dependency
from .observation import from_summary, observe, observed
from .observer import Observer
from .placement import Placement
from .rules import Rules
from .torch_state import started_cuda
from .usage import Usage, names_cuda

__all__ = [
    "Demands",
    "Entry",
    "Expectation",
    "Listing",
    "Observer",
    "Placement",
    "Rules",
    "Usage",
    "excuse",
    "from_summary",
    "list_entries",
    "loaded_driver",
    "missing_dependency",
    "names_cuda",
    "observe",
    "observed",
    "read_demands",
    "started_cuda",
    "symptom_of",
]
