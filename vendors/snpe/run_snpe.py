"""Qualcomm's SNPE, through its own programs, on the host's CPU."""

import subprocess
from pathlib import Path

from protocol import Arrays, Job, Model, Unusable, last_lines, main, program


def call(name: str, *flags: str) -> None:
    done = subprocess.run([program(name), *flags], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(last_lines(done.stderr or done.stdout))


def write_list(feeds: list[Arrays], outputs: list[str]) -> str:
    """The quantizer's list must name no outputs."""
    lines = ["%" + " ".join(outputs)] if outputs else []
    for sample, feed in enumerate(feeds):
        items = []
        for index, (name, array) in enumerate(feed.items()):
            array.astype("float32").tofile(file := f"{sample}_{index}.raw")
            items.append(f"{name}:={file}")
        lines.append(" ".join(items))
    Path("input_list.txt").write_text("\n".join(lines) + "\n")
    return "input_list.txt"


def convert(job: Job) -> Model:
    import numpy as np

    container = "model.dlc"
    # Without this the converter moves some inputs and outputs to channels-last.
    flags = ["--output_path", container, "--preserve_io", "layout"]
    call("snpe-onnx-to-dlc", "--input_network", job.static_model(), *flags)
    if job.is_quantized:
        for name, array in job.feed.items():
            if array.ndim == 4 and len(array) != 1:
                raise Unusable(f"its quantizer needs a batch of 1, and {name} has {len(array)}")
        flags = ["--input_list", write_list(list(job.calibration()), [])]
        flags += ["--output_dlc", "quantized.dlc", "--act_bitwidth", "8"]
        call("snpe-dlc-quantize", "--input_dlc", container, *flags)
        container = "quantized.dlc"
    job.hand_back(container, "model.dlc")

    def run(feed: Arrays) -> Arrays:
        flags = ["--input_list", write_list([feed], list(job.outputs)), "--output_dir", "output"]
        if job.is_quantized:
            flags.append("--enable_cpu_fxp")  # Otherwise the CPU dequantizes the model.
        call("snpe-net-run", "--container", container, *flags)
        results = {}
        for name, shape in job.outputs.items():
            values = np.fromfile(f"output/Result_0/{name}.raw", np.float32)
            results[name] = values.reshape(shape) if values.size == np.prod(shape) else values
        return results

    return run


if __name__ == "__main__":
    main(lambda: program("snpe-net-run"), convert, "onnx")
