"""What the executor fuses, folds and keeps between runs changes no bit."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import assay
from assay.testing import assert_same_bits
from oracle.exact import exact, rounded
from support.tools import PROGRAM, isas, model_of, normal, report, save

ISAS = isas()
TYPES = {
    "float": np.float32,
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
    "double": np.float64,
}
# The input, the weights and the attributes that lead to each kernel.
CONVS = {
    "panels": ((1, 5, 9, 37), (7, 5, 1, 1), "group = 1"),
    "strided": ((2, 3, 20, 41), (13, 3, 3, 3), "strides = [2, 2], pads = [1, 1, 1, 1]"),
    "direct": ((2, 3, 11, 32), (7, 3, 3, 3), "pads = [1, 1, 1, 1]"),
    "dots": ((1, 70, 1, 3), (9, 70, 1, 1), "group = 1"),
    "tiles": ((1, 700, 3, 5), (7, 700, 1, 1), "group = 1"),
    "depthwise": ((1, 4, 13, 19), (4, 1, 3, 3), "group = 4, pads = [1, 1, 1, 1]"),
    "streamed": ((1, 40, 3, 5), (29, 40, 1, 1), "group = 1"),
    "small_planes": ((1, 13, 5, 6), (13, 1, 3, 3), "group = 13, pads = [1, 1, 1, 1]"),
    "winograd": ((1, 16, 14, 15), (17, 16, 3, 3), "pads = [1, 1, 1, 1]"),
}


@pytest.mark.parametrize("type_name", TYPES)
@pytest.mark.parametrize("kind", ["normal", "special", "underflowing", "ties"])
@pytest.mark.parametrize("kernel", CONVS)
def test_conv_and_relu_fused_or_not(kernel, kind, type_name):
    shape, taps, attributes = CONVS[kernel]
    dtype = TYPES[type_name]
    x, w, b = normal(*shape), normal(*taps), normal(taps[0])
    if kind == "special":
        x.flat[:: x.size // 4] = -np.nan if kernel == "winograd" else np.inf
    if kind == "underflowing":
        x, w, b = x * np.float64(ml_dtypes.finfo(dtype).smallest_subnormal), w / 8, b * 0
    if kind == "ties":
        x, w, b = np.sign(x) * (1 + (x > 1) * float(ml_dtypes.finfo(dtype).eps)), np.sign(w), b * 0
    text = f"({type_name}[N, C, H, W] x) => (y) {{ c = Conv <{attributes}> (x, w, b) y = Relu(c) }}"
    model = model_of(text, 22, w=w.astype(dtype), b=b.astype(dtype)).SerializeToString()
    feed = {"x": x.astype(dtype)}
    for isa in ISAS:
        executor = assay.Executor(model, isa=isa)
        c, apart = executor.run(["c", "y"], feed)
        wide = c.astype(np.float64)
        assert np.signbit(wide).any()
        assert_same_bits(apart, np.where(wide <= 0, 0, wide).astype(dtype))
        for _ in range(3):
            assert_same_bits(executor.run(None, feed)[0], apart)


def ieee_max(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


CHAINED = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": ieee_max,
    "Min": lambda a, b: -ieee_max(-a, -b),
    "Relu": lambda a: ieee_max(a, np.float32(0)),
    "Clip": lambda a, low, high: -ieee_max(-ieee_max(a, low), -high),
}


@pytest.mark.parametrize("seed", range(40))
def test_a_chain_of_arithmetic_rounds_each_node(seed):
    """NumPy rounds each of these once. Some results are read later, and the shapes change."""
    random = np.random.default_rng(seed)
    names, lines = ["x", "channels", "row", "one"], []
    for i in range(random.integers(2, 20)):
        op_type = random.choice(list(CHAINED))
        inputs = [names[-1] if i and random.random() < 0.8 else random.choice(names)]
        if op_type == "Clip":
            inputs += ["low", "high"]
        elif op_type != "Relu":
            inputs.insert(random.integers(2), random.choice(names))
        names.append(f"t{i}")
        lines.append((names[-1], op_type, inputs))
    wanted = sorted({names[-1], *random.choice(names[4:], 2)})
    body = [f"{name} = {op_type}({', '.join(inputs)})" for name, op_type, inputs in lines]
    first_clip = next((i for i, line in enumerate(lines) if line[1] == "Clip"), 0)
    body.insert(first_clip, "low = Constant <value = float {-0.5}> ()")
    text = (
        "(float[N, C, L] x, float[C, 1] channels, float[L] row, float one)"
        f" => ({', '.join(wanted)}) {{ {' '.join(body)} }}"
    )
    model = model_of(text, 22, high=np.float32(6)).SerializeToString()
    executor = assay.Executor(model, isa=ISAS[seed % len(ISAS)])
    for shape in [(2, 3, 411)] * 4 + [(1, 2, 5), (1, 1, 1), (1, 0, 9), (3, 2, 8), (2, 3, 411)]:
        x = random.standard_normal(shape, np.float32)
        x.flat[::7] = random.choice([0.0, -0.0, np.inf, -np.nan], x.flat[::7].size)
        feed = {"x": x, "one": np.array(random.standard_normal(), np.float32)}
        feed["channels"] = random.standard_normal((shape[1], 1), np.float32)
        feed["row"] = random.standard_normal(shape[2], np.float32)
        values = {**feed, "low": np.float32(-0.5), "high": np.float32(6)}
        with np.errstate(all="ignore"):
            for name, op_type, inputs in lines:
                value = CHAINED[op_type](*(values[name] for name in inputs))
                values[name] = np.where(np.isnan(value), np.float32(np.nan), value)
        for name, result in zip(wanted, executor.run(None, feed), strict=True):
            assert_same_bits(result, values[name])


@pytest.mark.parametrize("op_type", ["Erf", "Exp", "HardSwish", "Sigmoid", "Tanh"])
def test_a_curve_in_a_chain_gives_what_it_gives_alone(op_type):
    """Among so many values, some lie too near a midpoint for the curve's own loop."""
    x = np.random.default_rng(0).standard_normal(3_000_001, np.float32) * 4
    x[:8] = 0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, -200, 200
    chained = f"(float[N] x) => (c, y) {{ h = Mul(x, half) c = {op_type}(h) y = Mul(h, c) }}"
    alone = model_of(f"(float[N] h) => (c) {{ c = {op_type}(h) }}", 22).SerializeToString()
    h = x * np.float32(0.5)
    c = assay.Executor(alone).run(None, {"h": h})[0]
    with np.errstate(all="ignore"):
        y = np.where(np.isnan(h * c), np.float32(np.nan), h * c)
    for isa in ISAS:
        model = model_of(chained, 22, half=np.float32(0.5)).SerializeToString()
        executor = assay.Executor(model, isa=isa)
        assert_same_bits(executor.run(["y"], {"x": x})[0], y)
        for result, expected in zip(executor.run(None, {"x": x}), (c, y), strict=True):
            assert_same_bits(result, expected)


