"""Models beyond the limits, under a memory cap of 2 GiB."""

import resource
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.tools import command, hashes, model_of, save

pytestmark = pytest.mark.unsanitized


def refusal():
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))

    return command("run", "model.onnx", "--random", 1, status=2, preexec_fn=cap)


@pytest.mark.parametrize(
    ("body", "constants"),
    [
        ("y = Expand (x, c)", {"c": [2**40, 2**40, 2, 2]}),
        ("y = Tile (x, c)", {"c": [1, 1, 2**20, 2**20]}),
        ("y = Pad (x, c)", {"c": [2**62] * 8}),
        ('y = Pad <mode = "wrap"> (x, c)', {"c": [0] * 7 + [2**36]}),
        ("y = Reshape (x, c)", {"c": [1] * 16 + [4]}),
        ('y = Resize (x, "", c)', {"c": np.float32([1, 1, 1e30, 1e30])}),
        ('y = Resize (x, "", c)', {"c": np.float32([1, 1, 1e8, 1e8])}),
        ('y = Resize <mode = "cubic"> (x, "", c)', {"c": np.float32([1, 1, 1e6, 1e6])}),
        ("y = MaxPool <kernel_shape = [1, 1], pads = [1000000000, 1000000000, 0, 0]> (x)", {}),
        ("y = Conv <pads = [100000, 100000, 100000, 0]> (x, x)", {}),
        ("y = Range (a, b, c)", {"a": 0.0, "b": 1e300, "c": 1e-300}),
        ("y = Gather (x, c)", {"c": [7]}),
    ],
)
def test_huge_requests_are_refused_under_a_memory_cap(body, constants):
    save(f"(float[1,1,2,2] x) => (float[] y) {{ {body} }}", **constants)
    assert "node 'y'" in refusal()


def save_nested(depth):
    model = model_of("(float x) => (float y0) { z = Neg (x) }", yes=True)
    graph = model.graph
    for level in range(depth):
        node = graph.node.add(op_type="If", input=["yes"], output=[f"y{level}"])
        kind = onnx.AttributeProto.GRAPH
        node.attribute.add(name="else_branch", type=kind).g.output.add(name="x")
        graph = node.attribute.add(name="then_branch", type=kind).g
        graph.output.add(name=f"y{level + 1}")
    graph.node.add(op_type="Identity", input=["x"], output=[f"y{depth}"])
    Path("model.onnx").write_bytes(model.SerializeToString())


def test_nesting():
    save_nested(64)
    result = hashes("model.onnx", "--random", 1)
    assert result["y0"] == result["x"]
    for depth in (65, 200):
        save_nested(depth)
        assert "nested more than 64 deep" in refusal()
    save("""(float x) => (float y) { y = local.Again (x) }
        <domain: "local", opset_import: ["" : 20, "local" : 1]> Again (a) => (b) { b = local.Again (a) }""")
    assert "64" in refusal()


def test_an_endless_loop_stops_at_the_cap():
    save(
        """(float x) => (float y) {
      y = Loop ("", yes, x) <body = b (int64 i, bool c, float a) => (bool c, float e) { e = Identity (a) }> }""",
        yes=True,
    )
    assert "--max-loop-iterations" in refusal()
