"""Qualcomm's HTP emulator, through ONNX Runtime's QNN provider, which gets the options."""

from typing import Any

import ort_sessions
from narrowing import float32_tensors
from protocol import Job, Model, main, version_of

# The provider ignores an option that it lacks, and a value that it does not know. These are the
# ones in its manual that bear on a run in the emulator, with the values that they take.
OPTIONS = {
    "backend_path": ".+",
    "device_id": r"\d+",
    "enable_block_quant_weight_optimization": "0|1",
    "enable_htp_fp16_precision": "0|1",
    "extended_udma": "0|1",
    "htp_arch": "0|68|69|73|75|79|81",
    "htp_bf16_enable": "0|1",
    "htp_graph_finalization_optimization_mode": "[0-3]",
    "htp_performance_mode": "burst|default|(low_)?balanced|(sustained_)?high_performance|"
    "(high_|low_|extreme_)?power_saver",
    "offload_graph_io_quantization": "0|1",
    "op_packages": ".+",
    "profiling_file_path": ".+",
    "profiling_level": "off|basic|detailed|optrace",
    "qnn_context_priority": "low|normal|normal_high|high",
    "rpc_control_latency": r"\d+",
    "skip_qnn_version_check": "0|1",
    "vtcm_mb": r"\d+",
    "dump_json_qnn_graph": "0|1",
    "json_qnn_graph_dir": ".+",
}

# As it loads a model, ONNX Runtime quantizes the weights of a float Conv or Gemm between quantized
# nodes, with one scale for all. That would undo a plan.
KEEP_FLOAT_WEIGHTS = "optimization.disable_specified_optimizers", "WeightBiasQuantization"
BOUNDED = ("Clip", "Sigmoid", "Softmax", "Tanh")


def int16_overrides(
    model: Any, nodes: set[str], in_float: set[str]
) -> dict[str, list[dict[str, Any]]]:
    """Gives these nodes 16-bit operands and results, with a conversion for each 8-bit node."""
    import onnx
    from onnxruntime.quantization import QuantType

    graph = onnx.shape_inference.infer_shapes(model).graph
    integer_nodes = [node for node in graph.node if node.name not in in_float]
    makers = {name: node.name for node in integer_nodes for name in node.output}
    readers: dict[str, set[str]] = {}
    for node in integer_nodes:
        for name in node.input:
            readers.setdefault(name, set()).add(node.name)
    constants = {tensor.name for tensor in graph.initializer}
    overrides = {}
    for name in set(float32_tensors(graph)) - constants:
        own = readers.get(name, set())
        # What comes as floats is quantized for its widest reader.
        is_wide = makers[name] in nodes if name in makers else not own.isdisjoint(nodes)
        kinds = [QuantType.QUInt8, QuantType.QUInt16]
        entry: dict[str, Any] = {"quant_type": kinds[is_wide]}
        if others := own - nodes if is_wide else own & nodes:
            entry["convert"] = {"quant_type": kinds[not is_wide], "recv_nodes": others}
        if is_wide or others:
            overrides[name] = [entry]
    # A constant term or factor would else get 8 bits. No narrow node shares it.
    for node in integer_nodes:
        if node.name in nodes and node.op_type in ("Add", "Div", "Mul", "Sub"):
            for name in constants.intersection(node.input):
                overrides[name] = [{"quant_type": QuantType.QUInt16}]
    return overrides


def add_headroom(job: Job, model: Any, overrides: dict[str, list[dict[str, Any]]]) -> None:
    """16 bits can spare two, so that inputs beyond the calibrated range are not clipped."""
    import onnx
    from onnxruntime.quantization import QuantType, create_calibrator

    onnx.save(model, path := job.folder / "to_calibrate.onnx")
    calibrator = create_calibrator(path, augmented_model_path=str(job.folder / "augmented.onnx"))
    calibrator.collect_data(ort_sessions.calibration_reader(job))
    ranges = calibrator.compute_data()
    # Their ranges are fixed, and a Clip's is all that remains of it.
    bounded = {node.output[0] for node in model.graph.node if node.op_type in BOUNDED}
    for name, (entry,) in overrides.items():
        if name in ranges and name not in bounded:
            wide = entry if entry["quant_type"] == QuantType.QUInt16 else entry["convert"]
            wide["rmin"], wide["rmax"] = (4 * end for end in ranges[name].range_value)


def crashing_in_int16(model: Any) -> set[str]:
    """In 2.7.0 the compiler crashes on a depthwise Conv of one tap with more than 256 channels."""
    shapes = {tensor.name: list(tensor.dims) for tensor in model.graph.initializer}
    convs = ((x.name, shapes.get(x.input[1], [0])) for x in model.graph.node if x.op_type == "Conv")
    return {name for name, shape in convs if shape[0] > 256 and set(shape[1:]) == {1}}


