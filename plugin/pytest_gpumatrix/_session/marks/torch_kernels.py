"""Counts kernels with torch's profiler, where no preloaded library counts launches, as on Windows."""

from __future__ import annotations

import sys
import warnings
from contextlib import suppress
from typing import Any

_NO_KERNELS = ("Memcpy", "Memset", "[memory]")


class TorchKernels:
    """For one test after another. Whatever goes wrong, it merely sees no kernel."""

    def __init__(self) -> None:
        self._profiler: Any = None
        self._count = 0
        self._gives_way = False

    def start(self) -> None:
        self.stop()
        self._count = 0
        self._resume()

    def so_far(self) -> int:
        """Since `start`. The profiler tells nothing while it runs."""
        if self._profiler:
            self.stop()
            self._resume()
        return self._count

    def stop(self) -> None:
        profiler, self._profiler = self._profiler, None
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            profiler.stop()
            on_card = (
                e.name() for e in profiler.profiler.kineto_results.events() if e.device_type().name == "CUDA"
            )
            self._count += sum(not name.startswith(_NO_KERNELS) for name in on_card)

    def _resume(self) -> None:
        torch: Any = sys.modules.get("torch")
        with suppress(Exception), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if torch.cuda.is_available() and not torch.autograd._profiler_enabled():
                self._give_way_to_other_profilers(torch.autograd.profiler)
                profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
                profiler.start()
                self._profiler = profiler

    def _give_way_to_other_profilers(self, module: Any) -> None:
        """torch allows one at a time, and a test's own must not fail for ours."""
        if not self._gives_way:
            prepare, self._gives_way = module._prepare_profiler, True

            def stop_ours_and_prepare(*arguments: Any, **options: Any) -> Any:
                self.stop()
                return prepare(*arguments, **options)

            module._prepare_profiler = stop_ours_and_prepare
