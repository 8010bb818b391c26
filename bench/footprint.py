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

# Prints the seconds from loading to the end of the first run, and then those of the best later one.
ONNX_RUNTIME = """
import sys, time, timeit, numpy, onnxruntime
onnxruntime.disable_telemetry_events()
start = time.perf_counter()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 2, 4
session, feed = onnxruntime.InferenceSession(sys.argv[1], options), dict(numpy.load(sys.argv[2]))
session.run(None, feed)
print(time.perf_counter() - start)
print(min(timeit.repeat(lambda: session.run(None, feed), number=1, repeat=5)))
"""
SAMPLES = 32


def measure(*command: object) -> tuple[float, float, list[str]]:
    """The best seconds and peak megabytes of three runs, and what each printed."""
    seconds, megabytes, printed = [], [], []
    for _ in range(3):
        start = time.perf_counter()
        # GNU time, because a child of this process would inherit its peak.
        words = ["/usr/bin/time", "-f", "%M", *map(str, command)]
        result = subprocess.run(words, capture_output=True, text=True, check=False)
        if result.returncode > 1:  # 1 is a verdict, and no error.
            sys.exit(result.stderr)
        seconds.append(time.perf_counter() - start)
        megabytes.append(int(result.stderr.split()[-1]) / 1024)
        printed.append(result.stdout)
    return min(seconds), min(megabytes), printed


def commands(model: Path) -> None:
    """Times a run and a data set beside ONNX Runtime, and other commands beside that run."""
    inputs = model.with_suffix(".inputs.npz")
    _, their_peak, printed = measure(sys.executable, "-c", ONNX_RUNTIME, model, inputs)
    cold, warm = np.min([[float(word) for word in text.split()] for text in printed], axis=0)
    given = [model, "-i", inputs, "--threads", 2]
    run, peak, _ = measure(PROGRAM, "run", *given)
    print(
        f"{model.stem}: a cold run takes {run:.2f} s, {run / cold:.2f} of ONNX Runtime's;"
        f" the peak is {peak:.0f} MB, {peak / their_peak:.2f} of its with Python"
    )

    Path("samples").mkdir()
    for i in range(SAMPLES):
        Path(f"samples/{i}.npz").symlink_to(inputs)
    # A second run into the same folder would compute nothing.
    script = 'rm -rf set; exec "$0" run "$1" --dataset samples --threads 2 -o set'
    seconds, peak, _ = measure("sh", "-c", script, PROGRAM, model)
    each = (seconds - run) / (SAMPLES - 1)
    print(
        f"  a sample of a data set takes {each / warm:.2f} of ONNX Runtime's warm run;"
        f" the peak is {peak / their_peak:.2f} of its"
    )

    others: dict[str, list[object]] = {
        "run --all": ["run", *given, "--all", "-o", "all"],
        "compare": ["compare", "all", "all"],
        "diagnose": ["diagnose", *given, "--vendor", "all"],
        "inspect": ["inspect", model],
        "extract": ["extract", *given, "-o", "part"],
        "rewrite": ["rewrite", *given, "--target", "tensorrt", "-o", "rewritten.onnx"],
        "verify": ["verify", *given, "--backend", "onnxruntime"],
        "plan": ["plan", *given, "--mode", "int8"],
    }
    ratios = [f"{name} {measure(PROGRAM, *words)[0] / run:.1f}" for name, words in others.items()]
    print("  in cold runs:", ", ".join(ratios))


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
        "models",
        nargs="*",
        type=Path,
        help="time the commands on these, each on its NAME.inputs.npz",
    )
    models = [model.absolute() for model in parser.parse_args().models]
    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            commands(model)
    if models:
        return
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        tenfold("elements", chain(6, 5_000), chain(6, 50_000))
        tenfold("nodes", chain(3_000, 8), chain(30_000, 8))
        comparison()


if __name__ == "__main__":
    main()
