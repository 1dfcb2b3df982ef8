"""Watches a tree of processes, or the running one, through the ledger that the library writes."""

from __future__ import annotations

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from .errors import EmulationError
from .ledger import create_ledger, forget_recent_peak
from .loaded import is_loaded
from .observed import Observed, Tally

LEDGER_VARIABLE = "GPUMATRIX_LEDGER"
_LEDGER = "ledger"


class Watch:
    """The processes under one watch share one card's memory. It can be read at any time, also after a kill.

    A watch that is started under another is kept inside it, so the outer one sees everything.
    """

    def __init__(self, ledger: Path, owned: bool) -> None:
        self.ledger = ledger
        self._owned = owned

    @classmethod
    def start(cls) -> Watch:
        """A new watch, for `under_profile`. Close it, or use it in a `with` block."""
        outer = cls.current()
        try:
            folder = tempfile.mkdtemp(prefix="gpumatrix-watch-", dir=outer.ledger.parent if outer else None)
            ledger = Path(folder).absolute() / _LEDGER
            create_ledger(ledger)
        except OSError as error:
            raise EmulationError(f"cannot write a temporary file (see TMPDIR): {error}") from None
        return cls(ledger, owned=outer is None)

    @classmethod
    def current(cls) -> Watch | None:
        """The watch that this process runs under, if the library really has hold of it."""
        ledger = os.environ.get(LEDGER_VARIABLE)
        return cls(Path(ledger), owned=False) if ledger and os.path.exists(ledger) and is_loaded() else None

    def mark(self) -> Tally:
        """A point in time for `read`. Only the latest mark gives the right peak."""
        for ledger in self._ledgers():
            forget_recent_peak(ledger)
        return self._tally()

    def read(self, since: Tally | None = None) -> Observed:
        return self._tally().since(since)

    def close(self) -> None:
        if self._owned:
            shutil.rmtree(self.ledger.parent, ignore_errors=True)

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _ledgers(self) -> list[Path]:
        """Asked for around every test, where `rglob` would take most of the time."""
        found, folders = [], [str(self.ledger.parent)]
        for folder in folders:
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name == _LEDGER:
                        found.append(Path(entry.path))
                    elif entry.is_dir():
                        folders.append(entry.path)
        return found

    def _tally(self) -> Tally:
        tally = Tally()
        for ledger in self._ledgers():
            tally.add(ledger)
        return tally
