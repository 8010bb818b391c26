"""What `verify -o` keeps loads in the SDK alone, and gives the results that were judged."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.installed_sdks import NAMES, backend, needs, python_of
from support.tools import model_of, normal, report

MODES = {
    "onnxruntime": "float16 int8",
    "openvino": "float32 int8",
    "qnn": "float16 int8",
    "litert": "int8",
    "nncase": "int8",
    "mnn": "float32",
    "ncnn": "float32",
    "opencv": "float32",
}
CASES = [
    pytest.param(name, mode, marks=[pytest.mark.long] * ((name, mode) == ("openvino", "int8")))
    for name in NAMES
    for mode in MODES.get(name, "").split()
]


def kept(name, mode, status=0):
    model = model_of(
        """(float[1,4,8,8] x) => (float[1,5,8,8] y) {
            first = Conv <kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x, w)
            active = Relu (first)
            y = Conv <kernel_shape = [1, 1]> (active, v)
        }""",
        13,
        w=normal(8, 4, 3, 3) / 6,
        v=normal(5, 8, 1, 1),
    )
    model.ir_version = 8
    onnx.save(model, "model.onnx")
    np.save("set.npy", np.tanh(2 * normal(8, 4, 8, 8)))
    flags = ("--dataset", "set.npy", *backend(name, mode), "--sqnr", 10, "-o", "out")
    report("verify", "model.onnx", *flags, status=status)
    return json.loads(Path("out/verified.json").read_text())


@pytest.mark.parametrize(("name", "mode"), CASES)
def test_the_artifact_gives_the_kept_results(name, mode):
    index = kept(name, mode)
    assert mode != "int8" or name == "nncase" or "encodings.json" in index["files"]
    Path("out").rename("moved")
    subprocess.run(
        [python_of(name), Path(__file__).with_name("load_alone.py"), "moved"], check=True
    )


@pytest.mark.parametrize("name", needs("rknn"))
def test_an_rknn_file_loads(name):
    """Only a board runs a file that was loaded; the simulator runs the build that wrote it."""
    index = kept(name, "int8")
    assert "encodings.json" in index["files"]
    code = "import sys, rknn.api; sys.exit(rknn.api.RKNN().load_rknn(sys.argv[1]))"
    subprocess.run([python_of(name), "-c", code, Path("out", index["artifact"])], check=True)


@pytest.mark.parametrize("name", needs("tensorrt"))
def test_an_engine_is_kept_and_passes_only_if_it_ran(name):
    index = kept(name, "float32", status=(0, 1))
    assert Path("out", index["artifact"]).stat().st_size > 0
    assert index["passed"] == bool(index["samples"]["judging"])
