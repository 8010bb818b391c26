"""Seeded models of one node under seeded limits, and what must hold of a rewritten model."""

import json
import os
import random
import re
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import assay
from support.differential import verdict  # noqa: F401 (it registers all recipes)
from support.differential.cases import Case, is_float, operators
from support.tools import ROOT, one_node, report, run_onnxruntime

BOUND = 5e-4


def rule_table():
    """The operators of each rule, from its table line."""
    text = "".join(p.read_text() for p in sorted(ROOT.glob("runtime/passes/rewrites/rules/*.cc")))
    lines = re.findall(r'\{"(\w+)",((?:\s*"[\w ]*")+),\s*\w+,\s*k(?:Same|Equal|Approx)', text)
    assert lines, "no rule was found, so none would be tested"
    return {name: types.replace('"', " ").split() for name, types in lines}


class Plain(Case):
    """Without empty or special values, and with up to `extra` more axes."""

    def __init__(self, name, seed, extra):
        self.extra = extra
        super().__init__(name, seed)

    def _draw_attributes(self):
        self.allows_empty = self.allows_special = False
        super()._draw_attributes()

    def shape(self, lowest=0, highest=4):
        more = self.extra if highest > 2 else 0
        return super().shape(max(lowest, highest + more - 1) if more else lowest, highest + more)

    def data(self, shape, dtype):
        # Full digits, so that a claim of the same bits is put to the test.
        values = super().data(shape, dtype)
        noise = np.random.default_rng(self.seed).uniform(-0.06, 0.06, values.shape)
        return (values + noise).astype(dtype) if is_float(dtype) else values


def uniform(rng, *shape, low=-1.0, high=1.0):
    return np.random.default_rng(rng.randrange(1 << 32)).uniform(low, high, shape).astype("f4")


def several(rng, count, low, high):
    return [rng.randint(low, high) for _ in range(count)]


def large_resize(rng):
    spatial = several(rng, rng.randint(1, 3), 3, 9)
    factors = rng.choice([[2], [3], [0.5], [1, 2, 4], [0.5, 0.75, 1.5, 2.5]])
    scales = np.float32([1, 1] + [rng.choice(factors) for _ in spatial])
    mode = rng.choice(["nearest", "linear", "linear", "cubic"])
    places = rng.choice(["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"])
    inputs = [uniform(rng, rng.randint(1, 2), rng.randint(1, 3), *spatial), None, scales]
    return one_node("Resize", inputs, 13, mode=mode, coordinate_transformation_mode=places)


def volume_sample(rng, name="GridSample"):
    x = uniform(rng, rng.randint(1, 2), 2, rng.choice([2, 5, 20]), *several(rng, 2, 2, 6))
    inputs = [x, uniform(rng, len(x), *several(rng, 3, 1, 3), 3, low=-1.6, high=1.6)]
    mode, padding, corners = rng.randrange(2), rng.randrange(3), rng.randrange(2)
    if name != "GridSample":
        return one_node(
            name, inputs, 13, interpolation_mode=mode, padding_mode=padding, align_corners=corners
        )
    padding = ["zeros", "border", "reflection"][padding]
    mode = ["linear", "nearest"][mode]
    return one_node(name, inputs, mode=mode, padding_mode=padding, align_corners=corners)


