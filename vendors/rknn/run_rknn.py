"""Rockchip's RKNN toolkit, in its simulator. The option `platform` names the chip."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from protocol import Arrays, Job, Model, Unusable, captured, label_of, last_lines, main, version_of

# A row of the compiler's table of layers: number, type, element type, target, and last the name.
LAYER = re.compile(r"\] \d+ +(\w+) +(\w+) +([CGN]PU) .* \w+:(.*\S) *$", re.M)
# These compute nothing. The compiler adds a Reshape on the CPU for each output that is not 4-D.
IDLE = ("InputOperator", "OutputOperator", "Reshape")
# The types of the toolkit's layers that do multiply-adds, with whatever it has fused behind them.
PRODUCT = re.compile(r"Conv|(ex)?(MatMul|Gemm|LSTM|GRU|SDPAttention)")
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
        method = job.option("calibration", "normal", "normal|mmse|kl_divergence")
        config["quantized_algorithm"] = "normal" if job.task.get("clips_nothing") else method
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


def read_encodings(job: Job, config: dict[str, str]) -> dict[str, Any]:
    import numpy as np
    from ruamel.yaml import YAML

    call(loaded(job, config).hybrid_quantization_step1, dataset=write_dataset(job))
    settings: dict[str, Any] = YAML().load(SETTINGS)
    for name, tensor in settings["quantize_parameters"].items():
        if tensor["scale"]:
            scales, zeros = (np.array(tensor[key], float) for key in ("scale", "zero_point"))
            ends = (-128 - zeros) * scales, (127 - zeros) * scales
            # An input's or an output's own name belongs to its floats. With mmse they are not
            # clipped at these very ends.
            is_mmse = config["quantized_algorithm"] == "mmse"
            job.note_levels(str(name).removesuffix("" if is_mmse else "_int8"), scales, *ends)
    return settings


class Sources:
    """Traces the toolkit's layers and tensors to the model's nodes and tensors. The toolkit names
    what it makes by adding to one of their names."""

    def __init__(self, job: Job, layers: list[Any]) -> None:
        makers = {name: label_of(node) for node in job.nodes for name in node.output}
        self.labels = {name: name for name in (*makers, *makers.values(), *job.feed)}
        products = {*job.products()}
        results = {name for name, maker in makers.items() if maker in products}
        next_products = job.tensors_behind(makers.values(), results)
        # It parts a product of a Concat, and one before a Split. It names each piece after the
        # operand, so only the graph shows which product that is a piece of.
        for layer in layers:
            source = self.of(layer.name)
            maker = makers.get(source, source)
            is_piece = PRODUCT.match(layer.op_type) and layer.output[0] not in makers
            if is_piece and maker not in products and next_products.get(maker):
                product = makers[min(next_products[maker])]
                self.labels |= {layer.name: product, layer.output[0]: product}
        self.makers = makers

    def of(self, name: str) -> str:
        ends = (end for end in range(len(name), 0, -1) if not name[end : end + 1].isalnum())
        return next((self.labels[name[:end]] for end in ends if name[:end] in self.labels), name)

    def node_of(self, name: str) -> str:
        return self.makers.get(source := self.of(name), source)


def build_hybrid(job: Job, config: dict[str, str], rknn: Any) -> str:
    """The NPU has no float32, so the kept nodes get float16. `rknn` must hold no model yet."""
    import onnx

    parameters = read_encodings(job, config)["quantize_parameters"]
    graph = onnx.load("static.model", load_external_data=False).graph
    sources = Sources(job, graph.node)
    # Only quantized results can be named, so an output goes by NAME_int8.
    computed = {name for layer in graph.node for name in layer.output}
    quantized = [
        str(x) for x, tensor in parameters.items() if tensor["scale"] and str(x) in computed
    ]
    known = {x.removesuffix("_int8") for x in quantized}
    results = {x for names in job.tensors_behind(job.keep, known).values() for x in names}
    layers = {
        name: "float16"
        for name in quantized
        if sources.of(name) in results or sources.node_of(name) in job.keep
    }
    # A wide layer's result is still quantized for a narrow reader.
    narrow = {*quantized} - {*layers}
    operands = {x for layer in graph.node if layer.output[0] in narrow for x in layer.input}
    for name in {*layers} - operands:
        for key in ("steps", "ranges"):
            job.report[key].pop(name, None)
            job.report[key].pop(name.removesuffix("_int8"), None)
    # Written again as YAML, small scales would change, which the toolkit does not allow.
    rest = SETTINGS.read_text().partition("\nquantize_parameters:")
    SETTINGS.write_text(f"custom_quantize_layers: {json.dumps(layers)}{rest[1]}{rest[2]}")
    log = call(rknn.hybrid_quantization_step2, "static.model", "static.data", str(SETTINGS))
    table = [(kind, dtype, sources.node_of(name)) for kind, dtype, _, name in LAYER.findall(log)]
    job.report["wide_products"] = [
        node for kind, dtype, node in table if dtype != "INT8" and PRODUCT.match(kind)
    ]
    job.confirm_plan(
        (x for kind, dtype, x in table if dtype == "INT8" and kind not in (*IDLE, "exDataConvert")),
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