@pytest.mark.parametrize("kernel", CONVS)
def test_a_plan_serves_other_data_shapes_and_weights(kernel):
    shape, taps, attributes = CONVS[kernel]
    text = f"""(float[N, C, H, W] x) => (y) {{
        c = Conv <{attributes}> (x, w, b) r = Relu(c) y = MaxPool <kernel_shape = [1, 2]> (r) }}"""
    model = model_of(text, 22, w=normal(*taps), b=normal(taps[0])).SerializeToString()
    executor = assay.Executor(model)
    random = np.random.default_rng(0)
    for turn in range(12):
        x = random.standard_normal((*shape[:3], shape[3] + (turn in (4, 5))), np.float32)
        x.flat[0] = np.inf if turn == 2 else 1
        feed = {"x": x} | ({"w": random.standard_normal(taps, np.float32)} if turn == 7 else {})
        names = ["c"] if turn == 10 else ["y"]
        assert_same_bits(executor.run(names, feed)[0], assay.Executor(model).run(names, feed)[0])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_resize_plan_serves_other_data_shapes_and_scales(mode):
    text = f"""(float[N, C, H, W] x) => (y) {{ y = Resize <mode = "{mode}"> (x, , scales) }}"""
    model = model_of(text, 19, scales=np.float32([1, 1, 0.6, 2])).SerializeToString()
    executor = assay.Executor(model, conventions="onnx")
    for turn in range(12):
        feed = {"x": normal(1, 2, 9, 21 + (turn in (4, 5)), seed=turn) * np.float32(8**turn)}
        if turn in (8, 9):
            feed["scales"] = np.float32([1, 1, 0.6, 2 + turn / 400])
        fresh = assay.Executor(model, conventions="onnx")
        assert_same_bits(executor.run(None, feed)[0], fresh.run(None, feed)[0])


