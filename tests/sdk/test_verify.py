"""`assay verify`, against stand-ins whose faults are known."""

import json
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay
from support.sdk_models import (
    CTM,
    NETWORK,
    network,
    refusing,
    with_asymmetric_resize,
    with_spoilt,
)
from support.stand_in import Job, Shell, refuse, stand_in
from support.tools import command, normal, report, save
from support.vendor import FLOAT32, Network


def verify(behaviour, *flags, status=1, model=None):
    with stand_in(behaviour) as backend:
        return report("verify", *(model or network()), *backend, *flags, status=status)


def nodes(result):
    return [finding["node"] for finding in result["findings"]]


def test_an_honest_sdk_passes_on_the_users_own_file_and_one_that_shows_its_tensors():
    files = []

    def behaviour(job):
        files.append(job.path.read_bytes())
        assert (job.mode, job.task["options"]) == ("float32", {"chip": "a=b"})
        job.report = {"version": "acme 3.1"}
        return job.run()

    result = verify(behaviour, "--backend-option", "chip=a=b", status=0)
    assert (result["verdict"], result["precision"], result["ran"]) == ("rounding", "float32", None)
    wanted = {"version": "acme 3.1", "options": {"chip": "a=b"}, "runs": 2}
    assert wanted.items() <= result["backend"].items()
    assert files[0] == Path("model.onnx").read_bytes()
    assert result["checked"] == {"alone": 9, "in_stretches": 0, "nodes": 9}


def test_exact_results_are_identical_and_external_weights_go_along():
    model = onnx.load(
        save("(float[4,300] x) => (float[4,300] y) { y = Add (x, w) }", w=normal(300))
    )
    Path("in/data").mkdir(parents=True)
    onnx.save(model, "in/m.onnx", save_as_external_data=True, location="data/w.bin")
    assert verify(Job.run, model=["in/m.onnx", "--random", 1], status=0)["verdict"] == "identical"


def test_float16_passes_where_it_is_enough_and_is_degraded_where_it_overflows():
    def in_float16(job):
        assert job.mode == "float16"
        with np.errstate(over="ignore"):
            big = job.feed["x"].astype(np.float16) * np.float16(200)
        return {"big": big.astype(np.float32), "y": (big / np.float16(64)).astype(np.float32)}

    text = "(float[1,4,8,8] x) => (float[1,4,8,8] y) { big = Mul (x, a) y = Div (big, b) }"
    model = [save(text, a=np.float32(200), b=np.float32(64)), "--random", 1, "--mode", "float16"]
    result = verify(in_float16, model=model, status=0)
    assert (result["verdict"], result["precision"]) == ("rounding", "float16")
    result = verify(in_float16, "--range", "x=0:500", model=model)
    assert (result["verdict"], nodes(result)[0]) == ("degraded", "big")


def test_a_deviation_has_its_node_and_cause_and_a_page():
    result = verify(with_asymmetric_resize, "--html", "page.html")
    assert (result["verdict"], nodes(result)[0]) == ("deviation", "MIDDLE")
    assert result["findings"][0]["cause"] == {CTM: "asymmetric"}
    assert shlex.split(result["next"])[:5] == ["assay", "rewrite", "model.onnx", "-i", "image.npy"]
    assert "MIDDLE" in Path("page.html").read_text()


def test_another_reading_of_onnx_is_a_convention():
    def scales_from_the_sizes(job):
        for tensor in job.model.graph.initializer:
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.int64([1, 2, 11, 8]), tensor.name))
        job.nodes[0].input.insert(1, "")
        return job.run()

    text = '(float[1,2,7,11] x) => (y) { y = Resize <mode = "linear"> (x, , s) }'
    model = [save(text, 13, s=np.float32([1, 1, 1.7, 0.77])), "--random", 1]
    assert verify(scales_from_the_sizes, model=model)["verdict"] == "convention"


