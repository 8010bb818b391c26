"""Tencent's ncnn, with pnnx as its converter."""

import re
import subprocess
from importlib import metadata

from protocol import Arrays, Job, Model, Unusable, captured, last_lines, main, version_of

# Each of these lets it compute in less than float32.
NARROWING = (
    "use_vulkan_compute",
    "use_fp16_packed",
    "use_fp16_storage",
    "use_fp16_arithmetic",
    "use_bf16_storage",
)


def convert(job: Job) -> Model:
    import ncnn
    import numpy as np

    # Importing pnnx would load PyTorch, which its program does not need.
    pnnx = str(metadata.distribution("pnnx").locate_file("pnnx/pnnx"))
    with captured() as log:
        if subprocess.run([pnnx, job.static_model(), "fp16=0"], check=False).returncode != 0:
            raise RuntimeError(last_lines(log()))
    net = ncnn.Net()
    job.report["load_with"] = dict.fromkeys(NARROWING, False)
    for option in NARROWING:
        setattr(net.opt, option, False)
    with captured() as log:
        if net.load_param("static.ncnn.param") != 0 or net.load_model("static.ncnn.bin") != 0:
            raise RuntimeError(log().strip().partition("\n")[0] or "ncnn cannot load the model")
    job.hand_back("static.ncnn.param", "model.param")
    job.hand_back("static.ncnn.bin", "model.bin")
    # pnnx's own example shows which axis of each tensor it has taken for the batch.
    example = (job.folder / "static_ncnn.py").read_text()
    if ".squeeze(" in example:
        raise Unusable("this pnnx drops the batch axis; upgrade it and ncnn")
    found = re.findall(r"\b((?:in|out)\d+)\.numpy\((?:\), )?batch_index=(\d+)", example)
    batches = {name: {"batch_index": int(axis)} for name, axis in found}

    def run(feed: Arrays) -> Arrays:
        extractor = net.create_extractor()
        for index, name in enumerate(job.feed):
            kind = np.float32 if feed[name].dtype.kind == "f" else np.int32
            plain = np.ascontiguousarray(feed[name], kind)
            extractor.input(f"in{index}", ncnn.Mat(plain, **batches.get(f"in{index}", {})).clone())
        results = {}
        for index, name in enumerate(job.outputs):
            status, result = extractor.extract(f"out{index}")
            if status != 0:
                raise RuntimeError(f"ncnn cannot compute {name}")
            results[name] = np.array(result.numpy(**batches.get(f"out{index}", {})))
        return results

    return run


if __name__ == "__main__":
    main(lambda: f"{version_of('ncnn')}, {version_of('pnnx')}", convert, "ncnn onnx")
