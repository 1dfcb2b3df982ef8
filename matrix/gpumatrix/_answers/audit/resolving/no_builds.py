"""Lets uv choose source archives as an installer would, and never run their code.

`--no-build` would make it pass over a release that has only a source. So uv may build, but only with a
Python that notes the source's folder and exits as it starts. We read that folder, and tell uv what it needs.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ...._base import RunError
from ...._base.config import read_toml
from ...._base.resolving import GLIBC, Pin, Request, placeholder_wheel
from ...._base.uv import ask_uv, gist, platform_name, without_logins

_VARIABLE = "GPUMATRIX_UV_FOLDER"
#: uv asks about the Python in its own working folder. A build runs in the source's, as PEP 517 lays down.
_GUARD = f"""\
is_uv_asking = False
try:
    is_uv_asking = os.path.samefile(".", os.environ["{_VARIABLE}"])
    if not is_uv_asking:
        with open(os.path.join(os.environ["{_VARIABLE}"], f"{{os.getpid()}}.source"), "wb") as note:
            note.write(os.getcwdb())
finally:
    if not is_uv_asking:
        os._exit(1)
"""


class Outcome(NamedTuple):
    status: int  # uv's
    complaint: str  # only ever shown
    packages: list[dict[str, Any]]  # as a pylock.toml has them
    sources: list[Path]  # the folders that uv wanted to build
    folder: Path  # where relative paths start


class UvWithoutBuilds:
    def __init__(self) -> None:
        try:
            self._top = Path(tempfile.mkdtemp(prefix="gpumatrix-"))
        except OSError as error:
            raise RunError(f"no temporary folder can be made: {error.strerror}") from None
        weakref.finalize(self, shutil.rmtree, self._top, ignore_errors=True)
        self._python, self._cache = self._top / "python", list[str]()
        words = [
            "venv",
            "--quiet",
            "--no-config",
            "--no-project",
            "--python",
            sys.executable,
            str(self._python),
        ]
        while (done := ask_uv([*words, *self._cache], self._top)).returncode:
            if not self.do_without_cache():
                raise RunError(f"uv does not run: {gist(done.stderr)}")
        packages = next(self._python.glob("[Ll]ib/**/site-packages"))
        (packages / "guard.pth").write_text(f"import os; exec({_GUARD!r}, {{'os': os}})\n", encoding="ascii")

    def do_without_cache(self) -> bool:
        """For when uv's own cache may be damaged or unwritable. False if that was tried already."""
        is_new, self._cache = not self._cache, [f"--cache-dir={self._top / 'cache'}"]
        return is_new

    def compile(
        self, request: Request, placeholders: Mapping[Pin, Iterable[str]], is_universal: bool
    ) -> Outcome:
        with self._scratch() as folder:
            (wheels := folder / "placeholders").mkdir()
            for pin, needs in placeholders.items():
                placeholder_wheel(wheels, pin.name, pin.version, list(needs))
            words, variables = request.write(folder, "compile", [str(wheels)])
            os_name, processor, python = request.platform
            words += ["--no-build-isolation", f"--python={self._python}", f"--python-version={python}"]
            words += [
                "--universal"
                if is_universal
                else f"--python-platform={platform_name(os_name, processor, GLIBC)}"
            ]
            words += ["--output-file=pylock.toml", *self._cache, *["--no-deps"] * request.wanted.is_locked]
            variables.pop("UV_NO_CACHE", None)  # the sources' folders must outlast uv
            done = ask_uv(words, folder, {"UV_HTTP_RETRIES": "1"} | variables | {_VARIABLE: str(folder)})
            packages = (
                [] if done.returncode else read_toml(folder / "pylock.toml", limit=2**26).get("packages", [])
            )
            sources = [
                Path(os.fsdecode(note.read_bytes()))
                for note in folder.glob("*.source")
                if note.stat().st_size
            ]
        return Outcome(done.returncode, without_logins(done.stderr), packages, sources, folder)

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        try:
            with tempfile.TemporaryDirectory(dir=self._top) as name:
                yield Path(name)
        except OSError as error:
            raise RunError(f"uv's input cannot be written into {self._top}: {error.strerror}") from None