def test_swapped_colours_are_the_harness():
    result = verify(lambda job: job.run(feed={"image": job.feed["image"][:, ::-1].copy()}))
    assert (result["verdict"], result["findings"][0]["slip"]) == ("harness", "input_channels")


def test_an_unknown_fault_is_narrowed_to_its_node():
    result = verify(with_spoilt("MaxPool"), "--budget", 3)
    assert (result["verdict"], nodes(result)) == ("unexplained", ["POOLED"])
    assert "exposed" in result["remarks"][-1]


def test_it_says_when_exposing_a_tensor_hides_the_fault():
    fused = with_spoilt("Relu", when=lambda job, node: node.input[0] not in job.outputs)
    result = verify(fused, "--budget", 3)
    assert (result["verdict"], nodes(result)) == ("unexplained", ["FIRST"])
    assert "Exposing 'first' hides the fault" in result["remarks"][-1]


def test_a_batch_normalization_that_fails_only_unfolded_is_judged_folded():
    text = """(float[1,3,8,8] x) => (float[1,3,8,8] y) {
        c = Conv (x, w)  n = BatchNormalization (c, v, v, v, v)  y = Relu (n) }"""
    model = [save(text, 15, w=normal(3, 3, 1, 1), v=np.float32([1, 2, 3])), "--random", 1]
    unfolded = with_spoilt("BatchNormalization", when=lambda job, node: "c" in job.outputs)
    assert verify(unfolded, model=model, status=0)["backend"]["runs"] == 3
    assert nodes(verify(with_spoilt("BatchNormalization"), model=model)) == ["n"]


@pytest.mark.parametrize("mode", ["float32", "int8"])
def test_letting_a_normalization_fold_neither_clears_it_nor_blames_it_for_its_conv(mode):
    n = Network(1)
    conv = n.add("Conv", n.input(normal(1, 8, 12, 12)), normal(8, 8, 3, 3))
    # The first channel is small before the normalization, where a step would be many of its own.
    ones, scales = np.ones(8, np.float32), np.float32([20] + [1] * 7)
    n.outputs = [n.add("Relu", norm := n.add("BatchNormalization", conv, scales, ones, ones, ones))]

    def behaviour(job):
        spoilers = {
            x: lambda y: y + np.ptp(y) / 80 * (np.arange(8) == 0)[:, None, None] for x in faulty
        }
        tensors = n.run(FLOAT32, spoilers=spoilers)
        if mode == "int8":
            steps = {x: float(np.ptp(np.append(n.values[x], 0)) / 255) for x in job.outputs}
            tensors = {x: np.rint(tensors[x] / step) * step for x, step in steps.items()}
            job.report = {"steps": steps}
        # Fusing changes the last bits.
        return {x: np.float32(tensors[x] * (1 + 2e-7 * (conv in job.outputs))) for x in job.outputs}

    onnx.save(n.model(), "model.onnx")
    np.savez("x.npz", **n.feed)
    for faulty in [norm], [conv, norm]:
        flags = "--mode", mode, "--budget", 0
        assert nodes(verify(behaviour, *flags, model=["model.onnx", "-i", "x.npz"])) == faulty


def test_a_fault_that_the_outputs_hide_fails():
    text = "(float[1,4,8,8] x) => (float[1,4,8,8] y) { a = Neg (x)  r = Relu (a)  y = Add (x, r) }"

    def behaviour(job):
        return {name: y * 2 if name == "a" else y for name, y in job.run().items()}

    assert nodes(verify(behaviour, model=[save(text), "--random", 1])) == ["a"]


def test_nodes_that_the_sdk_never_shows_are_judged_by_the_outputs():
    def behaviour(job):
        if {"second", "middle", "bent", "third"} & set(job.outputs):
            refuse("not that one")
        results = job.run()
        return results | {"mask": results["mask"] * np.float32(1.001)}

    result = verify(behaviour, "--budget", 0)
    checked = result["checked"]
    assert checked["alone"] > 0 and checked["alone"] + checked["in_stretches"] == checked["nodes"]


