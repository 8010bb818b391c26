"""The bases of assay.results, whose attributes are read from a command's JSON when first used."""

import dataclasses
import functools
import math
import types
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar


class Record:
    """A part of a report. `record[key]` reads its JSON, where an infinite number is a string."""

    json: dict[str, Any]
    # For the few attributes whose key has another name, or whose absence does not mean empty.
    _KEYS: ClassVar[dict[str, str]] = {}
    _DEFAULTS: ClassVar[dict[str, Any]] = {}

    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json

    def __getitem__(self, key: str) -> Any:
        return self.json[key]

    def __contains__(self, key: str) -> bool:
        return key in self.json

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.json == other.json

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *attributes_of(type(self))]

    def __repr__(self) -> str:
        present = [name for name in attributes_of(type(self)) if self._KEYS.get(name, name) in self]
        values = ", ".join(f"{name}={getattr(self, name)!r}" for name in present)
        return f"{type(self).__name__}({values})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.json,)

    if not TYPE_CHECKING:  # A type checker would otherwise accept any attribute.

        def __getattr__(self, name):
            annotation = attributes_of(type(self)).get(name)
            if annotation is None:
                raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
            value = self.json.get(self._KEYS.get(name, name), self._DEFAULTS.get(name))
            return vars(self).setdefault(name, _typed(value, annotation))


@dataclasses.dataclass(frozen=True)
class Report(Record):
    """What a command prints. It is true if it passed, and `report[key]` reads its JSON."""

    passed: bool
    text: str
    json: dict[str, Any] = dataclasses.field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.passed, self.text, self.json)


def _attributes_of(record: type[Record]) -> dict[str, Any]:
    """The annotations of the attributes that come from the JSON."""
    stored = typing.get_type_hints(Report if issubclass(record, Report) else Record)
    return {k: v for k, v in typing.get_type_hints(record).items() if k not in stored}


attributes_of: Callable[[type], dict[str, Any]] = functools.cache(_attributes_of)


def _typed(value: Any, annotation: Any) -> Any:
    """A value of JSON as the annotation has it. None gives the type's empty value."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        is_optional = type(None) in arguments
        return _typed(value, arguments[0]) if is_optional and value is not None else value
    if origin is list:
        return [_typed(item, arguments[0]) for item in value or []]
    if origin is dict:
        return {key: _typed(item, arguments[1]) for key, item in (value or {}).items()}
    if origin is typing.Literal:
        return value or ""
    if annotation is Any:
        return value
    if annotation is float:
        return math.nan if value is None else float(value)
    if issubclass(annotation, Report):  # One within another has no text of its own.
        return annotation(value["passed"], "", value)
    if issubclass(annotation, Record):
        return annotation(value or {})
    return annotation() if value is None else value
