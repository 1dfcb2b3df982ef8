"""Turns JSON into the record's types, and refuses what does not fit them.

Their annotations are read while the program runs, also on Python 3.9, so they say `Optional[X]`.
"""

from __future__ import annotations

import dataclasses
import math
import typing
from functools import cache
from typing import Any, Callable, Literal, TypeVar

from ..capability import Capability

T = TypeVar("T")
_Decoder = Callable[[Any], Any]


def decode(kind: type[T], value: Any) -> T:
    """Unknown fields are ignored. Raises ValueError, naming the field, for anything else."""
    decoded: T = _decoder(typing.cast(Any, kind))(value)
    return decoded


def _expect(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds or (type(value) is float and not math.isfinite(value)):
        raise ValueError(f"expected {kinds[0].__name__}, found {value!r:.40}")
    return value


@cache
def _decoder(kind: Any) -> _Decoder:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Capability:
        return lambda value: Capability.parse(_expect(value, str))
    if dataclasses.is_dataclass(kind):
        return _dataclass_decoder(kind)
    if origin is Literal:
        return lambda value: _one_of(value, arguments)
    if origin is tuple:
        entry = _decoder(arguments[0])
        return lambda value: tuple(map(entry, _expect(value, list)))
    if origin is dict:
        entry = _decoder(arguments[1])
        return lambda value: {key: entry(v) for key, v in _expect(value, dict).items()}
    if kind is object:
        return _shallow
    kinds = (float, int) if kind is float else (kind,)
    return lambda value: _expect(value, *kinds)


def _shallow(value: Any, depth: int = 8) -> Any:
    """Any JSON that is not nested deeply enough to exhaust the stack of those who walk it later."""
    if isinstance(value, (list, dict)):
        if not depth:
            raise ValueError("is nested too deeply")
        for entry in value.values() if isinstance(value, dict) else value:
            _shallow(entry, depth - 1)
    return value


def _one_of(value: Any, choices: tuple[str, ...]) -> Any:
    if value not in choices:
        raise ValueError(f"expected one of {', '.join(choices)}, found {value!r:.40}")
    return value


def _dataclass_decoder(kind: Any) -> _Decoder:
    decoders, as_is, optional, required, mappings = {}, {}, set(), set(), []
    hints = typing.get_type_hints(kind)
    for field in dataclasses.fields(kind):
        field_type = hints[field.name]
        if type(None) in typing.get_args(field_type):
            optional.add(field.name)
            (field_type,) = set(typing.get_args(field_type)) - {type(None)}
        decoders[field.name] = _decoder(field_type)
        if field_type in (str, int, bool):
            as_is[field.name] = field_type
        if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            if typing.get_origin(field_type) is dict:
                mappings.append(field.name)  # the writer leaves an empty one out
            else:
                required.add(field.name)

    def decode_fields(value: Any) -> Any:
        if not required <= _expect(value, dict).keys():
            raise ValueError(f"lacks {', '.join(sorted(required - value.keys()))}")
        fields: dict[str, Any] = {name: {} for name in mappings} if mappings else {}
        for name, entry in value.items():
            if type(entry) is as_is.get(name) or (entry is None and name in optional):
                fields[name] = entry
            elif name in decoders:
                try:
                    fields[name] = decoders[name](entry)
                except ValueError as error:
                    raise ValueError(f"{name}: {error}") from None
        return kind(**fields)

    return decode_fields
