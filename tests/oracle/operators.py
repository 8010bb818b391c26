"""Each operator that rounds once, as its formula on exact arrays."""

import math
from dataclasses import dataclass, field
from typing import Any

import gmpy2
import numpy as np

from oracle.exact import HALF, bilinear, each, exact, exp, floor, log, mean, single, sqrt, windows


@dataclass
class Case:
    """An input is the shape of a random tensor, which may be `Positive` or `Small`, or a fixed array."""

    op_type: str
    inputs: list[Any]
    formula: Any
    attributes: dict[str, Any] = field(default_factory=dict)


class Positive(tuple):
    pass


class Small(tuple):
    """Within 6, so that no Gaussian tail is lost in the oracle's precision."""


X = (2, 4, 3, 5)
EPSILON = single(1e-5)
POOL = {"kernel_shape": [2, 3], "strides": [1, 2], "pads": [1, 1, 0, 1]}
AXES = np.array([1, 3])
ROIS = np.array([[0.3, 0.1, 3.9, 2.2], [-1, 1, 6.5, 1.25]])


def standardized(x, axes):
    deviation = x - mean(x, axes)
    return deviation / sqrt(mean(deviation**2, axes) + EPSILON)


def pooled(x):
    return windows(x, POOL["kernel_shape"], POOL["strides"], POOL["pads"]).sum((-2, -1))


def log_sum_exp(x, axes):
    peak = x.max(axes, keepdims=True)
    return peak + log(exp(x - peak).sum(axes, keepdims=True))


def where(condition, a, b):
    return np.where(condition.astype(bool), a, b)


def lrn(x):
    squares = np.stack([(x[:, max(c - 1, 0) : c + 2] ** 2).sum(1) for c in range(4)], 1)
    return x / (1 + single(0.1) / 3 * squares) ** gmpy2.mpfr(0.75)


def conv_transpose(x, w, b):
    y = exact(np.zeros((2, 3, 7, 6))) + b[:, None, None]
    for row, column in np.ndindex(x.shape[2:]):
        y[:, :, 2 * row : 2 * row + 3, column : column + 2] += np.tensordot(
            x[:, :, row, column], w, 1
        )
    return y[:, :, 1:]


