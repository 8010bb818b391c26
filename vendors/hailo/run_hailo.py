"""Hailo's Dataflow Compiler, in its emulator. The calls are those of Hailo's own model zoo."""

from typing import Any

from protocol import Arrays, Job, Model, main

# Higher levels train on a GPU.
SCRIPT = "model_optimization_flavor(optimization_level=0, compression_level=0)\n"


def layer_named(layers: dict[str, Any], among: list[str], names: set[str]) -> str:
    """Hailo names layers anew, and keeps the names of the nodes and tensors that each came from."""
    for name in among:
        readers = [layers[x] for x in layers[name].get("output", [])]
        ends = [layers[name], *(x for x in readers if x["type"] == "output_layer")]
        if any(names.intersection(end.get("original_names", [])) for end in ends):
            return name
    raise RuntimeError(f"the parser has made no layer of {' or '.join(sorted(names))}")


def convert(job: Job) -> Model:
    import numpy as np
    import onnx
    from hailo_sdk_client import ClientRunner, InferenceContext

    runner = ClientRunner(hw_arch=job.option("hw_arch", "hailo8"))
    compiles = job.is_quantized and job.option("compile", "0", "0|1") == "1"
    path = job.static_model()
    makers = {name: node.name for node in onnx.load(path).graph.node for name in node.output}
    runner.translate_onnx_model(
        path,
        "model",
        start_node_names=list(job.feed),
        end_node_names=list(dict.fromkeys(makers.get(name, name) for name in job.outputs)),
        net_input_shapes={name: list(array.shape) for name, array in job.feed.items()},
    )
    network = runner.get_hn_dict()
    layers, order = network["layers"], network["net_params"]["output_layers_order"]
    starts = [name for name, layer in layers.items() if layer["type"] == "input_layer"]
    inputs = {name: layer_named(layers, starts, {name}) for name in job.feed}
    outputs = {
        x: order.index(layer_named(layers, order, {x, makers.get(x, x)})) for x in job.outputs
    }

    def dataset(feeds: list[Arrays]) -> Arrays:
        """Float32 and channels-last, by Hailo's names."""
        arrays = {}
        for name, layer in inputs.items():
            array = np.concatenate([feed[name] for feed in feeds]).astype(np.float32)
            array = np.moveaxis(array, 1, -1) if array.ndim == 4 else array
            arrays[layer] = array.reshape(-1, *layers[layer]["input_shapes"][0][1:])
        return arrays

    if job.is_quantized:
        runner.load_model_script(SCRIPT)
        runner.optimize(dataset(list(job.calibration())))
        if compiles:
            job.hand_back_bytes(runner.compile(), "model.hef")
    if job.files:
        runner.save_har("model.har")  # The emulator runs this, and only the chip a HEF.
        job.hand_back("model.har", "model.har")
    # SDK_HAILO_HW would look for a device.
    kind = InferenceContext.SDK_QUANTIZED if job.is_quantized else InferenceContext.SDK_NATIVE

    def run(feed: Arrays) -> Arrays:
        with runner.infer_context(kind) as context:
            results = runner.infer(context, dataset([feed]), batch_size=1)
        results = results if isinstance(results, list | tuple) else [results]
        arrays = {}
        for name, shape in job.outputs.items():
            array = np.asarray(results[outputs[name]])
            array = np.moveaxis(array, -1, 1) if len(shape) == array.ndim == 4 else array
            is_padded = len(shape) != 4 and array.size == np.prod(shape)
            arrays[name] = array.reshape(shape) if is_padded else array
        return arrays

    return run


def version() -> str:
    import hailo_sdk_client

    return f"Dataflow Compiler {hailo_sdk_client.__version__}"


if __name__ == "__main__":
    main(version, convert, "onnx")
