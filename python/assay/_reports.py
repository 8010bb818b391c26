"""Comparisons and diagnoses."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from assay import _native
from assay._arrays import Path, to_tensor, to_tensors
from assay._executor import Executor, ModelProto

_Options = TypeVar("_Options")


@dataclass(frozen=True)
class Report:
    """What a command prints. It is true if it passed, and `report[key]` reads its JSON."""

    passed: bool
    text: str
    json: dict[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text

    def __getitem__(self, key: str) -> Any:
        return self.json[key]


def _filled(options: _Options, values: Mapping[str, Any]) -> _Options:
    for name, value in values.items():
        if not hasattr(options, name):
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not None:
            setattr(options, name, value)
    return options


def _report(report: _native.Report) -> Report:
    return Report(report.passed, report.text, json.loads(report.json))


def compare(golden: ArrayLike, actual: ArrayLike, **tolerance: float | None) -> _native.Comparison:
    """Compares two arrays. The keywords are atol, rtol, ulp, cosine, sqnr and same_bits."""
    limits = _filled(_native.Tolerance(), tolerance)
    return _native.compare(to_tensor(golden), to_tensor(actual), limits)


def compare_files(
    golden: Path,
    vendor: Path,
    *,
    tolerances: Mapping[str, Mapping[str, float]] | None = None,
    **options: Any,
) -> Report:
    """What `assay compare` does, with its flags as keywords. `tolerances` are by tensor."""
    limits = {key: options.pop(key) for key in list(options) if hasattr(_native.Tolerance, key)}
    own = {
        name: _filled(_native.Tolerance(), {**limits, **values})
        for name, values in (tolerances or {}).items()
    }
    reading = _filled(_native.VendorOptions(), options)
    general = _filled(_native.Tolerance(), limits)
    return _report(_native.compare_files(golden, vendor, general, own, reading))


def diagnose(
    model: Executor | Path | bytes | ModelProto,
    inputs: Mapping[str, ArrayLike],
    vendor: Mapping[str, ArrayLike] | Path,
    *,
    budget: float = _native.DEFAULT_BUDGET,
    **options: Any,
) -> Report:
    """What `assay diagnose` does. `vendor` holds arrays by name, or is the path of a dump."""
    executor = model if isinstance(model, Executor) else Executor(model)
    theirs = to_tensors(vendor) if isinstance(vendor, Mapping) else vendor
    reading = _filled(_native.VendorOptions(), options)
    return _report(_native.diagnose(executor._native, to_tensors(inputs), theirs, budget, reading))
