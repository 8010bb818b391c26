"""Convolutions, products, pools and the other operators that compute, in LiteRT's terms."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_site import Site
from tflite_writer import Steps, Value, constant, integers


def bias_of(site: Site, count: int) -> Value:
    bias = site.inputs[2] if len(site.inputs) > 2 else None
    data = np.broadcast_to(np.ravel(0 if bias is None else bias.data), count)
    if site.x.steps is None:
        return constant(data.astype(np.float32))
    scales = np.multiply(site.x.steps.scale, site.inputs[1].steps.scale, dtype=np.float32)
    dtype = np.int64 if site.x.dtype == np.int16 else np.int32
    data = np.rint(data / scales) if data.dtype.kind == "f" else data
    return constant(data.astype(dtype), Steps(tuple(scales), (0,) * len(scales), dtype))


def with_signed_operands(site: Site, compute: Callable[[Site], Value]) -> Value:
    """LiteRT has no kernel for uint8 tensors with int8 weights."""
    if site.x.dtype != np.uint8 or site.inputs[1].dtype != np.int8:
        return compute(site)

    def signed(steps: Any) -> Steps:
        return Steps(steps.scale, (steps.zero[0] - 128,), np.dtype(np.int8))

    x = site.writer.converted(site.x, signed(site.x.steps))
    y = Value(site.y.shape, np.int8, signed(site.y.steps))
    return compute(replace(site, inputs=[x, *site.inputs[1:]], results=[y]))


def conv(site: Site) -> Value:
    out, weights, groups = site.writer, site.inputs[1], site.attributes.get("group", 1)
    if len(weights.shape) == 3:
        weights = out.reshaped(weights, (*weights.shape[:2], 1, weights.shape[2]))
    (stride_h, stride_w), dilations = site.pair("strides"), site.pair("dilations")
    window = {"padding": schema.Padding.VALID, "strideH": stride_h, "strideW": stride_w}
    bias = bias_of(site, site.y.shape[1])

    def forward(x: Value, y: Value) -> Value:
        window.update(dilationHFactor=dilations[0], dilationWFactor=dilations[1])
        x = out.padded(x, site.pads(x, y, weights.shape[2:]))
        if groups == x.shape[3] > 1:
            options = schema.DepthwiseConv2DOptionsT(depthMultiplier=y.shape[3] // groups, **window)
            return out.op(
                "DEPTHWISE_CONV_2D", [x, out.permuted(weights, (1, 2, 3, 0)), bias], y, options
            )
        return out.op(
            "CONV_2D",
            [x, out.permuted(weights, (0, 2, 3, 1)), bias],
            y,
            schema.Conv2DOptionsT(**window),
        )

    def transposed(x: Value, y: Value) -> Value:
        if groups > 1 or max(dilations) > 1 or {"auto_pad", "output_shape"} & set(site.attributes):
            raise NotImplementedError("it has groups, dilations or automatic pads")
        before = [pad for pad, _ in site.pads(x, y, weights.shape[2:])]
        reach = [
            (x.shape[i] - 1) * stride + weights.shape[1 + i]
            for i, stride in ((1, stride_h), (2, stride_w))
        ]
        whole = np.maximum(np.add(y.shape, before), [0, *reach, 0]).tolist()
        inputs = [integers(whole), out.permuted(weights, (1, 2, 3, 0)), x, bias]
        full = out.op(
            "TRANSPOSE_CONV",
            inputs,
            replace(y, shape=tuple(whole)),
            schema.TransposeConvOptionsT(**window),
        )
        return out.sliced(
            full, [range(first, first + n) for first, n in zip(before, y.shape, strict=True)]
        )

    return site.on_images(forward if site.op_type == "Conv" else transposed, site.y)


def product(site: Site) -> Value:
    out, a, b = site.writer, site.x, site.inputs[1]
    if site.attributes.get("alpha", 1) != 1 or site.attributes.get("beta", 1) != 1:
        raise NotImplementedError("its alpha or beta is not 1")
    a = out.permuted(a, (1, 0)) if site.attributes.get("transA") else a
    b = out.permuted(b, (1, 0)) if site.attributes.get("transB") else b
    if b.data is not None and len(b.shape) == 2:
        inputs = [a, out.permuted(b, (1, 0)), bias_of(site, b.shape[1])]
        return out.op(
            "FULLY_CONNECTED", inputs, site.y, schema.FullyConnectedOptionsT(keepNumDims=True)
        )
    if len(site.inputs) > 2:
        raise NotImplementedError("it has a bias, and weights that are computed")
    return out.op("BATCH_MATMUL", [a, b], site.y, schema.BatchMatMulOptionsT())


def pool(site: Site) -> Value:
    out, taps, strides = site.writer, site.pair("kernel_shape"), site.pair("strides")
    is_max = site.op_type == "MaxPool"

    def compute(x: Value, y: Value) -> Value:
        pads, padding = site.pads(x, y, taps), schema.Padding.VALID
        if is_max or (
            site.attributes.get("count_include_pad") and not site.attributes.get("ceil_mode")
        ):
            x = out.padded(x, pads, -np.inf if is_max else 0)
        elif np.any(pads):
            padding = schema.Padding.SAME
            is_same = [
                -(-n // stride) for n, stride in zip(x.shape[1:3], strides, strict=True)
            ] == list(y.shape[1:3])
            if (
                not is_same
                or site.attributes.get("count_include_pad")
                or any(a != (a + b) // 2 for a, b in pads)
            ):
                raise NotImplementedError("its pads are not LiteRT's")
        if max(site.pair("dilations")) > 1:
            raise NotImplementedError("it has dilations")
        options = schema.Pool2DOptionsT(padding, strides[1], strides[0], taps[1], taps[0])
        return out.op("MAX_POOL_2D" if is_max else "AVERAGE_POOL_2D", [x], y, options)

    return site.on_images(compute, replace(site.x, shape=site.y.shape))


def resize(site: Site) -> Value:
    out, mode = site.writer, site.attributes.get("mode", "nearest")
    grid = site.attributes.get(
        "coordinate_transformation_mode", "half_pixel" if site.opset > 10 else "asymmetric"
    )
    rule = site.attributes.get("nearest_mode", "round_prefer_floor" if site.opset > 10 else "floor")
    flags = {"alignCorners": grid == "align_corners", "halfPixelCenters": "half_pixel" in grid}
    if mode == "nearest":
        name, options = "RESIZE_NEAREST_NEIGHBOR", schema.ResizeNearestNeighborOptionsT(**flags)
        is_own = rule == (
            "floor" if grid in ("asymmetric", "tf_half_pixel_for_nn") else "round_prefer_ceil"
        )
        # Whole factors have no ties.
        is_own |= (
            grid.endswith("half_pixel")
            and "round" in rule
            and not np.any(np.mod(site.y.shape, site.x.shape))
        )
    else:
        name, options = "RESIZE_BILINEAR", schema.ResizeBilinearOptionsT(**flags)
        is_own = mode == "linear" and grid in (
            "asymmetric",
            "align_corners",
            "half_pixel",
            "pytorch_half_pixel",
        )
    if not is_own or site.attributes.get("antialias"):
        raise NotImplementedError("LiteRT has no Resize of this kind")

    def compute(x: Value, y: Value) -> Value:
        return out.op(name, [x, integers(y.shape[1:3])], y, options)

    result = replace(site.x, shape=site.y.shape)
    return (
        site.on_images(compute, result)
        if site.x.shape[1] == result.shape[1]
        else compute(site.x, result)
    )


def mean(site: Site) -> Value:
    rank = len(site.x.shape)
    axes = site.operand(1, "axes") or range(0 if site.op_type == "ReduceMean" else 2, rank)
    options = schema.ReducerOptionsT(bool(site.attributes.get("keepdims", 1)))
    return site.writer.op("MEAN", [site.x, integers(np.mod(axes, rank))], site.y, options)


def at_fixed_scale(site: Site) -> Value:
    """Logistic and Softmax give steps of 1/256."""
    out, x, y = site.writer, site.x, site.x
    if x.steps:
        levels, lowest = (32768, 0) if x.dtype == np.int16 else (256, np.iinfo(x.dtype).min)
        y = replace(x, steps=Steps((1 / levels,), (lowest,), x.dtype))
    if site.op_type == "Sigmoid":
        return out.op("LOGISTIC", [x], y)
    order = list(range(len(x.shape)))
    axis = site.attributes.get("axis", -1 if site.opset >= 13 else 1)
    if site.opset >= 13:
        order[axis], order[-1] = order[-1], order[axis]
        rows = out.permuted(x, order)
    else:
        rows = out.reshaped(x, (*x.shape[:axis], int(np.prod(x.shape[axis:]))))
    y = out.op("SOFTMAX", [rows], replace(y, shape=rows.shape), schema.SoftmaxOptionsT(1.0))
    return out.permuted(y, order) if site.opset >= 13 else out.reshaped(y, x.shape)


def clip(site: Site) -> Value:
    out, x = site.writer, site.x
    low = 0 if site.op_type == "Relu" else site.operand(1, "min", -np.inf)
    steps = site.y.steps
    x = (
        out.op("RELU", [x], site.y)
        if np.all(np.array(low) >= 0) and x.steps != steps
        else out.converted(x, steps)
    )
    for name, bound in (("MAXIMUM", low), ("MINIMUM", site.operand(2, "max", np.inf))):
        x = out.op(name, [x, constant(steps.of(bound) if steps else np.float32(bound), steps)], x)
    return x


def scaled(site: Site, x: Value, factor: Any, offset: Any) -> Value:
    factor, offset = (constant(np.array(value, np.float32)) for value in (factor, offset))
    x = site.writer.op("MUL", [x, factor], site.y, schema.MulOptionsT())
    return site.writer.op("ADD", [x, offset], site.y, schema.AddOptionsT())


def hard_sigmoid(site: Site) -> Value:
    line = scaled(site, site.x, site.attributes.get("alpha", 0.2), site.attributes.get("beta", 0.5))
    return site.writer.op("RELU_0_TO_1", [line], site.y)


def batch_normalization(site: Site) -> Value:
    shape = [-1] + [1] * (len(site.x.shape) - 2)
    gain, bias, centre, variance = (np.reshape(x.data, shape) for x in site.inputs[1:])
    factor = gain / np.sqrt(variance + site.attributes.get("epsilon", 1e-5))
    return scaled(site, site.x, factor, bias - centre * factor)


def layer_normalization(site: Site) -> Value:
    out, rank = site.writer, len(site.x.shape)
    first = site.attributes.get("axis", -1) % rank
    row = Value(site.x.shape[:first] + (1,) * (rank - first), np.float32)

    def average(x: Value) -> Value:
        return out.op("MEAN", [x, integers(range(first, rank))], row, schema.ReducerOptionsT(True))

    x = out.op("SUB", [site.x, average(site.x)], site.y, schema.SubOptionsT())
    epsilon = constant(np.float32(site.attributes.get("epsilon", 1e-5)))
    terms = [average(out.op("SQUARE", [x], site.y)), epsilon]
    factor = out.op("RSQRT", [out.op("ADD", terms, row, schema.AddOptionsT())], row)
    x = out.op("MUL", [x, factor], site.y, schema.MulOptionsT())
    gain, bias, *_ = (*site.inputs[1:], None)
    return scaled(site, x, gain.data, bias.data if bias else 0)
