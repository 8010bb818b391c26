"""Measures memory, cold starts and scaling, as ratios in one run. See scripts/footprint."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

PROGRAM = Path(__file__).parents[1] / "build/release/bin/assay"

# Prints the seconds from loading to the end of the first run.
COLD_ONNX_RUNTIME = """
import sys, time, numpy, onnxruntime
start = time.perf_counter()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 2, 4
onnxruntime.InferenceSession(sys.argv[1], options).run(None, dict(numpy.load(sys.argv[2])))
print(time.perf_counter() - start)
"""


def measure(*command: object) -> tuple[float, float, list[str]]:
    """The best seconds and peak megabytes of three runs, and what each printed."""
    seconds, megabytes, printed = [], [], []
    for _ in range(3):
        start = time.perf_counter()
        # GNU time, because a child of this process would inherit its peak.
        words = ["/usr/bin/time", "-f", "%M", *map(str, command)]
        result = subprocess.run(words, capture_output=True, text=True, check=True)
        seconds.append(time.perf_counter() - start)
        megabytes.append(int(result.stderr.split()[-1]) / 1024)
        printed.append(result.stdout)
    return min(seconds), min(megabytes), printed


def cold_start(model: Path) -> None:
    inputs = model.with_suffix(".inputs.npz")
    seconds, peak, _ = measure(PROGRAM, "run", model, "-i", inputs, "--threads", 2)
    _, their_peak, printed = measure(sys.executable, "-c", COLD_ONNX_RUNTIME, model, inputs)
    theirs = min(map(float, printed))
    print(
        f"{model.stem}: a cold run takes {seconds:.2f} s, {seconds / theirs:.2f} of ONNX Runtime's;"
        f" the peak is {peak:.0f} MB, {peak / their_peak:.2f} of its with Python"
    )


def chain(nodes: int, rows: int) -> onnx.ModelProto:
    """Conv, Resize and Tanh in turn."""
    steps: list[tuple[str, list[str], dict[str, Any]]] = [
        ("Conv", ["w"], {"pads": [1, 1, 1, 1]}),
        (
            "Resize",
            ["roi", "", "sizes"],
            {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"},
        ),
        ("Tanh", [], {}),
    ]
    shape = [1, 4, rows, 64]
    constants = {
        "w": np.random.default_rng(0).standard_normal((4, 4, 3, 3), np.float32) / 3,
        "roi": np.array([0, 0, 0.125, 0.125, 1, 1, 1, 1], np.float32),
        "sizes": np.array(shape),
    }
    graph = helper.make_graph(
        [],
        "chain",
        [helper.make_tensor_value_info("t0", 1, shape)],
        [helper.make_tensor_value_info(f"t{nodes}", 1, shape)],
        [
            onnx.numpy_helper.from_array(np.asarray(value), name)
            for name, value in constants.items()
        ],
    )
    for i in range(nodes):
        op_type, others, attributes = steps[i % len(steps)]
        graph.node.append(
            helper.make_node(op_type, [f"t{i}", *others], [f"t{i + 1}"], **attributes)
        )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)])


def tenfold(what: str, small: onnx.ModelProto, large: onnx.ModelProto) -> None:
    results = []
    for model in (small, large):
        onnx.save(model, "chain.onnx")
        results.append(measure(PROGRAM, "run", "chain.onnx", "--random", 1))
    (seconds, peak, _), (more_seconds, more_peak, _) = results
    print(
        f"Ten times the {what}: {more_seconds / seconds:.1f} times the time,"
        f" {more_peak / peak:.1f} times the memory"
    )


def comparison() -> None:
    block = np.random.default_rng(0).standard_normal(2**24, np.float32)
    for name, values in (("golden.npy", block), ("vendor.npy", np.nextafter(block, 9))):
        np.lib.format.open_memmap(name, "w+", np.float32, (32, block.size))[:] = values
    os.sync()
    evict = "for f in *.npy; do dd if=$f iflag=nocache count=0 status=none; done;"
    for where, first in (("the disk", evict), ("the page cache", "")):
        reading, _, _ = measure("sh", "-c", f"{first} cat *.npy >/dev/null")
        seconds, peak, _ = measure("sh", "-c", f'{first} "$0" compare *.npy', PROGRAM)
        print(
            f"Two files of 2 GiB from {where} compare in {seconds:.1f} s and {peak:.0f} MB,"
            f" at {reading / seconds:.2f} of cat's speed"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", type=Path, help="start these, each on its NAME.inputs.npz"
    )
    models = [model.absolute() for model in parser.parse_args().models]
    for model in models:
        cold_start(model)
    if models:
        return
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        tenfold("elements", chain(6, 5_000), chain(6, 50_000))
        tenfold("nodes", chain(3_000, 8), chain(30_000, 8))
        comparison()


if __name__ == "__main__":
    main()
