"""The login that an installer keeps apart from an index's URL."""

from __future__ import annotations

import os
import re
from urllib.parse import quote


def with_login(url: str, user: str, password: str) -> str:
    if not (user or password) or "@" in url.partition("://")[2].partition("/")[0]:
        return url
    return url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)


def with_login_from(prefix: str, index: str, url: str) -> str:
    """From variables such as UV_INDEX_NAME_PASSWORD."""
    stem = f"{prefix}_{re.sub('[^A-Z0-9]', '_', index.upper())}"
    return with_login(url, os.environ.get(f"{stem}_USERNAME", ""), os.environ.get(f"{stem}_PASSWORD", ""))
