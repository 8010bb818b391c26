"""Operators that users register."""

import json
import subprocess
import sys

import gmpy2
import numpy as np
import onnx
import pytest
from onnx import helper

import assay
from assay import custom
from assay.testing import assert_same_bits

X = np.random.default_rng(0).normal(size=(4, 50)).astype(np.float32)


def model_with(op_type, inputs=("x",), outputs=("y",), **attributes):
    node = helper.make_node(op_type, inputs, outputs, "mine", domain="acme", **attributes)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, X.shape)
    graph = helper.make_graph([node], "g", [x], [onnx.ValueInfoProto(name=n) for n in outputs])
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("acme", 1)]
    return helper.make_model(graph, opset_imports=opsets)


def run(model):
    return assay.Executor(model).run(None, {"x": X})


def test_a_formula_is_rounded_once():
    @custom.formula("acme.Snake")
    def snake(x, *, alpha=0.1):
        return x + custom.apply("sin", alpha * x) ** 2 / alpha

    for attributes in {}, {"alpha": 3.7}:
        with gmpy2.context(precision=200):
            alpha = gmpy2.mpfr(float(np.float32(attributes.get("alpha", 0.1))))
            exact = [x + gmpy2.sin(alpha * x) ** 2 / alpha for x in X.ravel().tolist()]
        expected = np.float32([float(gmpy2.mpfr(value, 24)) for value in exact]).reshape(X.shape)
        assert_same_bits(run(model_with("Snake", **attributes))[0], expected)


def test_a_composition_has_steps_optional_inputs_and_several_outputs():
    @custom.composed("acme.Split")
    def split(x, unused=None, bias=None):
        assert unused is None
        centred = (x - custom.reduce("mean", x, [-1])).round(x.dtype)
        return custom.run("Relu", x if bias is None else custom.run("Add", x, bias)), centred

    y, centred = run(model_with("Split", ["x", "", "x"], ["y", "z"]))
    assert_same_bits(y, np.maximum(X + X, 0))
    np.testing.assert_allclose(centred, X - X.mean(1, keepdims=True), atol=1e-6)


def test_a_step_whose_shape_needs_elements_loads_and_runs():
    custom.composed("acme.Where")(lambda x: custom.run("NonZero", x))
    assert_same_bits(run(model_with("Where"))[0], np.int64(np.nonzero(X)))


def test_a_callback_is_marked_and_never_resumed(tmp_path):
    onnx.save(model_with("Scale", by=2), tmp_path / "m.onnx")
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data/a.npy", X)
    for extra in 0, 1:

        @custom.callback("acme.Scale")
        def scale(x, *, by: int, extra=extra):
            return x * by + extra

        with pytest.warns(UserWarning, match="a callback computes it"):
            assay.run(tmp_path / "m.onnx", dataset=tmp_path / "data", output=tmp_path / "g")
        (manifest,) = (tmp_path / "g").rglob("manifest.json")
        assert json.loads(manifest.read_text())["inexact_nodes"] == ["mine"]
        assert_same_bits(assay.read_tensors(manifest.parent)["y"], X * 2 + extra)


def overwrite(x):
    x[0] = 0


def needs(x, *, size: int):
    return x


@pytest.mark.parametrize(
    ("register", "function", "message"),
    [
        (custom.callback, overwrite, "'mine'.*read-only"),
        (custom.callback, lambda x: None, "it has no output 0"),
        (custom.composed, lambda x: x + 1, "round it first"),
        (custom.composed, lambda x: custom.run("acme.Bad", x), "nested more than"),
        (custom.formula, lambda x: custom.apply("gamma", x), "no function 'gamma'"),
        (custom.formula, lambda x: x if x else -x, "no truth"),
        (custom.formula, lambda x, y: x, "input 1 is required"),
        (custom.formula, needs, "the attribute size is missing"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*a callback computes it")
def test_a_fault_in_a_definition_is_the_nodes_error(register, function, message):
    register("acme.Bad")(function)
    with pytest.raises(assay.Error, match=message):
        run(model_with("Bad"))


def test_what_cannot_be_registered_or_run():
    with pytest.raises(assay.Error, match="one of assay's own"):
        custom.formula("Relu")(lambda x: x)
    with pytest.raises(assay.Error, match="only inside"):
        custom.run("Relu", X)
    with pytest.raises(assay.Error, match=r"assay\.custom"):
        run(model_with("Unknown"))


@pytest.mark.unsanitized
def test_the_command_takes_a_file_of_operators(tmp_path):
    onnx.save(model_with("Twice"), tmp_path / "m.onnx")
    np.save(tmp_path / "x.npy", X)
    source = "import assay\nassay.custom.formula('acme.Twice')(lambda x: 2 * x)\n"
    (tmp_path / "mine.py").write_text(source)
    arguments = ["run", tmp_path / "m.onnx", "-i", tmp_path / "x.npy", "-o", tmp_path / "g"]
    command = [sys.executable, "-m", "assay", "--operators"]
    subprocess.run([*command, tmp_path / "mine.py", *arguments], check=True)
    assert_same_bits(assay.read_tensors(tmp_path / "g")["y"], X * 2)
    assert subprocess.run([*command, tmp_path / "none.py", *arguments], check=False).returncode == 2
