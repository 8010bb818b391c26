from numpy.typing import ArrayLike

from assay import _native
from assay._arrays import to_tensor


def compare(
    golden: ArrayLike,
    actual: ArrayLike,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    ulp: float | None = None,
    cosine: float | None = None,
    sqnr: float | None = None,
    same_bits: bool = False,
) -> _native.Comparison:
    """Compares two arrays. The limits and their default are those of `assay compare`."""
    limits = _native.Tolerance(atol, rtol, ulp, cosine, sqnr, same_bits)
    return _native.compare(to_tensor(golden), to_tensor(actual), limits)
