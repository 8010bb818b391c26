"""OpenVINO's CPU plugin, with NNCF for int8. Other options are the plugin's properties."""

import math
from typing import Any

from protocol import Arrays, Job, Model, Unusable, has_vnni, main, version_of


def input_names(job: Job, model: Any) -> list[str]:
    """In OpenVINO's order. An input can lose its name to a node that only passes it on."""
    if len(model.inputs) == len(job.feed):
        return list(job.feed)
    names = [port.get_names() & set(job.feed) for port in model.inputs]
    if not all(names):
        raise Unusable("it has dropped some inputs and renamed others; take the unused ones out")
    return [min(found) for found in names]


def operations_of(job: Job, model: Any, labels: list[str]) -> dict[str, set[str]]:
    """For each of those nodes, the names of the operations that OpenVINO has made of it."""
    ports = [port for operation in model.get_ops() for port in operation.outputs()]
    makers = {name: port.get_node() for port in ports for name in port.get_names()}
    found: dict[str, set[str]] = {}
    for label, tensors in job.tensors_behind(labels, makers).items():
        found[label], waiting = set(), [makers[tensor] for tensor in tensors]
        while waiting:
            operation = waiting.pop()
            if operation.get_friendly_name() not in found[label]:
                found[label].add(operation.get_friendly_name())
                # The tensors between the operations of one node have no names.
                waiting += [x.get_node() for x in operation.input_values() if not x.get_names()]
    return found


def fold_constants(model: Any) -> None:
    """OpenVINO reads a Conv's bias and a grouped Conv's weights through a Reshape. Behind that NNCF
    corrects no bias, and gives the weights scales that the plugin has no integer kernel for."""
    from openvino import passes

    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(model)


def has_attention(model: Any) -> bool:
    """Whether a MatMul reads a Softmax, perhaps through a few steps that only move elements."""
    waiting = [x for x in model.get_ops() if x.get_type_name() == "Softmax"]
    while waiting:
        for reader in waiting.pop().output(0).get_target_inputs():
            kind = reader.get_node().get_type_name()
            if kind == "MatMul":
                return True
            if kind in ("Convert", "Identity", "Reshape", "Select", "Transpose"):
                waiting.append(reader.get_node())
    return False


def pads_small_maps(model: Any) -> bool:
    """NNCF finds a Conv's correction from an input that has its mean everywhere. That is far off if
    much of the result is at a padded border, and its limit on corrections must then stay."""
    for operation in model.get_ops():
        if operation.get_type_name() == "Convolution":
            attributes = operation.get_attributes()
            sides = list(operation.get_input_partial_shape(0))[2:]
            pads = zip(attributes["pads_begin"], attributes["pads_end"], sides, strict=False)
            if any(32 * (first + last) > side.min_length for first, last, side in pads):
                return True
    return False


def note_encodings(job: Job, model: Any) -> None:
    for operation in model.get_ops():
        if operation.get_type_name() != "FakeQuantize":
            continue
        ends = [operation.input_value(i).get_node() for i in (3, 4)]
        if any(end.get_type_name() != "Constant" for end in ends):
            continue
        lows, highs = (end.get_data() for end in ends)
        if lows.size == 1 or lows.shape[1:2] == (lows.size,):
            steps = (highs - lows) / (operation.get_attributes()["levels"] - 1)
            for name in operation.input_value(0).get_names():
                job.note_levels(name, steps, lows, highs)


