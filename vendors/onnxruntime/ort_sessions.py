"""What the drivers that go through ONNX Runtime share."""

from typing import Any

from protocol import PRODUCTS, Arrays, Job, Model, load

CPU = "CPUExecutionProvider"


def session_options() -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return options


def prepared(job: Job) -> Any:
    """With constants and BatchNormalization folded, as the quantizer asks."""
    import onnx
    import onnxruntime

    # Before version 4 each constant is an input too, and the folded ones would be left undefined.
    model = onnx.load(source := job.static_model())
    model.ir_version = max(model.ir_version, 4)
    defaults = {tensor.name for tensor in model.graph.initializer} - set(job.feed)
    for value in [value for value in model.graph.input if value.name in defaults]:
        model.graph.input.remove(value)
    onnx.save(model, source)
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = path = str(job.folder / "prepared.onnx")
    onnxruntime.InferenceSession(source, options, [CPU])
    # Folding makes Gemms whose bias is a row, on which quantizing per channel fails.
    model = onnx.load(path)
    readers = [(node.op_type, i, x) for node in model.graph.node for i, x in enumerate(node.input)]
    biases = {x for *place, x in readers if place == ["Gemm", 2]}
    biases -= {x for *place, x in readers if place != ["Gemm", 2]}
    for tensor in model.graph.initializer:
        if tensor.name in biases and len(tensor.dims) == 2 and tensor.dims[0] == 1:
            del tensor.dims[0]
    for value in [value for value in model.graph.value_info if value.name in biases]:
        model.graph.value_info.remove(value)
    return model


def is_per_channel(job: Job) -> bool:
    return job.option("weights", "channel", "channel|tensor") == "channel"


def needs_own_operators(job: Job, model: Any, per_channel: bool) -> bool:
    """ONNX's DequantizeLinear has an axis from opset 13 on. ONNX Runtime's own always has one."""
    opset = max((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), default=1)
    return job.mode == "int16" or (per_channel and opset < 13)


def prepared_nodes(job: Job, model: Any, labels: list[str]) -> dict[str, list[str]]:
    """For each of those nodes, the ones that do its work in the prepared model."""
    makers = {name: node for node in model.graph.node for name in node.output}
    known = {*makers, *(tensor.name for tensor in model.graph.initializer)}
    new = set(makers) - {name for node in job.nodes for name in node.output}

    def nodes_making(tensors: set[str]) -> list[str]:
        """Preparing may put a few nodes in the place of one, such as a Gemm between Reshapes."""
        found, waiting = set(), tensors & set(makers)
        while waiting:
            found |= waiting
            waiting = {x for name in waiting for x in makers[name].input if x in new} - found
        return sorted({makers[name].name for name in found})

    return {x: nodes_making(tensors) for x, tensors in job.tensors_behind(labels, known).items()}


def unshare_constants(model: Any, kept: dict[str, list[str]]) -> None:
    """A constant that a quantized node reads too would reach a kept one quantized."""
    wide = {name for names in kept.values() for name in names}
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    shared = {x for node in model.graph.node if node.name not in wide for x in node.input}
    for node in (node for node in model.graph.node if node.name in wide):
        for i, name in enumerate(node.input):
            if name in constants and name in shared:
                copy = model.graph.initializer.add()
                copy.CopyFrom(constants[name])
                copy.name = node.input[i] = f"{name}_for_{node.output[0]}_{i}"


def follow_plan(job: Job, path: str, kept: dict[str, list[str]]) -> None:
    """Completes the quantizer's work on a plan, and confirms it in the quantized model."""
    import onnx

    model = onnx.load(path)
    graph = model.graph
    wide = {name for names in kept.values() for name in names}
    makers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name for tensor in graph.initializer}

    def made_by(name: str, op_type: str) -> Any:
        return makers[name] if name in makers and makers[name].op_type == op_type else None

    # A tensor that is quantized for one reader is so for all, even between two kept nodes. That
    # stays so for an output, which must show what its readers got if they are to be judged by it.
    outputs = {value.name for value in graph.output}
    for node in (node for node in graph.node if node.name in wide):
        for i, name in enumerate(node.input):
            back = name not in outputs and made_by(name, "DequantizeLinear")
            forth = back and made_by(back.input[0], "QuantizeLinear")
            if forth and (forth.input[0] not in makers or makers[forth.input[0]].name in wide):
                node.input[i] = forth.input[0]
    onnx.save(model, path)

    floats = {x for node in graph.node if node.op_type != "QuantizeLinear" for x in node.input}
    floats |= outputs
    integers = narrow_operands(job, graph)
    narrow = set()
    for node in (node for node in graph.node if node.name in wide):
        sources = [made_by(name, "DequantizeLinear") for name in node.input if name]
        has_narrow_weights = any(source and source.input[0] in constants for source in sources)
        # Between such pairs a provider runs its integer kernel.
        is_wrapped = {*node.input} - {""} <= integers and floats.isdisjoint(node.output)
        if has_narrow_weights or is_wrapped:
            narrow.add(node.name)
    job.confirm_plan(
        (name for name, names in kept.items() if not narrow.isdisjoint(names)),
        {"nodes_to_exclude": sorted(wide)},
    )


