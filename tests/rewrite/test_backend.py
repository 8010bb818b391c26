"""`assay rewrite --backend-command`, against stand-ins whose limits are known."""

import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.rewrites import dims_of
from support.sdk_models import NETWORK, network, refusing, with_asymmetric_resize, with_spoilt
from support.stand_in import Job, refuse, stand_in
from support.tools import command, normal, report, run_onnxruntime, save


def rewrite(behaviour, status=0, text=NETWORK):
    """A pass counts only if `verify` then passes too."""
    model, *inputs = network(text)
    with stand_in(behaviour) as backend:
        result = report("rewrite", model, *inputs, *backend, "-o", "new.onnx", status=status)
        assert Path("new.onnx").exists() == (status == 0)
        if status == 0:
            command("verify", "new.onnx", *inputs, *backend)
    return result


def changed(result):
    return [step["node"] for step in result["nodes"] if step["rules"]]


def test_what_the_sdk_takes_stays():
    result = rewrite(Job.run)
    assert (changed(result), result["rounds"]) == ([], 1)


def test_refused_nodes_go_and_so_do_refused_replacements():
    result = rewrite(refusing("Resize", "ConvTranspose", "LeakyRelu"))
    assert changed(result) == ["MIDDLE", "BENT", "MASK"]


@pytest.mark.parametrize(
    ("behaviour", "node"), [(with_asymmetric_resize, "MIDDLE"), (with_spoilt("LeakyRelu"), "BENT")]
)
def test_a_node_that_is_computed_wrongly_goes(behaviour, node):
    assert node in changed(rewrite(behaviour))


def test_objections_to_the_whole_model_are_met():
    def strict(job):
        read = {name for node in job.nodes for name in node.input}
        for value in job.model.graph.input:
            if value.name not in read or not all(axis.dim_value for axis in dims_of(value)):
                refuse("bad input")
        if job.model.opset_import[0].version > 11:
            refuse("too new")
        return job.run()

    text = NETWORK.replace("float[1,3,12,16] image", "float[n,3,12,16] image, float[1] idle")
    result = rewrite(strict, text=text)
    assert (result["opset"], changed(result)) == (11, [])
    assert [value.name for value in onnx.load("new.onnx").graph.input] == ["image"]


@pytest.mark.parametrize("takes_reshape", [True, False])
def test_inputs_and_outputs_lose_axes_only_if_the_sdk_insists(takes_reshape):
    def flat(job):
        values = [*job.model.graph.input, *job.model.graph.output]
        large = {value.name for value in values if len(dims_of(value)) > 4}
        for node in job.nodes:
            if large & {*node.input, *node.output} and not (
                takes_reshape and node.op_type == "Reshape"
            ):
                refuse("too many axes")
        return job.run()

    save("(float[2,3,2,3,2] x) => (float[3,2,2,3,2] y) { y = Transpose<perm=[1,0,2,3,4]>(x) }")
    with stand_in(flat) as backend:
        result = report("rewrite", "model.onnx", *backend, "-o", "new.onnx")
    assert [entry["name"] for entry in result["reshaped"]] == ([] if takes_reshape else ["x", "y"])


def test_a_node_without_a_replacement_is_named_and_the_split_that_is_offered_works():
    graph = """(float[4,8] x) => (float[4,8] y) {
        a = MatMul(x, w)
        e = Exp(a)
        [odd] b = Log(e)
        y = MatMul(b, w) }"""
    save(graph, w=normal(8, 8))
    with stand_in(refusing("Log")) as backend:
        result = report("rewrite", "model.onnx", *backend, "-o", "new.onnx", status=1)
        assert [obstacle["node"] for obstacle in result["obstacles"]] == ["odd"]
        command(*shlex.split(result["next"])[1:])
        verified = report("verify", "new.parts", "--random", 1, *backend)
    assert [part["runs_on"] for part in verified["parts"]] == ["device", "host", "device"]
    with stand_in(with_spoilt("MatMul")) as backend:
        assert not report("verify", "new.parts", "--random", 1, *backend, status=1)["passed"]


def test_the_parts_are_verified_on_the_old_models_inputs():
    save("(double[2,3,2,3,2] x, float[1] idle) => (double[2,3,2,3,2] y) { y = Abs(x) }")
    np.savez("x.npz", x=normal(2, 3, 2, 3, 2).astype(float), idle=normal(1))
    limits = ["--target", "snpe", "--without-type", "float64"]
    command("rewrite", "model.onnx", *limits, "--split", "-o", "parts")
    with stand_in(Job.run) as backend:
        assert report("verify", "parts", "-i", "x.npz", *backend)["verdict"] == "identical"


def test_the_reader_of_a_fused_tensor_gets_its_turn():
    def fusing(job):
        """Gives the result of the Tanh for the tensor before it too, and gets both wrong."""
        results = job.run()
        if {"Tanh"} <= {node.op_type for node in job.nodes} and len(job.nodes) > 1:
            return {name: 0.5 * y for name, y in results.items()}
        return results

    save("(float[9,11] x) => (float[9,12] y) { t = MatMul(x, w) y = Tanh(t) }", w=normal(11, 12))
    with stand_in(fusing) as backend:
        assert "y" in changed(report("rewrite", "model.onnx", *backend, "-o", "new.onnx"))


