"""Each real SDK follows a plan, through `assay verify` and through the settings that it exports."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.installed_sdks import backend, needs, python_of
from support.plans import needing_a_plan, sqnr_of
from support.tools import command, model_of, normal, report

# As a user of each tool would write it. Each reads settings.json, and writes y.npy.
SCRIPTS = {
    "openvino": """
import sys; sys.modules["openvino_telemetry"] = None
import nncf, openvino
model = nncf.quantize(openvino.Core().read_model(path), nncf.Dataset([x]),
                      ignored_scope=nncf.IgnoredScope(**tools["nncf"]["ignored_scope"]))
y = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
""",
    "rknn": """
import pathlib
from rknn.api import RKNN
pathlib.Path("set.txt").write_text("x.npy")
rknn = RKNN()
rknn.config(target_platform="rk3588")
rknn.load_onnx(path)
rknn.hybrid_quantization_step1(dataset="set.txt")
stem = path.removesuffix(".onnx")
file = pathlib.Path(stem + ".quantization.cfg")
layers = json.dumps(tools["rknn"]["custom_quantize_layers"])
file.write_text(file.read_text().replace("layers: {}", "layers: " + layers))
rknn = RKNN()
rknn.hybrid_quantization_step2(stem + ".model", stem + ".data", str(file))
rknn.init_runtime()
y = rknn.inference([x], data_format=["nchw"])[0]
""",
}
START = """
import json, os, numpy
os.environ["NNCF_CI"] = "1"
plan = json.load(open("plan.json"))
path, tools, x = plan.get("model", "model.onnx"), plan["tools"], numpy.load("x.npy")
"""


def planned(named):
    given = needing_a_plan(named)
    command("plan", *given, "--mode", "int8", "--sqnr", 25, "-o", "plan.json")
    return given


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("name", needs("qnn", "rknn", long=["openvino"]))
def test_verify_confirms_the_plan(name, named):
    result = report("verify", *planned(named), *backend(name, "int8"), "--plan", "plan.json")
    assert result["plan"]["confirmed"] and result["outputs"][0]["sqnr"] > 22


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("name", needs("rknn", long=["openvino"]))
def test_the_tool_takes_the_exported_plan(name, named):
    planned(named)
    script = START + SCRIPTS[name] + "numpy.save('y.npy', y)"
    subprocess.run([python_of(name), "-c", script], check=True, capture_output=True)
    assert sqnr_of(np.load("y.npy")) > 22


@pytest.mark.parametrize("name", needs("rknn"))
def test_small_scales_survive_a_plan(name):
    given = needing_a_plan()
    np.save("x.npy", np.load("x.npy") * 1.2345678e-3)
    Path("plan.json").write_text(json.dumps({"keep": ["INNER", "BIG", "SMALL", "Y"]}))
    result = report("verify", *given, *backend(name, "int8"), "--plan", "plan.json", status=(0, 1))
    assert result["plan"]["confirmed"]


@pytest.mark.parametrize("name", needs("qnn", "rknn", long=["openvino"]))
def test_port_plans_until_the_sdk_meets_the_aim(name):
    given = needing_a_plan()
    Path("set").mkdir()
    for i in range(6):
        np.save(f"set/{i}.npy", normal(1, 8, 8, 8, seed=i + 1))
    # Well inside the calibrated ranges, so that no clipping by chance decides the test.
    np.save("x.npy", 0.7 * np.load("x.npy"))
    # More than the cures reach by themselves.
    result = report("port", *given, "--calibrate", "set", *backend(name), "--sqnr", 33, "-o", "out")
    assert result["plan"]["keep"]
    assert bool(result["plan"]["int16"]) == (name == "qnn")
    assert sqnr_of(np.load("out/results/sample_0.npz")["y"]) > 33
    assert result["checked"]["alone"] > 0 and result["wide_share"] > 0
    # Only a board runs a saved RKNN file.
    if name != "rknn":
        script = Path(__file__).with_name("load_alone.py")
        subprocess.run([python_of(name), script, "out"], check=True)


# An interpreter in which each job with 16-bit nodes crashes, as the driver enters its folder.
CRASHING_ON_INT16 = """
import json, os, runpy, sys
def watch(event, arguments):
    if event == "os.chdir" and json.load(open(os.environ["ASSAY_JOB"]))["int16"]:
        os.abort()
sys.addaudithook(watch)
sys.argv = [word for word in sys.argv[1:] if len(word) > 2]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize("name", needs("qnn"))
def test_a_plan_goes_to_float_if_the_sdk_fails_on_int16(name):
    Path("python").write_text(f"#!{python_of(name)}{CRASHING_ON_INT16}")
    Path("python").chmod(0o755)
    sdk = "--backend", name, "--python", Path("python").absolute()
    graph = "(float[16,32] x) => (float[16,32] y) { a = Mul (x, k)  y = Tanh (a) }"
    model = model_of(graph, 13, k=np.float32([300] + [1] * 31))
    model.ir_version = 8
    onnx.save(model, "model.onnx")
    given = "model.onnx", "--random", 1, "--mode", "int8"
    assert report("plan", *given, *backend(name))["int16"]
    result = report("plan", *given, *sdk)
    assert result["passed"] and result["keep"] and not result["int16"]