def conv_transpose_by_blocks(x, w, b):
    """In two groups, with strides as long as the kernel."""
    n, channels, rows, columns = x.shape
    x, w = x.reshape(n, 2, channels // 2, rows, columns), w.reshape(2, channels // 2, *w.shape[1:])
    y = np.einsum("ngchw,gcfij->ngfhiwj", x, w)
    return y.reshape(n, len(b), rows * w.shape[3], columns * w.shape[4]) + b[:, None, None]


def col2im(x, *_):
    y = exact(np.zeros((1, 2, 3, 4)))
    for row, column in np.ndindex(2, 3):
        y[0, :, row : row + 2, column : column + 2] += x[0, :, row * 3 + column].reshape(2, 2, 2)
    return y


def scatter(combine):
    def formula(x, indices, updates):
        y = x.copy()
        for index, update in zip(indices.ravel(), updates, strict=True):
            y[index] = combine(y[index], update)
        return y

    return formula


def dft(x, sign=-1, outputs=None):
    length = x.shape[1]
    outputs = outputs or length
    turns = (
        np.outer(np.arange(length), np.arange(outputs)).astype(object)
        * 2
        * gmpy2.const_pi()
        / length
    )
    # Snapping keeps exact ties exact where the cosine is rational.
    snap = each(lambda v: gmpy2.mpq(round(2 * v), 2) if abs(2 * v - round(2 * v)) < 1e-99 else v)
    cos, sin = snap(each(gmpy2.cos)(turns)), sign * snap(each(gmpy2.sin)(turns))
    real, imaginary = x[..., 0], x[..., 1] if x.shape[-1] == 2 else 0 * x[..., 0]
    return np.stack([real @ cos - imaginary @ sin, real @ sin + imaginary @ cos], -1)


def stft(x, _, window):
    return np.stack([dft(x[:, at : at + 8] * window[:, None], outputs=5) for at in (0, 3, 6)], 1)


def affine_grid(theta, _):
    points = [
        [[gmpy2.mpq(2 * x + 1, 5) - 1, gmpy2.mpq(2 * y + 1, 3) - 1, 1] for x in range(5)]
        for y in range(3)
    ]
    return np.stack([np.array(points, object) @ matrix.T for matrix in theta])


def roi_align(x, rois, images):
    y = exact(np.zeros((2, x.shape[1], 2, 2)))
    for r, row, column, i, j in np.ndindex(2, 2, 2, 3, 3):
        left, top, right, bottom = rois[r] - HALF
        at_y = top + (bottom - top) * (row + (i + HALF) / 3) / 2
        at_x = left + (right - left) * (column + (j + HALF) / 3) / 2
        if -1 <= at_y <= 3 and -1 <= at_x <= 5:
            y[r, :, row, column] += (
                bilinear(x[images[r]], min(max(at_y, 0), 2), min(max(at_x, 0), 4)) / 9
            )
    return y


def deform_conv(x, w, offset, b, mask):
    y = exact(np.zeros((2, 3, 2, 4))) + b[:, None, None]
    for n, row, column, i, j in np.ndindex(2, 2, 4, 2, 2):
        dy, dx = offset[n, 4 * i + 2 * j : 4 * i + 2 * j + 2, row, column]
        sample = bilinear(x[n], row + i + dy, column + j + dx)
        y[n, :, row, column] += w[:, :, i, j] @ sample * mask[n, 2 * i + j, row, column]
    return y


def group_norm(x, scale, bias):
    return (
        standardized(x.reshape(2, 2, -1), 2).reshape(X) * scale[:, None, None] + bias[:, None, None]
    )


def elu(x, alpha):
    return where(x < 0, alpha * each(gmpy2.expm1)(np.minimum(x, 0)), x)


def gelu(x):
    return x * each(gmpy2.erfc)(-x / gmpy2.sqrt(2)) / 2


def fast_gelu(x):
    return x / (1 + exp(-gmpy2.sqrt(8 / gmpy2.const_pi()) * (x + gmpy2.mpq(44715, 10**6) * x**3)))


def determinant(x):
    """By Laplace's expansion."""
    if x.shape[-1] == 1:
        return x[..., 0, 0]
    minors = (determinant(np.delete(x[..., 1:, :], j, -1)) for j in range(x.shape[-1]))
    return sum((-1) ** j * x[..., 0, j] * minor for j, minor in enumerate(minors))


def loss(log_p, labels, weights):
    """Weighted, with the label 9 ignored."""
    kept = [(n, label, d) for (n, d), label in np.ndenumerate(labels) if label != 9]
    return sum(-log_p[at] * weights[at[1]] for at in kept) / sum(weights[at[1]] for at in kept)


def scatter_mean(x, indices, updates):
    add = scatter(lambda a, b: a + b)
    return add(x, indices, updates) / add(0 * x + 1, indices, 0 * updates + 1)


def root_mean_scaled(x, epsilon):
    return x / sqrt(mean(x**2, x.ndim - 1) + epsilon)


def embed(ids, segments, words, places, kinds, gamma, beta):
    return standardized(words[ids] + places[: ids.shape[1]] + kinds[segments], 2) * gamma + beta


def nbits(x, packed, scales, zero_points):
    def fields(rows):
        return np.stack([rows & 15, rows >> 4], -1).reshape(len(rows), -1).astype(object)

    steps = fields(packed) - np.repeat(fields(zero_points), 16, 1)
    return x @ (steps * np.repeat(scales, 16, 1))[:, :27].T


def grid_sampler(x, grid):
    y = exact(np.zeros((2, 4, 2, 3)))
    for n, row, column in np.ndindex(2, 2, 3):
        across, down = ((grid[n, row, column] + 1) * np.array([5, 3], object) - 1) / 2
        y[n, :, row, column] = bilinear(x[n], down, across)
    return y


MS = "com.microsoft."
LABELS = np.array([[0, 3, 9], [2, 2, 1]])
GROUPS = np.array([[1, 0], [2, 1], [1, 1]])
IDS = np.array([[0, 4, 2], [1, 1, 3]], np.int32)
BYTES = np.random.default_rng(0).integers(0, 256, (3, 2, 8), np.uint8)
KERNEL, OFFSETS, MASK = (3, 4, 2, 2), (2, 8, 2, 4), (2, 4, 2, 4)

CASES = [
    Case("Log1p", [Positive(X)], each(gmpy2.log1p)),
    Case("Expm1", [X], each(gmpy2.expm1)),
    Case("Mod", [X, Positive(X)], lambda a, b: a - floor(a / b) * b),
    Case("GeGLU", [Small(X), X], lambda a, b: gelu(a) * b),
    Case("GeGLU", [Small(X), X], lambda a, b: fast_gelu(a) * b, {"approximate": "tanh"}),
    Case("SwiGLU", [X, X], lambda a, b: a * b / (1 + exp(-a / 4)), {"alpha": 0.25}),
    Case("Det", [(3, 4, 4)], determinant),
    Case(
        "LogCumSumExp",
        [(2, 7, 3)],
        lambda x: np.hstack([log_sum_exp(x[:, : j + 1], 1) for j in range(7)]),
        {"axis": 1},
    ),
    Case(
        "NegativeLogLikelihoodLoss", [(2, 4, 3), LABELS, Positive((4,))], loss, {"ignore_index": 9}
    ),
    Case(
        "SoftmaxCrossEntropyLoss",
        [(2, 4, 3), LABELS, Positive((4,))],
        lambda x, *others: loss(x - log_sum_exp(x, 1), *others),
        {"ignore_index": 9},
    ),
    Case(
        "Gemm", [(2, 7, 3), (7, 5), (3, 1)], lambda a, b, c: a.swapaxes(1, 2) @ b + c, {"transA": 1}
    ),
    Case(
        "GroupedMatMul",
        [(3, 5), (3, 5, 4), GROUPS, (3, 4)],
        lambda x, w, groups, b: (x[:, None, :, None] * w[groups]).sum(2) + b[groups],
    ),
    Case(
        "ScatterElements",
        [(3,), np.array([0, 2] + [0] * 5), (7,)],
        scatter_mean,
        {"reduction": "mean"},
    ),
    Case(MS + "Gelu", [Small(X)], gelu),
    Case(MS + "BiasGelu", [Small(X), Small((5,))], lambda x, b: gelu(x + b)),
    Case(MS + "FastGelu", [Small(X), Small((5,))], lambda x, b: fast_gelu(x + b)),
    Case(MS + "QuickGelu", [X], lambda x: x / (1 + exp(-x * single(1.702)))),
    Case(
        MS + "FusedMatMul",
        [(3, 2, 5), (2, 4, 5)],
        lambda a, b: single(0.3) * a.swapaxes(0, 1) @ b.swapaxes(1, 2),
        {"alpha": 0.3, "transBatchA": 1, "transB": 1},
    ),
    Case(
        MS + "SkipLayerNormalization",
        [(2, 3, 5), (3, 5), (5,), (5,), (5,)],
        lambda x, skip, gamma, beta, bias: standardized(x + skip + bias, 2) * gamma + beta,
        {"epsilon": 1e-5},
    ),
    Case(
        MS + "SkipSimplifiedLayerNormalization",
        [(2, 3, 5), (2, 3, 5), (5,), (5,)],
        lambda x, skip, gamma, bias: root_mean_scaled(x + skip + bias, single(1e-12)) * gamma,
    ),
    Case("SimplifiedLayerNormalization", [X, (5,)], lambda x, s: root_mean_scaled(x, EPSILON) * s),
    Case(
        MS + "EmbedLayerNormalization",
        [IDS, IDS % 2, (5, 4), (6, 4), (2, 4), (4,), (4,)],
        embed,
        {"epsilon": 1e-5},
    ),
    Case(
        MS + "MatMulNBits",
        [(2, 27), BYTES, (3, 2), BYTES[:, 0, :1]],
        nbits,
        {"K": 27, "N": 3, "block_size": 16},
    ),
    Case("mmdeploy.grid_sampler", [X, (2, 2, 3, 2)], grid_sampler),
    Case(
        "mmcv.MMCVDeformConv2d",
        [X, OFFSETS, KERNEL],
        lambda x, o, w: deform_conv(x, w, o, 0 * w[:, 0, 0, 0], np.ones(MASK, object)),
    ),
    Case(
        "mmcv.MMCVModulatedDeformConv2d",
        [X, OFFSETS, MASK, KERNEL, (3,)],
        lambda x, o, m, w, b: deform_conv(x, w, o, b, m),
    ),
    Case("Add", [X, (5,)], lambda a, b: a + b),
    Case("Sub", [X, (3, 1)], lambda a, b: a - b),
    Case("Mul", [X, X], lambda a, b: a * b),
    Case("Div", [X, Positive(X)], lambda a, b: a / b),
    Case("Reciprocal", [Positive(X)], lambda x: 1 / x),
    Case("Sum", [X, X, (5,), X], lambda *terms: sum(terms)),
    Case("Mean", [X, X, X], lambda *terms: sum(terms) / 3),
    Case("Pow", [Positive(X), np.array(1.7)], lambda x, y: x ** each(gmpy2.mpfr)(y)),
    Case("Pow", [X, np.array(3.0)], lambda x, _: x**3),
    Case("Affine", [X], lambda x: x * single(0.3) + single(0.7), {"alpha": 0.3, "beta": 0.7}),
    Case("ImageScaler", [X], lambda x: x * single(0.3) + HALF, {"scale": 0.3, "bias": [0.5] * 4}),
    Case("ScaledTanh", [X], lambda x: 3 * each(gmpy2.tanh)(x / 4), {"alpha": 3.0, "beta": 0.25}),
    Case("LeakyRelu", [X], lambda x: where(x < 0, x * single(0.01), x)),
    Case("PRelu", [X, (4, 1, 1)], lambda x, slope: where(x < 0, x * slope, x)),
    Case("Selu", [X], lambda x: single(1.05070102214813) * elu(x, single(1.67326319217681))),
    Case("Celu", [X], lambda x: 2 * elu(x / 2, 1), {"alpha": 2.0}),
    Case("HardSigmoid", [X], lambda x: np.clip(x * single(0.2) + HALF, 0, 1)),
    Case("HardSwish", [X], lambda x: x * np.clip(x / 6 + HALF, 0, 1)),
    Case(
        "Shrink",
        [X],
        lambda x: where(abs(x) > HALF, x - np.sign(x) * single(0.1), 0),
        {"bias": 0.1},
    ),
    Case("Softmax", [X], lambda x: exp(x - log_sum_exp(x, 1)), {"axis": 1}),
    Case("Softmax", [(3, 37)], lambda x: exp(x - log_sum_exp(x, 1))),
    Case("LogSoftmax", [X], lambda x: x - log_sum_exp(x, 3)),
    Case("ReduceSum", [X, AXES], lambda x, _: x.sum((1, 3), keepdims=True)),
    Case("ReduceMean", [X, AXES], lambda x, _: mean(x, (1, 3))),
    Case("ReduceProd", [X, AXES[:1]], lambda x, _: x.prod(1, keepdims=True)),
    Case("ReduceL1", [X, AXES], lambda x, _: abs(x).sum((1, 3), keepdims=True)),
    Case("ReduceL2", [X, AXES], lambda x, _: sqrt((x**2).sum((1, 3), keepdims=True))),
    Case("ReduceSumSquare", [X, AXES], lambda x, _: (x**2).sum((1, 3), keepdims=True)),
    Case("ReduceLogSum", [Positive(X), AXES], lambda x, _: log(x.sum((1, 3), keepdims=True))),
    Case("ReduceLogSumExp", [X, AXES], lambda x, _: log_sum_exp(x, (1, 3))),
    Case("CumSum", [(3, 40), np.array(1)], lambda x, _: np.cumsum(x, 1)),
    Case(
        "CumProd",
        [X, np.array(3)],
        lambda x, _: np.cumprod(x[..., ::-1], 3)[..., ::-1],
        {"reverse": 1},
    ),
    Case(
        "Range",
        [np.array(0.1), np.array(9.0), np.array(0.3)],
        lambda a, b, d: a + d * np.arange(math.ceil((b - a) / d)).astype(object),
    ),
    Case("GlobalAveragePool", [X], lambda x: mean(x, (2, 3))),
    Case(
        "GlobalLpPool",
        [X],
        lambda x: each(gmpy2.cbrt)((abs(x) ** 3).sum((2, 3), keepdims=True)),
        {"p": 3},
    ),
    Case("AveragePool", [X], lambda x: pooled(x) / pooled(0 * x + 1), POOL),
    Case("AveragePool", [X], lambda x: pooled(x) / 6, {**POOL, "count_include_pad": 1}),
    Case("LpPool", [X], lambda x: sqrt(pooled(x**2)), POOL),
    Case("LRN", [X], lrn, {"size": 3, "alpha": 0.1}),
    Case("LpNormalization", [Positive(X)], lambda x: x / sqrt((x**2).sum(3, keepdims=True))),
    Case("LayerNormalization", [X, (5,), (5,)], lambda x, s, b: standardized(x, 3) * s + b),
    Case("RMSNormalization", [X, (5,)], lambda x, s: x / sqrt(mean(x**2, 3) + EPSILON) * s),
    Case(
        "InstanceNormalization",
        [X, (4,), (4,)],
        lambda x, s, b: standardized(x, (2, 3)) * s[:, None, None] + b[:, None, None],
    ),
    Case("GroupNormalization", [X, (4,), (4,)], group_norm, {"num_groups": 2}),
    Case(
        "MeanVarianceNormalization",
        [X],
        lambda x: (d := x - mean(x, (0, 2, 3))) / (sqrt(mean(d**2, (0, 2, 3))) + single(1e-9)),
    ),
    Case(
        "BatchNormalization",
        [(6, 4), (4,), (4,), (4,), (4,)],
        lambda x, s, b, *_: standardized(x, 0) * s + b,
        {"training_mode": 1},
    ),
    Case(
        "Gemm",
        [(7, 3), (5, 7), (5,)],
        lambda a, b, c: single(0.3) * a.T @ b.T + single(0.7) * c,
        {"alpha": 0.3, "beta": 0.7, "transA": 1, "transB": 1},
    ),
    Case("MatMul", [X, (4, 5, 2)], lambda a, b: a @ b),
    Case(
        "Einsum",
        [X, (5, 4)],
        lambda a, b: (a * b.T[:, None]).sum(3).transpose(2, 0, 1),
        {"equation": "abcd,db->cab"},
    ),
    Case("Einsum", [(3, 4), (4, 5), (5, 2)], lambda a, b, c: a @ b @ c, {"equation": "ab,bc,cd"}),
    Case(
        "ConvTranspose",
        [X, (4, 3, 3, 2), (3,)],
        conv_transpose,
        {"strides": [2, 1], "pads": [1, 0, 0, 0]},
    ),
    Case(
        "ConvTranspose",
        [X, (4, 3, 3, 2), (6,)],
        conv_transpose_by_blocks,
        {"strides": [3, 2], "group": 2},
    ),
    Case("Col2Im", [(1, 8, 6), np.array([3, 4]), np.array([2, 2])], col2im),
    Case(
        "ScatterElements",
        [(3,), np.array([0, 2] + [0] * 9), (11,)],
        scatter(lambda a, b: a + b),
        {"reduction": "add"},
    ),
    Case(
        "ScatterND",
        [(3, 5), np.array([[1], [1], [0], [1]]), (4, 5)],
        scatter(lambda a, b: a * b),
        {"reduction": "mul"},
    ),
    Case("DFT", [(2, 12, 1)], dft),
    Case("DFT", [(2, 10, 2)], lambda x: dft(x, 1) / 10, {"inverse": 1}),
    Case("STFT", [(2, 15, 1), np.array(3), (8,)], stft),
    Case("AffineGrid", [(2, 2, 3), np.array([2, 1, 3, 5])], affine_grid),
    Case(
        "RoiAlign",
        [X, ROIS, np.array([1, 0])],
        roi_align,
        {"output_height": 2, "output_width": 2, "sampling_ratio": 3},
    ),
    Case(
        "RoiAlign",
        [(2, 17, 3, 5), ROIS, np.array([1, 0])],
        roi_align,
        {"output_height": 2, "output_width": 2, "sampling_ratio": 3},
    ),
    Case("DeformConv", [X, KERNEL, OFFSETS, (3,), MASK], deform_conv),
]


def cosines(harmonic, size, period):
    return each(gmpy2.cos)(
        np.arange(size).astype(object) * 2 * harmonic * gmpy2.const_pi() / period
    )


def mel_weights(bands, length, rate, low, high):
    mels = [gmpy2.log1p(gmpy2.mpq(edge) / 700) for edge in (low, high)]
    steps = (mels[0] + (mels[1] - mels[0]) * i / (bands + 2) for i in range(bands + 2))
    # The small term keeps an edge that lies on a bin from falling below it.
    edges = [
        int(gmpy2.floor(700 * gmpy2.expm1(mel) * (length + 1) / rate + 2.0**-900)) for mel in steps
    ]
    weights = exact(np.zeros((length // 2 + 1, bands)))
    for band in range(bands):
        left, peak, right = edges[band : band + 3]
        weights[peak, band] = 1
        for at in range(left + 1, right):
            side = left if at < peak else right
            weights[at, band] = gmpy2.mpq(at - side, peak - side)
    return weights


# Operators with no float input to take a type from: their inputs, attributes and exact result.
GENERATORS = [
    ("HannWindow", [12], {}, lambda: (1 - cosines(1, 12, 12)) / 2),
    ("HammingWindow", [11], {"opset": 17}, lambda: (25 - 21 * cosines(1, 11, 11)) / 46),
    ("HammingWindow", [11], {}, lambda: single(0.54) - single(0.46) * cosines(1, 11, 11)),
    (
        "BlackmanWindow",
        [13],
        {"periodic": 0},
        lambda: (42 - 50 * cosines(1, 13, 12) + 8 * cosines(2, 13, 12)) / 100,
    ),
    (
        "MelWeightMatrix",
        [9, 63, 6400, 100.0, 3000.0],
        {},
        lambda: mel_weights(9, 63, 6400, 100, 3000),
    ),
]
