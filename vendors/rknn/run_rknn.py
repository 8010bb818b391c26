"""Rockchip's RKNN toolkit, in its simulator. The option `platform` names the chip."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from protocol import Arrays, Job, Model, Unusable, captured, last_lines, main, version_of

# A row of the compiler's table of layers: number, type, element type, target, and last the name.
LAYER = re.compile(r"\] \d+ +(\w+) +(\w+) +([CGN]PU) .* \w+:(.*\S) *$", re.M)
# These compute nothing. The compiler adds a Reshape on the CPU for each output that is not 4-D.
IDLE = ("InputOperator", "OutputOperator", "Reshape")
SETTINGS = Path("static.quantization.cfg")


def call(function: Callable[..., int], *arguments: Any, **keywords: Any) -> str:
    """Returns what it printed."""
    with captured() as log:
        try:
            status = function(*arguments, **keywords)
        except Exception as error:
            raise RuntimeError(last_lines(str(error))) from error
        if status != 0:
            errors = [line for line in log().splitlines() if line.startswith("E ")]
            raise RuntimeError(last_lines("\n".join(errors) or log()))
        return log()


def configuration(job: Job) -> dict[str, str]:
    config = {"target_platform": job.option("platform", "rk3588")}
    if job.must_quantize:
        is_per_channel = job.option("weights", "channel", "channel|tensor") == "channel"
        config["quantized_method"] = "channel" if is_per_channel else "layer"
        config["quantized_algorithm"] = job.option(
            "calibration", "normal", "normal|mmse|kl_divergence"
        )
    return config


def loaded(job: Job, config: dict[str, str]) -> Any:
    from rknn.api import RKNN

    rknn = RKNN(verbose=True)
    try:
        call(rknn.config, **config)
    except RuntimeError as error:
        raise Unusable(str(error)) from error
    call(rknn.load_onnx, job.static_model())
    return rknn


def write_dataset(job: Job) -> str:
    import numpy as np

    lines = []
    for sample, feed in enumerate(job.calibration()):
        files = [f"calibration_{sample}_{index}.npy" for index in range(len(job.feed))]
        for file, name in zip(files, job.feed, strict=True):
            np.save(file, feed[name])
        lines.append(" ".join(files))
    Path("dataset.txt").write_text("\n".join(lines))
    return "dataset.txt"


def read_encodings(job: Job, rknn: Any) -> dict[str, Any]:
    import numpy as np
    from ruamel.yaml import YAML

    call(rknn.hybrid_quantization_step1, dataset=write_dataset(job))
    settings: dict[str, Any] = YAML().load(SETTINGS)
    for name, tensor in settings["quantize_parameters"].items():
        if tensor["scale"]:
            scales, zeros = (np.array(tensor[key], float) for key in ("scale", "zero_point"))
            job.note_levels(str(name), scales, (-128 - zeros) * scales, (127 - zeros) * scales)
    return settings


def is_derived(name: str, source: str) -> bool:
    """The toolkit names what it makes by adding to the name of a node or a tensor."""
    return name.startswith(source) and not name[len(source) :][:1].isalnum()


def build_hybrid(job: Job, config: dict[str, str], rknn: Any) -> str:
    """The NPU has no float32, so the kept nodes get float16. `rknn` must hold no model yet."""
    import onnx

    parameters = read_encodings(job, loaded(job, config))["quantize_parameters"]
    nodes = onnx.load(job.static_model()).graph.node
    tensors = {name for node in nodes for name in node.output}
    labels = sorted({*tensors, *job.feed, *(node.name for node in nodes)}, key=len, reverse=True)

    def source_of(name: str) -> str:
        return next((label for label in labels if is_derived(name, label)), name)

    # Only quantized tensors can be named, so an output goes by NAME_int8.
    sources = {str(x): source_of(str(x)) for x, tensor in parameters.items() if tensor["scale"]}
    known = {source for name, source in sources.items() if name in (source, source + "_int8")}
    owners = {name for names in job.kept_tensors(known).values() for name in names}
    owners |= {x for node in nodes if node.name in job.keep for x in (node.name, *node.output)}
    layers = {name: "float16" for name, source in sources.items() if source in owners}
    for name in layers:
        for key in ("steps", "ranges"):
            job.report[key].pop(name, None)
    # Written again as YAML, small scales would change, which the toolkit does not allow.
    rest = SETTINGS.read_text().partition("\nquantize_parameters:")
    SETTINGS.write_text(f"custom_quantize_layers: {json.dumps(layers)}{rest[1]}{rest[2]}")
    log = call(rknn.hybrid_quantization_step2, "static.model", "static.data", str(SETTINGS))
    job.confirm_plan(
        (
            source_of(name)
            for kind, dtype, _, name in LAYER.findall(log)
            if dtype == "INT8" and kind not in (*IDLE, "exDataConvert")
        ),
        {"custom_quantize_layers": layers},
    )
    return log


def convert(job: Job) -> Model:
    from rknn.api import RKNN

    config = configuration(job)
    # Only the hybrid steps tell the encodings.
    if job.must_quantize and (job.keep or job.task.get("wants_encodings")):
        log = build_hybrid(job, config, rknn := RKNN(verbose=True))
    else:
        rknn = loaded(job, config)
        dataset = write_dataset(job) if job.must_quantize else None
        log = call(rknn.build, do_quantization=job.must_quantize, dataset=dataset)
    # The build still succeeds, and the simulator runs such a node, but the chip's runtime cannot.
    if missing := re.findall("No lowering found.*", log):
        raise RuntimeError(last_lines("\n".join(missing)))
    table = LAYER.findall(log)
    if not table:
        raise RuntimeError("the compiler made no layers:\n" + last_lines(log))
    job.report["fallbacks"] = [
        name for kind, _, on, name in table if on != "NPU" and kind not in IDLE
    ]
    if job.files:
        call(rknn.export_rknn, "model.rknn")
        job.hand_back("model.rknn", "model.rknn")
    call(rknn.init_runtime)  # With no target it looks for no device.

    def run(feed: Arrays) -> Arrays:
        inputs = [feed[name] for name in job.feed]
        with captured() as log:
            results = rknn.inference(inputs, data_format=["nchw"] * len(inputs))
            if results is None:
                raise RuntimeError(last_lines(log()) or "the simulator gave no results")
        if len(results) < len(job.outputs):
            raise RuntimeError("it has dropped an output, as it does one between two reshapes")
        return dict(zip(job.outputs, results, strict=True))

    return run


if __name__ == "__main__":
    modules = "rknn.api onnxruntime pkg_resources ruamel.yaml scipy.spatial"
    main(lambda: version_of("rknn-toolkit2"), convert, modules)
