"""One probe and one record a run under pytest-xdist, whose controller collects nothing itself.

Workers leave what they find in a folder, which is made only if the suite uses the plugin.
"""

from __future__ import annotations

import os
import pickle
import shutil
import signal
import tempfile
import time
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, TypeVar

import pytest

from ..planner import Planner

if TYPE_CHECKING:
    from ..marks import Listing
    from .launches import ControllerLaunches

T = TypeVar("T")
_FOLDER = "gpumatrix_folder"
_WAIT_SECONDS = 90  # longer than the probe may take
#: Ctrl-C, and the ways in which xdist ends a worker that is slow to go. On Windows a kill gives status 1.
_ENDED_FROM_OUTSIDE = (1,) if os.name == "nt" else (-signal.SIGINT, -signal.SIGTERM, -9)


def join_xdist(planner: Planner) -> None:
    config = planner.info.config
    role = _Worker(planner) if hasattr(config, "workerinput") else _Controller(planner)
    config.pluginmanager.register(role, "gpumatrix-xdist")


class _SharedFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def once(self, name: str, make: Callable[[], T]) -> T:
        """The first process to ask makes the value, and the others wait for it."""
        self.folder.mkdir(mode=0o700, exist_ok=True)
        draft = self.folder / f"{name}.draft"
        try:
            (self.folder / f"{name}.claim").touch(exist_ok=False)
        except FileExistsError:
            give_up = time.monotonic() + _WAIT_SECONDS
            while (found := self.find(name)) is None and time.monotonic() < give_up:
                time.sleep(0.01)
            return make() if found is None else found
        value = make()
        draft.write_bytes(pickle.dumps(value))
        os.replace(draft, self.folder / name)
        return value

    def find(self, name: str) -> Any:
        path = self.folder / name
        return pickle.loads(path.read_bytes()) if path.exists() else None

    def share_probe(self, planner: Planner) -> None:
        probe = planner.info.probe
        planner.info.probe = lambda: self.once("machine", probe)


class _Controller:
    def __init__(self, planner: Planner) -> None:
        self._planner = planner
        self._shared = _SharedFolder(Path(tempfile.gettempdir(), f"gpumatrix-{uuid.uuid4().hex}"))
        self._shared.share_probe(planner)
        self._announced = False
        self._ended: dict[Any, object] = {}  # by worker: xdist's words for its death, or None
        self._unnoticed: list[str] = []  # the deaths of which xdist says nothing
        self._launches: ControllerLaunches | None = None
        if watch := planner.info.watch:
            from . import launches

            self._launches = launches.ControllerLaunches(planner.info, watch)
            planner.info.config.pluginmanager.register(self._launches, "gpumatrix-launches")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        self._ended[node] = error or self._ended.get(node)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """xdist has waited for its workers by now. One that died in a test has no history left."""
        for node, error in self._ended.items() if self._announced and self._planner.info.recording else ():
            was_interrupted = (
                session.exitstatus == pytest.ExitCode.INTERRUPTED and _status_of(node) in _ENDED_FROM_OUTSIDE
            )
            if (death := error or _death_at_exit(node)) and not was_interrupted:
                from ..._core.records import Result

                reason = f"its worker died outside any test: {death}"
                fault = Result("", "crashed", reason=reason, error=reason)
                if (
                    _status_of(node) in _ENDED_FROM_OUTSIDE and not error
                ):  # which proves no fault, and no pass
                    fault = Result("", "skipped", cause="other", reason=reason, no_answer="death")
                self._planner.result_log.worker_died(node, fault)
                session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
                if not error:
                    self._unnoticed.append(f"worker {node.gateway.id} died after its last test: {death}")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self._unnoticed:
            terminalreporter.write_line(line, red=True)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if node.gateway.spec.popen and not node.gateway.spec.python:
            node.workerinput[_FOLDER] = str(self._shared.folder)
        elif self._planner.info.tracks_all_tests:
            raise pytest.UsageError("gpumatrix accounts for one machine and one Python; use -n, not --tx")

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_xdist_node_collection_finished(self) -> None:
        if not self._announced and (found := self._shared.find("listing")):
            self._announced = True
            if isinstance(found, str):
                raise pytest.UsageError(found)
            if self._launches:
                self._launches.begin(found)
            self._planner.result_log.begin(found)
            self._planner.result_log.show_header()

    def pytest_unconfigure(self) -> None:
        shutil.rmtree(self._shared.folder, ignore_errors=True)


def _status_of(node: Any) -> int | None:
    process = getattr(getattr(node.gateway, "_io", None), "popen", None)
    return getattr(process, "returncode", None)


def _death_at_exit(node: Any) -> str:
    """xdist never looks at a worker's exit status, so it misses a crash in a library's clean-up."""
    if not (status := _status_of(node)):
        return ""
    names = {-known.value: known.name for known in signal.Signals}
    return f"killed by {names[status]}" if status in names else f"exited with status {status}"


class _Worker:
    def __init__(self, planner: Planner) -> None:
        folder = planner.info.config.workerinput.get(_FOLDER)  # type: ignore[attr-defined]
        self._shared = _SharedFolder(Path(folder)) if folder else None
        planner.is_worker = planner.info.shares_cards = True
        planner.announce = self._leave
        if self._shared:
            self._shared.share_probe(planner)
            planner.refuse = self._leave
        if planner.info.recording and planner.info.watch:
            from .launches import WorkerLaunches

            launches = WorkerLaunches(planner.info.watch)
            planner.info.config.pluginmanager.register(launches, "gpumatrix-launches")

    def _leave(self, found: Listing | str) -> None:
        if self._shared:
            self._shared.once("listing", lambda: found)
