"""Imports runtimes in the given order, runs each, and prints the hash of the demo's golden."""

import importlib
import sys

model_path, *order = sys.argv[1:]
modules = {name: importlib.import_module(name) for name in order}
assay, onnx, torch = modules["assay"], modules["onnx"], modules["torch"]

feed = {"image": assay.random_input("float32", (1, 2, 24, 32), 1, "image")}
with open(model_path) as file:
    model = importlib.import_module("onnx.parser").parse_model(file.read())
onnx.checker.check_model(model)
content = model.SerializeToString()
(golden,) = assay.Executor(model).run(None, feed)
core = modules["openvino"].Core()
compiled = core.compile_model(core.read_model(content), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
for result in (modules["onnxruntime"].InferenceSession(content).run(None, feed), compiled(feed)):
    assert assay.compare(golden, result[0], atol=1e-4)
assert assay.compare(assay.run_operator("Exp", golden)[0], torch.from_numpy(golden).exp().numpy())
print(assay.sha256(golden))
