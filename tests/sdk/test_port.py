"""`assay port`, on ONNX Runtime and on stand-ins."""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.plans import needing_a_plan
from support.stand_in import refuse, stand_in
from support.tools import command, contents, normal, report, run_onnxruntime, save

ONNXRUNTIME = "--backend", "onnxruntime", "--python", sys.executable


def dataset(*shape, count=6, scale=1):
    Path("set").mkdir()
    for i in range(count):
        np.save(f"set/{i}.npy", scale * normal(*shape, seed=i))
    return "--dataset", "set"


def sqnr(golden, result):
    golden = np.float64(golden)
    return 10 * np.log10(np.sum(golden**2) / max(np.sum((golden - result) ** 2), 1e-300))


def run(path, x):
    return run_onnxruntime(onnx.load(path), {"x": x})["y"]


def handing_back(job, gain=1):
    """An SDK that computes in float32, and whose own file is the model."""
    if "files" in job.task:
        Path(job.task["files"], "own.onnx").write_bytes(job.path.read_bytes())
    return {name: gain * value for name, value in job.run().items()}


def test_the_named_file_meets_the_aim_on_samples_that_did_not_calibrate():
    # The Sigmoid keeps the large channel from being evened out, so it takes a plan.
    graph = """(float[16,32] x) => (float[16,32] y) {
        a = MatMul (x, w)  big = Add (a, offset)  s = Sigmoid (big)  b = MatMul (s, v)  y = MatMul (b, v)
    }"""
    offset = np.float32([900] + [0] * 31)
    model = save(graph, 13, w=normal(32, 32) / 4, v=normal(32, 32, seed=1), offset=offset)
    result = report("port", model, *dataset(16, 32), *ONNXRUNTIME, "--sqnr", 25, "-o", "out")
    assert result["passed"] and result["held_out"] and 0 < result["wide_share"] < 1
    assert result["steps"][0]["sqnr"] < 20 and "s" in result["plan"]["keep"]
    shipped = Path("out", result["artifact"])
    assert any(node.op_type == "QuantizeLinear" for node in onnx.load(shipped).graph.node)
    samples = result["samples"]
    assert len(samples["judging"]) == 3 and not {*samples["judging"]} & {*samples["calibrating"]}
    for i, name in enumerate(samples["judging"]):
        x = np.load(f"set/{name}")
        assert sqnr(run(model, x), run(shipped, x)) >= 25
        assert np.array_equal(np.load(f"out/goldens/sample_{i}/x.npy"), x)
        assert sqnr(np.load(f"out/goldens/sample_{i}/y.npy"), run(model, x)) > 100
        assert sqnr(np.load(f"out/results/sample_{i}.npz")["y"], run(shipped, x)) > 35
    files = json.loads(Path("out/port.json").read_text())["files"]
    on_disk = {
        str(k.relative_to("out")): hashlib.sha256(v).hexdigest() for k, v in contents("out").items()
    }
    assert on_disk.pop("port.json") and on_disk == files


def test_the_search_never_sees_the_samples_that_sign_off():
    seen = []

    def watching(job):
        calibration = [np.load(path)["x"].tobytes() for path in job.task["calibration"]]
        seen.append(("files" in job.task, job.feed["x"].tobytes(), calibration))
        return handing_back(job)

    given = needing_a_plan()[0], *dataset(1, 8, 8, 8)
    with stand_in(watching) as backend:
        result = report("port", *given, *backend, "-o", "out")
    judging = {np.load(f"set/{name}").tobytes() for name in result["samples"]["judging"]}
    assert {x for is_last, x, _ in seen if is_last} == judging
    searching = seen[: [is_last for is_last, *_ in seen].index(True)]
    assert searching and not judging & {x for _, x, _ in searching}
    assert not judging & {x for *_, calibration in seen for x in calibration}


def test_a_miss_on_those_samples_fails():
    def worse_at_last(job):
        return handing_back(job, 1.5 if "files" in job.task else 1)

    given = save("(float[4,8] x) => (float[4,8] y) { y = Tanh (x) }"), *dataset(4, 8)
    with stand_in(worse_at_last) as backend:
        result = report("port", *given, *backend, "-o", "out", status=1)
    assert (
        result["sqnr"] == pytest.approx(6.02, abs=0.01) and Path("out", result["artifact"]).exists()
    )