def quantized(job: Job, model: Any, inputs: list[str], kept: set[str]) -> Any:
    import nncf
    from nncf.quantization.range_estimator import RangeEstimatorParametersSet
    from nncf_recipes import biases_of, recipes_of

    # Without this NNCF quantizes inside attention and normalization, which ruins a transformer.
    kind = job.option(
        "model_type", "transformer" if has_attention(model) else "none", "transformer|none"
    )
    biases = biases_of(model)
    preset = job.option(
        "preset", "mixed" if kind == "transformer" else "performance", "performance|mixed"
    )
    advanced = nncf.AdvancedQuantizationParameters()
    # By default it leaves all of a layer's biases uncorrected if one of them would change by twice
    # its size, as one near zero easily does. That can cost a MobileNet 7 dB.
    is_safe = kind == "none" and not pads_small_maps(model)
    if job.option("bias_correction", "all" if is_safe else "default", "all|default") == "all":
        advanced.bias_correction_params.threshold = math.inf
    # By default it takes the mean of the samples' extremes for a tensor, but not for a channel.
    method = job.option(
        "calibration", "default", "default|minmax|mean_minmax|mean_quantile|histogram"
    )
    if method != "default":
        advanced.activations_range_estimator_params = getattr(
            RangeEstimatorParametersSet, method.upper()
        )
    model = nncf.quantize(
        model,
        nncf.Dataset([[feed[name] for name in inputs] for feed in job.calibration()]),
        model_type=nncf.ModelType.TRANSFORMER if kind == "transformer" else None,
        preset=nncf.QuantizationPreset(preset),
        advanced_parameters=advanced,
        # Its graph leaves out some operations, such as those on shapes.
        ignored_scope=nncf.IgnoredScope(names=sorted(kept), validate=False),
    )
    note_encodings(job, model)
    if job.task.get("wants_encodings"):
        job.report["recipes"] = recipes_of(model, biases)
    return model


def integer_layers(compiled: Any) -> list[list[str]]:
    """The operations of each layer that the plugin runs on 8-bit operands, in their order."""
    facts = [layer.get_rt_info() for layer in compiled.get_runtime_model().get_ops()]
    return [
        # A layer may be named only after the Multiply that the plugin has put behind a product.
        [x.split("/Dequantization")[0] for x in fact["originalLayersNames"].astype(str).split(",")]
        for fact in facts
        if fact["runtimePrecision"].astype(str) in ("i8", "u8")
    ]


def convert(job: Job) -> Model:
    import openvino

    core = openvino.Core()
    model = core.read_model(job.model)
    inputs = input_names(job, model)
    model.reshape({index: list(job.feed[name].shape) for index, name in enumerate(inputs)})
    if job.must_quantize:
        fold_constants(model)
        kept, products = (operations_of(job, model, x) for x in (job.keep, job.products()))
        ignored = {name for names in kept.values() for name in names}
        model = quantized(job, model, inputs, ignored)
    if job.files:
        # By default it would round the weights to float16 as it saves them.
        openvino.save_model(model, job.files / "model.xml", compress_to_fp16=False)
        model = core.read_model(job.files / "model.xml")
        job.report["artifact"] = "model.xml"
    # The default is bfloat16 on a CPU that has it.
    hint = {"float16": "f16", "bfloat16": "bf16"}.get(job.mode, "f32")
    properties = {"INFERENCE_PRECISION_HINT": hint} | job.other_options()
    job.report["load_with"] = {"device": "CPU", "properties": properties}
    compiled = core.compile_model(model, "CPU", properties)
    used = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    if used != properties["INFERENCE_PRECISION_HINT"]:
        raise Unusable(f"on this CPU it computes in {used} when asked for {job.mode}")
    if used == "f32" and has_vnni():
        job.report["arithmetic"] = "openvino"
    if job.must_quantize:
        layers = integer_layers(compiled)
        narrow = {name for layer in layers for name in layer}
        job.report["wide_products"] = [x for x, names in products.items() if not names & narrow]
        # What it fuses behind a layer's first operation is computed in float.
        firsts = {layer[0] for layer in layers}
        job.confirm_plan(
            (label for label, names in kept.items() if names & firsts),
            {"ignored_scope": {"names": sorted(ignored), "validate": False}},
        )

    def run(feed: Arrays) -> Arrays:
        results = compiled([feed[name] for name in inputs])
        # Outputs that it has merged share their names, so only the order tells them apart.
        return {name: results[index] for index, name in enumerate(job.outputs)}

    return run


if __name__ == "__main__":
    main(lambda: version_of("openvino"), convert, "openvino", "nncf onnx")
