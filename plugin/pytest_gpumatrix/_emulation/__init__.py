"""Lets a newer GPU say that it is an older one, so that libraries take their paths for that one."""

from .preload import prove_loaded, under_profile
from .profiles import NAMED, from_variable, parse_profile, refusal

__all__ = ["NAMED", "from_variable", "parse_profile", "prove_loaded", "refusal", "under_profile"]
