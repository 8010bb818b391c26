"""Exact arithmetic on NumPy arrays of objects: GMP's rationals, and MPFR where those end."""

import math

import gmpy2
import ml_dtypes
import numpy as np

gmpy2.get_context().precision = 3000
HALF = gmpy2.mpq(1, 2)


def each(function):
    return np.frompyfunc(function, 1, 1)


def exact(array):
    return np.asarray(each(gmpy2.mpq)(np.asarray(array).astype(np.float64)), object)


def single(value):
    """An attribute, which ONNX stores in float32."""
    return gmpy2.mpq(float(np.float32(value)))


def _root(value):
    value = gmpy2.mpq(value)
    if gmpy2.is_square(value.numerator) and gmpy2.is_square(value.denominator):
        return gmpy2.mpq(gmpy2.isqrt(value.numerator), gmpy2.isqrt(value.denominator))
    return gmpy2.sqrt(value)


sqrt = each(_root)
exp = each(gmpy2.exp)
log = each(gmpy2.log)
floor = each(math.floor)


def nearest_even(value):
    low = math.floor(gmpy2.mpq(value))
    rest = gmpy2.mpq(value) - low
    return int(low) + (rest > HALF or (rest == HALF and low % 2 == 1))


def rounded(array, dtype):
    """To nearest, ties to even. What MPFR leaves of an exact zero is taken as zero."""
    info = ml_dtypes.finfo(dtype)

    def round_one(value):
        size = abs(gmpy2.mpq(value))
        if size < gmpy2.mpq(1, 2**2800):
            return 0.0
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        exponent -= size < gmpy2.mpq(2) ** exponent
        place = max(exponent, info.minexp) - info.nmant
        result = math.ldexp(nearest_even(size / gmpy2.mpq(2) ** place), place)
        return math.copysign(
            result if result <= float(info.max) else math.inf, -1 if value < 0 else 1
        )

    return np.asarray(each(round_one)(array), np.float64).astype(dtype)


def quantized(array, zero_point):
    limits = np.iinfo(zero_point.dtype)
    steps = np.asarray(each(nearest_even)(array), np.int64) + zero_point
    return np.clip(steps, limits.min, limits.max).astype(zero_point.dtype)


def mean(array, axes):
    total = array.sum(axes, keepdims=True)
    return total / (array.size // total.size)


def windows(array, taps, strides, pads):
    """Over the last two axes: [..., rows, columns, taps, taps], padded with zeros."""
    padded = np.pad(array, [(0, 0)] * (array.ndim - 2) + [(pads[0], pads[2]), (pads[1], pads[3])])
    view = np.lib.stride_tricks.sliding_window_view(padded, taps, (-2, -1))
    return view[..., :: strides[0], :: strides[1], :, :]


def bilinear(image, y, x):
    """Of [channels, height, width], with zeros outside."""
    total = 0 * image[:, 0, 0]
    for row in (math.floor(y), math.floor(y) + 1):
        for column in (math.floor(x), math.floor(x) + 1):
            if 0 <= row < image.shape[1] and 0 <= column < image.shape[2]:
                total = total + image[:, row, column] * (1 - abs(y - row)) * (1 - abs(x - column))
    return total
