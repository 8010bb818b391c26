"""Programs that follow the manual of release 0.2.0 still work, and the files that it wrote still open.

The folder 0.2.0 is what record.py wrote with that release.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay
from release.record import FORMATS, SAMPLES, interface
from support.tools import PROGRAM, ROOT, command, report, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def _recorded_files(_in_own_folder):
    shutil.copytree(Path(__file__).parent / "0.2.0", ".", dirs_exist_ok=True)


def expected(x):
    places = x * np.float32([640, 480])
    return {"x": x, "places": places, "scores": -x, "y": np.concatenate([places, -x], axis=1)}


def test_flags_keys_and_parameters_are_still_there(monkeypatch):
    monkeypatch.setenv("ASSAY_PYTHON", sys.executable)
    released, today = json.loads(Path("interface.json").read_text()), interface(PROGRAM)
    for part, table in released.items():
        for name, words in table.items():
            assert not set(words.split()) - set(today[part][name].split()), (part, name)
    for name, words in released["calls"].items():
        assert today["calls"][name].startswith(words.partition("*")[0]), name


@pytest.mark.parametrize("kind", FORMATS)
def test_goldens(kind):
    golden = f"golden_{kind}"
    tensors = assay.read_tensors(golden)
    for name, value in expected(SAMPLES[:1]).items():
        np.testing.assert_array_equal(tensors[name], value, strict=True)
    command("run", "model.onnxtxt", "-i", golden, "--all", "-o", "new")
    assert len(report("compare", golden, "new", "--exact")["tensors"]) == len(tensors)
    assert assay.diagnose("model.onnxtxt", golden, golden).verdict == "identical"


def test_a_data_set():
    command("run", "model.onnxtxt", "--dataset", "dataset", "-o", "new")
    assert assay.compare_files("dataset", "new", exact=True).dataset.samples == len(SAMPLES)
    assert assay.run("model.onnxtxt", dataset="samples.npy", output="dataset").samples == len(
        SAMPLES
    )


def test_a_plan():
    int8 = {"backend": "onnxruntime", "mode": "int8"}
    assert assay.verify("model.onnxtxt", "golden_npy", **int8).verdict == "degraded"
    planned = assay.verify("model.onnxtxt", "golden_npy", **int8, plan="plan.json")
    assert planned.plan.confirmed and planned.usable


def test_pickles():
    objects = pickle.loads(Path("objects.pickle").read_bytes())
    x = np.float32([[1 / 3, 0.7]])
    (y,) = objects["executor"].run(None, {"x": x})
    np.testing.assert_array_equal(y, expected(np.float16(x))["y"].astype(np.float16))
    assert objects["input"] == assay.TensorInfo("x", np.dtype("float32"), (1, 2))
    np.testing.assert_array_equal(objects["event"].outputs["y"], expected(SAMPLES[:1])["y"])
    old = objects["report"]
    assert old and old["tensors"][-1]["identical"] and str(old) == old.text
    assert pickle.loads(pickle.dumps(old)) == old


def test_the_python_of_its_manual():
    array = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)
    save(
        "(float[1,3,8,8] images) => (float[1,3,8,8] output) { conv1 = Neg (images)  output = Abs (conv1) }"
    )
    executor = assay.Executor("model.onnx", threads=2)
    (golden,) = executor.run(["conv1"], {"images": array})
    np.testing.assert_array_equal(golden, -array)
    assert assay.resize(array, sizes=[1, 3, 13, 13], mode="linear").shape == (1, 3, 13, 13)
    for model in (executor, onnx.load("model.onnx")):
        diagnosis = assay.diagnose(model, {"images": array}, {"output": array})
        assert isinstance(diagnosis, assay.Report) and str(diagnosis).startswith("identical")
    assert assay.run("model.onnx", {"images": array}, output="golden", format="qnn")["next"]
    assert assay.verify("model.onnx", backend="onnxruntime", mode="int8")


CPP = """
#include <assay/assay.h>

int main() {
  float pixels[3 * 8 * 8];
  for (int i = 0; i < 3 * 8 * 8; ++i) pixels[i] = i;

  const assay::Tensor x = assay::Tensor::Borrow({1, 3, 8, 8}, pixels);
  const assay::Tensor golden = assay::Resize(x, {.sizes = {1, 3, 13, 13}, .mode = "linear"});

  const assay::Executor executor("model.onnx");
  const assay::TensorMap results = executor.Run({{"images", x}}, {.outputs = {"conv1", "output"}});

  const assay::Report report = Execute(assay::commands::Run{
      .model = {"model.onnx"}, .inputs = {.random = 1}, .output = "golden", .format = "trtexec"});

  const assay::Report diagnosis = assay::Diagnose(executor, {{"images", x}}, results);
  const assay::Report comparison = assay::CompareFiles("golden_npy", "golden_pb");
  return report.passed && diagnosis.passed && comparison.passed && !report.json.empty() ? 0 : 1;
}
"""


@pytest.mark.unsanitized
def test_the_cpp_of_its_manual():
    save(
        "(float[1,3,8,8] images) => (float[1,3,8,8] output) { conv1 = Neg (images)  output = Abs (conv1) }"
    )
    Path("old.cc").write_text(CPP)
    libraries = PROGRAM.parents[1] / "lib"
    flags = ["-std=c++20", f"-I{ROOT}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    subprocess.run(
        [os.environ.get("CXX", "c++"), "old.cc", *flags, "-lassay", "-o", "old"], check=True
    )
    subprocess.run(["./old"], check=True)
    assert "output" in assay.read_tensors("golden")
