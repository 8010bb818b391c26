"""NVIDIA's parser and builder, which need no GPU in TensorRT for RTX. With one the engine runs."""

from __future__ import annotations

import ctypes
import importlib.util
import re
from typing import Any

from narrowing import in_float16, subgraphs
from protocol import Arrays, Job, Model, Unusable, load, main

INTERPOLATIONS = {
    "nearest": "NEAREST",
    "linear": "LINEAR",
    "bilinear": "LINEAR",
    "cubic": "CUBIC",
    "bicubic": "CUBIC",
}
# For each attribute: its default, the layer's field, and what that must be for each value.
MODES: dict[str, dict[str, tuple[Any, str, dict[Any, Any]]]] = {
    "GridSample": {
        "mode": ("linear", "interpolation_mode", INTERPOLATIONS),
        "padding_mode": (
            "zeros",
            "sample_mode",
            {"zeros": "FILL", "border": "CLAMP", "reflection": "REFLECT"},
        ),
        "align_corners": (0, "align_corners", {0: False, 1: True}),
    },
    "Resize": {
        "mode": ("nearest", "resize_mode", INTERPOLATIONS),
        "coordinate_transformation_mode": (
            "half_pixel",
            "coordinate_transformation",
            {
                "half_pixel": "HALF_PIXEL",
                "pytorch_half_pixel": "HALF_PIXEL",
                "align_corners": "ALIGN_CORNERS",
                "asymmetric": "ASYMMETRIC",
            },
        ),
        "nearest_mode": (
            "round_prefer_floor",
            "nearest_rounding",
            {
                "round_prefer_floor": "HALF_DOWN",
                "round_prefer_ceil": "HALF_UP",
                "floor": "FLOOR",
                "ceil": "CEIL",
            },
        ),
        "exclude_outside": (0, "exclude_outside", {0: False, 1: True}),
    },
}
# Under this mode alone does the attribute matter.
NEEDED_MODES = {"nearest_mode": "nearest", "exclude_outside": "cubic"}


def tensorrt() -> Any:
    for name in ("tensorrt", "tensorrt_rtx"):
        if importlib.util.find_spec(name):
            return importlib.import_module(name)
    return importlib.import_module("tensorrt_rtx_bindings")


def cuda() -> Any:
    """NVIDIA's driver, or None if there is no GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    return driver if driver.cuInit(0) == 0 else None


def is_about_cuda(message: str) -> bool:
    """Without a GPU, TensorRT complains of that and goes on."""
    return "Cuda Runtime" in message


def error_text(error: Any) -> str:
    """For an operator that it lacks, the parser's own words are just "false"."""
    place = f"{error.node_operator()} '{error.node_name()}': " if error.node_name() else ""
    return f"{place}{error.code().name}: {error.desc()}".removesuffix(": false")


def all_nodes(graph: Any) -> list[Any]:
    return [x for node in graph.node for g in subgraphs(node) for x in all_nodes(g)] + [*graph.node]


def require_same_modes(trt: Any, network: Any, model: Any) -> None:
    """The parser takes a mode that it does not know for another, without a word."""
    import onnx

    nodes = {node.name: node for node in all_nodes(model.graph)}
    opset = max(o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
    classes = {"RESIZE": trt.IResizeLayer, "GRID_SAMPLE": trt.IGridSampleLayer}
    for layer in network:
        source = re.fullmatch(r"\[ONNX Layer: (.*)\]", layer.metadata)
        node = nodes.get(source[1]) if source else None
        if layer.type.name not in classes or node is None or node.op_type not in MODES:
            continue
        layer.__class__ = classes[layer.type.name]
        given = {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute}
        given = {name: x.decode() if isinstance(x, bytes) else x for name, x in given.items()}
        mode = given.get("mode", MODES[node.op_type]["mode"][0])
        for name, (default, field, wanted) in MODES[node.op_type].items():
            if NEEDED_MODES.get(name, mode) != mode or (opset < 11 and name != "mode"):
                continue
            value, parsed = given.get(name, default), getattr(layer, field)
            parsed = getattr(parsed, "name", parsed)
            if wanted.get(value) != parsed:
                raise RuntimeError(f"the parser reads {name}={value} of {node.name} as {parsed}")


def require_same_shapes(job: Job, network: Any) -> None:
    for output in map(network.get_output, range(network.num_outputs)):
        parsed, shape = list(output.shape), job.outputs.get(output.name)
        if shape is not None and (
            len(parsed) != len(shape)
            or any(a not in (-1, b) for a, b in zip(parsed, shape, strict=True))
        ):
            raise RuntimeError(f"the parser gives {output.name} the shape {parsed}, not {shape}")


def add_profile(job: Job, builder: Any, network: Any, config: Any) -> None:
    """For the inputs whose values decide shapes."""
    import numpy as np

    inputs = [x for x in map(network.get_input, range(network.num_inputs)) if x.is_shape_tensor]
    if not inputs:
        return
    profile = builder.create_optimization_profile()
    feeds = [load(path) for path, _ in job.samples]
    for tensor in inputs:
        values = np.array([feed[tensor.name].ravel() for feed in feeds])
        if values.dtype.kind not in "iu":
            raise RuntimeError(f"the input {tensor.name} decides a shape, so it must be an integer")
        ends = values.min(0), values[0], values.max(0)
        profile.set_shape_input(tensor.name, *(end.tolist() for end in ends))
    config.add_optimization_profile(profile)


def built(job: Job, trt: Any, logger: Any, has_gpu: bool) -> Any:
    import onnx

    model = onnx.load(job.static_model())
    if job.mode == "float16":
        model = in_float16(model, job.keep, stores_only=False)
        job.confirm_plan([])
    try:
        builder = trt.Builder(logger)
    except (RuntimeError, TypeError) as error:
        raise Unusable("this TensorRT needs a GPU; TensorRT for RTX builds without") from error
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.SerializeToString()):
        errors = map(parser.get_error, range(parser.num_errors))
        lines = [error_text(x) for x in errors if has_gpu or not is_about_cuda(x.desc())]
        raise RuntimeError("\n".join(lines[:6] or logger.errors[-6:]))
    require_same_modes(trt, network, model)
    require_same_shapes(job, network)
    config = builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)
    add_profile(job, builder, network, config)
    if not has_gpu:
        chips = trt.ComputeCapability.__members__
        chip = job.option("gpu", "SM89", "|".join(x for x in chips if x.startswith("SM")))
        config.num_compute_capabilities = 1
        config.set_compute_capability(chips[chip], 0)
    logger.errors.clear()
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise RuntimeError("\n".join(logger.errors[-6:]) or "the builder made no engine")
    return engine


