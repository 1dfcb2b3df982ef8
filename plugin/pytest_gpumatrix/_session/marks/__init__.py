"""The markers: what they ask for, which card a test gets, and what is observed while it runs."""

from .demands import Demands, read_demands
from .driver_state import loaded_driver
from .errors import observe_error, traceback_of
from .expectation import Expectation, excuse
from .listing import Entry, Listing, list_entries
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
    "names_cuda",
    "observe",
    "observe_error",
    "observed",
    "read_demands",
    "started_cuda",
    "traceback_of",
]
