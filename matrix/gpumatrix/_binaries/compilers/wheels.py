"""Takes ptxas out of NVIDIA's compiler wheels. It needs no host compiler, and decides what nvcc can build."""

from __future__ import annotations

import hashlib
import io
import platform
import uuid
import zipfile
import zlib
from pathlib import Path

from packaging.version import Version

from pytest_gpumatrix._core import cache_folder
from pytest_gpumatrix._core.hardware import nvcc_version, this_os

from ..._base import RunError, UserError, replace_file
from ..._base.index import IndexFile, list_files, open_url, read_pip_settings
from .compiler import Compiler

_SIZE_LIMIT = 2**29


def compiler_from_wheel(toolkit: Version) -> Compiler:
    """The newest wheel of that toolkit: `12.6`, or `13` for the newest 13.x. It is fetched once."""
    name = "ptxas.exe" if this_os() == "windows" else "ptxas"
    folder = cache_folder() / "toolkits" / platform.machine().lower()
    program = folder / str(toolkit) / name
    if len(toolkit.release) == 1 or not program.is_file():
        wheel = _find_wheel(toolkit)
        program = folder / ".".join(map(str, wheel.version.release[: max(2, len(toolkit.release))])) / name
        if not program.is_file():
            _install(_read_program(wheel, name), program)
    version = nvcc_version(program)
    if version is None:
        raise RunError(f"{program}: does not run on this machine; delete it to fetch it again")
    return Compiler("ptxas", version, program)


def _find_wheel(toolkit: Version) -> IndexFile:
    if toolkit.major < 11:
        raise UserError(f"--cuda {toolkit}: NVIDIA's compiler wheels begin with CUDA 11.7")
    package = "nvidia-cuda-nvcc" if toolkit.major >= 13 else f"nvidia-cuda-nvcc-cu{toolkit.major}"
    wheels = [
        file
        for file in list_files(package)
        if file.is_wheel_for(this_os(), platform.machine())
        and file.version.major
        and not file.version.is_prerelease
    ]
    matching = [file for file in wheels if file.version.release[: len(toolkit.release)] == toolkit.release]
    if not matching:
        offered = ", ".join(dict.fromkeys(f"{file.version.major}.{file.version.minor}" for file in wheels))
        raise UserError(
            f"--cuda {toolkit}: no such wheel of {package} for this OS; the index has {offered or 'none'}"
        )
    return max(matching, key=lambda file: (not file.yanked, file.version))


def _read_program(wheel: IndexFile, name: str) -> bytes:
    try:
        with open_url(wheel.url, read_pip_settings()) as file:
            content = file.read(_SIZE_LIMIT)
        # Unlike a scan, this runs what it fetched.
        if wheel.sha256 and hashlib.sha256(content).hexdigest() != wheel.sha256.lower():
            raise RunError(f"{wheel.filename}: its hash is not the one that the index lists")
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.infolist():
                if member.filename.endswith(f"/bin/{name}") and member.file_size <= _SIZE_LIMIT:
                    return archive.read(member)
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise RunError(f"{wheel.filename}: cannot be read: {error}") from None
    raise RunError(f"{wheel.filename}: holds no {name}")


def _install(content: bytes, program: Path) -> None:
    """The program gets its name last, so that whoever finds it can run it."""
    draft = program.with_name(f"{uuid.uuid4().hex}.draft")
    replace_file(draft, content)
    try:
        draft.chmod(0o755)
        draft.replace(program)
    except OSError as error:
        raise UserError(f"{program}: cannot be written: {error.strerror}") from None
