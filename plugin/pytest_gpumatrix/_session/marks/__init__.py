"""The markers: what they ask for, which card a test gets, and what is observed while it runs."""

from .demands import Demands, read_demands
from .expectation import Expectation, excuse
from .listing import Entry, Listing, describe_suite, list_entries, suite_places
from .observation import observe, observed
from .observer import Observer
from .placement import Placement
from .torch_state import started_cuda

__all__ = [
    "Demands",
    "Entry",
    "Expectation",
    "Listing",
    "Observer",
    "Placement",
    "describe_suite",
    "excuse",
    "list_entries",
    "observe",
    "observed",
    "read_demands",
    "started_cuda",
    "suite_places",
]
