"""Google's LiteRT. onnx2tf converts a float model, and qdq_to_tflite.py a quantized one."""

import importlib.util
import os
from typing import Any

import ort_sessions
from protocol import Arrays, Job, Model, captured, last_lines, main, version_of

# For each value of the option `kernels`: LiteRT's resolver of operators, and assay's arithmetic.
KERNELS = {"reference": ("BUILTIN_REF", "litert"), "xnnpack": ("BUILTIN", "xnnpack")}


def hides_its_layout(shape: list[int]) -> bool:
    return len(shape) > 2 and len(set(shape[1:])) == 1 and shape[1] > 1


def with_telling_outputs(job: Job) -> str:
    """Only its shape tells that an output is channels-last. One whose shape cannot is flattened."""
    import onnx

    # The converter changes a name with a colon, and then no longer finds it in its flags.
    model = onnx.load(path := job.renamed_model())
    for output, shape in zip(model.graph.output, job.outputs.values(), strict=True):
        if hides_its_layout(shape):
            flat = f"{output.name}_flat"
            model.graph.node.append(onnx.helper.make_node("Flatten", [output.name], [flat], flat))
            output.name = flat
            output.type.tensor_type.ClearField("shape")
    onnx.save(model, path)
    return path


def as_in_onnx(array: Any, shape: list[int]) -> Any:
    import numpy as np

    if hides_its_layout(shape) and array.size == np.prod(shape):
        return array.reshape(shape)
    # The lengths may be wrong as well, and are then best shown in the model's order.
    has_channels_last = array.ndim == len(shape) > 2 and array.shape[-1] == shape[1]
    is_moved = has_channels_last and list(array.shape) != shape
    return np.moveaxis(array, -1, 1) if is_moved else array


def in_integers(job: Job) -> Model:
    import onnx
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
    from qdq_to_tflite import to_tflite

    resolver, job.report["arithmetic"] = KERNELS[
        job.option("kernels", "reference", "|".join(KERNELS))
    ]
    job.report["load_with"] = {"op_resolver_type": resolver}
    model = onnx.load(ort_sessions.quantized(job) if job.must_quantize else job.model)
    job.hand_back_bytes(content := to_tflite(model, job.feed), "model.tflite")
    interpreter = Interpreter(
        model_content=content,
        experimental_op_resolver_type=OpResolverType[resolver],
    )
    interpreter.allocate_tensors()

    def run(feed: Arrays) -> Arrays:
        for port, name in zip(interpreter.get_input_details(), job.feed, strict=True):
            interpreter.set_tensor(port["index"], feed[name])
        interpreter.invoke()
        results = [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]
        return dict(zip(job.outputs, results, strict=True))

    return run


def in_float32(job: Job) -> Model:
    import onnx2tf
    from ai_edge_litert.interpreter import Interpreter

    inputs = {f"assay_in{index}": name for index, name in enumerate(job.feed)}
    with captured() as log:
        try:
            onnx2tf.convert(
                input_onnx_file_path=with_telling_outputs(job),
                output_folder_path="converted",
                keep_shape_absolutely_input_names=list(inputs),
                not_use_onnxsim=True,
                verbosity="error",
            )
        except SystemExit as error:
            raise RuntimeError(last_lines(log())) from error
    job.hand_back(path := "converted/static_float32.tflite", "model.tflite")
    interpreter = Interpreter(path)
    interpreter.allocate_tensors()

    def run(feed: Arrays) -> Arrays:
        for port in interpreter.get_input_details():
            interpreter.set_tensor(port["index"], feed[inputs[port["name"]]].astype(port["dtype"]))
        interpreter.invoke()
        ports = interpreter.get_output_details()
        return {
            name: as_in_onnx(interpreter.get_tensor(port["index"]), shape)
            for (name, shape), port in zip(job.outputs.items(), ports, strict=True)
        }

    return run


def convert(job: Job) -> Model:
    return in_integers(job) if job.is_quantized or job.is_prequantized else in_float32(job)


if __name__ == "__main__":
    # Only float models need onnx2tf, which is a large installation.
    packages, modules = ["ai-edge-litert"], "onnx ai_edge_litert.interpreter"
    if importlib.util.find_spec("onnx2tf"):
        packages.append("onnx2tf")
        if os.environ.get("ASSAY_MODE") == "float32":
            modules += " onnx2tf.onnx2tf onnx2tf.tflite_builder"
    main(lambda: ", ".join(map(version_of, packages)), convert, modules)
