"""The kernels that take over on long rows and planes, bit for bit against an exact oracle."""

import gmpy2
import numpy as np
import pytest

import assay
from assay.testing import assert_same_bits
from oracle.exact import exact, mean, rounded, single, sqrt
from oracle.operators import dft
from support.tools import isas

ISAS = isas()
KINDS = {
    "normal": lambda r, shape: r.standard_normal(shape),
    "offset": lambda r, shape: 3000 + r.standard_normal(shape),
    "pixels": lambda r, shape: r.integers(0, 4, shape),
    "signs": lambda r, shape: np.resize([-3, 3], shape),
    "constant": lambda _, shape: np.full(shape, 0.447),
    "wide": lambda r, shape: r.standard_normal(shape) * 2.0 ** r.integers(-24, 13, shape),
}


def expect(expected, op_type, *inputs, **attributes):
    for isa in ISAS:
        assert_same_bits(assay.run_operator(op_type, *inputs, isa=isa, **attributes)[0], expected)


def standardized(x, epsilon):
    deviation = exact(x) - mean(exact(x), -1)
    return deviation / sqrt(mean(deviation**2, -1) + single(epsilon))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [2, 7, 34, 514, 1100])
def test_normalizations(length, kind, dtype):
    random = np.random.default_rng(length)
    x = KINDS[kind](random, (1, 4, length)).astype(dtype)
    # Without epsilon, a row of signs becomes -1 and 1, and these parameters then make ties.
    epsilon = 0.0 if kind == "signs" and length % 2 == 0 else 1e-5
    step = np.finfo(dtype).eps

    def parameters(count):
        scale = 1 + step * random.integers(0, 8, count)
        return scale.astype(dtype), (step / 2 * random.integers(-3, 4, count)).astype(dtype)

    rows = standardized(x, epsilon)
    scale, bias = parameters(length)
    y = rounded(rows * exact(scale) + exact(bias), dtype)
    expect(y, "LayerNormalization", x, scale, bias, epsilon=epsilon)

    y = exact(x) / sqrt(mean(exact(x) ** 2, -1) + single(1e-5)) * exact(scale)
    expect(rounded(y, dtype), "RMSNormalization", x, scale)

    scale, bias = parameters(4)
    y = rounded(rows * exact(scale)[:, None] + exact(bias)[:, None], dtype)
    expect(y, "InstanceNormalization", x, scale, bias, epsilon=epsilon)

    groups = standardized(x.reshape(1, 2, -1), epsilon).reshape(x.shape)
    y = rounded(groups * exact(scale)[:, None] + exact(bias)[:, None], dtype)
    expect(y, "GroupNormalization", x, scale, bias, epsilon=epsilon, num_groups=2)


def test_normalizations_of_special_rows():
    inf, nan = np.inf, np.nan
    x = np.float32([[1, inf], [nan, 0], [-inf, inf], [3e38, -3e38], [1e-45, 0], [5, 5]])
    y = np.float32([[nan, nan]] * 3 + [[1, -1], [1, -1], [nan, nan]])
    for rows in (5, 6):
        expect(y[:rows], "LayerNormalization", x[:rows], np.float32([1, 1]), epsilon=0.0)
    y = np.float32([[inf, 0]])
    expect(y, "LayerNormalization", x[3:4], np.float32([inf, 0]), np.float32([0, -0.0]))


def test_root_mean_squares_of_special_rows():
    inf, nan = np.inf, np.nan
    x = np.float32([[nan, 0], [-3, 3], [0, 0], [1, inf]])
    y = np.float32([[nan, nan], [-1, 1], [nan, nan], [0, nan]])
    for rows in (2, 3, 4):
        expect(y[:rows], "RMSNormalization", x[:rows], np.float32([1, 1]), epsilon=0.0)


# Few rows by many columns, a transposed operand, and many rows by few columns.
@pytest.mark.parametrize("kind", ["normal", "pixels", "wide"])
@pytest.mark.parametrize("shape", [(1, 33, 261), (4, 38, 9), (7, 21, 35), (70, 3, 4)])
def test_products(shape, kind):
    random = np.random.default_rng(0)
    a, b = (KINDS[kind](random, part).astype(np.float32) for part in (shape[:2], shape[1:]))
    y = rounded(exact(a) @ exact(b), np.float32)
    expect(y, "MatMul", a, b)
    expect(y, "Gemm", a, b.T, transB=1)


