"""Checks that a wheel and an sdist hold what they should: `python -m tools.check_dist FOLDER`."""

from __future__ import annotations

import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

_ROOT = Path(__file__).parents[1]


def problems(wheel: Path, sdist: Path, checkout: Path = _ROOT) -> Iterator[str]:
    """The wheel is the two packages, with their C sources and data. The sdist is the whole checkout."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(listing, cwd=checkout, encoding="utf-8").split("\0")
    files = {name for name in listed if (checkout / name).is_file()}
    packages = {name.partition("/")[2] for name in files if name.startswith(("plugin/", "matrix/"))}
    with zipfile.ZipFile(wheel) as zipped:
        in_wheel = {name for name in zipped.namelist() if ".dist-info/" not in name}
    with tarfile.open(sdist) as packed:
        in_sdist = {name.partition("/")[2] for name in packed.getnames()} - {"PKG-INFO"}
    for archive, found, wanted in ((wheel, in_wheel, packages), (sdist, in_sdist, files)):
        yield from (f"{archive.name} lacks {name}" for name in sorted(wanted - found))
        yield from (f"{archive.name} should not hold {name}" for name in sorted(found - wanted))


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else "dist")
    archives = [*folder.glob("*.whl"), *folder.glob("*.tar.gz")]
    if [archive.suffix for archive in archives] != [".whl", ".gz"]:
        sys.exit(f"{folder}: should hold one wheel and one sdist")
    sys.exit("\n".join(problems(*archives)) or None)
