"""One pass over a log, which keeps only what the findings rest on."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from .phrases import Block, Excerpt
from .plain_text import plain_blocks
from .programs import programs
from .setting_reader import SettingReader
from .wordings import Wording, clues, wordings

#: A launcher's own error only says that its child failed.
_ERROR = re.compile(
    r"E(?:rror|xception):(?<!ProcessError:)(?<!FailedError:) (?!Engine core init)\S[^\n]{0,300}"
)
#: An error that a fault of the GPU stack can lead to, unlike a missing file or a wrong key.
_ABOUT_THE_STACK = re.compile(r"cuda|gpu|kernel|cublas|cudnn|bitsandbytes|triton|numpy|symbol|import|dll")
_ABOUT_THE_PROGRAM = re.compile(r"out of memory|ordinal|device-side assert|same device")


class Hit(NamedTuple):
    position: tuple[int, int]
    excerpt: Excerpt
    source: str  # of the phrase that was found


@dataclass
class LogMatches:
    hits: dict[Wording, Hit] = field(default_factory=dict)  # the first of each
    clues: set[str] = field(default_factory=set)
    programs: set[str] = field(default_factory=set)
    setting: SettingReader = field(default_factory=SettingReader)
    last_error: str = ""

    @property
    def ends_in_unrelated_error(self) -> bool:
        error = self.last_error.lower()
        return bool(error) and bool(_ABOUT_THE_PROGRAM.search(error) or not _ABOUT_THE_STACK.search(error))


def find_matches(blocks: Iterable[str]) -> LogMatches:
    log = LogMatches()
    for number, text in enumerate(plain_blocks(blocks)):
        block = Block(text)
        for wording in wordings():
            if wording not in log.hits and (hit := _first_hit(wording, block, number)):
                log.hits[wording] = hit
        for clue, words in clues().items():
            if clue not in log.clues and any(map(block.holds, words)):
                log.clues.add(clue)
        log.programs.update(name for name, each in programs().items() if any(map(block.holds, each.signs)))
        log.setting.read(block)
        log.last_error = (_ERROR.findall(text) or [log.last_error])[-1]
    return log


def _first_hit(wording: Wording, block: Block, number: int) -> Hit | None:
    matches = [(found, source) for phrase, source in wording.says.items() if (found := block.find(phrase))]
    if not matches:
        return None
    first, source = min(matches, key=lambda match: match[0].start())
    return Hit((number, first.start()), block.excerpt(first), source)