def as_model(job: Job, trt: Any, engine: Any, driver: Any) -> Model:
    import numpy as np

    def check(status: int) -> None:
        if status != 0:
            raise Unusable(f"CUDA's driver gave the error {status}")

    buffers: dict[str, ctypes.c_uint64] = {}
    shapes: dict[str, tuple[int, ...]] = {}

    def allocate(name: str, size: int) -> int:
        if name in buffers:
            check(driver.cuMemFree_v2(buffers[name]))
        buffers[name] = ctypes.c_uint64()
        check(driver.cuMemAlloc_v2(ctypes.byref(buffers[name]), ctypes.c_size_t(max(size, 1))))
        return buffers[name].value

    # Data may decide an output's shape, so TensorRT asks for each buffer and then tells its shape.
    members = {
        "reallocate_output": lambda _, name, memory, size, *rest: allocate(name, size),
        "reallocate_output_async": lambda _, name, memory, size, *rest: allocate(name, size),
        "notify_shape": lambda _, name, shape: shapes.update({name: tuple(shape)}),
    }
    allocator = type("Allocator", (trt.IOutputAllocator,), members)()
    context = engine.create_execution_context()
    for name in job.outputs:
        context.set_output_allocator(name, allocator)

    def type_of(name: str) -> Any:
        return trt.nptype(engine.get_tensor_dtype(name))

    def span(array: Any) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
        return ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)

    def run(feed: Arrays) -> Arrays:
        arrays = {x: np.ascontiguousarray(feed[x], type_of(x)) for x in engine if x in job.feed}
        for name, array in arrays.items():
            if engine.is_shape_inference_io(name):
                context.set_tensor_address(name, array.ctypes.data)
            else:
                context.set_tensor_address(name, allocate(name, array.nbytes))
                check(driver.cuMemcpyHtoD_v2(buffers[name], *span(array)))
        if not context.execute_async_v3(0):
            raise RuntimeError("the engine did not run")
        check(driver.cuCtxSynchronize())
        results = {name: np.empty(shapes[name], type_of(name)) for name in job.outputs}
        for name, array in results.items():
            address, size = span(array)
            check(driver.cuMemcpyDtoH_v2(address, buffers[name], size))
        return results

    run.allocator = allocator  # type: ignore[attr-defined]  # TensorRT does not keep it alive.
    return run


def convert(job: Job) -> Model | None:
    trt, driver = tensorrt(), cuda()

    def log(self: Any, severity: Any, message: str) -> None:
        if int(severity) <= int(trt.ILogger.ERROR) and (driver or not is_about_cuda(message)):
            self.errors.append(message)

    logger = type("Logger", (trt.ILogger,), {"log": log, "errors": []})()
    engine = built(job, trt, logger, has_gpu=driver is not None)
    job.hand_back_bytes(engine, "model.engine")
    if driver is None:
        return None
    return as_model(job, trt, trt.Runtime(logger).deserialize_cuda_engine(engine), driver)


def version() -> str:
    trt = tensorrt()
    return f"TensorRT{' for RTX' if 'rtx' in trt.__name__ else ''} {trt.__version__}"


if __name__ == "__main__":
    main(version, convert, "onnx")
