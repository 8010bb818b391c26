"""Random graphs against ONNX Runtime, node by node on its own inputs."""

import os

import numpy as np
import pytest

import assay
from support.random_graphs import random_graph
from support.tools import one_node, run_onnxruntime


@pytest.mark.parametrize("seed", range(int(os.environ.get("ASSAY_RANDOM_GRAPHS", 100))))
def test_onnx_runtime_agrees(seed):
    model, feed = random_graph(seed, nodes=8)
    theirs = feed | run_onnxruntime(model, feed, every_tensor=True)
    # It decides some of nearest's ties exactly, and some in float32.
    readings = [assay.Executor(model, conventions=name) for name in ("onnxruntime", "onnx")]
    for node in model.graph.node:
        x, y = node.input[0], node.output[0]
        ours = [executor.run([y], {x: theirs[x]})[0] for executor in readings]
        assert ours[0].shape == theirs[y].shape, node
        tolerance = 2e-5 * max(1, np.abs(ours[0]).max(), np.abs(theirs[x]).max())
        assert any(np.allclose(theirs[y], z, rtol=0, atol=tolerance) for z in ours), node


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "expected"),
    [
        # ONNX makes the output stride times as long. ONNX Runtime leaves out the last element.
        (
            "ConvTranspose",
            [np.ones((1, 1, 1), np.float32)],
            {"auto_pad": "SAME_UPPER", "strides": [2]},
            [1, 0, 2, 0, 3, 0],
        ),
        # The coordinate is 0.5 / (1/3) - 0.5 = 1. ONNX Runtime finds a little less.
        (
            "Resize",
            [None, None, [1, 1, 1]],
            {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": "floor"},
            [2],
        ),
        # A window narrower than its stride needs no padding. ONNX Runtime refuses it.
        ("MaxPool", [], {"auto_pad": "SAME_UPPER", "kernel_shape": [1], "strides": [3]}, [1]),
    ],
)
def test_where_onnx_runtime_is_wrong(op_type, inputs, attributes, expected):
    model, feed = one_node(op_type, [np.float32([[[1, 2, 3]]]), *inputs], **attributes)
    assert assay.Executor(model, conventions="onnx").run(None, feed)[0].ravel().tolist() == expected
