"""One pass over a log, which keeps only what the findings rest on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .error_codes import numbered_in
from .phrases import Block, Excerpt
from .plain_text import plain_blocks
from .programs import program_of_word, programs
from .refusals import Refusal, refusals_in
from .setting_reader import SettingReader
from .wordings import Wording, clues, wordings

#: A launcher's own error only says that its child failed.
_ERROR = re.compile(
    r"E(?:rror|xception):(?<!ProcessError:)(?<!FailedError:) (?!Engine core init)\S[^\n]{0,300}"
)
#: An error that a fault of the GPU stack can lead to, unlike a missing file or a wrong key.
_ABOUT_THE_STACK = re.compile(
    r"cu(?:da|blas|dnn|solver|sparse|fft|rand)|nccl|gpu|kernel"
    r"|bitsandbytes|triton|numpy|symbol|import|dll|attention"
)
_ABOUT_THE_PROGRAM = re.compile(r"out of memory|ordinal|device-side assert|same device")
#: Of the refusals in a log, the last so many are kept.
_MOST_REFUSALS = 16


class Match(NamedTuple):
    position: tuple[int, int]  # the block, and the place in it
    excerpt: Excerpt
    evidence: str
    refusal: Refusal | None = None
    author: str = ""  # the library whose source holds the wording
    is_a_number: bool = False  # of an error code. Programs have numbers of their own too


@dataclass
class LogMatches:
    wordings: dict[Wording, Match] = field(default_factory=dict)  # the first of each
    refusals: dict[str, Match] = field(default_factory=dict)  # by message
    clues: set[str] = field(default_factory=set)
    programs: set[str] = field(default_factory=set)
    setting: SettingReader = field(default_factory=SettingReader)
    last_error: str = ""

    @property
    def may_explain(self) -> bool:
        return bool(self.wordings or self.refusals)

    @property
    def ends_in_unrelated_error(self) -> bool:
        error = self.last_error.lower()
        return bool(error) and bool(_ABOUT_THE_PROGRAM.search(error) or not _ABOUT_THE_STACK.search(error))


def find_matches(blocks: Iterable[str]) -> LogMatches:
    log = LogMatches()
    for number, text in enumerate(plain_blocks(blocks)):
        block = Block(text)
        numbered = numbered_in(block)
        for wording in wordings():
            if wording in log.wordings:
                continue
            if match := _first_match(wording, block, number) or _by_number(wording, numbered, block, number):
                log.wordings[wording] = match
        for refusal, excerpt in refusals_in(block):
            evidence = "the shape of the log's own words"
            log.refusals.setdefault(excerpt.lines, Match((number, excerpt.start), excerpt, evidence, refusal))
        log.refusals = dict(list(log.refusals.items())[-_MOST_REFUSALS:])
        for clue, words in clues().items():
            if clue not in log.clues and any(map(block.holds, words)):
                log.clues.add(clue)
        log.programs.update(name for name, each in programs().items() if any(map(block.holds, each.traces)))
        log.setting.read(block)
        log.last_error = (_ERROR.findall(text) or [log.last_error])[-1]
    return log


def _first_match(wording: Wording, block: Block, number: int) -> Match | None:
    matches = [(found, source) for phrase, source in wording.says.items() if (found := block.find(phrase))]
    if not matches:
        return None
    first, source = min(matches, key=lambda match: match[0].start())
    excerpt = block.excerpt(*block.span_of(first))
    author = program_of_word(re.split("[ :]", source)[0])
    return Match(
        (number, excerpt.start),
        excerpt,
        f"the wording's source: {source}",
        None,
        author.name if author else "",
    )


def _by_number(
    wording: Wording, numbered: Mapping[str, tuple[int, int]], block: Block, number: int
) -> Match | None:
    code = next((code for code in wording.codes if code in numbered), None)
    if code is None:
        return None
    excerpt = block.excerpt(*numbered[code])
    return Match((number, excerpt.start), excerpt, f"the number of {code}", is_a_number=True)
