"""`assay inspect` gives no false comfort."""

import shlex
from pathlib import Path

import numpy as np
import pytest

from support.tools import command, report, save

LOOP = """(float[3] x) => (float[3] y) { y = Loop (n, , x) <body = b (int64 i, bool c, float[3] v)
    => (bool d, float[3] w) { d = Identity (c)  w = Neg (v) }> }"""
TOP_K = "(float[1,8000] x) => (float[1,k] y) { y, i = TopK (x, count) }"


def hazards(*arguments):
    return {hazard["kind"]: hazard for hazard in report("inspect", *arguments)["hazards"]}


@pytest.mark.parametrize(
    ("graph", "kind"),
    [
        ("(float[3] x) => (int64[1,n] y) { y = NonZero (x) }", "shape_from_data"),
        (
            "(float[1,3,4] x, float[1,1,3] s) => (int64[m,3] y) { y = NonMaxSuppression (x, s, n) }",
            "shape_from_data",
        ),
        (LOOP, "control_flow"),
        ("(float[2,3,3] x) => (float[2] y) { y = Det (x) }", "operator_limit"),
    ],
)
def test_what_converters_refuse_is_a_hazard(graph, kind):
    assert hazards(save(graph, 13, n=np.int64(3)))[kind]["nodes"] == ["y"]


def test_a_measured_limit_is_named():
    model = save(TOP_K, 13, count=np.int64([5000]))
    assert "k>3840" in hazards(model)["operator_limit"]["message"]
    assert "k>3840" in hazards(model, "--target", "tensorrt")["target_limit"]["message"]
    assert not hazards(save(TOP_K, 13, count=np.int64([3840])), "--target", "tensorrt")


def test_what_one_sdk_alone_lacks_is_no_all_clear():
    text = command(
        "inspect", save("(float[3] x, float[3] z) => (float[3] y) { y = Min (x, z) }", 13)
    )
    assert "rknn alone does not take Min" in text and "No hazards" not in text


def test_inspect_and_rewrite_share_a_target():
    graph = """(float[n,4,8,8] x) => (float[n,4,6,6] y) {
        t = Softsign (x)  y = MaxPool <kernel_shape = [2, 2], dilations = [2, 2]> (t)
    }"""
    result = report("inspect", save(graph, 13), "--target", "qnn", "--shape", "x=1x4x8x8")
    limited = [h["nodes"] for h in result["hazards"] if h["kind"] == "target_limit"]
    assert limited == [["t"], ["y"]] and result["target"]["measured"]
    assert "was measured on qnn" in command(*shlex.split(result["next"])[1:])
    assert not hazards("model.rewritten.onnx", "--target", "qnn")


@pytest.mark.parametrize("target", ["snpe", "hailo", "mine.yaml"])
def test_a_target_that_was_not_measured_says_so(target):
    Path("mine.yaml").write_text("max_rank: 4")
    model = save("(float[3] x) => (float[3] y) { y = Relu (x) }", 13)
    assert "was not measured" in command("inspect", model, "--target", target)
    assert "was not measured" in command("rewrite", model, "--target", target, "-o", "new.onnx")


def test_an_erf_inside_gelu_stays_where_a_lone_one_goes():
    def operators(graph):
        command("rewrite", save(graph), "--target", "rknn", "-o", "new.onnx")
        return report("inspect", "new.onnx")["operators"]

    assert "Erf" in operators("(float[1,8] x) => (float[1,8] y) { y = Gelu (x) }")
    assert "Erf" not in operators("(float[1,8] x) => (float[1,8] y) { y = Erf (x) }")


def test_a_constant_node_is_a_constant():
    gelu = """(float[n,8] x) => (float[n,8] y) {
        root = Constant <value = float {1.4142135}> ()  t = Div (x, root)  y = Erf (t) }"""
    assert "target_limit" not in hazards(save(gelu, 13), "--target", "qnn")
    assert "target_limit" in hazards(save(gelu.replace("1.41", "2.41"), 13), "--target", "qnn")
    top = "(float[1,8000] x) => (float[1,k] y) { n = Constant <value = int64[1] {K}> ()  y, i = TopK (x, n) }"
    assert not hazards(save(top.replace("{K}", "{10}"), 13), "--target", "tensorrt")
    assert "k>3840" in hazards(save(top.replace("{K}", "{5000}"), 13))["operator_limit"]["message"]