def test_a_miss_on_those_samples_is_followed_by_a_wider_plan():
    # Only inputs beyond the calibrated range are clipped, so no steering sample shows the need.
    graph = "(float[16,32] x) => (float[16,32] y) { a = MatMul (x, w)  y = Sin (a) }"
    model = save(graph, 13, w=normal(32, 32) / 32)
    dataset(16, 32)
    np.save("x.npy", 4 * normal(16, 32, seed=99))
    given = model, "-i", "x.npy", "--calibrate", "set", *ONNXRUNTIME
    result = report("port", *given, "--sqnr", 25, "-o", "out")
    assert result["sign_offs"] > 1 and result["steps"][0]["sqnr"] > 28
    x = np.load("x.npy")
    assert sqnr(run(model, x), run(Path("out", result["artifact"]), x)) >= 25


# A rewrite is checked with one calibrating sample, so it cannot see a fault that takes more.
FAULTY_IF = {
    "rewrite": lambda task: True,
    "around_faults": lambda task: len(task["calibration"]) > 1 and "t" not in task["keep"],
    None: lambda task: len(task["calibration"]) > 1,
}


@pytest.mark.parametrize("way_out", FAULTY_IF)
def test_a_faulty_node_is_not_shipped_although_the_outputs_meet_the_aim(way_out):
    def taking_tanh_for_sin(job):
        for node in job.nodes:
            if node.op_type == "Tanh" and FAULTY_IF[way_out](job.task):
                node.op_type = "Sin"
        onnx.save(job.model, job.path)
        return handing_back(job)

    graph = """(float[16,32] x) => (float[16,32] y) {
        t = Tanh (x)  faint = Mul (t, k)  y = Add (x, faint)
    }"""
    given = save(graph, 13, k=np.float32(0.02)), *dataset(16, 32, count=4)
    with stand_in(taking_tanh_for_sin) as backend:
        result = report("port", *given, *backend, "-o", "out", status=0 if way_out else 1)
    assert result["sqnr"] > 30 and result["checked"]["alone"] >= 3
    assert [finding["node"] for finding in result["findings"]] == ([] if way_out else ["t"])
    if way_out:
        assert result["steps"][-1]["name"] == way_out
        shipped = onnx.load(Path("out", result["artifact"]))
        assert all(node.op_type != "Sin" for node in shipped.graph.node)


def test_what_the_sdk_leaves_in_float_by_itself_counts_as_wide():
    # ONNX Runtime's quantizer has no rule for Einsum, which does a quarter of the work.
    graph = """(float[4,8] x) => (float[4,24] y) {
        a = Einsum <equation = "ij,jk->ik"> (x, w)  y = MatMul (a, v)
    }"""
    model = save(graph, 13, w=normal(8, 8), v=normal(8, 24))
    result = report("port", model, *dataset(4, 8), *ONNXRUNTIME, "--sqnr", 3, "-o", "out")
    assert not result["plan"]["keep"] and result["wide_share"] == 0.25


def test_one_input_signs_off_only_what_it_has_not_calibrated():
    np.save("x.npy", normal(4, 8, seed=99))
    given = save("(float[4,8] x) => (float[4,8] y) { y = Tanh (x) }"), "-i", "x.npy"
    with stand_in(handing_back) as backend:
        assert command("port", *given, *backend, "-o", "out", status=1).startswith("not signed off")
        assert report("port", *given, *backend, "--mode", "float32", "-o", "out")["passed"]
        dataset(4, 8)
        assert report("port", *given, *backend, "--calibrate", "set", "-o", "out")["passed"]


def test_what_the_sdk_refuses_is_rewritten_or_left_to_the_host():
    graph = """(float[4,8] x) => (float[4,8] y) {
        a = MatMul (x, w)  b = Softplus (a)  c = Log (b)  d = MatMul (c, w)  y = Neg (d)
    }"""
    model = save(graph, 13, w=normal(8, 8))

    def picky(job):
        for op_type in ("Log", "Neg"):
            if job.has(op_type):
                refuse(f"no {op_type}")
        return handing_back(job)

    with stand_in(picky) as backend:
        result = report("port", model, *dataset(4, 8, count=4), *backend, "-o", "out")
    assert [part["runs_on"] for part in result["parts"]][:3] == ["device", "host", "device"]
    tensors = {"x": normal(4, 8, seed=9)}
    for part in result["parts"]:
        own = onnx.load(Path("out", part["artifact"] or part["file"]))
        tensors |= run_onnxruntime(own, {x.name: tensors[x.name] for x in own.graph.input})
    assert sqnr(run(model, tensors["x"]), tensors["y"]) > 100


