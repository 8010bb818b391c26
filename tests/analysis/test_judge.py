"""A fault at any one node fails, whatever the depth, and more error never improves a verdict."""

import numpy as np
import onnx
import pytest

import assay
from support.stand_in import stand_in
from support.tools import command, report, save
from support.vendor import FLOAT16, FLOAT32, UINT8, Network, compute, rounded

ARITHMETICS = {"float32": FLOAT32, "float16": FLOAT16, "int8": UINT8}
# Of the tensor's range. In int8 that is 3 steps.
SMALLEST = {"float32": 0.001, "float16": 0.01, "int8": 3 / 255}
every_mode = pytest.mark.parametrize("mode", ARITHMETICS)


def network(seed, blocks=3):
    n = Network(seed)
    n.head(n.body(n.image() if seed % 2 else n.tokens(), blocks, blocks))
    return n


def moved(kind, y, size):
    """Towards the middle of the range, where no clipping hides it."""
    y = y.copy()
    inward = np.where(y > (y.max() + y.min()) / 2, -size, size).astype(np.float32)
    where = {"all": np.s_[...], "channel": np.s_[:, 1], "column": np.s_[..., -1]}[kind]
    y[where] += inward[where]
    return y


def with_fault(n, mode, node, change):
    return n.run(ARITHMETICS[mode], spoilers={node: change})


@every_mode
@pytest.mark.parametrize("seed", range(4))
def test_the_smallest_fault_is_found_at_every_node(seed, mode):
    n = network(seed)
    model = assay.Executor(n.model())
    assert assay.diagnose(model, n.feed, n.run(ARITHMETICS[mode]), mode=mode, sqnr=0)
    for index, (node, *_) in enumerate(n.nodes):
        kind = ("all", "channel", "column")[(index + seed) % 3]
        size = SMALLEST[mode] * np.ptp(np.append(n.values[node], 0))
        tensors = with_fault(n, mode, node, lambda y, k=kind, s=size: moved(k, y, s))
        found = assay.diagnose(model, n.feed, tensors, mode=mode, budget=0)
        assert not found and [f["node"] for f in found["findings"]] == [node], found.text
        assert found["checked"] == {"alone": len(n.nodes), "in_stretches": 0, "nodes": len(n.nodes)}


@pytest.mark.parametrize("fault", ["truncated", "towards zero", "bias", "zero point"])
@pytest.mark.parametrize("seed", [1, 3])
def test_the_slips_of_integer_kernels_are_found(seed, fault):
    n = network(seed)
    for node in [name for name, op_type, *_ in n.nodes if op_type == "Conv"]:
        step = np.float32(np.ptp(np.append(n.values[node], 0)) / 255)
        channel = np.arange(n.shape(node)[1])[:, None, None] == 1
        change = {
            "truncated": lambda y, s=step: np.floor(y / s) * s,
            "towards zero": lambda y, s=step: np.trunc(y / s) * s,
            "bias": lambda y, s=step, c=channel: y + 2 * s * c,
            "zero point": lambda y, s=step: y + s,
        }[fault]
        found = assay.diagnose(n.model(), n.feed, with_fault(n, "int8", node, change), budget=0)
        assert [f["node"] for f in found["findings"]] == [node], found.text


@every_mode
@pytest.mark.parametrize("every_tensor", [True, False], ids=["layers", "output"])
@pytest.mark.parametrize("is_stated", [True, False], ids=["stated", "read"])
def test_more_error_never_improves_a_verdict(mode, every_tensor, is_stated):
    for seed in range(2):
        n = network(seed)
        model, node = assay.Executor(n.model()), n.nodes[2][0]
        noise = n.normal(*n.shape(node), scale=n.values[node].std())
        passes = []
        for size in 10.0 ** np.arange(-8, 0.1, 0.5):
            tensors = with_fault(n, mode, node, lambda y, e=size * noise: np.float32(y + e))
            dump = tensors if every_tensor else {name: tensors[name] for name in n.outputs}
            options = {"mode": mode if is_stated else "", "budget": 0, "sqnr": 0}
            passes.append(bool(assay.diagnose(model, n.feed, dump, **options)))
        assert passes[0] and not passes[-1] and passes == sorted(passes, reverse=True)


