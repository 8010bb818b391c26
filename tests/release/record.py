"""Records what a release offers and writes, for the tests of later releases.

Run it in a new folder beside this file, with the release's own `assay` on PATH and its Python package
importable: `python ../record.py`. What it has written never changes afterwards.
"""

import inspect
import json
import pickle
import shlex
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np

import assay
import assay.testing

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/demo"
MODEL = """<ir_version: 8, opset_import: ["" : 13]>
g (float[1,2] x) => (float[1,4] y) {
  large = Constant <value = float[2] {640, 480}> ()
  places = Mul (x, large)
  scores = Neg (x)
  y = Concat <axis = 1> (places, scores)
}
"""
SAMPLES = np.float32([[0.25, 0.875], [0.5, 0.125], [0.75, 0.375]])
FORMATS = ("npy", "npz", "raw", "pb")
KEYED_BY_DATA = ("cause.", "options.", "iou.", "_layers.", "_encodings.")

# In an order in which they can run. M and D are the two example models.
COMMANDS = """
run M --random 1 --all --stats -o g
run M -i g --all --set upsample.mode=nearest -o v
run M --dataset set.npy -o set
compare g v
compare set set --task segment
diagnose M -i g --vendor v
diagnose M --dataset set --vendor set
inspect M
extract M --node upsample -i g --format onnx -o part.onnx
check part.golden
bench resize --shape 1x1x4x4 --size 8x8 --mode linear --seconds 0.001
bench M --random 1 --seconds 0.001
verify D --random 1 --backend onnxruntime
reduce D --random 1 --backend onnxruntime -o small.onnx
rewrite D --random 1 --backend onnxruntime -o new.onnx
verify new.onnx --random 1 --backend onnxruntime --mode int8
plan new.onnx --random 1 --mode int8
probe make probes
probe run probes --only maxpool --backend onnxruntime
backends
ops
""".strip().splitlines()


def printed(program, line, folder="."):
    models = {"M": EXAMPLES / "model.onnxtxt", "D": EXAMPLES / "detector.onnxtxt"}
    words = [program, *(models.get(word, word) for word in shlex.split(line)), "--json"]
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def key_paths(value, prefix=""):
    """Such as "tensors.worst.index". Keys that name a model's own things are left out."""
    if isinstance(value, list):
        return set().union(*(key_paths(item, prefix) for item in value))
    if not isinstance(value, dict) or prefix.endswith(KEYED_BY_DATA):
        return set()
    return set().union(
        *({prefix + key, *key_paths(item, f"{prefix}{key}.")} for key, item in value.items())
    )


def parameters(function):
    """Those that may be given by position, then "*" and those that need their name."""
    listed = inspect.signature(function).parameters.values()
    by_position = [own.name for own in listed if own.kind == own.POSITIONAL_OR_KEYWORD]
    return [*by_position, "*", *(own.name for own in listed if own.kind == own.KEYWORD_ONLY)]


def interface(program):
    """The flags, the keys of the JSON and the Python parameters, each list joined by spaces."""
    flags = {
        entry["name"]: [name for flag in entry["arguments"] for name in flag["names"]]
        for entry in printed(program, "manual")["commands"]
    }
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/set.npy", np.random.default_rng(0).random((2, 2, 24, 32), np.float32))
        keys = {line: sorted(key_paths(printed(program, line, folder))) for line in COMMANDS}
    public = {name: getattr(assay, name) for name in assay.__all__}
    public |= {f"testing.{name}": getattr(assay.testing, name) for name in assay.testing.__all__}
    public |= {
        f"Executor.{name}": own for name, own in vars(assay.Executor).items() if name[0] != "_"
    }
    calls = {
        name: parameters(own)
        for name, own in public.items()
        if inspect.isfunction(own) or (inspect.isclass(own) and inspect.isfunction(own.__init__))
    }
    parts = {"flags": flags, "keys": keys, "calls": calls}
    return {
        part: {name: " ".join(words) for name, words in table.items()}
        for part, table in parts.items()
    }


def write_files(program):
    Path("model.onnxtxt").write_text(MODEL)
    np.save("samples.npy", SAMPLES)
    np.save("x.npy", SAMPLES[:1])
    for kind in FORMATS:
        printed(program, f"run model.onnxtxt -i x.npy --all --format {kind} -o golden_{kind}")
    printed(program, "run model.onnxtxt --dataset samples.npy -o dataset")
    printed(program, "plan model.onnxtxt --dataset samples.npy --mode int8 -o plan.json")
    executor = assay.Executor("model.onnxtxt", threads=1, precision="float16", max_memory=2**30)
    events = []
    executor.run(None, {"x": SAMPLES[:1]}, on_node=events.append)
    objects = {
        "executor": executor,
        "input": executor.get_inputs()[0],
        "event": events[-1],
        "report": assay.compare_files("golden_npy", "golden_pb"),
    }
    Path("objects.pickle").write_bytes(pickle.dumps(objects))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_files("assay")
    Path("interface.json").write_text(json.dumps(interface("assay"), indent=1) + "\n")
