"""Assertions for pytest. A failure shows the count, the worst index and both values."""

from numpy.typing import ArrayLike

from assay._reports import compare

__all__ = ["assert_close", "assert_same_bits", "assert_within_ulps"]

__tracebackhide__ = True


def assert_close(actual: ArrayLike, golden: ArrayLike, **tolerance: float | None) -> None:
    """The keywords are atol, rtol, ulp, cosine and sqnr; the default is `assay compare`'s."""
    comparison = compare(golden, actual, **tolerance)
    if not comparison.passed:
        raise AssertionError(repr(comparison))


def assert_same_bits(actual: ArrayLike, golden: ArrayLike) -> None:
    assert_close(actual, golden, same_bits=True)


def assert_within_ulps(actual: ArrayLike, golden: ArrayLike, ulps: float) -> None:
    assert_close(actual, golden, ulp=ulps)
