"""Each real SDK follows a plan, through `assay verify` and through the settings that it exports."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.installed_sdks import backend, needs, python_of
from support.plans import needing_a_plan, sqnr_of
from support.tools import command, normal, report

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
    result = report("port", *given, "--calibrate", "set", *backend(name), "--sqnr", 23, "-o", "out")
    assert result["plan"]["keep"]
    assert bool(result["plan"]["int16"]) == (name == "qnn")
    assert sqnr_of(np.load("out/results/sample_0.npz")["y"]) > 23
