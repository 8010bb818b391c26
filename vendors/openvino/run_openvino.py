"""OpenVINO's CPU plugin, with NNCF for int8. Other options are the plugin's properties."""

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


def kept_operations(job: Job, model: Any) -> dict[str, set[str]]:
    """For each kept node, the names of the operations that OpenVINO has made of it."""
    ports = [port for operation in model.get_ops() for port in operation.outputs()]
    makers = {name: port.get_node() for port in ports for name in port.get_names()}
    kept: dict[str, set[str]] = {}
    for name, tensors in job.kept_tensors(makers).items():
        kept[name], waiting = set(), [makers[tensor] for tensor in tensors]
        while waiting:
            operation = waiting.pop()
            if operation.get_friendly_name() not in kept[name]:
                kept[name].add(operation.get_friendly_name())
                # The tensors between the operations of one node have no names.
                waiting += [x.get_node() for x in operation.input_values() if not x.get_names()]
    return kept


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


def integer_layers(compiled: Any) -> set[str]:
    """The operations that the plugin runs on 8-bit operands. What it fuses behind them is float."""
    facts = [layer.get_rt_info() for layer in compiled.get_runtime_model().get_ops()]
    return {
        fact["originalLayersNames"].astype(str).split(",")[0]
        for fact in facts
        if fact["runtimePrecision"].astype(str) in ("i8", "u8")
    }


def convert(job: Job) -> Model:
    import openvino

    core = openvino.Core()
    model = core.read_model(job.model)
    inputs = input_names(job, model)
    model.reshape({index: list(job.feed[name].shape) for index, name in enumerate(inputs)})
    kept = kept_operations(job, model) if job.must_quantize and job.keep else {}
    operations = {name for names in kept.values() for name in names}
    if job.must_quantize:
        model = quantized(job, model, inputs, operations)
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
    if kept:
        narrow = integer_layers(compiled)
        job.confirm_plan(
            (name for name, names in kept.items() if names & narrow),
            {"ignored_scope": {"names": sorted(operations), "validate": False}},
        )

    def run(feed: Arrays) -> Arrays:
        results = compiled([feed[name] for name in inputs])
        # Outputs that it has merged share their names, so only the order tells them apart.
        return {name: results[index] for index, name in enumerate(job.outputs)}

    return run


if __name__ == "__main__":
    main(lambda: version_of("openvino"), convert, "openvino", "nncf")
