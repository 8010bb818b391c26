"""Ordinary large input. It needs 8 GB of memory and of disk, so it runs only when it is named."""

import hashlib

import numpy as np
import onnx
from onnx import helper

import assay
from support.tools import hashes, model_of, one_node


def test_a_model_above_2_gb_with_external_data():
    rows, columns = 40_000, 16_384
    weights = np.memmap("weights", np.float32, "w+", shape=(rows, columns))
    weights[0], weights[-1] = 1, np.arange(columns)
    weights.flush()
    model = model_of(f"(float[1,{rows}] x) => (float[1,{columns}] y) {{ y = MatMul (x, w) }}")
    tensor = model.graph.initializer.add(name="w", data_type=1, dims=weights.shape, data_location=1)
    tensor.external_data.add(key="location", value="weights")
    onnx.save(model, "model.onnx")
    np.save("x.npy", np.ones((1, rows), np.float32))
    expected = hashlib.sha256(np.arange(1, columns + 1, dtype=np.float32)).hexdigest()
    assert hashes("model.onnx", "-i", "x.npy")["y"] == expected


def test_tensors_of_more_than_2_to_the_31_elements():
    side = 46_342
    x = np.zeros((1, 1, side, side), np.uint8)
    x[0, 0, -2:, -2:] = [[2, 4], [6, 8]]

    def run(op_type, *others, **attributes):
        model, feed = one_node(op_type, [x, *others], **attributes)
        return assay.Executor(model, conventions="onnx").run(None, feed)[0][0, 0]

    assert run("Add", np.uint8(1))[-1, -3:].tolist() == [1, 7, 9]
    assert run("Slice", [-1, -1], [-side - 1] * 2, [2, 3], [-1, -1])[0, :3].tolist() == [8, 6, 0]
    assert run("ReduceMax", [3])[-3:, 0].tolist() == [0, 4, 8]
    assert run("Resize", None, np.float32([1, 1, 0.5, 0.5]), mode="linear")[-1, -2:].tolist() == [
        0,
        5,
    ]
    corner = np.ones((1, 1, 1, 2), np.float32)
    assert run("GridSample", corner, mode="nearest", align_corners=1).item() == 8
    x = np.uint8([[[[1, 2]]]])
    assert run("Resize", None, None, [1, 1, side, side])[-1, [0, -1]].tolist() == [1, 2]


def test_a_chain_of_100_000_nodes_in_reverse_order():
    model = model_of("(float t0) => (float t100000) { t1 = Add (t0, t0) }")
    model.graph.node.extend(
        helper.make_node("Add", [f"t{i}", "t0"], [f"t{i + 1}"]) for i in range(99_999, 0, -1)
    )
    assert assay.Executor(model).run(None, {"t0": np.float32(1)})[0] == 100_001