def test_a_stopped_run_resumes():
    conversions = set()

    def counting(job):
        conversions.add(job.path)
        return handing_back(job)

    def stopping(job):
        if "files" in job.task:
            job.report["problem"] = "the licence server is down"
        return counting(job)

    given = needing_a_plan()[0], *dataset(1, 8, 8, 8), "-o", "out"
    with stand_in(stopping) as backend:
        assert "licence server" in command("port", *given, *backend, status=2)
    tries = len(conversions) - 1
    conversions.clear()
    with stand_in(counting) as backend:
        result = report("port", *given, *backend)
    assert result["resumed"] == tries > 0
    assert len(conversions) == 2  # The one that is signed off, and the look at its nodes.
    assert not list(Path("out").glob(".*"))


def test_no_file_of_the_user_and_no_earlier_port_is_lost():
    model = save("(float[4,8] x) => (float[4,8] y) { y = Log (x) }", 13)
    given = model, "--random", 1, "--mode", "float32", "-o", "out"
    Path("out").mkdir()
    Path("out/report.txt").write_text("mine")
    with stand_in(handing_back) as backend:
        assert "report.txt" in command("port", *given, *backend, status=2)
        Path("out/report.txt").rename("out/notes.txt")
        artifact = Path("out", report("port", *given, *backend)["artifact"])
        artifact.write_text("patched by hand")
        assert artifact.name in command("port", *given, *backend, status=2)
        assert artifact.read_text() == "patched by hand"
        artifact.unlink()
        report("port", *given, *backend)
    before = contents("out")
    with stand_in(lambda job: refuse("no Log") if job.has("Log") else job.run()) as backend:
        assert not report("port", *given, *backend, status=1)["passed"]
    assert contents("out") == before and before[Path("out/notes.txt")] == b"mine"


def uneven(*shape, axis=0, seed=0):
    """Weights whose channels along that axis span three powers of ten."""
    sizes = np.float32(np.logspace(-3, 0, shape[axis]))
    return np.moveaxis(np.moveaxis(normal(*shape, seed=seed), axis, -1) * sizes, -1, axis).copy()


def reading(*shape, axis=1):
    """Weights that give each of those channels the same importance."""
    sizes = np.float32(np.logspace(3, 0, shape[axis]))
    return np.moveaxis(np.moveaxis(normal(*shape, seed=7), axis, -1) * sizes, -1, axis).copy()


IMAGE = 1, 4, 6, 6
MAKER = {"w": uneven(8, 4, 1, 1), "b": uneven(8)}
READER = {"v": reading(4, 8, 1, 1)}
# Each has the cure, the input's shape, the nodes and the constants.
CURABLE = {
    "relu": (
        "even_out_channels",
        IMAGE,
        "a = Conv (x, w, b)  r = Relu (a)  y = Conv (r, v)",
        MAKER | READER,
    ),
    "residual": (
        "even_out_channels",
        IMAGE,
        "a = Conv (x, w, b)  c = Conv (x, u)  s = Add (a, c)  p = MaxPool <kernel_shape = [2, 2]> (s)  y = Conv (p, v)",
        MAKER | READER | {"u": uneven(8, 4, 1, 1, seed=1)},
    ),
    "groups": (
        "even_out_channels",
        IMAGE,
        "a = Conv (x, w, b)  r = LeakyRelu (a)  y = Conv <group = 2> (r, v)",
        MAKER | {"v": reading(1, 8, 3, 3).reshape(2, 4, 3, 3)},
    ),
    "gate_and_head": (
        "even_out_channels",
        IMAGE,
        "a = Conv (x, w, b)  c = Conv (x, u)  g = Sigmoid (c)  m = Mul (g, a)  p = GlobalAveragePool (m)  f = Flatten (p)  y = Gemm <transB = 1> (f, v)",
        MAKER | {"u": normal(8, 4, 1, 1), "v": reading(32, 8)},
    ),
    "relu6": (
        "even_out_channels",
        IMAGE,
        "c = Clip (x, zero, six)  a = Conv (c, w, b)  r = Clip (a, zero, six)  y = Conv (r, v)",
        MAKER | READER | {"zero": np.float32(0), "six": np.float32(6)},
    ),
    "layer_norm": (
        "even_out_channels",
        (1, 6, 8),
        "n = LayerNormalization (x, w, b)  y = MatMul (n, v)",
        {"w": uneven(8), "b": uneven(8, seed=1), "v": reading(8, 8, axis=0)},
    ),
    "concat": (
        "part_concats",
        IMAGE,
        "t = Tanh (x)  a = Mul (x, k)  c = Concat <axis = 1> (t, a)  y = Conv (c, v, b)",
        {
            "k": np.float32(300),
            "v": normal(4, 8, 1, 1) * np.float32([1] * 4 + [0.003] * 4)[:, None, None],
            "b": normal(4),
        },
    ),
    "length": (
        "scale_norms",
        (4, 64),
        "a = Mul (x, k)  s = Mul (a, a)  t = ReduceSum (s, axes)  n = Sqrt (t)  y = Div (a, n)",
        {"k": np.float32(100), "axes": np.int64([1])},
    ),
    "guarded_power": (
        "scale_norms",
        (4, 64),
        "a = Mul (x, k)  s = Pow (a, two)  t = ReduceMean (s, axes)  g = Add (e, t)  n = Pow (g, power)  y = Mul (a, n)",
        {
            "k": np.float32(500),
            "two": np.float32(2),
            "e": np.float32(1e4),
            "power": np.float32(-0.5),
            "axes": np.int64([1]),
        },
    ),
    "underflow": (
        "scale_norms",
        (4, 64),
        "a = Mul (x, k)  t = ReduceSumSquare (a, axes)  g = Max (t, e)  n = Sqrt (g)  y = Div (a, n)",
        {"k": np.float32(2**-17), "e": np.float32(1e-12), "axes": np.int64([1])},
    ),
}


