"""From a command's keywords to its report.

The table of commands names one of the types below for each field. A value of that type becomes the
texts that the flag would get, so Python and the program share one parser. What no text can stand
for, such as an array, is passed beside them.
"""

import json
import numbers
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from assay import _native
from assay._arrays import Array, to_tensor, to_tensors
from assay._arrays import Path as Path
from assay._executor import (
    ConventionWarning,
    Executor,
    ModelProto,
    UsageWarning,
    load_model,
    read_only,
    to_input,
)
from assay._reports import Report

# An executor stands for its model, and for those of its options that the command has.
ModelSource = Path | bytes | ModelProto | Executor
# A sequence is a list of arrays, and an empty optional is None.
Inputs = Mapping[str, ArrayLike | Path | None] | Sequence[Path] | Path | ArrayLike
VendorResults = Mapping[str, ArrayLike] | Path | ArrayLike
# From one sample's goldens and the vendor's outputs, by name, to a number from 0 to 1.
Metric = Path | Callable[[dict[str, Array], dict[str, Array]], float]
Names = str | Sequence[str]
NameList = Names
Paths = Path | Sequence[Path]
IntegerList = int | str | Sequence[int]
Numbers = float | str | Sequence[float | str]
Size = int | str
# Each of these takes its flag's NAME=VALUE as a mapping too.
Pairs = Names | Mapping[str, object]
Shapes = Names | Sequence[int] | Mapping[str, Sequence[int] | str]
Ranges = Names | Mapping[str, Sequence[float] | str]
Limit = float | Names | Mapping[str, float]
Tolerances = Mapping[str, Mapping[str, float]]

_Result = TypeVar("_Result", bound=Report)
_Function = TypeVar("_Function", bound=Callable[..., Report])


class _Given(NamedTuple):
    texts: Sequence[Path] = ()
    in_memory: object = None


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _items(value: Any) -> list[Any]:
    """A single value counts as a list of one."""
    is_single = _is_path(value) or isinstance(value, numbers.Number | np.generic)
    return [value] if is_single else list(value)