@pytest.mark.parametrize("kind", KINDS)
def test_sums_of_several_tensors(kind):
    terms = KINDS[kind](np.random.default_rng(0), (3, 200)).astype(np.float32)
    expect(rounded(sum(exact(terms)), np.float32), "Sum", *terms)
    expect(rounded(sum(exact(terms)) / 3, np.float32), "Mean", *terms)


def ordered(x):
    """Integers in the order of Max: -0 below +0, and NaN on top."""
    bits = np.where(np.isnan(x), np.nan, x).astype(x.dtype).view(f"i{x.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


@pytest.mark.parametrize("seed", range(60))
def test_max_pool(seed):
    random = np.random.default_rng(seed)
    dtype = (np.float32, np.float16, np.float32, np.float64)[seed % 4]
    taps, strides = random.choice([1, 2, 3, 5, 13], 2), random.integers(1, 5, 2)
    pads = random.integers(0, np.tile(taps, 2))
    shape = (2, 2, *(taps + random.choice([0, 1, 16, 150], 2)))
    x = -abs(random.standard_normal(shape)) if seed % 3 else random.standard_normal(shape)
    special = random.choice([0.0, -0.0, -0.0, -np.inf, np.inf, -np.nan], shape)
    x = np.where(random.random(shape) < 0.3 / taps.prod(), special, x).astype(dtype)

    padded = np.pad(x, [(0, 0), (0, 0), pads[::2], pads[1::2]], constant_values=-np.inf)
    view = np.lib.stride_tricks.sliding_window_view(ordered(padded), tuple(taps), (2, 3))
    keys = view[:, :, :: strides[0], :: strides[1]].max((4, 5))
    y = np.where(keys < 0, keys ^ np.iinfo(keys.dtype).max, keys).view(dtype)
    attributes = {"kernel_shape": taps, "strides": strides, "pads": pads}
    expect(y, "MaxPool", x, **{name: value.tolist() for name, value in attributes.items()})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("length", [1, 2, 13, 16, 18, 30])
def test_fourier_transforms(length, kind):
    random = np.random.default_rng(length)
    for dtype, parts, inverse in (
        (np.float32, 1, 0),
        (np.float32, 2, 1),
        (np.float16, 2, 0),
        (np.float64, 2, 1),
    ):
        x = (KINDS[kind](random, (2, length, parts)) / 256).astype(dtype)
        y = dft(exact(x), 1) / length if inverse else dft(exact(x))
        expect(rounded(y, dtype), "DFT", x, None, np.array(1), inverse=inverse)


def test_a_long_fourier_transform():
    length, frequencies = 2 * 3 * 5 * 7 * 16, [0, 1, 7, 840, 1680, 3359]
    x = np.random.default_rng(0).standard_normal((1, length, 1)).astype(np.float32)
    (y,) = assay.run_operator("DFT", x, None, np.array(1))
    terms = exact(x).ravel()
    with gmpy2.context(precision=3000):
        roots = [gmpy2.root_of_unity(length, j) for j in range(length)]
    for k in frequencies:
        total = sum(term * roots[-j * k % length] for j, term in enumerate(terms))
        assert_same_bits(y[0, k], rounded(np.array([total.real, total.imag]), np.float32))


def test_a_nan_reaches_all_of_its_own_fourier_transform():
    x = np.ones((2, 4, 2), np.float32)
    x[0, 2, 1] = np.nan
    y = np.zeros_like(x)
    y[0], y[1, 0] = np.nan, 4
    expect(y, "DFT", x, None, np.array(1))


@pytest.mark.parametrize("centred", [0, 1])
def test_empty_boxes_count_as_selected_and_suppress_nothing(centred):
    """Box 4 is box 2 again, and the others have no area or a NaN."""
    flat = [1, 1, 0, 2] if centred else [1, 1, 1, 2]
    whole = [1, 1, 2, 2]
    boxes = np.float32([[flat, flat, whole, [np.nan, 1, 2, 2], whole, [0, 0, 0, 0], flat]])
    scores = np.float32([[[7, 6, 5, 4, 3, 2, 1]]])
    selected = np.array([[0, 0, box] for box in (0, 1, 2, 3, 5)])
    limits = np.array([5]), np.float32([0])
    expect(selected, "NonMaxSuppression", boxes, scores, *limits, center_point_box=centred)
