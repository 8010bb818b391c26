"""NVIDIA's trtexec. Each option becomes a flag of it."""

import json
import re
import statistics
import subprocess
from pathlib import Path

from narrowing import in_float16
from protocol import Arrays, Job, Model, Unusable, last_lines, load, main, program

TYPES = {"fp32": "float32", "fp16": "float16"}
DUMP = re.compile(r"(.*)\.output\.([\d.]*)\.(\w+)\.raw")


def trtexec(*flags: str) -> str:
    done = subprocess.run([program("trtexec"), *flags], capture_output=True, text=True, check=False)
    log = done.stdout + done.stderr
    if done.returncode != 0:
        errors = [line for line in log.splitlines() if "[E]" in line]
        raise RuntimeError("\n".join(errors[:6]) or last_lines(log))
    return log


def read_dumps() -> Arrays:
    import numpy as np

    dumps = {}
    for path in list(Path().iterdir()):
        if found := DUMP.fullmatch(path.name):
            name, lengths, kind = found.groups()
            shape = [int(length) for length in lengths.split(".") if length]
            dumps[name] = np.fromfile(path, TYPES.get(kind, kind)).reshape(shape)
            path.unlink()
    return dumps


def known_flags() -> set[str]:
    try:
        flags = set(re.findall(r"^ +(--\w+)", trtexec("--help"), re.M))
    except RuntimeError as error:
        raise Unusable(f"trtexec --help fails: {error}") from error
    if "--dumpRawBindingsToFile" not in flags:
        raise Unusable("this trtexec cannot dump exact results; that needs TensorRT 8.6 or later")
    return flags


def precision_flags(job: Job, path: str, known: set[str]) -> list[str]:
    if job.mode == "float32":
        return ["--noTF32"]
    if "--fp16" not in known:  # From TensorRT 11 on, the model's own types rule.
        import onnx

        onnx.save(in_float16(onnx.load(path), job.keep, stores_only=False), path)
        job.confirm_plan([])
        return ["--noTF32"]
    # The build fails if it cannot obey.
    job.confirm_plan([])
    if any(re.search(r"[,*]", name) for name in job.keep):
        raise Unusable("its flags cannot hold a node's name with a comma or a star")
    kept = ",".join(f"{name}:fp32" for name in job.keep)
    flags = ["--precisionConstraints=obey", f"--layerPrecisions={kept}"]
    return ["--fp16", "--noTF32", *(flags if kept else [])]


def shape_flag(job: Job, flag: str, feed: Arrays) -> list[str]:
    """The values of the inputs that decide shapes. trtexec would take each as 1."""
    items = [
        f"'assay_in{index}':{'x'.join(map(str, feed[name].flat))}"
        for index, name in enumerate(job.feed)
        if name in job.task.get("shape_inputs", [])
    ]
    return [f"--{flag}={','.join(items)}"] if items else []


def profile_flags(job: Job) -> list[str]:
    import numpy as np

    lowest = {name: job.feed[name] for name in job.task.get("shape_inputs", [])}
    highest = dict(lowest)
    for feed in (load(inputs) for inputs, _ in job.samples[1:] if lowest):
        lowest = {name: np.minimum(x, feed[name]) for name, x in lowest.items()}
        highest = {name: np.maximum(x, feed[name]) for name, x in highest.items()}
    ends = {"minShapes": lowest, "optShapes": job.feed, "maxShapes": highest}
    return [word for flag, feed in ends.items() for word in shape_flag(job, flag, feed)]


def convert(job: Job) -> Model:
    # Flags cannot hold every name, and the names of dumps are mangled and cut.
    path = job.renamed_model()
    flags = [f"--{name}={value}".rstrip("=") for name, value in job.other_options().items()]
    flags += [*precision_flags(job, path, known_flags()), *profile_flags(job)]
    log = trtexec(f"--onnx={path}", "--saveEngine=model.engine", *flags)
    job.hand_back("model.engine", "model.engine")
    version = re.search(r"TensorRT v(\d+)", log)
    job.report["version"] = version[0] if version else "trtexec"
    # Engines have no float64, and before TensorRT 10 no int64.
    narrowed = {"float64": "float32"}
    if version and int(version[1]) < 100000:
        narrowed["int64"] = "int32"

    def run(feed: Arrays) -> Arrays:
        files = []
        for index, name in enumerate(job.feed):
            if name in job.task.get("shape_inputs", []):
                continue
            array = feed[name]
            array.astype(narrowed.get(array.dtype.name, array.dtype)).tofile(f"{index}.bin")
            files.append(f"'assay_in{index}':{index}.bin")
        flags = ["--loadEngine=model.engine", *shape_flag(job, "shapes", feed)]
        flags += [f"--loadInputs={','.join(files)}"] if files else []
        if job.task.get("seconds"):
            trtexec(*flags, "--exportTimes=times.json")
            times = json.loads(Path("times.json").read_text())
            job.report["seconds"] = statistics.median(time["computeMs"] for time in times) / 1000
        # Without --exportOutput, version 11.0 dumps buffers that it has not fetched from the GPU.
        dumping = ["--dumpRawBindingsToFile", "--exportOutput=output.json"]
        trtexec(*flags, "--iterations=1", "--warmUp=0", "--duration=0", *dumping)
        dumps = read_dumps()
        names = {f"assay_out{index}": name for index, name in enumerate(job.outputs)}
        return {names[name]: array for name, array in dumps.items() if name in names}

    return run


if __name__ == "__main__":
    main(lambda: program("trtexec"), convert, "onnx")
