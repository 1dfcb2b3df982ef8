"""Runs the named benchmarks, or all. Each gets a process of its own, so that none warms or swells another."""

from __future__ import annotations

import subprocess
import sys

NAMES = (
    "plugin",
    "isolation",
    "emulation",
    "simulation",
    "fit.speed",
    "environments",
    "resume",
    "scan",
    "audit",
    "audit_cases",
    "answers",
    "report",
    "nights",
    "every_save",
)


def main(chosen: list[str]) -> int:
    if strangers := set(chosen) - set(NAMES):
        sys.exit(f"no benchmark is called {min(strangers)}; choose from {', '.join(NAMES)}")
    missed = []
    for name in chosen or NAMES:
        print(f"== {name}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]):
            missed.append(name)
    print(f"Missed or failed: {', '.join(missed)}" if missed else "Every target is met.")
    return int(bool(missed))


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
