"""What happens before pytest has a session: loading the top conftest.py files."""

from .conftests import (
    conftest_id,
    early_end,
    empty_listing,
    import_failure,
    record_early_end,
    record_failed_start,
)

__all__ = [
    "conftest_id",
    "early_end",
    "empty_listing",
    "import_failure",
    "record_early_end",
    "record_failed_start",
]
