"""Prints the table of docs/port.md: `assay port` beside each vendor's own tool, on the same samples.

$ASSAY_MODELS holds a folder for each of the MODELS, with model.onnx, and $ASSAY_PHOTOS a folder of
photographs. $ASSAY_LIMIT takes only the first so many. Results are kept as support_table.py does.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
from PIL import Image
from support_table import RESULTS, print_table

from support.installed_sdks import NAMES, backend, driver_of, python_of
from support.tools import PROGRAM, command, report


def imagenet(x):
    return ((x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)


# Each has its preprocessing, its aim and its backends.
MODELS = {
    "deeplabv3": (lambda x: x / 127.5 - 1, "--task segment --agree 0.99", "openvino"),
    "resnet18": (imagenet, "", "openvino qnn rknn"),
    "yolox_nano": (
        lambda x: x[..., ::-1].transpose(2, 0, 1),
        "--task detect --agree 0.95",
        "qnn rknn",
    ),
    "dinov2_small": (imagenet, "--task embed --agree 0.98", "openvino"),
}
# The values of the drivers' options, of which the first is the default.
SETTINGS = {
    "openvino": [
        "preset=performance",
        "preset=mixed",
        "calibration=minmax",
        "preset=mixed calibration=minmax",
    ],
    "qnn": ["calibration=minmax", "calibration=mean", "calibration=percentile"],
    "rknn": ["calibration=normal", "calibration=kl_divergence", "calibration=mmse"],
}
# Prints the share of pixels that agree, and the Convs in int8, of an IR or of NNCF's own search.
SEGMENT = """
import json, os, sys
sys.modules["openvino_telemetry"] = None
os.environ["NNCF_CI"] = "1"
import nncf, numpy as np, openvino
source, shipped, folder = sys.argv[1:]
samples = json.load(open(shipped + "/port.json"))["samples"]
calibrating, judging = ([np.load(f"{folder}/{x}") for x in samples[k]] for k in ("calibrating", "judging"))
core = openvino.Core()
compiled = lambda model: core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
exact = compiled(source)
labelled = lambda inputs: [(x, exact(x)[0].argmax(-1)) for x in inputs]
def agreement(model, pairs):
    shares = [float(np.mean(model(x)[0].argmax(-1) == y)) for x, y in pairs]
    return sum(shares) / len(shares)
if os.environ["WHOSE"] == "nncf":
    data = nncf.Dataset(labelled(calibrating), lambda pair: pair[0])
    model = nncf.quantize_with_accuracy_control(openvino.convert_model(source), data, data, agreement, max_drop=0.01)
else:
    model = core.read_model(shipped + "/sdk/model.xml")
convs = [x for x in model.get_ops() if x.get_type_name() in ("Convolution", "GroupConvolution")]
def is_quantized(node):
    while node.get_type_name() not in ("Constant", "FakeQuantize"):
        node = node.input_value(0).get_node()
    return node.get_type_name() == "FakeQuantize" or node.get_element_type().is_integral()