def _integer(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError
    return str(value)


def _number(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError
    return repr(float(value))


def _switch(value: Any) -> _Given:
    if not isinstance(value, bool | np.bool_):
        raise TypeError
    return _Given([""] if value else [])


def _joined(value: Any, separator: str) -> str:
    return separator.join(map(str, _items(value)))


def _pairs(value: Any, separator: str = ",") -> _Given:
    if isinstance(value, Mapping):
        return _Given([f"{name}={_joined(item, separator)}" for name, item in value.items()])
    return _Given(_items(value))


def _shapes(value: Any) -> _Given:
    is_one_shape = not isinstance(value, Mapping) and any(
        isinstance(length, numbers.Integral) for length in _items(value)
    )
    return _Given([_joined(value, "x")]) if is_one_shape else _pairs(value, "x")


def _model(value: Any) -> _Given:
    if _is_path(value):
        return _Given([value])
    return _Given(in_memory=value if isinstance(value, _native.Model) else load_model(value))


def _metric(value: Any) -> _Given:
    def agreement(golden: dict[str, _native.Tensor], actual: dict[str, _native.Tensor]) -> float:
        return float(value(read_only(golden), read_only(actual)))

    return _Given(in_memory=agreement) if callable(value) else _Given([value])


def _inputs(value: Any, model: Any) -> _Given:
    if not isinstance(value, Mapping):
        is_list = isinstance(value, list | tuple) and all(map(_is_path, value))
        if is_list or _is_path(value):
            return _Given(_items(value))
        return _Given(in_memory={"": to_tensor(value)})
    files = [f"{name}={os.fspath(path)}" for name, path in value.items() if _is_path(path)]
    arrays = {name: array for name, array in value.items() if not _is_path(array)}
    declared = {}
    # Only the model tells a sequence from an array that is written as a list.
    if any(array is None or isinstance(array, list | tuple) for array in arrays.values()):
        loaded = model if isinstance(model, _native.Model) else load_model(model)
        declared = {info.name: info for info in loaded.inputs()}
    return _Given(
        files, {name: to_input(array, declared.get(name)) for name, array in arrays.items()}
    )


def _vendor_results(value: Any) -> _Given:
    if _is_path(value):
        return _Given([value])
    return _Given(in_memory=to_tensors(value if isinstance(value, Mapping) else {"": value}))


_CONVERTERS: dict[str, Callable[[Any], _Given]] = {
    "bool": _switch,
    "int": lambda value: _Given([_integer(value)]),
    "float": lambda value: _Given([_number(value)]),
    "str": lambda value: _Given([value]),
    "Path": lambda value: _Given([value]),
    "Names": lambda value: _Given(_items(value)),
    "Paths": lambda value: _Given(_items(value)),
    "NameList": lambda value: _Given([",".join(_items(value))]),
    "IntegerList": lambda value: _Given([_joined(value, "x")]),
    "Numbers": lambda value: _Given([_joined(value, ",")]),
    "Size": lambda value: _Given([str(value)] if value else []),
    "Pairs": _pairs,
    "Shapes": _shapes,
    "Ranges": lambda value: _pairs(value, ":"),
    "Limit": lambda value: (
        _Given([_number(value)]) if isinstance(value, numbers.Real) else _pairs(value)
    ),
    "Tolerances": lambda value: _Given(
        in_memory={name: _native.Tolerance(**limits) for name, limits in dict(value).items()}
    ),
    "Metric": _metric,
    "ModelSource": _model,
    "VendorResults": _vendor_results,
}


def _with_defaults(command: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that were given, and what Python implies for those that were not."""
    given = {name: value for name, value in keywords.items() if value is not None}
    implied: dict[str, Any] = {}
    if isinstance(executor := given.get("model"), Executor):
        if command == "diagnose":  # Its goldens are the executor's, in whatever precision.
            given["model"] = executor._native.edited_model()
            implied = {**executor._options, "set": None, "conventions": None}
        else:
            given["model"] = executor._model
            implied = dict(executor._options)
    if given.get("backend") or command == "backends":
        implied["python"] = sys.executable
    if _is_path(given.get("metric")) and "python" not in given:
        implied["metric_python"] = sys.executable
    if command in ("verify", "reduce") and not given.keys() & {"inputs", "input", "dataset"}:
        implied["random"] = 0
    return {
        name: value for name, value in implied.items() if name in keywords and value is not None
    } | given


def execute(command: str, result: type[_Result], keywords: Mapping[str, Any]) -> _Result:
    """`keywords` has each of the command's, with None for those that were not given."""
    invocation = _native.Invocation.of(command)
    types = {keyword: python_type for keyword, python_type, _ in invocation.fields()}
    given = _with_defaults(command, keywords)
    if "model" in keywords and "model" not in given:
        raise TypeError("model cannot be None")
    if "input" in given and "inputs" in given:
        raise TypeError("expected `inputs` or `input`, not both")
    for keyword, value in given.items():
        try:
            if types[keyword] == "Inputs":
                texts, in_memory = _inputs(value, given["model"])
            else:
                texts, in_memory = _CONVERTERS[types[keyword]](value)
            encoded = [os.fsencode(text) for text in texts]
        except TypeError as error:
            reason = f": {error}" if types[keyword] == "ModelSource" else ""
            raise TypeError(f"{keyword} cannot be {value!r:.200}{reason}") from None
        invocation.fill(keyword, encoded, in_memory)
    messages: list[tuple[str, bool]] = []
    report = invocation.execute(messages)
    for message, is_about_model in messages:
        warnings.warn(message, ConventionWarning if is_about_model else UsageWarning, stacklevel=3)
    return result(report.passed, report.text, json.loads(report.json))


def documented(command: str) -> Callable[[_Function], _Function]:
    """Adds the help of each of the command's fields to a function's docstring."""

    def decorate(function: _Function) -> _Function:
        fields = _native.Invocation.of(command).fields()
        lines = [f"{keyword}: {help_text}" for keyword, _, help_text in fields]
        function.__doc__ = "\n".join([function.__doc__ or "", "", *lines])
        return function

    return decorate