@pytest.mark.parametrize("mode", ["float32", "float16"])
@pytest.mark.parametrize("seed", range(6))
def test_outputs_that_are_20_db_worse_than_honest_ones_fail(seed, mode):
    n = network(seed)
    (y,) = n.outputs
    model = assay.Executor(n.model())
    (golden,) = model.run(None, n.feed)
    honest = n.run(ARITHMETICS[mode])[y]
    assert assay.diagnose(model, n.feed, {y: honest}, mode=mode)
    noise = n.normal(*golden.shape, scale=np.sqrt(np.mean((honest - golden) ** 2)))
    for worse in (golden + 10 * (honest - golden), golden + 10 * noise):
        assert not assay.diagnose(model, n.feed, {y: rounded(worse, mode)}, mode=mode, budget=0)


@pytest.mark.parametrize(("stated", "real"), [("float32", "float16"), ("float16", "int8")])
def test_a_stated_mode_binds(stated, real):
    n = network(1)
    tensors = n.run(ARITHMETICS[real])
    assert assay.diagnose(n.model(), n.feed, tensors)
    assert not assay.diagnose(n.model(), n.feed, tensors, mode=stated, budget=0)


def test_an_infinity_is_clipped_like_any_other_value():
    n = Network(6)
    x = n.input(np.float32(np.append(np.linspace(0.001, 1, 99), 1))[None])
    n.outputs = [y := n.add("Reciprocal", kept := n.add("Relu", x))]
    tensors = n.run(UINT8)
    assert tensors[kept].min() == 0 and np.isfinite(tensors[y]).all()
    found = assay.diagnose(n.model(), n.feed, tensors, mode="int8")
    assert found["verdict"] in ("rounding", "degraded"), found.text


@pytest.mark.parametrize(
    ("hidden", "verdict"), [(-3.4e38, "rounding"), (-1e9, "rounding"), (-2e5, "degraded")]
)
def test_a_mask_may_saturate(hidden, verdict):
    n = Network(8)
    scores = n.input(np.float32(n.random.standard_normal((4, 32)).astype(np.float16)))
    mask = n.input(np.float32(np.arange(32) >= 20)[None])
    scaled = n.add("Mul", mask, hidden)
    masked = n.add("Add", scores, scaled)
    n.outputs = [y := n.add("Softmax", masked)]
    tensors = {
        name: np.float32(np.maximum(n.values[name], -65504).astype(np.float16))
        for name in (scaled, masked, y)
    }
    found = assay.diagnose(n.model(), n.feed, tensors, mode="float16")
    assert found["verdict"] == verdict, found.text


def test_one_sdks_habit_excuses_no_other():
    n = Network(5)
    y = n.add("Sigmoid", n.add("Mul", n.linear(n.image()), 3.0))
    n.outputs = [y]
    tensors = with_fault(n, "float16", y, lambda y: np.float32(np.round(y * 1024) / 1024))
    found = assay.diagnose(n.model(), n.feed, tensors)
    assert not found and "qnn is known to err so" in found.text, found.text
    assert assay.diagnose(n.model(), n.feed, tensors, sdk="qnn")
    assert not assay.diagnose(n.model(), n.feed, tensors, sdk="rknn")


def test_a_table_for_hard_swish_is_a_habit_too():
    n = Network(5)
    n.outputs = [y := n.add("HardSwish", n.input(np.float32(np.linspace(-3, 3, 200))[None]))]
    tensors = with_fault(n, "float16", y, lambda y: np.float32(np.round(y * 512) / 512))
    assert assay.diagnose(n.model(), n.feed, tensors, mode="float16", sdk="qnn")
    assert not assay.diagnose(n.model(), n.feed, tensors, mode="float16", sdk="rknn")


def test_a_fused_curve_may_be_a_coarser_table_than_a_lone_one():
    n = Network(5)
    x = n.linear(n.image())
    n.outputs = [y := n.add("Sigmoid", x)]
    tensors = with_fault(n, "float16", y, lambda y: np.float32(np.round(y * 128) / 128))
    flags = {"mode": "float16", "sdk": "qnn"}
    assert assay.diagnose(n.model(), n.feed, {y: tensors[y]}, **flags)
    assert not assay.diagnose(n.model(), n.feed, tensors, **flags)
    assert not assay.diagnose(n.model(), n.feed, {y: tensors[y]}, mode="float16", sdk="rknn")


def test_inputs_goldens_and_results_share_the_one_limit_on_memory():
    n = Network(7)
    x = n.input(n.random.random((1, 4, 512, 512), np.float32))
    n.outputs = [y := n.add("Neg", x)]
    np.savez("x.npz", **n.feed)
    np.savez("y.npz", **{y: -n.feed[x]})
    onnx.save(n.model(), "model.onnx")
    flags = "diagnose", "model.onnx", "-i", "x.npz", "--vendor", "y.npz", "--max-memory"
    assert "raise --max-memory" in command(*flags, "10M", status=2)
    assert report(*flags, "40M")["verdict"] == "identical"


