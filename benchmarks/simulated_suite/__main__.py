"""Compares the built-in suite's simulated results with its emulated ones, for the same versions and cards."""

from __future__ import annotations

import argparse
import csv
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path

Row = Mapping[str, str]

AGREES, NO_VERDICT, FALSE_FAULT, MISSED_FAULT = "agrees", "no verdict", "false fault", "missed fault"
LEAST_VERDICTS = 0.9
_RECORDS = (Path(__file__).with_name("predictions"), Path(__file__).parents[2] / "reports" / "runs")


def score(row: Row) -> str | None:
    """None where emulation has no answer to compare with. A status is empty where the runs gave none."""
    emulated, simulated = row["emulated_status"], row["simulated_status"]
    if not emulated:
        return None
    if not simulated:
        return NO_VERDICT if emulated in ("works", "unsupported") else MISSED_FAULT
    if emulated == "works":
        return AGREES if simulated == "clear" else FALSE_FAULT
    return AGREES if simulated == emulated else MISSED_FAULT


def compare(rows: Sequence[Row]) -> tuple[list[str], bool]:
    """The lines to print, and whether the target is met."""
    column_of = itemgetter("stack", "cc", "variant")
    simulated = {column_of(row) for row in rows if row["cc"] and row["simulated_status"]}
    scored = [(row, found) for row in rows if column_of(row) in simulated and (found := score(row))]
    if not scored:
        return ["No check was both simulated and emulated with the same versions."], False
    lines = [
        f"{found}: {row['stack']} at {row['cc']} {row['variant']} {row['check']}: emulated "
        f"{row['emulated_status']}, simulated {row['simulated_status'] or 'untested'}: "
        f"{row['simulated_reason'][:160]}"
        for row, found in scored
        if found != AGREES
    ]
    for status in sorted({row["emulated_status"] for row, _ in scored}):
        own = Counter(found for row, found in scored if row["emulated_status"] == status)
        lines.append(
            f"Emulated {status}: {', '.join(f'{count} {found}' for found, count in own.most_common())}"
        )
    verdicts = sum(bool(row["simulated_status"]) for row, _ in scored)
    lines.append(f"A verdict for {verdicts} of {len(scored)} checks ({verdicts / len(scored):.1%})")
    is_right = {FALSE_FAULT, MISSED_FAULT}.isdisjoint(found for _, found in scored)
    return lines, is_right and verdicts >= LEAST_VERDICTS * len(scored)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulated_suite", description=__doc__)
    parser.add_argument(
        "records", nargs="*", default=list(map(str, _RECORDS)), help="files or folders of records"
    )
    records = parser.parse_args().records
    with tempfile.TemporaryDirectory() as site:
        report = [sys.executable, "-m", "gpumatrix", "report", *records, "--out", site]
        if status := subprocess.run(report, stdout=subprocess.DEVNULL, check=False).returncode:
            return status
        with Path(site, "support.csv").open(encoding="utf-8-sig", newline="") as file:
            lines, is_met = compare(list(csv.DictReader(file)))
    target = f"no false fault, no missed fault and a verdict for {LEAST_VERDICTS:.0%}"
    print(*lines, f"The target is {target}: {'met' if is_met else 'MISSED'}", sep="\n")
    return int(not is_met)


if __name__ == "__main__":
    raise SystemExit(main())