@pytest.mark.parametrize(
    "node",
    [
        "Gelu(x)",
        "Pow(x, s)",
        "Clip(x, s, high)",
        "Softmax <axis = 1> (x)",
        "AveragePool <kernel_shape = [2, 3], pads = [1, 1, 0, 1]> (x)",
        "BatchNormalization(x, c, c, c, c)",
        "InstanceNormalization(x, c, c)",
        "ConvTranspose <strides = [2, 2]> (x, w)",
        "QuantizeLinear(x, c)",
    ],
)
def test_other_plans_serve_other_data_shapes_and_constants(node):
    random = np.random.default_rng(0)

    def constants():
        shapes = {"s": (), "c": (3,), "w": (3, 2, 3, 3)}
        return {k: random.uniform(0.1, 1, v).astype(np.float32) for k, v in shapes.items()}

    text = f"(float[N, C, H, W] x) => (y) {{ y = {node} }}"
    model = model_of(text, 22, high=np.float32(2), **constants()).SerializeToString()
    executor = assay.Executor(model)
    for turn in range(10):
        x = random.standard_normal((2, 3, 1 + 6 * (turn not in (4, 5)), 5), np.float32)
        feed = {"x": x} | (constants() if turn == 7 else {})
        assert_same_bits(executor.run(None, feed)[0], assay.Executor(model).run(None, feed)[0])


def test_a_conv_that_others_read_is_not_rectified():
    text = """(float[1, 1, 2] x, bool flag) => (y, z, inner) {
        c = Conv(x, w) y = Relu(c) z = Neg(c)
        d = Conv(x, w) r = Relu(d)
        inner = If(flag) <then_branch = t () => (p) { p = Add(d, r) },
                          else_branch = e () => (q) { q = Neg(r) }> }"""
    executor = assay.Executor(model_of(text, w=np.float32([[[2]]])).SerializeToString())
    results = executor.run(None, {"x": np.float32([[[-1, 3]]]), "flag": np.array(True)})
    assert [y.ravel().tolist() for y in results] == [[0, 6], [2, -6], [-2, 12]]


SHAPED = """(float[N, M] x) => (y, steps) {
    shape = Shape(x)
    n = Gather(shape, zero)
    whole = Range(zero, n, one)
    steps = Cast <to = 1> (whole)
    doubled = Add(w, w)
    weights = Mul(steps, doubled)
    y = MatMul(weights, x) }"""


def shaped(**options):
    model = model_of(SHAPED, zero=np.int64(0), one=np.int64(1), w=np.float32([[1.5], [-0.3]]))
    return assay.Executor(model.SerializeToString(), **options)


def shaped_result(x, w=((1.5,), (-0.3,)), steps=None):
    steps = np.arange(len(x), dtype=np.float32) if steps is None else steps
    return rounded(exact(steps * (2 * np.float32(w))) @ exact(x), np.float32)


@pytest.mark.parametrize("max_memory", [0, 1 << 20])
def test_constants_follow_the_shapes(max_memory):
    executor = shaped(max_memory=max_memory)
    for seed, shape in enumerate([(3, 9), (3, 9), (5, 9), (3, 9), (3, 40), (5, 9), (5, 9), (9, 5)]):
        x = normal(*shape, seed=seed)
        y, steps = executor.run(None, {"x": x})
        assert_same_bits(y, shaped_result(x))
        assert steps.tolist() == list(range(len(x)))
        steps += 7  # The caller's copy.


