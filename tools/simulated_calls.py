"""Adds the calls of NVIDIA's libraries to the list from which the simulated card makes its doubts.

Give it folders that hold a new release of them: an environment with torch's CUDA build, or a toolkit, whose
stubs have the calls of the driver and of NVML.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import textwrap
from pathlib import Path

from pytest_gpumatrix._simulation.calls import CALLS_FILE, FAMILIES, known_calls

#: These need no card, so NVIDIA's own libraries answer them.
_LEFT_TO_NVIDIA = re.compile(
    r"(?!cu[A-Z]|cuda|nvml)\w+Get(Error(String|Name)|Status(String|Name)|(Cudart)?Version\w*|Property)"
    r"|ncclGetLastError|cudaCreateChannelDesc"
)
_HEADING = "# The calls that NVIDIA's libraries export. `python -m tools.simulated_calls` adds to them.\n"


def exported(library: Path, prefix: str) -> set[str]:
    listed = subprocess.check_output(["nm", "-DP", "--defined-only", library], text=True)
    names = re.findall(rf"^({prefix}[A-Z]\w+)\S* [TW] ", listed, re.MULTILINE)
    return {name for name in names if not _LEFT_TO_NVIDIA.fullmatch(name)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.simulated_calls", description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    libraries = [path for folder in parser.parse_args().folders for path in folder.rglob("lib*.so*")]
    calls = {family: set(names) for family, names in known_calls().items()}
    for name, family in FAMILIES.items():
        for library in libraries:
            if library.name.startswith(family.file):
                calls.setdefault(name, set()).update(exported(library, family.prefix))
    paragraphs = (f"[{name}]\n{textwrap.fill(' '.join(sorted(calls[name])), 110)}\n" for name in calls)
    CALLS_FILE.write_text("\n".join([_HEADING, *paragraphs]), encoding="utf-8")


if __name__ == "__main__":
    main()
