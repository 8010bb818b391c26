"""Each backend on its real SDK, in each mode, with a model that all of them should get right."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay
from support.installed_sdks import NAMES, backend, needs, python_of
from support.tools import command, model_of, normal, report, save

MODES = {
    "onnxruntime": "float32 float16 int8 int16",
    "openvino": "float32 float16 bfloat16 int8",
    "qnn": "float16 int8 int16",
    "rknn": "float16 int8",
    "nncase": "int8 int16 float32",
    "tensorrt": "float32 float16",
}
# About 6 dB a bit. The upper end shows that the SDK did not compute in a wider type instead. The
# int16 modes have 8-bit weights.
SQNR = {
    "float32": (80, 160),
    "float16": (45, 80),
    "bfloat16": (30, 60),
    "int16": (30, 70),
    "int8": (20, 50),
}
CASES = [
    pytest.param(
        name, mode, marks=[pytest.mark.long] if (name, mode) == ("openvino", "int8") else []
    )
    for name in NAMES
    for mode in MODES.get(name, "float32").split()
    if name != "tensorrt"  # It gives numbers only on a GPU.
]


def plain_model():
    """A wrong order, name or layout in a driver spoils it: some shapes are alike either way."""
    model = model_of(
        """(float[1,8,8,8] z, float[1,8,8,8] a) => (float[1,8,8,8] y, float[1,5,4,4] b) {
            first = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (z, w)
            active = Relu (first)
            y = Sub (active, a)
            pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (y)
            b = Conv <kernel_shape = [1, 1]> (pooled, v)
        }""",
        13,
        w=normal(8, 8, 3, 3) / 8,
        v=normal(5, 8, 1, 1),
    )
    model.ir_version = 8
    names = {"z": "input:0", "y": "/head/out.1"}
    for value in (*model.graph.input, *model.graph.output):
        value.name = names.get(value.name, value.name)
    for node in model.graph.node:
        node.name = node.op_type + "_" + node.output[0]
        for tensors in (node.input, node.output):
            tensors[:] = [names.get(name, name) for name in tensors]
    onnx.save(model, "model.onnx")
    return "model.onnx"


def worst_sqnr(result):
    return min(float(output["sqnr"]) for output in result["outputs"])


@pytest.mark.parametrize(("name", "mode"), CASES)
def test_each_mode_is_really_used_and_nothing_stays_behind(name, mode, monkeypatch):
    for variable in ("HOME", "TMPDIR"):
        Path(variable).mkdir()
        monkeypatch.setenv(variable, os.path.abspath(variable))
    try:
        result = assay.verify(plain_model(), backend=name, mode=mode, python=python_of(name))
    except assay.Error as error:
        if "on this CPU" not in str(error):
            raise
        pytest.skip(str(error))
    assert result and result["verdict"] == "rounding", result
    assert SQNR[mode][0] < worst_sqnr(result) < SQNR[mode][1]
    assert any(map(str.isdigit, result["backend"]["version"]))
    assert (result["ran"] is not None) == (name in ("qnn", "rknn")) and not result["fallbacks"]
    assert sorted(os.listdir()) == ["HOME", "TMPDIR", "model.onnx"] and not os.listdir("TMPDIR")


@pytest.mark.parametrize("name", needs("onnxruntime", "qnn", "rknn"))
def test_calibration_sees_the_whole_data_set(name):
    """The later samples are larger, and would be clipped by the first one's ranges."""
    Path("set").mkdir()
    for k, size in enumerate((1, 1, 1.5, 1.5, 2.5, 2)):
        z, a = (size * normal(1, 8, 8, 8, seed=2 * k + i) for i in range(2))
        np.savez(f"set/{k}.npz", **{"input:0": z, "a": a})
    result = report("verify", plain_model(), "--dataset", "set", *backend(name, "int8"))
    assert result["verdict"] == "rounding" and len(result["samples"]) == 3


@pytest.mark.parametrize("name", needs("onnxruntime", "qnn", "rknn", long=["openvino"]))
def test_a_plan_keeps_its_nodes_out_of_int8(name):
    arguments = ("verify", plain_model(), "--random", 1, *backend(name, "int8"))
    nodes = [node.name for node in onnx.load("model.onnx").graph.node]
    Path("plan.json").write_text(json.dumps({"keep": nodes[:-1]}))
    before, after = (report(*arguments, *plan) for plan in ((), ("--plan", "plan.json")))
    gains = [
        b["sqnr"] - a["sqnr"] for a, b in zip(before["outputs"], after["outputs"], strict=True)
    ]
    assert max(gains) > 3, gains


@pytest.mark.parametrize("name", NAMES)
def test_an_unknown_option_is_an_error(name):
    arguments = "verify", plain_model(), "--random", 1, *backend(name)
    assert "speed" in command(*arguments, "--backend-option", "speed=11", status=2)


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("name", needs("onnxruntime", "qnn"))
def test_weights_get_a_scale_per_channel(name, opset):
    """One channel's weights dwarf the others', but it is never active."""
    weights = normal(8, 8, 1, 1)
    weights[0] = -60
    graph = "(float[1,8,8,8] x) => (float[1,8,8,8] y) { c = Conv (x, w)  y = Relu (c) }"
    arguments = "verify", save(graph, opset, w=weights), "--random", 1, *backend(name, "int8")
    coarse = report(*arguments, "--backend-option", "weights=tensor", status=(0, 1))
    assert worst_sqnr(report(*arguments)) > worst_sqnr(coarse) + 10


@pytest.mark.parametrize("name", needs("openvino"))
def test_an_input_that_the_sdk_renames_is_still_fed(name):
    model = save("(float[1,8] x) => (float[1,8] y) { t = Dropout (x)  y = Add (t, x) }", 13)
    assert report("verify", model, "--random", 1, *backend(name))["verdict"] == "identical"


@pytest.mark.parametrize("name", needs("rknn"))
def test_a_node_without_a_lowering_is_refused(name):
    model = save("(float[1,4,8,8] x) => (float[1,4,8,8] y) { t = Sign (x)  y = Add (t, x) }", 13)
    result = report("verify", model, "--random", 1, *backend(name), "--allow-fallback", status=1)
    assert result["verdict"] == "refused" and "No lowering found" in result["message"]


@pytest.mark.parametrize("name", NAMES)
def test_it_is_listed_as_installed(name):
    rows = {row["name"]: row for row in assay.backends(python_of(name))["backends"]}
    assert rows[name]["installed"] and rows[name]["modes"] == MODES.get(name, "float32").split()


@pytest.mark.parametrize("name", needs("openvino", "qnn"))
def test_bench_times_the_sdk_and_marks_a_simulator(name):
    sweep = ("--mode", "linear,nearest", "--coordinates", "half_pixel", "--seconds", 0)
    result = report(
        "bench", "resize", "--shape", "1x4x8x8", "--size", "16x16", *sweep, *backend(name)
    )
    linear, nearest = (variant["backend"] for variant in result["variants"])
    assert linear["seconds"] > 0 and not linear["problem"]
    assert float(linear["sqnr"]) > 50 and float(nearest["sqnr"]) < 20
    assert ("simulator" in result["note"]) == (name == "qnn")