def test_an_sdk_that_takes_few_outputs_is_bisected():
    def behaviour(job):
        if len(job.outputs) > 6:
            refuse("too many outputs")
        return with_spoilt("MaxPool")(job)

    assert nodes(verify(behaviour, "--budget", 3)) == ["POOLED"]


NONSENSE = {
    "zeros": np.zeros_like,
    "nan": lambda x: np.where(x == x.max(), np.nan, x),
    "scaled": lambda x: x * 1.5,
    "shuffled": lambda x: np.random.default_rng(0).permuted(x),
    "cropped": lambda x: x[:, :2],
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("mode", ["float32", "int8"])
@pytest.mark.parametrize("name", NONSENSE)
def test_nonsense_never_passes(name, mode):
    def behaviour(job):
        results = job.run()
        return results | {"mask": NONSENSE[name](results["mask"])}

    result = verify(behaviour, "--mode", mode, "--budget", 0.3)
    assert not result["passed"] and result["findings"]
    if name == "cropped":
        assert "1x2x24x32" in json.dumps(result) and "1x4x24x32" in json.dumps(result)


def test_results_that_are_right_only_with_tensors_exposed_never_pass():
    def behaviour(job):
        return {k: x * (1.03 if len(job.outputs) == 2 else 1) for k, x in job.run().items()}

    assert not verify(behaviour, "--budget", 1)["passed"]


def test_every_refused_node_is_listed_though_the_message_names_none():
    result = verify(refusing("Resize", "MaxPool"))
    assert (result["verdict"], nodes(result)) == ("refused", ["POOLED", "MIDDLE", "MASK"])
    assert result["message"] == result["findings"][0]["message"] == "error 17: conversion failed"


def test_only_the_refused_variant_is_listed_whatever_the_message_names():
    def behaviour(job):
        if any(a.name == "kernel_shape" and a.ints[0] == 1 for n in job.nodes for a in n.attribute):
            refuse("\033[31mfailed after node 'ACTIVE'\033[0m")
        return job.run()

    result = verify(behaviour)
    assert (nodes(result), result["message"]) == (["SECOND", "THIRD"], "failed after node 'ACTIVE'")


def test_a_pair_that_is_refused_only_together_is_found():
    def behaviour(job):
        return refuse("no") if job.has("Relu") and job.has("LeakyRelu") else job.run()

    assert nodes(verify(behaviour)) == ["BENT"]


def test_a_refused_node_that_computes_a_constant_is_found():
    text = "(float[4] x) => (float[4] y) { a = Cos (w) b = Neg (a) y = Add (x, b) }"
    model = [save(text, w=normal(4)), "--random", 1]
    assert nodes(verify(refusing("Cos"), model=model)) == ["a"]


def test_objections_to_the_whole_model_are_told_from_refused_nodes():
    def behaviour(job):
        read = {name for node in job.nodes for name in node.input}
        for value in job.model.graph.input:
            if value.name not in read or value.type.tensor_type.shape.dim[0].dim_param:
                refuse("bad input")
        return refusing("LeakyRelu")(job)

    text = NETWORK.replace("float[1,3,12,16] image", "float[n,3,12,16] image, float[2] spare")
    result = verify(behaviour, model=network(text))
    assert nodes(result) == ["BENT", "image", "spare"]
    result = verify(
        lambda job: refuse("old") if job.model.opset_import[0].version > 11 else job.run()
    )
    assert "refuses opset 13" in result["findings"][0]["description"]
    result = verify(lambda job: refuse("new") if job.model.ir_version > 7 else job.run())
    assert "does not take the file" in result["findings"][0]["description"]


def test_it_says_when_a_setting_has_to_be_a_constant():
    def behaviour(job):
        constants = {tensor.name for tensor in job.model.graph.initializer}
        is_free = any(n.op_type == "Resize" and n.input[2] not in constants for n in job.nodes)
        return refuse("no") if is_free else job.run()

    np.savez("in.npz", x=normal(1, 1, 4, 4), s=np.float32([1, 1, 2, 2]))
    model = save("(float[1,1,4,4] x, float[4] s) => (y) { y = Resize (x, , s) }", 13)
    (finding,) = verify(behaviour, model=[model, "-i", "in.npz"])["findings"]
    assert "takes it once 's' is a constant" in finding["description"]


def test_a_silent_fallback_is_no_pass():
    def behaviour(job):
        job.report = {"fallbacks": ["MIDDLE_token_3", "bent"]}
        return job.run()

    result = verify(behaviour)
    assert (result["verdict"], nodes(result)) == ("refused", ["MIDDLE", "BENT"])
    result = verify(behaviour, "--allow-fallback", status=0)
    assert result["fallbacks"] == ["MIDDLE", "BENT"]
    assert result["ran"] == ["FIRST", "ACTIVE", "POOLED", "SECOND", "THIRD", "MASK", "SCORES"]


@pytest.mark.parametrize(
    ("shell", "words"),
    [
        ("ulimit -c 0; kill -SEGV $$", "signal 11"),
        ("echo oops >&2; exit 1", "status 1:\noops"),
        ("exit 0", "wrote no results"),
        ('echo junk > "$4"', "cannot be read"),
    ],
)
def test_a_crash_names_its_node(shell, words):
    def behaviour(job):
        if job.has("LeakyRelu"):
            raise Shell(shell)
        return job.run()

    result = verify(behaviour)
    assert (result["verdict"], nodes(result)) == ("crashed", ["BENT"])
    assert words in result["message"]


def test_a_missing_output_is_named():
    result = verify(lambda job: {k: x for k, x in job.run().items() if k != "scores"})
    assert result["verdict"] == "crashed" and "'scores' is missing" in result["message"]


def test_a_program_that_always_fails_is_to_blame_itself():
    result = report("verify", *network(), "--backend-command", "false", status=1)
    assert (result["verdict"], result["backend"]["runs"]) == ("crashed", 2)
    assert "no node is to blame" in result["findings"][0]["description"]


def test_a_data_set_is_calibrated_on_and_judged_by_its_worst_sample():
    Path("set").mkdir()
    for k in range(4):
        np.save(f"set/{k}.npy", normal(1, 3, 12, 16, seed=k))

    def behaviour(job):
        assert len(job.task["calibration"]) == 4
        is_third = np.array_equal(job.feed["image"], np.load("set/2.npy"))
        return with_asymmetric_resize(job) if is_third else job.run()

    result = verify(behaviour, model=[network()[0], "--dataset", "set"])
    assert (result["verdict"], result["sample"], len(result["samples"])) == ("deviation", 2, 4)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "either --backend NAME or --backend-command"),
        (["--backend", "qnn", "--backend-command", "true"], "either --backend"),
        (["--backend", "acme"], "one of onnxruntime, openvino"),
        (["--backend", "mnn", "--mode", "int8"], "one of float32 for this backend"),
        (["--backend", "qnn", "--python", "./nothing"], "cannot start './nothing'"),
        (["--backend-command", "./nothing"], "cannot start './nothing'"),
        (["--backend-command", "sh 'a"], "quotes are closed"),
        (["--backend-command", "true", "--backend-option", "a"], "NAME=VALUE"),
        (["--backend-command", "true", "--html", "model.onnx"], "model.onnx"),
    ],
)
def test_bad_requests(flags, words):
    assert words in command("verify", *network(), *flags, status=2)


def test_python():
    model = network()[0]
    with stand_in(with_asymmetric_resize) as (_, program):
        result = assay.verify(model, {"image": normal(1, 3, 12, 16)}, backend_command=program)
    assert not result and result["verdict"] == "deviation" and "MIDDLE" in str(result)
