"""Wheels and source archives as dictionaries of files."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import tarfile
import zipfile
from pathlib import Path

Files = dict[str, bytes]


def read_wheel(path: Path) -> Files:
    with zipfile.ZipFile(path) as wheel:
        return {item.filename: wheel.read(item) for item in wheel.infolist() if not item.is_dir()}


def wheel_bytes(files: Files) -> bytes:
    """A wheel with a fresh RECORD. It is not deflated, so that xz can find what its files share."""
    record = next(name for name in files if name.count("/") == 1 and name.endswith(".dist-info/RECORD"))
    content = {name: data for name, data in files.items() if name != record}
    listing = io.StringIO()
    rows = [(name, f"sha256={_digest(data)}", len(data)) for name, data in content.items()]
    csv.writer(listing, lineterminator="\n").writerows([*rows, (record, "", "")])
    content[record] = listing.getvalue().encode()

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, data in content.items():
            item = zipfile.ZipInfo(name)
            item.external_attr = (0o100755 if ".data/scripts/" in name else 0o100644) << 16
            wheel.writestr(item, data)
    return buffer.getvalue()


def tar_bytes(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            item = tarfile.TarInfo(name)
            item.size = len(data)
            item.mode = 0o755 if "/bin/" in name else 0o644
            item.mtime = 1_700_000_000  # a wheel that is built from these cannot hold a date before 1980
            archive.addfile(item, io.BytesIO(data))
    return buffer.getvalue()


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
