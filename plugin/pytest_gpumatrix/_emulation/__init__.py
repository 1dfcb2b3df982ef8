"""Makes a newer GPU answer as an older card, and tells what programs did on it. Needs no pytest."""

from .building import SIMULATION_HEADER, Recipe, find_compiler
from .environment import prove_preloads, under_profile
from .errors import EmulationError
from .loaded import diverts_managed_memory, launches_by_thread, prove_loaded
from .observed import MissingCode, Observed, Refusal, Tally
from .processes import Death, Running, death_of, signal_name, started_at
from .profiles import NAMED, is_newer, parse_profile, refusal
from .variables import forbids_managed_memory, from_variable
from .watch import Watch

__all__ = [
    "NAMED",
    "SIMULATION_HEADER",
    "Death",
    "EmulationError",
    "MissingCode",
    "Observed",
    "Recipe",
    "Refusal",
    "Running",
    "Tally",
    "Watch",
    "death_of",
    "diverts_managed_memory",
    "find_compiler",
    "forbids_managed_memory",
    "from_variable",
    "is_newer",
    "launches_by_thread",
    "parse_profile",
    "prove_loaded",
    "prove_preloads",
    "refusal",
    "signal_name",
    "started_at",
    "under_profile",
]