@pytest.mark.parametrize("name", needs("qnn"))
def test_a_long_depthwise_conv_of_one_tap_is_kept_wide_without_a_crash(name):
    graph = "(float[1,288,4,4] x) => (float[1,288,4,4] y) { y = Conv <group = 288> (x, w, b) }"
    model = model_of(graph, 13, w=normal(288, 1, 1, 1), b=normal(288))
    model.ir_version = 8
    onnx.save(model, "model.onnx")
    Path("plan.json").write_text(json.dumps({"keep": ["y"], "int16": ["y"]}))
    flags = "--random", 1, *backend(name, "int8"), "--plan", "plan.json"
    result = report("verify", "model.onnx", *flags)
    assert result["plan"]["confirmed"] and result["outputs"][0]["sqnr"] > 55


@pytest.mark.parametrize("name", needs("rknn"))
@pytest.mark.parametrize("calibration", ["normal", "mmse"])
@pytest.mark.parametrize("is_alone", [False, True])
def test_clipping_inside_a_tiled_conv_is_no_fault(name, calibration, is_alone):
    """The toolkit sums each half of the channels by itself, within a range that others exceed."""
    tiled = "Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x, w)"
    nodes = f"y = {tiled}" if is_alone else f"c = {tiled}  y = Conv <kernel_shape = [1, 1]> (c, v)"
    graph = f"(float[1,512,4,4] x) => (float[1,512,4,4] y) {{ {nodes} }}"
    w = normal(512, 512, 3, 3) / 64
    w[256:] /= 4
    model = model_of(graph, 13, w=w, v=normal(512, 512, 1, 1) / 16)
    model.ir_version = 8
    onnx.save(model, "model.onnx")
    for folder, size in (("calibrating", 1), ("judging", 1.1)):
        Path(folder).mkdir()
        x = np.clip(size * normal(1, 512, 4, 4, seed=len(folder)), -2, 2)
        np.save(f"{folder}/x.npy", np.float32(x))
    flags = "--dataset", "judging", "--calibrate", "calibrating", *backend(name, "int8")
    flags += "--backend-option", f"calibration={calibration}"
    result = report("verify", "model.onnx", *flags, status=(0, 1))
    assert result["verdict"] in ("rounding", "degraded")


@pytest.mark.parametrize("name", needs("rknn"))
def test_a_wide_reader_of_a_tensor_that_a_narrow_one_gets_rounded_is_no_fault(name):
    """All but one channel are small, so their roundings are large beside the wide Conv's result."""
    graph = """(float[1,8,16,16] x) => (float[1,8,16,16] y, float[1,8,16,16] z) {
        t = Conv <kernel_shape = [1, 1]> (x, w)
        y = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1], group = 8> (t, v)
        z = Conv <kernel_shape = [1, 1]> (t, u)
    }"""
    sizes = np.float32([100] + [1] * 7)[:, None, None, None]
    weights = {"w": normal(8, 8, 1, 1) * sizes, "v": normal(8, 1, 3, 3) / sizes}
    model = model_of(graph, 13, **weights, u=normal(8, 8, 1, 1, seed=1))
    model.ir_version = 8
    onnx.save(model, "model.onnx")
    np.save("x.npy", normal(1, 8, 16, 16))
    Path("plan.json").write_text(json.dumps({"keep": ["t", "y"]}))
    flags = "-i", "x.npy", *backend(name, "int8"), "--plan", "plan.json"
    assert report("verify", "model.onnx", *flags)["verdict"] == "rounding"


@pytest.mark.parametrize("name", needs("rknn"))
def test_a_conv_that_the_toolkit_parts_at_a_concat_is_kept_wide_as_a_whole(name):
    graph = """(float[1,3,16,16] x) => (float[1,8,16,16] y) {
        a = Relu (x)  b = Neg (x)  c = Concat <axis = 1> (a, b, x, a)
        y = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (c, w)
    }"""
    model = model_of(graph, 13, w=normal(8, 12, 3, 3))
    model.ir_version = 8
    onnx.save(model, "model.onnx")
    # Whole numbers from 0 to 255 lose nothing in 8 bits.
    np.save("x.npy", np.float32(np.arange(768) * 37 % 256).reshape(1, 3, 16, 16))
    Path("plan.json").write_text(json.dumps({"keep": ["y"]}))
    flags = "-i", "x.npy", *backend(name, "int8"), "--plan", "plan.json"
    assert report("verify", "model.onnx", *flags)["outputs"][0]["sqnr"] > 48


@pytest.mark.parametrize("name", needs(long=["openvino"]))
def test_nncf_corrects_the_bias_of_a_conv(name):
    # Each row of weights cancels the input's offset, but its rounding does not.
    weights = normal(16, 64, 1, 1)
    graph = "(float[1,64,12,12] x) => (float[1,16,12,12] y) { y = Conv (x, w, b) }"
    model = model_of(graph, 13, w=weights - weights.mean(1, keepdims=True), b=normal(16) / 100)
    onnx.save(model, "model.onnx")
    np.save("x.npy", np.float32(np.rint(np.clip(235 + 7 * normal(1, 64, 12, 12), 0, 255))))
    flags = "-i", "x.npy", *backend(name, "int8"), "--backend-option"
    sqnrs = [
        report("verify", "model.onnx", *flags, f"bias_correction={x}", status=(0, 1))["outputs"][0][
            "sqnr"
        ]
        for x in ("default", "all")
    ]
    assert sqnrs[1] > sqnrs[0] + 6
