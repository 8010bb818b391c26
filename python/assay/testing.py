"""Assertions for pytest. A failure shows the count, the worst index and both values."""

from typing import Any

from numpy.typing import ArrayLike

from assay._arrays import to_tensor
from assay._compare import compare
from assay._native import Error
from assay._operators import operator_call

__all__ = ["assert_close", "assert_rounding", "assert_same_bits", "assert_within_ulps"]

__tracebackhide__ = True


def assert_rounding(actual: Any, name: str, /, *inputs: Any, **attributes: Any) -> None:
    """Asserts that `actual` is `run_operator(name, *inputs, **attributes)` but for rounding.

    Each element has its own allowance, from the operator's terms and coordinates there, in the type
    of `actual`. A failure names the attributes that would explain it. With `outputs` above 1,
    `actual` is a list. Under an integer `arithmetic` there is no allowance.
    """
    call = operator_call(name, *inputs, **attributes)
    count = attributes.get("outputs", 1)
    is_list = isinstance(actual, list | tuple) and all(getattr(a, "ndim", 0) for a in actual)
    results = actual if count > 1 or (is_list and len(actual) == 1) else [actual]
    if not isinstance(results, list | tuple) or len(results) != count:
        raise Error(f"expected a list of {count} results")
    for index, result in enumerate(results):
        check = call.check_rounding(to_tensor(result), index)
        if not check.passed:
            raise AssertionError(f"{name}{f', output {index}' if count > 1 else ''}: {check!r}")


def assert_close(
    actual: ArrayLike,
    golden: ArrayLike,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    ulp: float | None = None,
    cosine: float | None = None,
    sqnr: float | None = None,
    same_bits: bool = False,
) -> None:
    """The limits and their default are those of `assay compare`."""
    comparison = compare(
        golden, actual, atol=atol, rtol=rtol, ulp=ulp, cosine=cosine, sqnr=sqnr, same_bits=same_bits
    )
    if not comparison.passed:
        raise AssertionError(repr(comparison))


def assert_same_bits(actual: ArrayLike, golden: ArrayLike) -> None:
    assert_close(actual, golden, same_bits=True)


def assert_within_ulps(actual: ArrayLike, golden: ArrayLike, ulps: float) -> None:
    assert_close(actual, golden, ulp=ulps)