@pytest.mark.parametrize("name", CURABLE)
def test_a_cure_needs_no_wide_node_and_is_equal_on_other_inputs(name):
    cure, shape, nodes, constants = CURABLE[name]
    model = save(f"(float{list(shape)} x) => (y) {{ {nodes} }}", 18, **constants)
    np.save("x.npy", normal(*shape))
    mode = "float16" if cure == "scale_norms" else "int8"
    options = ("--backend-option", "calibration=minmax") if mode == "int8" else ()
    flags = *ONNXRUNTIME, "--mode", mode, *options, "--sqnr", 12
    result = report("port", model, "-i", "x.npy", *flags, "-o", "out", status=1)
    steps = {step["name"]: step for step in result["steps"]}
    assert steps[cure]["kept"] and steps[cure]["sqnr"] > steps["as_given"]["sqnr"] + 12
    assert not result["plan"]["keep"]
    for scale in (0.01, -1, 40):
        x = scale * normal(*shape, seed=1)
        assert np.allclose(
            run("out/onnx/1-device.onnx", x),
            run(model, x),
            rtol=1e-5,
            atol=1e-5 * np.abs(run(model, x)).max(),
        )


@pytest.mark.parametrize(
    "between",
    [
        "r = Tanh (a)",
        "r = Clip (a, zero, six)",  # Nothing bounds its input, so any channel may reach 6.
        "r = Add (a, six)",
        "r = Mul (a, a)",
        "r = Transpose <perm = [0, 2, 1, 3]> (a)",
    ],
)
def test_channels_stay_where_a_factor_would_change_the_result(between):
    graph = f"(float[1,4,8,8] x) => (y) {{ a = Conv (x, w, b)  {between}  y = Conv (r, v) }}"
    model = save(graph, 18, **MAKER, **READER, zero=np.float32(0), six=np.float32(6))
    with stand_in(handing_back) as backend:
        result = report("port", model, "--random", 1, *backend, "-o", "out", status=1)
    assert [step["name"] for step in result["steps"]] == ["as_given"]