def deformed(rng):
    groups, blocks, taps, size = *several(rng, 2, 1, 2), rng.choice([1, 3]), several(rng, 2, 3, 6)
    offsets = uniform(rng, 2, 2 * blocks * taps * taps, *size, low=-2, high=2)
    mask = uniform(rng, 2, blocks * taps * taps, *size)
    inputs = [uniform(rng, 2, 4, *size), offsets, mask, uniform(rng, 2, 4 // groups, taps, taps)]
    settings = {"stride": [1, 1], "padding": [taps // 2] * 2, "dilation": [1, 1]}
    name = "mmcv.MMCVModulatedDeformConv2d"
    return one_node(name, inputs, 11, groups=groups, deform_groups=blocks, **settings)


def deformable_attention(rng):
    batch, heads, channels, queries, levels, points = several(rng, 6, 1, 3)
    sizes = np.reshape(several(rng, 2 * levels, 1, 6), (levels, 2))
    ends = np.cumsum(sizes.prod(1))
    each = (batch, queries, heads, levels, points)
    inputs = [uniform(rng, batch, ends[-1], heads, channels), sizes, ends - sizes.prod(1)]
    inputs += [uniform(rng, *each, 2, low=-0.2, high=1.2), uniform(rng, *each)]
    return one_node("mmdeploy.MMCVMultiScaleDeformableAttention", inputs, 13)


def normalized_conv(rng):
    rank, groups, op_type = rng.randint(1, 3), rng.randint(1, 2), rng.choice(["", "Transpose"])
    weights = uniform(rng, 4, 4 // groups, *several(rng, rank, 1, 3))
    inputs = [uniform(rng, 2, 4, *several(rng, rank, 3, 5)), weights, uniform(rng, 4)]
    model, feed = one_node("Conv" + op_type, inputs[: rng.randint(2, 3)], 15, group=groups)
    statistics = {name: uniform(rng, 4, low=0.2) for name in "sbmv"}
    model.graph.node[0].output[0] = "conv"
    model.graph.node.append(helper.make_node("BatchNormalization", ["conv", *"sbmv"], ["o0"]))
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in statistics.items())
    return model, feed


def quantizers(rng):
    if rng.random() < 0.5:
        return constant_weights(rng)
    zero_point = rng.choice([np.int8, np.uint8])(rng.randrange(100))
    inputs = [uniform(rng, 3, 5), np.float32(0.005), zero_point]
    model, feed = one_node("DequantizeLinear", inputs, 13)
    model.graph.node.insert(0, helper.make_node("QuantizeLinear", list(feed), ["levels"]))
    model.graph.node[1].input[0] = "levels"
    return model, feed


def constant_weights(rng):
    weights = np.reshape(several(rng, 32, -9, 9), (2, 1, 2, 4, 2)).astype(np.int8)
    model, feed = one_node("Add", [uniform(rng, *weights.shape)], 13)
    model.graph.node[0].input.append("w")
    model.graph.node.insert(0, helper.make_node("DequantizeLinear", ["q", "s"], ["w"]))
    constants = {"q": weights, "s": np.float32(rng.random())}
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    return model, feed


def selection(rng):
    shape = several(rng, 2, 1, 4)
    return one_node("Where", [uniform(rng, *shape) > 0, uniform(rng, *shape), uniform(rng, 1, 1)])


def pooling(rng):
    taps = several(rng, 2, 3, 6)
    x = uniform(rng, 1, 2, *(n + rng.choice([0, 0, 3]) for n in taps))
    return one_node(
        "MaxPool", [x], 13, rng.choice([1, 1, 2]), kernel_shape=taps, strides=several(rng, 2, 1, 2)
    )


def lookup(rng):
    indices = np.reshape(several(rng, 6, -3, 2), (2, 3))
    model, feed = one_node("Gather", [uniform(rng, 3, 4, 5), indices], 13, axis=rng.randrange(3))
    model.graph.input.reverse()  # The indices stay an input.
    return model, feed


def scattering(rng):
    indices = np.reshape(rng.sample(range(6), 3), (3, 1)) - 3
    reduction = rng.choice(["none", "add", "mul", "max"])
    inputs = [uniform(rng, 6, 2), indices, uniform(rng, 3, 2)]
    model, feed = one_node("ScatterND", inputs, 18, reduction=reduction)
    model.graph.input.sort(key=lambda value: value.name != "i1")
    return model, feed


def heads(rng):
    inputs = [*(uniform(rng, 2, 3, 8) for _ in range(3)), uniform(rng, 24)]
    settings = {"num_heads": 2, "unidirectional": rng.randrange(2)}
    return one_node("com.microsoft.MultiHeadAttention", inputs, 17, **settings)


def arcsine(rng):
    return one_node("Asin", [uniform(rng, *several(rng, 2, 1, 4))])


def small_power(rng):
    if rng.random() < 0.3:
        model, feed = one_node("Pow", [np.float32(2.5), uniform(rng, 3, 2)], 13)
        model.graph.input.reverse()  # The base becomes a constant.
        return model, feed
    exponent = np.float32(rng.choice([0.5, 1, 2, 3, -1.5, 7]))
    return one_node("Pow", [uniform(rng, *several(rng, 2, 1, 4), low=0), exponent], 13)


def open_shape(rng):
    x = uniform(rng, *several(rng, 4, 1, 4))
    model, feed = one_node("Shape", [x], 15, start=rng.randint(-4, 0), end=rng.randint(1, 5))
    dims_of(model.graph.input[0])[0].dim_param = "batch"
    length = len(range(4)[slice(*(a.i for a in reversed(model.graph.node[0].attribute)))])
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("o0", 7, [length]))
    return model, feed


def dilated(rng):
    inputs = [uniform(rng, 1, 2, 9, 8), uniform(rng, 3, 2, *several(rng, 2, 2, 3))]
    return one_node("Conv", inputs, 13, dilations=several(rng, 2, 1, 3), pads=several(rng, 4, 0, 2))


# What the recipes of the differential test lack.
MAKERS = {
    "Conv": dilated,
    "Pow": small_power,
    "Where": selection,
    "MaxPool": pooling,
    "Gather": lookup,
    "ScatterND": scattering,
    "MultiHeadAttention": heads,
    "Asin": arcsine,
    "Shape": open_shape,
    "Resize": large_resize,
    "GridSample": volume_sample,
    "grid_sampler": lambda rng: volume_sample(rng, "mmdeploy.grid_sampler"),
    "MMCVModulatedDeformConv2d": deformed,
    "MMCVMultiScaleDeformableAttention": deformable_attention,
    "BatchNormalization": normalized_conv,
    "DequantizeLinear": quantizers,
}


def with_constants(model, feed, rng):
    """All but the first input become constants, or some floats stay inputs."""
    is_sampled = model.graph.node[-1].op_type not in ("Resize", "Upsample", "Pad", "Clip")
    for value in list(model.graph.input)[1:]:
        array = feed[value.name]
        if not (is_sampled and is_float(array.dtype) and array.ndim > 1 and rng.random() < 0.5):
            model.graph.input.remove(value)
            model.graph.initializer.append(
                numpy_helper.from_array(feed.pop(value.name), value.name)
            )
    return model, feed


def seeded_model(op_type, seed):
    """A model, its feed and its goldens. None where assay refuses it, or a result is not finite."""
    rng = random.Random(f"{op_type} {seed}")
    names = [name for name in operators() if name.rpartition(".")[2] == op_type]
    try:
        if op_type in MAKERS and (seed % 2 or op_type not in operators()):
            model, feed = MAKERS[op_type](rng)
        else:
            model, feed = Plain(rng.choice(names), seed, rng.choice([0, 0, 2])).model()
    except LookupError:
        return None
    model, feed = with_constants(model, feed, rng)
    try:
        goldens = assay.Executor(model, 1).run(None, feed)
    except assay.Error:
        return None
    is_usable = all(y.size and np.isfinite(y.astype(float)).all() for y in goldens)
    return (model, feed, goldens) if is_usable and feed else None


OTHERS = ["Conv", "ConvTranspose", "MatMul", "Gather", "Tile", "Concat", "Relu", "Where"]
NARROWED = ["bool", "float64", "int64", "uint8", "int16"]


def seeded_limits(model, feed, goldens, seed):
    rng = random.Random(f"limits {seed}")
    node = model.graph.node[0 if model.graph.node[0].op_type == "DequantizeLinear" else -1]
    name = f"{node.domain}.{node.op_type}".lstrip(".")
    conditions = [f"{name}:{a.name}={text}" for a in node.attribute if (text := text_of(a))]
    others = rng.sample(OTHERS, 4)
    rank = max(x.ndim for x in [*feed.values(), *goldens])
    choices = [
        {"without": [name]},
        {"without": [name, *others[: rng.randint(1, 4)]]},
        {"opset": rng.randint(7, 23)},
    ]
    choices += [{"without": [text]} for text in rng.sample(conditions, min(2, len(conditions)))]
    choices += [{"without": [text, "Gather"]} for text in conditions if ":mode=" in text]
    types = {x.dtype.name for x in [*feed.values(), *goldens]} & set(NARROWED)
    choices += [{"without_type": [own]} for own in sorted(types)]
    choices += [{"max_rank": 4}] * 4 * (rank > 4)
    is_too_new = model.opset_import[0].version > 26  # For ONNX Runtime.
    opset = 23 if is_too_new else rng.randint(7, 23) if rng.random() < 0.2 else None
    return ({"opset": opset} if opset else {}) | rng.choice(choices)


def text_of(attribute):
    value = helper.get_attribute_value(attribute)
    if isinstance(value, list):
        return ",".join(map(str, value)) if attribute.type == attribute.INTS else ""
    return value.decode() if isinstance(value, bytes) else str(value) * isinstance(value, int)


def distance(golden, actual, least=1e-30):
    golden, actual = golden.astype(float).ravel(), np.asarray(actual).astype(float).ravel()
    if golden.shape != actual.shape:
        return np.inf
    return np.nan_to_num(abs(golden - actual).max(), nan=np.inf) / max(abs(golden).max(), least)


def feed_for(model, feed):
    """In the types and ranks that the model's inputs now have."""

    def fitted(value):
        x = feed[value.name].astype(
            helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        )
        shape = [axis.dim_value or -1 for axis in dims_of(value)]
        return x if x.ndim == len(shape) else x.reshape(shape)

    return {value.name: fitted(value) for value in model.graph.input}


def dims_of(value):
    return value.type.tensor_type.shape.dim


def assert_within_limits(path, without=(), max_rank=None, opset=None, without_type=()):
    """Also that ONNX takes it, and that each tensor has a shape. Returns the model."""
    onnx.checker.check_model(path, full_check=True)
    model = onnx.load(path)
    graph = model.graph
    ranks = {v.name: len(dims_of(v)) for v in [*graph.input, *graph.output, *graph.value_info]}
    ranks |= {tensor.name: len(tensor.dims) for tensor in graph.initializer}
    if all(
        axis.HasField("dim_value") for v in [*graph.input, *graph.output] for axis in dims_of(v)
    ):
        assert {name for node in graph.node for name in node.output} - {""} <= set(ranks)
    types = {v.type.tensor_type.elem_type for v in [*graph.input, *graph.output, *graph.value_info]}
    assert not {helper.tensor_dtype_to_np_dtype(code).name for code in types} & set(without_type)
    assert not set(op_types(path)) & set(without)
    assert max_rank is None or max(ranks.values()) <= max_rank
    assert not {f"{n.domain}.{n.op_type}".lstrip(".") for n in graph.node} & set(without)
    assert opset in (None, *(entry.version for entry in model.opset_import if not entry.domain))
    return model


def rewrite(*flags, status=0):
    return report("rewrite", "model.onnx", "-o", "new.onnx", *flags, status=status)


def op_types(path="new.onnx"):
    """Those in subgraphs too."""

    def within(graph):
        for node in graph.node:
            yield node.op_type
            for attribute in node.attribute:
                yield from within(attribute.g)

    return list(within(onnx.load(path).graph))


def assert_agree(expected, actual, bound=BOUND):
    """Infinities and NaN must be in the same places."""
    actual = np.asarray(actual).reshape(expected.shape).astype(float)
    expected = expected.astype(float)
    is_finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    if is_finite.any():
        assert distance(expected[is_finite], actual[is_finite], least=1e-3) <= bound


def assert_same_results(**feed):
    """Of model.onnx and new.onnx, in ONNX Runtime."""
    onnx.checker.check_model("new.onnx", full_check=True)
    new = onnx.load("new.onnx")
    theirs = run_onnxruntime(new, feed_for(new, feed))
    for name, old in run_onnxruntime(onnx.load("model.onnx"), feed).items():
        assert_agree(old, theirs[name])


def run_parts(folder, feed):
    """Every input and output of the parts, from ONNX Runtime."""
    tensors = dict(feed)
    for part in json.loads(Path(folder, "parts.json").read_text())["parts"]:
        onnx.checker.check_model(Path(folder, part["file"]), full_check=True)
        model = onnx.load(Path(folder, part["file"]))
        own = feed_for(model, tensors)
        assert all(own[name].shape == tensors[name].shape for name in own if name not in feed)
        tensors |= run_onnxruntime(model, own)
    return tensors


def passes_checker(model, goldens):
    model = onnx.ModelProto.FromString(model.SerializeToString())
    for output, y in zip(model.graph.output, goldens, strict=True):
        code = helper.np_dtype_to_tensor_dtype(y.dtype)
        output.CopyFrom(helper.make_tensor_value_info(output.name, code, y.shape))
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def rewritten(op_type, seed, opset_only=False, without=None):
    """The model, its feed, its goldens, the limits and the report. None if there is no model."""
    if (made := seeded_model(op_type, seed)) is None:
        return None
    opset = random.Random(f"{op_type} {seed}").randint(7, 23)
    limits = {"opset": opset} if opset_only else seeded_limits(*made, seed)
    if without:
        limits = {"without": without, "opset": 23}
    onnx.save(made[0], "old.onnx")
    if os.path.exists("new.onnx"):
        os.remove("new.onnx")
    return *made, limits, assay.rewrite("old.onnx", made[1], output="new.onnx", threads=1, **limits)


def check(peers, old, feed, goldens, limits, result):
    """Whether ONNX Runtime has confirmed it."""
    is_short = any(is_float(x.dtype) and x.itemsize == 2 for x in [*feed.values(), *goldens])
    assert "set aside" not in result.text, result.text
    assert os.path.exists("new.onnx") == result.passed
    if not result.passed:
        assert not re.search("off by|magnifies|not be checked", result.text), result.text
        return False
    # An operator that stays may be one that ONNX's checker or ONNX Runtime reads in its own way.
    own_type = old.graph.node[-1].op_type.removeprefix("Fused")
    stays = (
        own_type.startswith(tuple(op_types()))
        or f"Fused{own_type}" in op_types()
        or (own_type == "Upsample" and "Resize" in op_types())
    )
    if stays and not passes_checker(old, goldens):
        return False
    new = assert_within_limits("new.onnx", **limits)
    own = assay.Executor("new.onnx", 1).run(None, feed_for(new, feed))
    has_same_bits = all(node["fidelity"] == "same_bits" for node in result["nodes"])
    for golden, y, entry in zip(goldens, own, result["outputs"], strict=True):
        assert y.dtype == golden.dtype or golden.dtype.name in limits.get("without_type", ())
        if "close decision" in result.text:
            return False
        y = y.astype(golden.dtype)
        assert np.isclose(distance(golden, y), entry["distance"], rtol=1e-6, atol=0)
        assert entry["distance"] <= (0 if has_same_bits else 1 / 64 if is_short else BOUND)

    def agrees(results):
        # Its polynomials have an absolute error, which shows in a lone tiny result.
        least = [0.01] * len(goldens)
        return not isinstance(results, str) and max(map(distance, goldens, results, least)) <= BOUND

    theirs = peers.run("onnxruntime", new, feed_for(new, feed))
    if agrees(theirs) or (is_short and not isinstance(theirs, str)):
        return agrees(theirs)
    # It must run the new model wherever it runs the old one.
    before = peers.run("onnxruntime", old, feed)
    lacks_kernel = isinstance(before, str) and re.search(
        "NOT_IMPLEMENTED|Numpy.type", str(theirs)[:200]
    )
    is_quantized = own_type.startswith("Q") and not isinstance(theirs, str)
    assert lacks_kernel or is_quantized or (stays and not agrees(before)), theirs
    return False
