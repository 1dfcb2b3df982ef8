"""Builds the table that follows a run."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pytest_gpumatrix._core.records import BUILT_IN_SUITE
from pytest_gpumatrix._version import __version__

from .._base import RunError, shell_line
from .._execution.runner import Settings, say
from .._execution.stacks import digest


def build_table(settings: Settings, out: Path) -> Path | None:
    """From every record in the folder. None where there is no record, or the `matrix` extra is missing."""
    if not any(settings.records.rglob("*.jsonl")):
        return None
    try:
        page = _publish(settings, out)
    except OSError as error:
        raise RunError(f"the table cannot be written: {error.strerror}; the records are kept") from None
    say()
    return page


def _publish(settings: Settings, out: Path) -> Path | None:
    stamp = settings.workspace.part("complete") / f"table-{digest(out)}"
    config = settings.config
    site = replace(config.site, project=config.owner.name if config.tests else BUILT_IN_SUITE)
    form = [__version__, site]
    with suppress(OSError):
        state = (
            digest(_listing(settings.records), _listing(out, "index.html"), form) if settings.resume else None
        )
        if stamp.read_text(encoding="utf-8") == state:
            say("The table is up to date.")
            return out / "index.html"
    try:
        from .._report import publish

        with settings.workspace.locked("table"):  # so the run that ends last also writes last
            files = _listing(settings.records)
            page = publish([settings.records], out, site)
            stamp.write_text(digest(files, _listing(out, "index.html"), form), encoding="utf-8")
            return page
    except ModuleNotFoundError as error:
        command = shell_line(["gpumatrix", "report", str(settings.records), "--out", str(out)])
        say(f"The records are kept. The table needs {error.name}: where the `matrix` extra is installed, run")
        say(f"  {command}")
        return None


def _listing(folder: Path, pattern: str = "**/*.jsonl*") -> list[tuple[str, int, int]]:
    found = ((str(file), file.stat()) for file in folder.glob(pattern))
    return sorted((name, status.st_size, status.st_mtime_ns) for name, status in found)
