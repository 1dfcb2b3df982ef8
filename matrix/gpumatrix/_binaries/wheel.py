"""Reads the libraries of a wheel as streams, so that nothing is unpacked."""

from __future__ import annotations

import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from packaging.utils import canonicalize_name

from pytest_gpumatrix._core.records import cuda_in_torch_version

from .._base import UserError
from .code import GpuCode
from .library import is_library_name, read_library
from .package import PackageCode, has_gpu_job
from .sources import Corrupt, StreamSource
from .target import Target

ZIP_MAGIC = b"PK"
_GIB = 2**30
_EXPANDED_LIMIT = 16 * _GIB
_RATIO_LIMIT = 100  # for an archive that expands past 1 GiB; real wheels stay below 10
_TEXT_LIMIT = 2**16
_END_RECORD_REACH = 2**16 + 22


def scan_wheel(
    file: IO[bytes], name: str, wanted: Callable[[str], bool] = is_library_name, *, remote: bool = False
) -> Target:
    """Of a `remote` wheel, nothing is read but its directory and the wanted libraries."""
    with _errors(name, "is cut off, corrupt or no zip archive"):
        size = file.seek(0, 2)
        archive = zipfile.ZipFile(file)
        members = sorted(archive.infolist(), key=lambda member: member.header_offset)
        _check_count(file, size, len(members))
        _check_expansion(sum(member.file_size for member in members), size)
    libraries = {}
    torch_cuda = None
    with archive:
        for member in members:
            path = member.filename.replace("\\", "/")
            with _errors(f"{name}: {path}", "is corrupt in the archive"):
                if path == "torch/version.py":
                    with _open(archive, member) as text:
                        torch_cuda = cuda_in_torch_version(text.read(_TEXT_LIMIT).decode(errors="replace"))
                elif wanted(path):
                    libraries[path] = _read_member(archive, member)
                elif not remote:
                    _check_name(file, member)
    infos = (re.fullmatch(r"([^/]+)-([^/-]+)\.dist-info/[^/]+", member.filename) for member in members)
    info = next(filter(None, infos), None) or re.search(r"([\w.]+)-(\d[^-/\\]*)-[^/\\]+\.whl$", name)
    package, version = (canonicalize_name(info[1]), info[2]) if info else (name, None)
    with_code = {path: code for path, code in libraries.items() if code}
    matters = with_code or has_gpu_job(package)
    return Target(name, (PackageCode(package, version, with_code),) if matters else (), torch_cuda)


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> GpuCode:
    with _open(archive, member) as stream:
        source = StreamSource(stream, member.file_size)
        code = read_library(source)
        source.verify()
    return code


def _open(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise Corrupt("is encrypted")
    # zipfile puts no bound on how far one read of the other methods expands.
    if member.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise Corrupt("is packed with another method than deflate; unpack the archive and scan the folder")
    return archive.open(member)


def _check_count(file: IO[bytes], size: int, found: int) -> None:
    """zipfile stops without a word where damage hides the rest of the directory."""
    file.seek(max(0, size - _END_RECORD_REACH))
    tail = file.read()
    (claimed,) = struct.unpack_from("<10xH", tail, tail.rindex(b"PK\5\6"))
    if claimed not in {found % 0x10000, 0xFFFF}:
        raise Corrupt(f"is corrupt: its directory lists {found} of {claimed} files")


def _check_name(file: IO[bytes], member: zipfile.ZipInfo) -> None:
    """A library whose name is damaged in the directory would otherwise be passed over."""
    file.seek(member.header_offset)
    magic, length = struct.unpack("<4s22xH2x", file.read(30))
    encoding = "utf-8" if member.flag_bits & 0x800 else "cp437"
    if magic != b"PK\3\4" or file.read(length).decode(encoding) != member.orig_filename:
        raise Corrupt("is corrupt in the archive: the directory and the file's own header disagree")


def _check_expansion(expanded: int, size: int) -> None:
    claim = f"expands to {expanded / _GIB:,.1f} GiB, past the limit of"
    if expanded > _EXPANDED_LIMIT:
        raise Corrupt(f"{claim} {_EXPANDED_LIMIT // _GIB} GiB")
    if expanded > max(_GIB, _RATIO_LIMIT * size):
        raise Corrupt(f"{claim} {_RATIO_LIMIT} times its own size")


@contextmanager
def _errors(name: str, damage: str) -> Iterator[None]:
    try:
        yield
    except Corrupt as error:
        raise UserError(f"{name}: {error}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        struct.error,
        EOFError,
        OSError,
        ValueError,
        OverflowError,
        NotImplementedError,
    ) as error:
        raise UserError(f"{name}: {damage} ({str(error) or 'it ends too soon'})") from None