def test_a_node_that_is_refused_only_after_another_is_not_the_only_suspect():
    def picky(job):
        if {"Softsign", "Log"} <= {node.op_type for node in job.nodes}:
            refuse("no")
        return job.run()

    save("(float[4,8] x) => (float[4,8] y) { s = Softsign(x) y = Log(s) }")
    with stand_in(picky) as backend:
        assert changed(report("rewrite", "model.onnx", *backend, "-o", "new.onnx")) == ["s"]


def test_a_message_that_names_an_operator_spares_the_search():
    runs = []

    def telling(job):
        runs.append(job)
        for node in job.nodes:
            if node.op_type in ("Softsign", "Mish", "HardSwish"):
                refuse(f"unsupported operator {node.op_type}")
        return job.run()

    kinds = ["Neg", "Sin"] * 30
    kinds[9], kinds[31], kinds[50] = "Softsign", "Mish", "HardSwish"
    nodes = " ".join(f"t{i + 1} = {kind}(t{i})" for i, kind in enumerate(kinds))
    save(f"(float[4,8] t0) => (float[4,8] t60) {{ {nodes} }}")
    with stand_in(telling) as backend:
        assert len(changed(report("rewrite", "model.onnx", *backend, "-o", "new.onnx"))) == 3
    assert len(runs) <= 10


def test_a_pair_that_is_refused_many_times_is_searched_for_once():
    runs = []

    def picky(job):
        runs.append(job)
        makers = {node.output[0]: node.op_type for node in job.nodes}
        if any(
            node.op_type == "Sin" and makers.get(node.input[0]) == "Softsign" for node in job.nodes
        ):
            refuse("no")
        return job.run()

    nodes = " ".join(f"t{i + 1} = {kind}(t{i})" for i, kind in enumerate(["Softsign", "Sin"] * 8))
    save(f"(float[4,8] t0) => (float[4,8] t16) {{ {nodes} }}")
    with stand_in(picky) as backend:
        assert len(changed(report("rewrite", "model.onnx", *backend, "-o", "new.onnx"))) == 8
    assert len(runs) <= 10


@pytest.mark.parametrize("name", ["{input}_pad", "own_layer_7"])
def test_a_layer_that_the_sdk_adds_is_traced_to_the_node_that_needs_it(name):
    """The first name is as much the result of the Conv before the LeakyRelu."""
    exposed = []

    def padding(job):
        bent = [node for node in job.nodes if node.op_type == "LeakyRelu"]
        job.report["fallbacks"] = [name.format(input=node.input[0]) for node in bent]
        exposed.append(bool(bent) and len(job.outputs) > 5)
        return job.run()

    assert changed(rewrite(padding)) == ["BENT"]
    assert not any(exposed)


def test_a_fault_that_only_a_later_sample_shows_is_mended():
    def clipping(job):
        results = job.run()
        return results | {"y": np.maximum(results["y"], -1)} if job.has("LeakyRelu") else results

    save("(float[1,50] x) => (float[1,50] y) { y = LeakyRelu<alpha=0.5>(x) }")
    np.save("set.npy", np.tanh(normal(4, 50)) * np.float32([[1], [1], [9], [1]]))
    with stand_in(clipping) as backend:
        flags = ("model.onnx", "--dataset", "set.npy", *backend, "-o", "new.onnx")
        assert changed(report("rewrite", *flags, "--limit", 2)) == []
        assert changed(report("rewrite", *flags)) == ["y"]


def test_the_sums_of_a_dynamically_quantized_model_are_kept_within_float16():
    layer = """q{k}, s{k}, z{k} = DynamicQuantizeLinear(x{k})
        i{k} = {op}(q{k}, w{k}, z{k}, zero)  f{k} = Cast<to=1>(i{k})
        p{k} = Mul(s{k}, scale{k})  x{n} = Mul(f{k}, p{k}) """
    text = "".join(
        layer.format(k=k, n=k + 1, op=op) for k, op in enumerate(["ConvInteger", "MatMulInteger"])
    )
    rng = np.random.default_rng(0)
    constants = {
        "w0": rng.integers(0, 256, (8, 32, 3, 3), np.uint8),
        "w1": rng.integers(0, 256, (10, 6), np.uint8),
        "zero": np.uint8(128),
        "scale0": np.float32(0.001),
        "scale1": np.float32([1, 2, 3, 1, 2, 3]) / 500,
    }
    save(f"(float[1,32,12,12] x0) => (float[1,8,10,6] x2) {{ {text} }}", 13, **constants)
    feed = {"x0": normal(1, 32, 12, 12)}
    np.savez("x.npz", **feed)
    ort = ("--backend", "onnxruntime", "--python", sys.executable, "--mode", "float16")
    command("rewrite", "model.onnx", "-i", "x.npz", *ort, "-o", "new.onnx")
    old, new = (run_onnxruntime(onnx.load(f), feed, True) for f in ("model.onnx", "new.onnx"))
    assert abs(old["f0"]).max() > 65504 > max(abs(x.astype(float)).max() for x in new.values())
    assert abs(new["x2"] - old["x2"]).max() < abs(old["x2"]).max() / 200


@pytest.mark.parametrize(
    "behaviour",
    [lambda job: refuse("no"), lambda job: {name: 0 * y for name, y in job.run().items()}],
)
def test_an_sdk_that_gives_nonsense_never_passes(behaviour):
    assert rewrite(behaviour, 1)["obstacles"]


def test_the_command_that_verify_prints_works():
    with stand_in(refusing("LeakyRelu")) as backend:
        command(*shlex.split(report("verify", *network(), *backend, status=1)["next"])[1:])
        command("verify", "model.rewritten.onnx", "-i", "image.npy", *backend)
