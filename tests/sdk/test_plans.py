"""`assay plan`, and how ONNX Runtime and other programs follow one."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization

from support.plans import needing_a_plan, sqnr_of
from support.stand_in import Job, stand_in
from support.tools import command, model_of, normal, report, run_onnxruntime, save

INT8 = "--backend", "onnxruntime", "--python", sys.executable, "--mode", "int8"


def quantized_result(path, **settings):
    feed = {"x": np.load("x.npy")}
    feeds = iter([feed])
    reader = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
    quantization.quantize_static(path, "quantized.onnx", reader, per_channel=True, **settings)
    return run_onnxruntime(onnx.load("quantized.onnx"), feed)["y"]


@pytest.mark.parametrize("named", [True, False])
def test_the_plan_cures_onnxruntime_through_verify_and_through_its_export(named):
    given = needing_a_plan(named)
    command("verify", *given, *INT8, status=1)
    plan = report("plan", *given, "--mode", "int8", "--sqnr", 25, "-o", "plan.json")
    assert ("model" in plan) != named
    assert report("verify", *given, *INT8, "--plan", "plan.json")["plan"]["confirmed"]
    excluded = plan["tools"]["onnxruntime"]["nodes_to_exclude"]
    path = plan.get("model", "model.onnx")
    assert sqnr_of(quantized_result(path)) < 15
    assert sqnr_of(quantized_result(path, nodes_to_exclude=excluded)) > 22


def test_a_kept_product_stays_wide_where_onnxruntime_makes_a_gemm_between_reshapes_of_it():
    graph = "(float[1,6,16] x) => (y) { a = MatMul (x, w)  b = Add (a, v)  y = Tanh (b) }"
    model = save(graph, 13, w=(weights := normal(16, 8)), v=normal(8))
    Path("plan.json").write_text('{"keep": ["a", "b"]}')
    report("verify", model, "--random", 1, *INT8, "--plan", "plan.json", "-o", "out", status=(0, 1))
    constants = map(onnx.numpy_helper.to_array, onnx.load("out/sdk/model.onnx").graph.initializer)
    assert any(np.array_equal(constant, weights) for constant in constants)


def test_a_lone_float_conv_keeps_its_weights_when_onnxruntime_loads_it():
    graph = "(float[1,4,8,8] x) => (y) { a = Conv (x, v)  b = Conv (a, w)  y = Conv (b, v) }"
    model = save(graph, 13, v=normal(4, 4, 1, 1), w=normal(4, 4, 3, 3))
    Path("plan.json").write_text('{"keep": ["b"]}')
    report("verify", model, "--random", 1, *INT8, "--plan", "plan.json", "-o", "out", status=(0, 1))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = "loaded.onnx"
    onnxruntime.InferenceSession("out/sdk/model.onnx", options)
    loaded = onnx.load("loaded.onnx").graph
    weights = next(node.input[1] for node in loaded.node if node.name == "b")
    constants = {x.name: onnx.numpy_helper.to_array(x) for x in loaded.initializer}
    assert np.array_equal(constants.get(weights), normal(4, 4, 3, 3))


def test_polygraphy_takes_its_flags():
    plan = report("plan", *needing_a_plan(), "--mode", "int8")
    flags = shlex.split(plan["tools"]["polygraphy"])
    tool = Path(sys.executable).with_name("polygraphy")
    words = sys.executable, tool, "run", "model.onnx", "--trt", *flags, "--gen-script", "-"
    script = subprocess.run(words, capture_output=True, text=True, check=True).stdout
    assert plan["keep"] and all(f"'{name}': trt.float32" in script for name in plan["keep"])


def test_a_name_without_effect_is_an_error():
    arguments = "verify", *needing_a_plan(), "--plan", "plan.json"
    Path("plan.json").write_text('{"keep": ["BIG", "SMAL"]}')
    assert "'SMAL', but the model has no such node" in command(*arguments, *INT8, status=2)
    Path("plan.json").write_text('{"keep": ["BIG", "SMALL"]}')

    def half_hearted(job):
        job.report["wide"] = job.task["keep"][:1]
        return job.run()

    with stand_in(half_hearted) as backend:
        assert "no effect on 'SMALL'" in command(*arguments, *backend, status=2)
    with stand_in(Job.run) as backend:
        assert not report(*arguments, *backend)["plan"]["confirmed"]


def test_a_node_that_the_sdk_still_runs_in_integers_is_found_in_its_model():
    graph = (
        "(float[4,4] x) => (float[4,4] y) { a = MatMul (x, w)  s = Sigmoid (a)  y = MatMul (s, w) }"
    )
    Path("plan.json").write_text(json.dumps({"keep": ["s"]}))
    arguments = save(graph, 13, w=normal(4, 4)), "--random", 1, *INT8, "--plan", "plan.json"
    assert "no effect on 's'" in command("verify", *arguments, status=2)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, np.nan], "the input 'x' has 1 NaN"),
        ([1, -1], "the output 'y' has 1 NaN"),
        ([0, np.inf], "empty, zero or infinite"),
    ],
)
def test_goldens_that_any_plan_would_meet_are_an_error(values, message):
    np.save("x.npy", np.float32(values))
    model = save("(float[2] x) => (float[2] y) { y = Sqrt (x) }")
    assert message in command("plan", model, "-i", "x.npy", "--mode", "int8", status=2)


def test_a_lack_of_memory_never_changes_the_plan():
    graph = (
        "(float[64,256] x) => (float[64,256] y) { a = Mul (x, x)  b = MatMul (a, w)  y = Sqrt (b) }"
    )
    model = save(graph, w=np.abs(normal(256, 256)))
    arguments = "plan", model, "--random", 1, "--mode", "int8", "--threads", 1, "--json"
    right = command(*arguments)
    answers = {
        command(*arguments, "--max-memory", f"{size}K", status=(0, 2))
        for size in range(300, 2400, 100)
    }
    assert right in answers and len(answers) > 1
    assert all("--max-memory" in answer for answer in answers - {right})


def test_a_node_that_the_sdk_kept_wide_is_not_blamed_for_the_ruin():
    # Each Add makes an outlier, which the node after it does not pass on.
    text = """(float[64,8] x) => (float[64,8] y) {
        a = Add (x, offset)
        b = Sub (a, offset)
        c = MatMul (b, w)
        d = Add (c, offset)
        y = MatMul (d, blind)
    }"""
    blind = normal(8, 8, seed=1)
    blind[0] = 0
    model = model_of(text, 13, offset=np.float32([400] + [0] * 7), w=normal(8, 8) / 3, blind=blind)
    model.ir_version = 8
    for node in model.graph.node:
        node.name = node.output[0].upper()
    onnx.save(model, "model.onnx")
    np.save("x.npy", normal(64, 8))
    Path("plan.json").write_text(json.dumps({"keep": ["A", "B"]}))
    given = "verify", "model.onnx", "-i", "x.npy", *INT8
    assert report(*given, status=1)["findings"][0]["node"] == "A"
    assert report(*given, "--plan", "plan.json", status=1)["findings"][0]["node"] == "D"


def test_a_ruined_data_set_is_sent_on_to_port():
    model, *_ = needing_a_plan()
    np.savez("samples.npz", x=normal(8, 8, 8, 8))
    verified = report("verify", model, "--dataset", "samples.npz", *INT8, status=1)
    program, *words = shlex.split(verified["next"])
    assert (program, words[0]) == ("assay", "port")
    assert report(*words)["passed"]