def shield_float_weights(path: str, kept: dict[str, list[str]]) -> None:
    """As it loads a model, ONNX Runtime quantizes the weights of a float Conv or Gemm that reads a
    DequantizeLinear. A Sum of one operand hides that from it, whatever the session's options."""
    import onnx

    model = onnx.load(path)
    wide = {name for names in kept.values() for name in names}
    dequantized = {x.output[0] for x in model.graph.node if x.op_type == "DequantizeLinear"}
    for place, node in reversed(list(enumerate(model.graph.node))):
        has_weights = node.op_type in ("Conv", "ConvTranspose", "Gemm")
        if node.name in wide and has_weights and node.input[0] in dequantized:
            operand, node.input[0] = node.input[0], f"{node.output[0]}_float_operand"
            shield = onnx.helper.make_node("Sum", [operand], node.input[:1], node.input[0])
            model.graph.node.insert(place, shield)
    onnx.save(model, path)


def calibration_reader(job: Job) -> Any:
    from onnxruntime.quantization import CalibrationDataReader

    class Reader(CalibrationDataReader):  # type: ignore[misc]
        feeds = job.calibration()

        def __len__(self) -> int:
            return len(job.calibration_files)

        def get_next(self) -> Arrays | None:
            return next(self.feeds, None)

        def set_range(self, start_index: int, end_index: int) -> None:
            self.feeds = map(load, job.calibration_files[start_index:end_index])

    return Reader()


def calibration_method(job: Job) -> tuple[Any, dict[str, Any]]:
    """The quantizer's method, and the extra options that go with it."""
    from onnxruntime.quantization import CalibrationMethod

    name = job.option("calibration", "minmax", "minmax|mean|percentile|entropy")
    if name in ("minmax", "mean"):
        return CalibrationMethod.MinMax, {"CalibMovingAverage": name == "mean"}
    # With a stride it holds the tensors of one sample at a time, and not those of all.
    return CalibrationMethod[name.capitalize()], {"CalibStridedMinMax": 1}


def narrow_operands(job: Job, graph: Any) -> set[str]:
    """The tensors of a quantized graph that stand for integers of at most the mode's size."""
    import onnx

    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    wider = {onnx.TensorProto.INT16, onnx.TensorProto.UINT16} if job.mode == "int8" else set()
    return {
        node.output[0]
        for node in graph.node
        if node.op_type == "DequantizeLinear" and types.get(node.input[-1]) not in wider
    }


def note_encodings(job: Job, path: str, products: dict[str, list[str]]) -> None:
    """Reads from the quantized model each tensor's scale, and which of the products are wide."""
    import numpy as np
    import onnx

    graph = onnx.load(path).graph
    integers = narrow_operands(job, graph)
    narrow = {x.name for x in graph.node if x.op_type in PRODUCTS and {*x.input[:2]} <= integers}
    job.report["wide_products"] = [x for x, names in products.items() if narrow.isdisjoint(names)]
    constants = {tensor.name: tensor for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        if node.op_type != "QuantizeLinear" or not all(x in constants for x in node.input[1:]):
            continue
        scale, *zeros = (onnx.numpy_helper.to_array(constants[x]) for x in node.input[1:])
        zero = zeros[0] if zeros else np.uint8(0)
        # A tensor with a conversion between 8 and 16 bits has two quantizers. The coarser counts.
        tensor = node.input[0]
        while tensor in makers and makers[tensor].op_type.endswith("uantizeLinear"):
            tensor = makers[tensor].input[0]
        tensor = tensor.removesuffix("_QuantizeLinear_Input")
        is_finer = zero.itemsize > 1 and tensor in job.report.get("steps", {})
        if zero.dtype.kind in "iu" and not is_finer:
            levels = np.iinfo(zero.dtype)
            ends = ((level - zero.astype(float)) * scale for level in (levels.min, levels.max))
            job.note_levels(tensor, scale, *ends)


def quantized(job: Job) -> str:
    from onnxruntime import quantization

    model = prepared(job)
    kept, products = (prepared_nodes(job, model, x) for x in (job.keep, job.products()))
    unshare_constants(model, kept)
    per_channel = is_per_channel(job)
    kinds = quantization.QuantType
    method, extras = calibration_method(job)
    quantization.quantize_static(
        model,
        path := str(job.folder / "quantized.onnx"),
        calibration_reader(job),
        per_channel=per_channel,
        calibrate_method=method,
        # Without VNNI, unsigned tensors times signed weights saturate in 16 bits.
        activation_type=kinds.QInt8 if job.mode == "int8" else kinds.QUInt16,
        nodes_to_exclude=[name for names in kept.values() for name in names],
        extra_options={"UseQDQContribOps": needs_own_operators(job, model, per_channel), **extras},
    )
    follow_plan(job, path, kept)
    if kept:
        shield_float_weights(path, kept)
    note_encodings(job, path, products)
    return path


def note_fallbacks(job: Job, session: Any) -> None:
    # A quantized model's ends, and what surrounds a float node, always run on the CPU.
    converts = job.is_quantized or job.is_prequantized
    job.report["fallbacks"] = [
        node.name
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == CPU
        for node in part.get_nodes()
        if not (converts and node.op_type in ("QuantizeLinear", "DequantizeLinear"))
    ]


def as_model(session: Any) -> Model:
    names = [output.name for output in session.get_outputs()]
    inputs = {value.name for value in session.get_inputs()}

    def run(feed: Arrays) -> Arrays:
        results = session.run(None, {name: feed[name] for name in inputs})
        return dict(zip(names, results, strict=True))

    return run
