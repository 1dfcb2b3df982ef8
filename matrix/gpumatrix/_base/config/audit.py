"""Reads the `[audit]` table."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from pytest_gpumatrix._core.facts import parse_driver, parse_os, resolve_gpu

from .model import AuditDefaults
from .packages import local_path
from .toml import Table

_Value = TypeVar("_Value")
_SYSTEMS = ("linux", "windows", "wsl")


def read_audit(table: Table) -> AuditDefaults:
    table.allow(("gpus", "os", "python", "driver", "requirements", "extras", "ignore"))

    def parsed(key: str, parse: Callable[[str], _Value]) -> tuple[_Value, ...]:
        try:
            return tuple(map(parse, table.strings(key)))
        except ValueError as error:
            raise table.error(key, str(error)) from None

    return AuditDefaults(
        gpus=parsed("gpus", resolve_gpu),
        oses=parsed("os", lambda text: parse_os(text, _SYSTEMS)),
        python=table.get("python", str, "") or None,
        driver=next(iter(parsed("driver", parse_driver)), None),
        requirements=tuple(
            str(local_path(text, table.file.parent)) for text in table.strings("requirements")
        ),
        extras=table.strings("extras"),
        ignore=table.strings("ignore"),
    )
