"""Keeps the environment out of a text. A variable's value is private unless it is known to be a setting."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import quote

from ..capability import ARCHITECTURES

#: Such a word tells nobody apart, and is needed to read a result.
VOCABULARY = {
    *ARCHITECTURES,
    *("cpu", "cuda", "gpu", "gpumatrix", "llama", "nvidia", "python", "pytest", "pytorch", "torch", "triton"),
    *("accelerate", "bitsandbytes", "peft", "transformers", "half", "float", "linux", "windows", "x86_64"),
    *("admin", "administrator", "app", "build", "default", "dev", "guest", "localhost", "node", "nobody"),
    *("root", "runner", "server", "ubuntu", "user", "worker", "test", "tests", "main", "master", "base"),
    *("true", "false", "none", "null", "auto", "yes", "off", "all", "any", "enabled", "disabled", "local"),
    *("debug", "info", "warning", "error", "offline", "online", "device", "driver", "compiler", "memory"),
    *("network", "space", "system", "output", "file", "name", "model", "train", "compute", "available"),
}
_NUMBER_OR_TYPE = re.compile(
    r"\d+(?:\.\d+){0,2}(?:[,; ]+\d+(?:\.\d+)?)*,?|(?:b?float|u?int|[bt]f|fp|nf|sm_?|cu)\d+\w?", re.IGNORECASE
)
#: These say how libraries and compilers behave, which a reader of an error needs to know.
_PUBLIC = re.compile(
    r"(?:(?:PY)?TORCH|CUDA|CUDNN|CUBLAS|NVIDIA|NV|TRITON|BNB|GGML|CMAKE|LC)_\w+|\w+_VERSION|PYTEST_CURRENT_TEST"
    r"|CUDA(?:CXX|ARCHS|HOSTCXX)|CC|CXX|LANG|TERM|SHELL|COMSPEC|OS|UV_LINK_MODE|_"
)
#: These say who or where, so each word of the value is private.
_IDENTITY = re.compile(
    r"USER(?:NAME|DOMAIN|DNSDOMAIN)?$|(?:LOG|HOST|COMPUTER|AUTHOR_|COMMITTER_|FULL_?|USER_|NODE_?|^)NAME$"
    r"|(?:HOST|LOGIN|ACTOR|OWNER|ACCOUNT|EMAIL|ENTITY|DOMAIN|ADDR|NODELIST|LOGONSERVER|PROXY)$",
    re.IGNORECASE,
)
_NAME = r"[A-Z][A-Z\d_]{2,}|[a-z]+_proxy|(?<=\.\.\.)[A-Z\d_]+"
#: As variables are printed. The process that printed them may have had others than we have.
_PRINTED = [
    re.compile(rf"(?<![\w-])(?P<name>{_NAME})(?P<glue>{glue})(?P<value>{value})", re.MULTILINE)
    for glue, value in (
        (r"\\*'[:,] b?\\*'|=b?'", r"[^'\n]+(?<!\\)"),
        (r'\\*"[:,] ?\\*"|="', r'[^"\n]+(?<!\\)'),
        (r"=(?!b?['\"])", r"[^\s'\"=][^\s'\"]*(?<![.,;)])"),
    )
]
_LISTED = re.compile(rf"^(?P<start>(?:E +)?)(?P<name>{_NAME})=(?P<value>[^\s=].*)", re.MULTILINE)
_WHOLE_ENVIRONMENT = re.compile(r"environ\(\{.*?(?:\}\)|$)", re.MULTILINE)
_PLACE = re.compile(r"[/~]|[A-Za-z]:\\|\w+://")
_SHORTEST_PIECE = 3


class Variables:
    def __init__(self, environment: Mapping[str, str]) -> None:
        values: dict[str, str] = {}
        for name, value in sorted(environment.items()):
            is_identity = bool(_IDENTITY.search(name))
            parts = re.split(r"[\s,;@\\]+", value) if is_identity else value.splitlines()
            for part in () if _is_public(name) else (value.strip(), *parts):
                if len(part) >= (3 if is_identity else 4) and not _is_setting(part):
                    values.update(dict.fromkeys(_spellings(part), name))
        self._values = sorted(values.items(), key=lambda entry: -len(entry[0]))

    def without_values(self, text: str, is_authored: Callable[[str], bool] = lambda value: False) -> str:
        """Puts `<$NAME>` for a variable's value. `is_authored` spares those that only happen to be equal."""
        for value, name in self._values:
            if value in text and not is_authored(value):
                # The start of a longer path or URL is left to the rules for those.
                after = r"(?![\w\\/])" if _PLACE.match(value) else r"(?![^\W_]|\()"
                text = re.sub(rf"(?:(?<![^\W_])|(?<=\\n)){re.escape(value)}{after}", _mark(name), text)
        return text

    def without_any_part(self, text: str) -> str:
        """Also the values that were printed beside a variable's name, and the ends of shortened ones."""
        text = _WHOLE_ENVIRONMENT.sub("environ(...)", text)
        text = _LISTED.sub(lambda found: found["start"] + _hide(found["name"], "=", found["value"]), text)
        for pattern in _PRINTED:
            text = pattern.sub(lambda found: _hide(*found.group("name", "glue", "value")), text)
        pieces = self.without_values(text).split("...")
        for gap in range(len(pieces) - 1):
            pieces[gap], pieces[gap + 1] = self._without_ends(pieces[gap], pieces[gap + 1])
        return "...".join(pieces)

    def _without_ends(self, before: str, after: str) -> tuple[str, str]:
        """The texts on both sides of a gap."""
        tail, head = before[-200:], after[:200]
        for value, name in self._values:
            start, end = value[:_SHORTEST_PIECE], value[-_SHORTEST_PIECE:]
            for found in _positions(start, tail):
                if value.startswith(tail[found:]) and not tail[:found][-1:].isalnum():
                    before, tail = before[: found - len(tail)] + _mark(name), ""
                    break
            for found in reversed(_positions(end, head)):
                length = found + len(end)
                # `.../torch/` is a path that has lost its folders already.
                if value.endswith(head[:length]) and not re.match(r"[\w\\/]", head[length:]):
                    after, head = _mark(name) + after[length:], ""
                    break
        return before, after


def _is_public(name: str) -> bool:
    return bool(_PUBLIC.fullmatch(name)) and not _IDENTITY.search(name)


def _is_setting(value: str) -> bool:
    return value.lower() in VOCABULARY or bool(_NUMBER_OR_TYPE.fullmatch(value))


def _spellings(value: str) -> Iterator[str]:
    """As it stands in a message, a repr, a test's id, bytes, JSON and an address."""
    raw = value.encode(errors="surrogateescape" if value.isprintable() else "replace")
    yield from (value, repr(value)[1:-1], value.encode("unicode_escape").decode(), repr(raw)[2:-1])
    yield from (json.dumps(value)[1:-1], quote(raw))


def _hide(name: str, glue: str, value: str) -> str:
    stays = _is_public(name) or len(value) < 3 or _is_setting(value.split()[0] if value.strip() else "")
    return name + glue + (value if stays or value.startswith("<") else _mark(name))


def _mark(name: str) -> str:
    return "<${}>".format(re.sub(r"\W", "_", name))


def _positions(piece: str, text: str) -> list[int]:
    return [at for at in range(len(text)) if text.startswith(piece, at)] if piece in text else []