def test_a_channel_that_is_large_in_one_calibrating_sample_stretches_no_range():
    # Channel 0 is small but in the second sample, which the tries leave out of their calibration.
    graph = "(float[1,4,6,6] x) => (y) { a = Conv (x, w)  r = Relu (a)  y = Conv (r, v) }"
    w = np.float32(np.diag([1, 0.01, 0.01, 1]))[..., None, None]
    model = save(
        graph, 18, w=w, v=normal(4, 4, 1, 1) * np.float32([0.1, 100, 100, 1])[:, None, None]
    )
    for folder, count in (("calibrating", 9), ("judging", 2)):
        Path(folder).mkdir()
        for i in range(count):
            x = np.tanh(2 * normal(1, 4, 6, 6, seed=count + i))
            x[0, 0] *= 1 if (folder, i) == ("calibrating", 1) else 1e-3
            np.save(f"{folder}/{i}.npy", x)
    given = model, "--dataset", "judging", "--calibrate", "calibrating", *ONNXRUNTIME
    result = report("port", *given, "--backend-option", "calibration=minmax", "-o", "out")
    assert result["steps"][1]["name"] == "even_out_channels" and result["steps"][1]["kept"]
    assert result["sign_offs"] == 1 and result["wide_share"] == 0 and result["sqnr"] > 25


def test_a_miss_names_the_sample_and_the_tensor_beyond_the_calibration():
    def clipping(job):
        job.report["ranges"] = {"x": [[-5], [5]]}
        job.feed["x"] = np.clip(job.feed["x"], -5, 5)
        return handing_back(job)

    model = save("(float[4,8] x) => (float[4,8] y) { y = Neg (x) }")
    dataset(4, 8)
    Path("judging").mkdir()
    np.save("judging/calm.npy", normal(4, 8))
    np.save("judging/wild.npy", np.float32(np.linspace(-1, 20, 32)).reshape(4, 8))
    with stand_in(clipping) as backend:
        given = model, "--dataset", "judging", "--calibrate", "set", *backend
        message = report("port", *given, "-o", "out", status=1)["message"]
    assert "'wild.npy'" in message and "'x' reaches 4.0 times" in message
    assert message in Path("out/report.txt").read_text()


# In each one product has nearly all the multiply-adds, so a plan must not keep it wide.
CURABLE_WITH_A_PLAN = {
    "silu": (
        "even_out_results",
        "a = Conv (x, w, b)  s = Sigmoid (a)  m = Mul (a, s)  y = Conv (m, v)",
        {
            "w": 30 * uneven(16, 64, 1, 1),
            "b": 30 * uneven(16),
            "v": reading(1, 16, 1, 1),
        },
        0,
    ),
    # The weights of each row cancel the offset, but their roundings do not.
    "means": (
        "even_out_operands",
        "y = Conv (x, w)",
        {"w": normal(16, 64, 1, 1) - normal(16, 64, 1, 1).mean(axis=1, keepdims=True)},
        30,
    ),
    "means_in_groups": (
        "even_out_operands",
        "y = Conv <group = 2> (x, w)",
        {"w": normal(32, 32, 1, 1) - normal(32, 32, 1, 1).mean(axis=1, keepdims=True)},
        30,
    ),
    # A shift would change what the zeros at the border stand for.
    "padded": (
        "even_out_operands",
        "a = Mul (x, k)  t = Tanh (a)  y = Conv <pads = [1, 1, 1, 1]> (t, w)",
        {"k": np.float32(np.logspace(-3, 0, 64))[:, None, None], "w": reading(16, 64, 3, 3)},
        0.3,
    ),
    "rows": (
        "even_out_operands",
        "a = Mul (x, k)  t = Tanh (a)  y = MatMul (t, w)",
        {"k": np.float32(np.logspace(-3, 0, 12)), "w": reading(12, 40, axis=0)},
        0,
    ),
}


@pytest.mark.parametrize("name", CURABLE_WITH_A_PLAN)
def test_a_cure_with_cheap_wide_nodes_keeps_the_costly_one_narrow(name):
    cure, nodes, constants, offset = CURABLE_WITH_A_PLAN[name]
    shape = 1, 64, 12, 12
    model = save(f"(float{list(shape)} x) => (y) {{ {nodes} }}", 13, **constants)
    Path("set").mkdir()
    for i in range(12):
        np.save(f"set/{i}.npy", offset + np.tanh(2 * normal(*shape, seed=i)))
    flags = *ONNXRUNTIME, "--backend-option", "calibration=minmax", "--sqnr", 25
    result = report("port", model, "--dataset", "set", *flags, "-o", "out")
    steps = {step["name"]: step for step in result["steps"]}
    assert steps["as_given"]["sqnr"] < 20 and steps[cure]["kept"] and result["wide_share"] < 0.1
    for scale in (0.1, -1, 40):
        x = scale * normal(*shape, seed=99)
        assert sqnr(run(model, x), run("out/onnx/1-device.onnx", x)) > 70