def test_no_budget_changes_a_pass():
    n = Network(0)
    x = n.image()
    for _ in range(30):
        x = n.add("LeakyRelu", n.linear(x, 6), alpha=0.1)
    n.head(x, 0)
    for node in (n.nodes[1][0], x):
        tensors = n.run(FLOAT16, {node: {"alpha": 0.12}})
        for budget, verdict in ((0, "unexplained"), (40, "deviation")):
            found = assay.diagnose(n.model(), n.feed, tensors, budget=budget)
            assert (found["verdict"], found["findings"][0]["node"]) == (verdict, node), found.text


def test_a_cause_is_a_fact_only_on_dumped_tensors():
    n = Network(2)
    node = n.add("LeakyRelu", n.linear(n.body(n.image())), alpha=0.1)
    y = n.head(n.body(node))
    tensors = n.run(FLOAT32, {node: lambda x: compute("Relu", x)})
    for dump, is_confirmed in ((tensors, True), ({y: tensors[y]}, False)):
        found = assay.diagnose(n.model(), n.feed, dump)
        assert found["findings"][0]["confirmed"] == is_confirmed
        assert ("likeliest" in found.text) != is_confirmed


@pytest.mark.parametrize("body", ["Relu (n)", "Sqrt (n)", "Max (n, one)"])
def test_a_golden_that_is_blank_constant_or_nan_proves_nothing(body):
    text = f"(float[2,8] x) => (float[2,8] y) {{ n = Sub (x, nine) y = {body} }}"
    model = save(text, nine=np.float32(9), **{"one": np.float32(1)} if "one" in body else {})
    with stand_in() as backend:
        printed = command("verify", model, "--random", 1, *backend, status=1)
        assert printed.startswith("unexplained: this input proves nothing")
        assert report("verify", model, "--random", 1, "--range", "x=0:20", *backend)["passed"]


def test_a_deviation_fails_though_the_task_agrees():
    n = Network(3)
    n.outputs = [n.add("Gemm", n.input(n.normal(16, 8)), n.normal(8, 5))]
    onnx.save(n.model(), "model.onnx")
    np.savez("inputs.npz", **n.feed)
    with stand_in(lambda job: {name: y * 1.01 for name, y in job.run().items()}) as backend:
        flags = "model.onnx", "-i", "inputs.npz", "--task", "classify", *backend
        found, printed = report("verify", *flags, status=1), command("verify", *flags, status=1)
    assert (found["verdict"], found["passed"], found["task"]["passed"]) == (
        "deviation",
        False,
        True,
    )
    assert printed.startswith("deviation") and "PASSED" not in printed


def test_weights_are_recognised_though_each_product_has_the_range_of_its_relu():
    n = Network(3)
    x = n.image()
    convs = []
    for _ in range(4):
        weights = np.float32(n.random.normal(size=(16, n.shape(x)[1], 3, 3)) - 0.05)
        convs.append(n.add("Conv", x, weights, pads=[1, 1, 1, 1]))
        x = n.add("Relu", convs[-1])
    n.outputs = [x]
    tensors = n.run(UINT8, spoilers={conv: lambda y: np.maximum(y, 0) for conv in convs})
    found = assay.diagnose(n.model(), n.feed, tensors, mode="int8", sqnr=0)
    assert "int8 weights" in found["arithmetic"], found.text


@pytest.mark.parametrize(
    ("indices", "mode", "passes"),
    [
        ([0, 3, 2, 1], "float16", True),
        ([0, 3, 2, 4], "float16", True),
        ([0, 3, 3, 1], "float16", False),
        ([0, 3, 2, 5], "float16", False),
        ([0, 3, 2, 1], "float32", False),
    ],
)
def test_values_that_a_narrow_format_made_equal_may_come_in_any_order(indices, mode, passes):
    text = "(float[1,6] x) => (float[1,4] top, int64[1,4] at) { top, at = TopK (x, k) }"
    x = np.float32([[9, 5, 5, 5, 5, 1]])
    tensors = {"top": x[:, :4], "at": np.int64([indices])}
    found = assay.diagnose(save(text, k=np.int64([4])), {"x": x}, tensors, mode=mode, sqnr=0)
    assert (found["checked"]["alone"] == 1 and bool(found)) == passes, found.text
