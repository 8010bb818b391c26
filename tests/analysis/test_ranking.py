"""The harms by which `assay plan` ranks nodes, against the errors that roundings really cause."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay
from support.tools import normal, report, run_onnxruntime, save

SHAPE = 1, 32, 9, 10
CONSTANTS = {
    "w": normal(32, 32, 3, 3) * np.float32(np.logspace(-2, 0, 32))[:, None, None],
    "depthwise": normal(32, 1, 3, 3),
    "m": normal(10, 40),
    "head": normal(64, 2880),
    "gains": np.float32(np.logspace(-1, 1, 32))[:, None, None],
    "ten": normal(10),
    "scales": np.float32([1, 1, 2, 3]),
    "one": np.int64([1]),
    "five": np.int64([5]),
    "flat": np.int64([-1]),
    "small": np.float32(2**-12),
}
BEHIND = [
    "z = Conv <strides = [2, 2], pads = [1, 0, 0, 1]> (a, w)",
    'z = Conv <group = 32, auto_pad = "SAME_UPPER", strides = [2, 2]> (a, depthwise)',
    "z = Conv <dilations = [2, 2]> (a, w)",
    "z = ConvTranspose <strides = [2, 2], pads = [1, 1, 1, 1], output_padding = [1, 1]> (a, w)",
    "z = MatMul (a, m)",
    "t = Transpose <perm = [0, 1, 3, 2]> (a)  z = MatMul (a, t)",
    "f = Flatten (a)  z = Gemm <transB = 1> (f, head)",
    "g = Mul (a, gains)  z = Relu (g)",
    "g = Mul (a, gains)  s = Sigmoid (g)  z = Mul (g, s)",
    "g = Mul (a, gains)  z = Softmax (g)",
    "z = LayerNormalization (a, ten)",
    "z = MaxPool <kernel_shape = [3, 3], strides = [2, 2]> (a)",
    "z = AveragePool <kernel_shape = [3, 3]> (a)",
    "p = GlobalAveragePool (a)  z = Mul (p, a)",
    "z = ReduceL2 <keepdims = 0> (a, one)",
    'z = Resize <mode = "nearest"> (a, , scales)',
    "s = Slice (a, one, five, one)  z = Concat <axis = 1> (s, s)",
    "z = CumSum (a, one)",  # It has no rule of its own.
]


def rounded(x):
    step = (x.max() - x.min()) / 255
    return np.float32(np.rint(x / step) * step)


@pytest.mark.parametrize("behind", BEHIND)
def test_the_estimate_is_near_the_real_error(behind):
    # A long flat output of values below 1 is one part, so its SQNR is the plain one.
    nodes = f"{behind}  r = Reshape (z, flat)  y = Mul (r, small)"
    ends = f"(float{list(SHAPE)} %s) => (y)"
    rest = onnx.load(save(f"{ends % 'a'} {{ {nodes} }}", 18, **CONSTANTS))
    np.save("x.npy", x := normal(*SHAPE))
    golden = np.float64(run_onnxruntime(rest, {"a": np.tanh(x)})["y"])
    result = run_onnxruntime(rest, {"a": rounded(np.tanh(rounded(x)))})["y"]
    real = 10 * np.log10(np.sum(golden**2) / np.sum((golden - result) ** 2))

    model = save(f"{ends % 'x'} {{ a = Tanh (x)  {nodes} }}", 18, **CONSTANTS)
    ranking = report("plan", model, "-i", "x.npy", "--mode", "int8", "--sqnr", 0)["ranking"]
    estimate = next(entry["sqnr"] for entry in ranking if entry["node"] == "a")
    assert float(estimate) == pytest.approx(real, abs=2)


def test_of_two_equal_harms_the_one_with_fewer_multiply_adds_is_taken_away():
    graph = """(float[64,256] x, float[64,16] u) => (y) {
        costly = MatMul (x, w)  cheap = MatMul (u, v)  y = Add (costly, cheap)
    }"""
    feed = {"x": normal(64, 256), "u": normal(64, 16)}
    w, v = normal(256, 32) / 16, normal(16, 32) / 4
    for inputs, weights in zip(feed.values(), (w, v), strict=True):
        inputs[0, 0], weights[0] = 60, 0  # An outlier that coarsens the steps, and is never used.
    model = save(graph, w=w, v=v)
    before = float(assay.plan(model, feed, mode="int8", sqnr=0)["sqnr_before"])
    plan = assay.plan(model, feed, mode="int8", sqnr=before + 1)
    assert plan["keep"] == ["cheap"] and plan["wide_share"] == pytest.approx(16 / 272)


def test_cheap_steps_take_the_place_of_a_costly_one_that_gives_more_than_is_needed():
    # The large product has two thirds of the harm, at a better price than the small ones.
    small = [f"s{i}" for i in range(8)]
    inputs = ", ".join(f"float[64,32] {name}x" for name in small)
    nodes = "  ".join(f"{name} = MatMul ({name}x, v)" for name in small)
    graph = f"""(float[64,160] x, {inputs}) => (y) {{
        {nodes}  large = MatMul (x, w)  y = Sum (large, {", ".join(small)})
    }}"""
    model = save(graph, 18, w=1.8 * normal(160, 32), v=normal(32, 32))
    feed = {f"{name}x": normal(64, 32, seed=i + 1) for i, name in enumerate(small)}
    np.savez("x.npz", x=normal(64, 160), **feed)
    given = model, "-i", "x.npz", "--mode", "bfloat16"
    before = report("plan", *given, "--sqnr", 0)["sqnr_before"]
    little, much = (report("plan", *given, "--sqnr", before + gain) for gain in (0.4, 5))
    assert "large" in much["keep"] and "large" not in little["keep"]
    assert 0 < little["wide_share"] < 160 / 416


def test_a_detector_is_ranked_by_its_close_boxes_and_not_by_its_background():
    graph = """(float[1,40,16] near, float[1,400,16] far) => (y) {
        a = MatMul (near, w)  s = Sigmoid (a)  objects = Concat <axis = 2> (found, s)
        b = MatMul (far, w)  t = Sigmoid (b)  background = Concat <axis = 2> (empty, t)
        y = Concat <axis = 1> (objects, background)
    }"""
    cells = np.stack(np.divmod(np.arange(440), 20), 1) * 30 + 20
    rows = np.float32(np.concatenate([cells, np.full((440, 2), 20), np.zeros((440, 1))], 1))[None]
    rows[0, :40, 4], rows[0, 40:, 4] = 0.4, 0.001
    model = save(graph, 18, w=normal(16, 8) / 4, found=rows[:, :40], empty=rows[:, 40:])
    np.savez("x.npz", near=normal(1, 40, 16), far=normal(1, 400, 16, seed=1))

    def first(*flags):
        result = report("plan", model, "-i", "x.npz", "--mode", "float16", *flags)
        return next(x["node"] for x in result["ranking"] if x["node"] in ("a", "b"))

    assert (first(), first("--task", "detect", "--agree", 0.5)) == ("b", "a")


def test_a_plan_for_a_task_holds_on_other_samples():
    graph = """(float[1,32] x) => (float[1,10] y) {
        a = MatMul (x, w)  big = Add (a, offset)  s = Tanh (big)  y = MatMul (s, v)
    }"""
    offset = np.float32([900] + [0] * 31)
    model = save(graph, 13, w=normal(32, 32) / 4, v=normal(32, 10), offset=offset)
    for folder, first in (("set", 0), ("others", 100)):
        Path(folder).mkdir()
        for i in range(first, first + 60):
            np.save(f"{folder}/{i}.npy", normal(1, 32, seed=i))
    aim = "--mode", "int8", "--task", "classify", "--agree", 0.9
    sdk = "--backend", "onnxruntime", "--python", sys.executable
    plan = report("plan", model, "--dataset", "set", *aim, *sdk, "-o", "plan.json")
    assert plan["agreement"] >= 0.9 and "s" in plan["keep"]
    others = "verify", model, "--dataset", "others", "--calibrate", "set", *aim, *sdk
    assert report(*others, status=1)["task"]["agreement"] < 0.9
    assert report(*others, "--plan", "plan.json")["task"]["agreement"] >= 0.9
