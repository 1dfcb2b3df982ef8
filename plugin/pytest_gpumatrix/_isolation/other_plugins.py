"""Keeps the plugins in a worker from taking its part of the run for the whole."""

from __future__ import annotations

from typing import Any

import pytest


def leave_files_to_supervisor(config: pytest.Config, basetemp: str | None) -> None:
    config.option.xmlpath = None
    config.option.cacheclear = False
    config.option.basetemp = basetemp
    if controller := getattr(config.pluginmanager.get_plugin("_cov"), "cov_controller", None):
        controller.finish = lambda: _save_coverage(controller.cov)


def leave_coverage_to_supervisor(early_config: pytest.Config) -> None:
    """Before pytest-cov starts: it would erase the data of other workers, and judge and report its own."""
    options = early_config.known_args_namespace
    options.cov_append, options.cov_report, options.cov_fail_under = True, {"": None}, 0


def leave_cache_to_supervisor(config: pytest.Config) -> None:
    """After collection. They would write this worker's part into the cache that the next one reads."""
    for name in ("lfplugin", "nfplugin", "stepwiseplugin"):
        if plugin := config.pluginmanager.get_plugin(name):
            config.pluginmanager.unregister(plugin)


def _save_coverage(coverage: Any) -> None:
    """Into a file of this process's own, which the supervisor's pytest-cov combines with the others."""
    coverage.stop()
    coverage.save()
