"""Prints the table of docs/diagnose.md: how often `verify` is right on trained models.

ASSAY_MODELS names a folder with NAME/model.onnx and NAME/inputs.npz for each. Every model runs as
it is, and again with faults planted in the copy that the SDK gets. Results are kept as
support_table.py keeps them.
"""

import os
import shlex
import sys
from pathlib import Path

import numpy as np
import onnx
from support_table import RESULTS, kept, print_table

from support.installed_sdks import NAMES, backend, driver_of
from support.tools import run_onnxruntime

MODES = {
    "onnxruntime": ("float32", "float16", "int8"),
    "openvino": ("float32", "int8"),
    "qnn": ("float16", "int8"),
    "rknn": ("float16", "int8"),
}
# Of the tensor's range. In int8 that is 3 steps.
SIZES = {"float32": 0.001, "float16": 0.01, "int8": 3 / 255}
FAULTS_PER_MODEL = 6
# Adds each array of an npz file to the tensor of its name, and starts the driver on that model.
PLANTER = """
import json, os, pathlib, subprocess, sys, numpy, onnx
faults, *driver, path, inputs, results = sys.argv[1:]
model, faults = onnx.load(path), numpy.load(faults)
for index, node in reversed(list(enumerate(model.graph.node))):
    if (name := node.output[0]) in faults:
        node.output[0] += "_sound"
        model.graph.initializer.append(onnx.numpy_helper.from_array(faults[name], name + "_fault"))
        add = onnx.helper.make_node("Add", [name + "_sound", name + "_fault"], [name], name + "_add")
        model.graph.node.insert(index + 1, add)
onnx.save(model, results + ".onnx")
status = subprocess.call([*driver, results + ".onnx", inputs, results])
# What the driver tells of the added node would give the fault away.
path = pathlib.Path(json.loads(pathlib.Path(os.environ["ASSAY_JOB"]).read_text())["report"])
report = json.loads(path.read_text())
for name in set(faults) & set(recipes := report.get("recipes", {})):
    recipes[name] = recipes.get(name + "_sound", recipes[name])
path.write_text(json.dumps(report))
sys.exit(status)
"""


def faults_for(folder, mode):
    """For a few tensors drawn at random: a gain, an offset of one channel, or of the last column."""
    model = onnx.load(folder / "model.onnx")
    feed = dict(np.load(folder / "inputs.npz"))
    values, live = run_onnxruntime(model, feed, every_tensor=True), set(feed)
    for node in model.graph.node:
        if node.op_type != "Shape" and not live.isdisjoint(node.input):
            live.update(node.output)
    names = [node.output[0] for node in model.graph.node if node.output[0] in live]
    names = [x for x in names if values[x].dtype == np.float32 and 1 < values[x].ndim < 5]
    names = [x for x in names if 0 < np.ptp(values[x]) < 1e4]
    random, faults = np.random.default_rng(list(folder.name.encode())), {}
    for index, name in enumerate(random.permutation(names)[:FAULTS_PER_MODEL]):
        y = values[name]
        size = SIZES[mode] * np.ptp(np.append(y, 0))
        fault = np.zeros_like(y)
        if index % 3 == 0:
            fault = -size * y / np.abs(y).max()
        else:
            where = np.s_[:, random.integers(y.shape[1])] if index % 3 == 1 else np.s_[..., -1]
            # Towards the middle of the range, where no clipping hides it.
            fault[where] = size if y[where].mean() < (y.max() + y.min()) / 2 else -size
        faults[str(name)] = fault.astype(np.float32)
    return faults


def row(name, mode, folders):
    verdicts, found, planted, others = [], 0, 0, 0
    for folder in folders:
        key = f"{name}.{mode}.{folder.name}"
        given = (
            folder / "model.onnx",
            "-i",
            folder / "inputs.npz",
            "--allow-fallback",
            "--budget",
            0,
        )
        honest = kept(f"{key}.honest", "verify", *given, *backend(name, mode))
        verdicts.append(honest.get("verdict", "refused"))
        if verdicts[-1] in ("refused", "crashed"):
            continue
        np.savez(path := RESULTS / f"{key}.faults.npz", **(faults := faults_for(folder, mode)))
        words = sys.executable, "-c", PLANTER, path, *driver_of(name)
        flags = "--backend-command", shlex.join(map(str, words)), "--mode", mode
        faulty = kept(f"{key}.planted", "verify", *given, *flags)
        path.unlink()
        if faulty.get("verdict", "refused") in ("refused", "crashed"):
            continue
        blamed = {f["tensor"] for f in faulty["findings"] if f["verdict"] != "degraded"}
        found, planted = found + len(blamed & set(faults)), planted + len(faults)
        others += len(blamed - set(faults) - {f["tensor"] for f in honest["findings"]})
    ran = [verdict for verdict in verdicts if verdict not in ("refused", "crashed")]
    alarms = sum(verdict not in ("identical", "rounding", "degraded") for verdict in ran)
    return [name, mode, f"{alarms} of {len(ran)}", f"{found} of {planted}", str(others)]


if __name__ == "__main__":
    RESULTS.mkdir(exist_ok=True)
    models = sorted(path.parent for path in Path(os.environ["ASSAY_MODELS"]).glob("*/model.onnx"))
    print_table(
        [
            "SDK",
            "Mode",
            "Honest runs that fail",
            "Faults found at their node",
            "Other nodes blamed",
        ],
        [row(name, mode, models) for name in NAMES for mode in MODES.get(name, ())],
    )
