"""Runs assay's probes through a runtime, and judges the results.

python run_probes.py {onnxruntime,openvino,opencv} DIR
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np


def in_onnxruntime(model: str, feed: dict[str, Any]) -> Any:
    import onnxruntime

    return onnxruntime.InferenceSession(model).run(None, feed)[0]


def in_openvino(model: str, feed: dict[str, Any]) -> Any:
    import openvino

    return openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feed)[0]


def in_opencv(model: str, feed: dict[str, Any]) -> Any:
    import cv2

    net = cv2.dnn.readNetFromONNX(model)
    for name, array in feed.items():
        net.setInput(array, name)
    return net.forward()


RUNTIMES = {"onnxruntime": in_onnxruntime, "openvino": in_openvino, "opencv": in_opencv}


def main(runtime: str, folder: str) -> int:
    subprocess.run(["assay", "probe", "make", folder], check=True, stdout=subprocess.DEVNULL)
    run = RUNTIMES[runtime]
    for model in sorted(Path(folder).glob("*/model.onnx")):
        probe = model.parent
        feed = {
            name: np.load(path)
            for name in ("x", "grid")
            if (path := probe / f"{name}.npy").exists()
        }
        (probe / "vendor.npy").unlink(missing_ok=True)
        try:
            np.save(probe / "vendor.npy", run(str(model), feed))
        except ImportError:
            raise
        except Exception as error:
            (probe / "refused.txt").write_text(" ".join(str(error).split()))
    return subprocess.run(["assay", "probe", "judge", folder], check=False).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
