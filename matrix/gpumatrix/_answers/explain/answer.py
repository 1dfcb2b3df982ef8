"""The cause and fix of an error log."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pytest_gpumatrix._core import Capability

from .finding import Finding
from .log_file import BLOCK
from .matches import find_matches
from .ranking import rank_findings
from .setting import Setting, stated_setting


def explain_text(
    text: str,
    *,
    cc: Capability | str | None = None,
    card: str = "",
    os: str | None = None,
    cuda: str | None = None,
    driver: str | None = None,
    packages: Mapping[str, str] | None = None,
) -> list[Finding]:
    """The findings, root cause first. What is given here wins over what the text says."""
    capability = Capability.parse(cc) if isinstance(cc, str) else cc
    stated = stated_setting(capability, card, os, cuda, driver, packages or {})
    return explain_blocks((text[at : at + BLOCK] for at in range(0, len(text), BLOCK)), stated)[0]


def explain_blocks(blocks: Iterable[str], stated: Setting) -> tuple[list[Finding], Setting]:
    log = find_matches(blocks)
    setting = stated.over(log.setting.setting())
    return rank_findings(log, setting), setting