def test_a_given_tensor_replaces_a_constant_for_one_run():
    executor, x = shaped(), normal(6, 9)
    w, steps = normal(2, 1), normal(6)
    for given in {}, {}, {"w": w}, {"w": -w}, {}, {"steps": steps}, {"steps": -steps}, {}, {}:
        assert_same_bits(executor.run(["y"], {"x": x, **given})[0], shaped_result(x, **given))


def test_weights_that_change_in_place_are_packed_again():
    text = "(float[9, 40] w, float[40, 50] x) => (y) { y = MatMul(w, x) }"
    executor, w, x = (
        assay.Executor(model_of(text).SerializeToString()),
        normal(9, 40),
        normal(40, 50),
    )
    for _ in range(3):
        w += 1
        (y,) = executor.run(None, {"w": w, "x": x})
        assert_same_bits(y, rounded(exact(w) @ exact(x), np.float32))


def test_a_part_of_a_constant_belongs_to_the_caller():
    text = """(int64[1] start, int64 where) => (part, item, items) {
        all = Add(c, c)
        part = Slice(all, start, end)
        item = Gather(all, where)
        items = SequenceConstruct(all, c) }"""
    c = np.arange(8, dtype=np.float32).reshape(4, 2)
    executor = assay.Executor(model_of(text, c=c, end=np.int64([4])).SerializeToString())
    for _ in range(3):
        part, item, items = executor.run(None, {"start": np.int64([1]), "where": np.array(2)})
        for y, expected in (part, 2 * c[1:]), (item, 2 * c[2]), (items[0], 2 * c), (items[1], c):
            assert_same_bits(y, expected)
            y += 1


def test_a_failure_leaves_no_stale_constant():
    text = """(float[N] x) => (y) {
        shape = Shape(x) rest = Sub(shape, two) y = Div(twelve, rest) }"""
    model = model_of(text, two=np.int64(2), twelve=np.int64(12))
    executor = assay.Executor(model.SerializeToString())
    for length in 5, 2, 2, 5, 6:
        if length == 2:
            with pytest.raises(assay.Error, match="zero"):
                executor.run(None, {"x": normal(length)})
        else:
            assert executor.run(None, {"x": normal(length)})[0] == 12 // (length - 2)


def test_shapes_that_change_in_a_loop():
    text = """(int64 trips, float[1] x) => (last, sizes) {
        last, sizes = Loop(trips, "", x) <body = b (int64 i, bool go, float[N] v) => (on, w, n) {
            on = Identity(go)
            w = Concat <axis = 0> (v, x)
            size = Size(w)
            n = Mul(size, size) }> }"""
    executor = assay.Executor(model_of(text).SerializeToString())
    for trips in 4, 1, 3:
        _, sizes = executor.run(None, {"trips": np.array(trips), "x": normal(1)})
        assert sizes.tolist() == [n * n for n in range(2, trips + 2)]


@pytest.mark.unsanitized
def test_a_million_trips_fit_in_little_memory():
    text = """() => (int64[N] all) {
        all = Loop(trips, "") <body = b (int64 i, bool go) => (bool on, int64 each) {
            on = Identity(go) each = Add(i, i) }> }"""
    path = save(text, trips=np.int64(10**6))
    (tensor,) = report("run", path, "--max-memory", "150M")["tensors"]
    assert tensor["sha256"] == assay.sha256(2 * np.arange(10**6))
    # A child of this large process would inherit its peak.
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    kilobytes = subprocess.check_output([sys.executable, "-c", script, PROGRAM, "run", path])
    assert int(kilobytes) < 150 << 10


def scattered(x):
    y = x.copy()
    y[[2, 0]] = x[[2, 3]] * 2  # Of the two updates to row 2, the last wins.
    return y


def accumulated(x):
    y = x.copy()
    np.maximum.at(y, [2, 2, 0], x[1:4] * 2)
    return y


