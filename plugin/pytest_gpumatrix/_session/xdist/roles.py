"""One probe and one record a run under pytest-xdist, whose controller collects nothing itself.

Workers leave what they find in a folder, which is made only if the suite uses the plugin.
"""

from __future__ import annotations

import os
import pickle
import shutil
import tempfile
import time
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, TypeVar

import pytest

from ..planner import Planner

if TYPE_CHECKING:
    from ..marks import Listing

T = TypeVar("T")
_FOLDER = "gpumatrix_folder"
_WAIT_SECONDS = 90  # longer than the probe may take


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
        self._lost: dict[Any, str] = {}  # workers that died, each with xdist's words for it

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._watch_next_worker()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self) -> None:
        self._watch_next_worker()

    def _watch_next_worker(self) -> None:
        """A worker inherits this process's environment. Each needs its own count of launches."""
        if outer := self._planner.info.watch:
            from ..._emulation import Watch, under_profile

            os.environ.update(under_profile(None, os.environ, outer))  # so that they lie side by side in it
            os.environ.update(under_profile(None, os.environ, Watch.start()))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            self._lost[node] = str(error)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """One that died in a test has no history left by now."""
        for node, error in self._lost.items() if self._announced and self._planner.info.recording else ():
            from ..._core.records import Result

            reason = f"its worker died outside any test: {error}"
            self._planner.result_log.worker_died(node, Result("", "crashed", reason=reason, error=reason))
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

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
            self._planner.result_log.begin(found)
            self._planner.result_log.show_header()

    def pytest_unconfigure(self) -> None:
        shutil.rmtree(self._shared.folder, ignore_errors=True)


class _Worker:
    def __init__(self, planner: Planner) -> None:
        folder = planner.info.config.workerinput.get(_FOLDER)  # type: ignore[attr-defined]
        self._shared = _SharedFolder(Path(folder)) if folder else None
        planner.is_worker = planner.info.shares_cards = True
        planner.announce = self._leave
        if self._shared:
            self._shared.share_probe(planner)
            planner.refuse = self._leave

    def _leave(self, found: Listing | str) -> None:
        if self._shared:
            self._shared.once("listing", lambda: found)
