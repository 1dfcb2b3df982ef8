"""What happens before pytest has a session: preloading the library, and loading the top conftest.py files."""

from .conftests import conftest_id, empty_listing, import_failure, record_failed_start
from .preloading import preload

__all__ = ["conftest_id", "empty_listing", "import_failure", "preload", "record_failed_start"]