UPDATES = "part = Slice(x, one, four) u = Add(part, part)"
MOVES = {
    "y = Transpose <perm = [2, 0, 1]> (x)": lambda x: x.transpose(2, 0, 1),
    "y = Flatten(x)": lambda x: x.reshape(len(x), -1),
    "y = Concat <axis = 1> (x, x, x)": lambda x: np.concatenate([x, x, x], 1),
    "a, y = Split <axis = 2, num_outputs = 2> (x)": lambda x: x[..., -(x.shape[2] // 2) :],
    "y = Slice(x, four, back, one, minus)": lambda x: x[:, 4::-1],
    "y = Gather <axis = 2> (x, rows)": lambda x: x[..., [[2], [2], [0]]],
    "y = Gather(x, index)": lambda x: x[int(x.view(f"u{x.itemsize}").flat[0]) % 4],
    "y = Tile(x, twice)": lambda x: np.tile(x, (1, 2, 1)),
    "y = Pad(x, pads)": lambda x: np.pad(x, [(0, 0), (1, 0), (0, 2)]),
    'y = Pad <mode = "edge"> (x, pads)': lambda x: np.pad(x, [(0, 0), (1, 0), (0, 2)], "edge"),
    "y = Trilu(x)": np.triu,
    f"{UPDATES} y = ScatterND(x, rows, u)": scattered,
    f'{UPDATES} y = ScatterND <reduction = "max"> (x, rows, u)': accumulated,
}


@pytest.mark.parametrize("type_name", ["float", "float16", "double"])
@pytest.mark.parametrize("nodes", MOVES)
def test_moves_that_repeat_and_change(nodes, type_name):
    lists = {"one": [1], "four": [4], "back": [-99], "minus": [-1], "twice": [1, 2, 1]}
    lists |= {"rows": [[2], [2], [0]], "pads": [0, 1, 0, 0, 0, 2]}
    text = f"({type_name}[A, B, C] x, int64 index) => (y) {{ {nodes} }}"
    model = model_of(text, **{name: np.int64(values) for name, values in lists.items()})
    executor = assay.Executor(model.SerializeToString())
    for seed, shape in enumerate([(4, 5, 6)] * 6 + [(5, 6, 4)] * 6 + [(4, 5, 6), (4, 90, 200)] * 3):
        x = normal(*shape, seed=seed).astype(TYPES[type_name])
        index = np.array(int(x.view(f"u{x.itemsize}").flat[0]) % 4)
        assert_same_bits(executor.run(None, {"x": x, "index": index})[0], MOVES[nodes](x))


def test_a_given_index_replaces_a_learnt_move():
    model = model_of("(float[9] x) => (y) { y = Gather(x, rows) }", rows=np.int64([1, 5]))
    executor, x = assay.Executor(model.SerializeToString()), normal(9)
    for rows in [None] * 5 + [[0, 2]] * 4 + [[3, 8]] + [None] * 5:
        given = {} if rows is None else {"rows": np.int64(rows)}
        assert_same_bits(executor.run(None, {"x": x, **given})[0], x[rows or [1, 5]])


@pytest.mark.parametrize("type_name", TYPES)
@pytest.mark.parametrize("length", [3, 300])
def test_batch_normalization_and_relu_fused_or_not(length, type_name):
    dtype = TYPES[type_name]
    x = normal(2, 3, length).astype(dtype)
    x[0, :, :3] = -np.nan, -np.inf, -0.0
    text = (
        f"({type_name}[2, 3, L] x) => (y) {{ c = BatchNormalization(x, s, b, b, v) y = Relu(c) }}"
    )
    parameters = {"s": [1, -2, 0.3], "b": [0, 0.1, -0.1], "v": [1, 2, 3]}
    model = model_of(text, 22, **{k: np.array(v, dtype) for k, v in parameters.items()})
    for isa in ISAS:
        executor = assay.Executor(model.SerializeToString(), isa=isa)
        c, _ = executor.run(["c", "y"], {"x": x})
        wide = c.astype(np.float64)
        assert_same_bits(
            executor.run(None, {"x": x})[0], np.where(wide <= 0, 0, wide).astype(dtype)
        )