narrow = sum(is_quantized(x.input_value(1).get_node()) for x in convs)
print(f"\\n{100 * agreement(compiled(model), labelled(judging)):.2f}%, {narrow} of {len(convs)} Convs in int8")
"""


def timed(key, *words, **variables):
    """What the program prints, and the CPU seconds of it and of the processes that it starts."""
    if not (path := RESULTS / f"{key}.json").exists():
        start = os.times()
        done = subprocess.run(
            [*map(str, words)], stdout=subprocess.PIPE, text=True, env=os.environ | variables
        )
        assert done.returncode < 2, key
        path.write_text(json.dumps([done.stdout, sum(os.times()[2:4]) - sum(start[2:4])]))
    return json.loads(path.read_text())


def samples_for(name, model):
    shape = [x.dim_value for x in onnx.load(model).graph.input[0].type.tensor_type.shape.dim]
    photos = sorted(Path(os.environ["ASSAY_PHOTOS"]).glob("*.jpg"))[
        : int(os.environ.get("ASSAY_LIMIT", 100))
    ]
    folder = RESULTS / f"{name}.{len(photos)}.samples"
    folder.mkdir(exist_ok=True)
    for photo in photos:
        image = Image.open(photo).convert("RGB").resize((shape[2],) * 2, Image.BILINEAR)
        np.save(folder / photo.stem, np.float32(MODELS[name][0](np.float32(image)))[None].copy())
    return folder


def figure(result):
    return (
        f"{100 * result['agreement']:.2f}%" if result["agreement"] else f"{result['sqnr']:.1f} dB"
    )


def row(name, sdk):
    model = Path(os.environ["ASSAY_MODELS"], name, "model.onnx")
    samples, aim = samples_for(name, model), MODELS[name][1].split()

    key = f"{name}.{sdk}.port"
    words = PROGRAM, "port", model, "--dataset", samples, *backend(sdk), *aim, "--json"
    text, seconds = timed(key, *words, "-o", RESULTS / key)
    result = json.loads(text)
    # Only a board runs a saved RKNN file.
    if sdk != "rknn":
        script = Path(__file__).with_name("load_alone.py")
        subprocess.run([python_of(sdk), script, RESULTS / key], check=True)
    own = f"{figure(result)}, {100 * result['wide_share']:.0f}% wide"
    if name == "deeplabv3":
        words = python_of(sdk), "-c", SEGMENT, model, RESULTS / key, samples
        own = timed(f"{key}.convs", *words, WHOSE="assay")[0].splitlines()[-1]
        text, their_seconds = timed(f"{name}.nncf", *words, WHOSE="nncf")
        theirs = f"NNCF's search: {text.splitlines()[-1]}, {their_seconds:.0f} s"
    else:
        settings = SETTINGS[sdk][: 1 if aim else None]
        figures = {
            x: alone(name, sdk, x if not aim else "", samples, result["samples"]) for x in settings
        }
        best = max(figures, key=figures.get)
        if aim:
            theirs = f"its default: {100 * figures[best]:.2f}%"
        else:
            theirs = f"its best, {best}: {figures[best]:.1f} dB"
    status = "" if result["passed"] else " (not passed)"
    return [
        name,
        sdk,
        str(len(result["samples"]["judging"])),
        f"{own}, {seconds:.0f} s{status}",
        theirs,
    ]


def alone(name, sdk, setting, samples, division):
    """The SDK with no cure and no plan: the task's agreement, or the SQNR of the worst sample."""
    model = Path(os.environ["ASSAY_MODELS"], name, "model.onnx")
    folder = RESULTS / (key := f"{name}.{sdk}.alone.{setting}")
    graph = onnx.load(model).graph
    for kind in (*division, "results"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for kind, labels in division.items():
        for i, label in enumerate(labels):
            np.savez(
                folder / kind / f"sample_{i}", **{graph.input[0].name: np.load(samples / label)}
            )
    pairs = [[str(x), str(folder / "results" / x.name)] for x in (folder / "judging").iterdir()]
    job = {
        "options": dict(option.split("=") for option in setting.split()),
        "calibration": [
            str(folder / f"calibrating/sample_{i}.npz") for i in range(len(division["calibrating"]))
        ],
        "samples": pairs,
        "outputs": {output.name: [] for output in graph.output},
    }
    (folder / "job.json").write_text(json.dumps(job))
    timed(
        key,
        *driver_of(sdk),
        model,
        *pairs[0],
        ASSAY_MODE="int8",
        ASSAY_JOB=str(folder / "job.json"),
    )
    for file in (folder / "results").iterdir():
        if file.suffix != ".npz":
            file.unlink()
    command("run", model, "--dataset", folder / "judging", "-o", folder / "goldens")
    if aim := MODELS[name][1].split():
        return report("compare", folder / "goldens", folder / "results", *aim, status=(0, 1))[
            "task"
        ]["agreement"]
    output = graph.output[0].name
    goldens = [np.load(folder / f"goldens/sample_{i}/{output}.npy") for i in range(len(pairs))]
    errors = [
        x - np.load(folder / f"results/sample_{i}.npz")[output] for i, x in enumerate(goldens)
    ]
    return min(
        10 * np.log10(np.sum(x**2) / np.sum(e**2)) for x, e in zip(goldens, errors, strict=True)
    )


def main():
    RESULTS.mkdir(exist_ok=True)
    names = [name for name in MODELS if Path(os.environ["ASSAY_MODELS"], name).exists()]
    rows = [row(name, sdk) for name in names for sdk in MODELS[name][2].split() if sdk in NAMES]
    print_table(["Model", "SDK", "Held-out samples", "assay port", "The vendor's tool"], rows)


if __name__ == "__main__":
    main()
