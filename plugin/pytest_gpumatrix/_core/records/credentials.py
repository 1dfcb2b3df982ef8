"""Finds tokens and passwords in a text: by their form, by the name beside them, and from the environment."""

from __future__ import annotations

import re
from collections.abc import Mapping

_TOKEN = "<token>"
_SECRET_WORDS = (
    r"(?:[A-Z\d]*(?:TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|API_?KEY|ACCESS_?KEY)S?"
    r"|KEY|PASS|(?<=_)PWD|PW|PAT|AUTH|COOKIE|DSN|WEBHOOK)"
)
_SECRET_NAME = re.compile(rf"(?<![A-Z]){_SECRET_WORDS}(?![A-Z])", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://[^/\s@:]*:([^/\s@]+)@")
_SETTING = re.compile(r"true|false|none|null|auto|test|\d{1,5}", re.IGNORECASE)
_PLACE = re.compile(r"[/~]|[A-Za-z]:\\|\w+://")  # its parts are ordinary words
_PREFIXES = r"(?:hf_|gh[opsur]_|github_pat_|glpat-|pypi-|sk-|xox[abp]-|AKIA)"
_FORMS = (
    (re.compile(r"(?<=://)[^/\s@]{1,300}@"), ""),
    (re.compile(r"\b(?:GPU|MIG)-[0-9a-f]{8}[0-9a-f-]*", re.IGNORECASE), "<gpu>"),
    (re.compile(r"(?i)(serial(?: number)?\s*[:=]\s*)\d{6,}"), r"\1<serial>"),
    (re.compile(rf"\b{_PREFIXES}(?=[\w-]*[A-Z\d])(?:[\w-]+\.\.\.[\w-]+|[\w-]{{16,}})"), _TOKEN),
    (re.compile(r"(?i)\b(bearer |(?:token|password|secret|api_?key)=['\"]?)[\w.+/=-]{8,}"), rf"\1{_TOKEN}"),
)
#: As an environment is printed. A test may have set the variable in a process that writes no record.
_VARIABLE = re.compile(rf"(_{_SECRET_WORDS}(?:=['\"]?|['\"]: ['\"]))(?!\d{{1,5}}\b)[^\s'\"]{{4,}}")
_PIECE = 8  # characters: so much of a secret is not there by chance
_ELLIPSIS = re.compile(r"([^\s'\".]{3,7})?\.\.\.([^\s'\".]{3,7})?")


class Secrets:
    def __init__(self, environment: Mapping[str, str]) -> None:
        values = {value for name, value in environment.items() if _SECRET_NAME.search(name)}
        values.update(found for value in environment.values() for found in _PASSWORD_IN_URL.findall(value))
        values = {value for value in values if len(value) >= 4 and not _SETTING.fullmatch(value)}
        self._long = sorted((value for value in values if len(value) >= _PIECE), key=len, reverse=True)
        self._short = [re.compile(rf"(?<!\w){re.escape(v)}(?!\w)") for v in values if len(v) < _PIECE]
        self._divisible = [value for value in self._long if not _PLACE.match(value)]
        self._pieces = {
            value[start : start + _PIECE]
            for value in self._divisible
            for start in range(len(value) - _PIECE + 1)
        }

    def without_whole(self, text: str) -> str:
        """For names, which must not change for a word that some machine's password happens to hold."""
        for value in self._long:
            text = text.replace(value, _TOKEN)
        for pattern, mark in _FORMS:
            text = pattern.sub(mark, text)
        return text

    def without_any_part(self, text: str) -> str:
        """pytest shortens, wraps and compares values, so a secret also arrives in pieces."""
        if self._divisible and "..." in text:
            text = _ELLIPSIS.sub(self._without_short_ends, text)
        text = _VARIABLE.sub(rf"\1{_TOKEN}", self.without_whole(self._without_pieces(text)))
        for pattern in self._short:
            text = pattern.sub(_TOKEN, text)
        return text

    def _without_short_ends(self, found: re.Match[str]) -> str:
        start, end = found[1] or "", found[2] or ""
        if start and any(value.startswith(start) for value in self._divisible):
            start = _TOKEN
        if end and any(value.endswith(end) for value in self._divisible):
            end = _TOKEN
        return f"{start}...{end}"

    def _without_pieces(self, text: str) -> str:
        starts = sorted(
            found.start()
            for piece in self._pieces
            if piece in text
            for found in re.finditer(f"(?={re.escape(piece)})", text)
        )
        kept: list[str] = []
        end = 0
        for start in starts:
            if start > end or not kept:
                kept += [text[end:start], _TOKEN]
            end = start + _PIECE
        return "".join([*kept, text[end:]])