def readers_of_bytes(job: Job, path: str) -> set[str]:
    """The nodes of a quantized model that have a computed operand of 8 bits."""
    import onnx

    graph = onnx.load(path).graph
    constants = {tensor.name for tensor in graph.initializer}
    weights = {node.output[0] for node in graph.node if constants.issuperset(node.input)}
    operands = ort_sessions.narrow_operands(job, graph) - weights
    return {node.name for node in graph.node if not operands.isdisjoint(node.input)}


def quantized(job: Job) -> str:
    from onnxruntime.quantization import QuantType, quantize
    from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config

    model = ort_sessions.prepared(job)
    kept = ort_sessions.prepared_nodes(job, model, job.keep)
    products = ort_sessions.prepared_nodes(job, model, job.products())
    ort_sessions.unshare_constants(model, kept)
    crashing = crashing_in_int16(model)
    int16 = {x for x in job.int16 if job.mode == "int8" and crashing.isdisjoint(kept[x])}
    doubled = {name: kept.pop(name) for name in int16}
    in_float = {name for names in kept.values() for name in names}
    in_int16 = {name for names in doubled.values() for name in names} - in_float
    overrides = int16_overrides(model, in_int16, in_float) if in_int16 else None
    if overrides:
        add_headroom(job, model, overrides)
    method, extras = ort_sessions.calibration_method(job)
    per_channel = ort_sessions.is_per_channel(job)
    config = get_qnn_qdq_config(
        model,
        ort_sessions.calibration_reader(job),
        activation_type=QuantType.QUInt8 if job.mode == "int8" else QuantType.QUInt16,
        # The HTP takes a scale per channel only for signed, symmetric weights.
        weight_type=QuantType.QInt8 if per_channel else QuantType.QUInt8,
        per_channel=per_channel,
        calibrate_method=method,
        init_overrides=overrides,
        add_qtype_converts=False,
        nodes_to_exclude=sorted(in_float),
    )
    config.extra_options |= extras
    if ort_sessions.needs_own_operators(job, model, per_channel):
        config.extra_options["UseQDQContribOps"] = True
    quantize(model, path := str(job.folder / "quantized.onnx"), config)
    ort_sessions.follow_plan(job, path, kept)
    if overrides:
        job.report["plan_settings"]["int16_nodes"] = sorted(in_int16)
        narrow = readers_of_bytes(job, path) & in_int16
        job.report["wide"] = [
            x for x in job.report["wide"] if narrow.isdisjoint(doubled.get(x, []))
        ]
    ort_sessions.note_encodings(job, path, products)
    return path


def session_of(path: str, settings: dict[str, str], context: str = "") -> Any:
    """With `context`, it also saves the compiled graphs, and a model there that loads them."""
    import onnxruntime
    import onnxruntime_qnn as qnn

    options = ort_sessions.session_options()
    # Later levels fuse nodes into operators that only the CPU has.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry(*KEEP_FLOAT_WEIGHTS)
    if context:
        options.add_session_config_entry("ep.context_enable", "1")
        options.add_session_config_entry("ep.context_embed_mode", "0")
        options.add_session_config_entry("ep.context_file_path", context)
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == qnn.EP_NAME]
    options.add_provider_for_devices(devices, {"backend_path": qnn.get_qnn_htp_path()} | settings)
    return onnxruntime.InferenceSession(path, options, enable_fallback=False)


def convert(job: Job) -> Model:
    import onnxruntime
    import onnxruntime_qnn as qnn

    onnxruntime.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
    settings = {
        "soc_model": job.option("soc_model", "57", r"\d+"),  # Without one it computes in float32.
        "enable_htp_fp16_precision": "1",
    }
    settings |= {x: job.option(x, "", OPTIONS[x]) for x in OPTIONS if x in job.options}
    job.report["load_with"] = {
        "provider": qnn.EP_NAME,
        "options": settings,
        "session_config": dict([KEEP_FLOAT_WEIGHTS]),
    }
    path = quantized(job) if job.must_quantize else job.static_model()
    context = job.files / "model_ctx.onnx" if job.files else None
    session = session_of(path, settings, str(context or ""))
    ort_sessions.note_fallbacks(job, session)
    # There is none if the CPU has taken every node.
    if context and context.exists():
        job.report["artifact"] = context.name
        del session
        session = session_of(str(context), settings)
    job.hand_back(path, "model.onnx")
    return ort_sessions.as_model(session)


if __name__ == "__main__":
    main(
        lambda: version_of("onnxruntime-qnn"),
        convert,
        "onnxruntime onnxruntime_qnn onnx",
        "onnxruntime.quantization.execution_providers.qnn",
    )
