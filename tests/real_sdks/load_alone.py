"""Runs the folder of `verify -o` or `port` with only the SDK, and exits with 0 if its results repeat.

It runs under the SDK's own interpreter, and shares no code with the drivers.
"""

import json
import os
import sys
import sysconfig
from pathlib import Path

import numpy as np


def onnxruntime(path, settings, feed, outputs):
    import onnxruntime as ort

    ort.disable_telemetry_events()
    return ort.InferenceSession(path).run(outputs, feed)


def qnn(path, settings, feed, outputs):
    import onnxruntime as ort
    import onnxruntime_qnn as qnn

    ort.disable_telemetry_events()
    assert list(Path(path).parent.glob("*.bin")), "there is no context binary"
    ort.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
    options = ort.SessionOptions()
    devices = [device for device in ort.get_ep_devices() if device.ep_name == settings["provider"]]
    options.add_provider_for_devices(
        devices, settings["options"] | {"backend_path": qnn.get_qnn_htp_path()}
    )
    return ort.InferenceSession(path, options).run(outputs, feed)


def openvino(path, settings, feed, outputs):
    sys.modules["openvino_telemetry"] = None
    import openvino as ov

    results = ov.Core().compile_model(path, settings["device"], settings["properties"])(feed)
    return [results[name] for name in outputs]


def opencv(path, settings, feed, outputs):
    import cv2

    net = cv2.dnn.readNet(path)
    for name, array in feed.items():
        net.setInput(array, name)
    return net.forward(outputs)


def mnn(path, settings, feed, outputs):
    import MNN

    manager = MNN.nn.create_runtime_manager((settings,))
    module = MNN.nn.load_module_from_file(path, list(feed), outputs, runtime_manager=manager)
    results = module.forward([MNN.expr.const(x, x.shape, MNN.expr.NCHW) for x in feed.values()])
    plain = [MNN.expr.convert(x, MNN.expr.NCHW) for x in results]
    return [np.array(x.read()) for x in plain]


def ncnn(path, settings, feed, outputs):
    import ncnn

    net = ncnn.Net()
    for name, value in settings.items():
        setattr(net.opt, name, value)
    assert net.load_param(path) == 0 and net.load_model(str(Path(path).with_suffix(".bin"))) == 0
    extractor = net.create_extractor()
    for k, x in enumerate(feed.values()):
        extractor.input(f"in{k}", ncnn.Mat(x[0]).clone())
    return [np.array(extractor.extract(f"out{k}")[1])[None] for k in range(len(outputs))]


def litert(path, settings, feed, outputs):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    resolver = OpResolverType[settings["op_resolver_type"]]
    interpreter = Interpreter(path, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    for port, x in zip(interpreter.get_input_details(), feed.values(), strict=True):
        interpreter.set_tensor(port["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()]


def nncase(path, settings, feed, outputs):
    os.environ.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    os.environ.setdefault("DOTNET_ROOT", f"{sys.prefix}/lib/dotnet")
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("platlib")
    import nncase

    simulator = nncase.Simulator()
    simulator.load_model(Path(path).read_bytes())
    for k, x in enumerate(feed.values()):
        simulator.set_input_tensor(k, nncase.RuntimeTensor.from_numpy(x))
    simulator.run()
    return [np.array(simulator.get_output_tensor(k).to_numpy()) for k in range(len(outputs))]


def verified(folder):
    index = json.loads((folder / "verified.json").read_text())
    sample = index["samples"]["judging"][-1]
    inputs, wanted = (np.load(folder / sample[key]) for key in ("inputs", "results"))
    feed = {name: inputs[name] for name in index["model"]["inputs"]}
    return index, feed, {name: wanted[name] for name in index["model"]["outputs"]}


def ported(folder):
    """Of one part, whose tensors' names are fit for files."""
    index = json.loads((folder / "port.json").read_text())
    wanted = dict(np.load(folder / "results/sample_0.npz"))
    goldens = (folder / "goldens/sample_0").glob("*.npy")
    feed = {path.stem: np.load(path) for path in goldens if path.stem not in wanted}
    return index | index["parts"][0], feed, wanted


def main(folder):
    index, feed, wanted = (ported if (folder / "port.json").exists() else verified)(folder)
    run, outputs = globals()[index["backend"]["name"]], list(wanted)
    results = run(str(folder / index["artifact"]), index.get("load_with"), feed, outputs)
    for name, result in zip(outputs, results, strict=True):
        np.testing.assert_array_equal(result, wanted[name], strict=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
