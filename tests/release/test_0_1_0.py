"""Golden folders and data sets of release 0.1.0 still open."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper

import assay
from support.tools import ROOT, command, normal, report, save

WRITERS = {
    "npy": lambda file, name, value: np.save(file, value),
    "raw": lambda file, name, value: value.tofile(file),
    "pb": lambda file, name, value: file.write_bytes(
        numpy_helper.from_array(value, name).SerializeToString()
    ),
}
ORIGINAL = ROOT / "tests/formats/golden_v1"


def write_version_1(folder, kind, x):
    """A golden of Relu and Neg, with the manifest of one that the release wrote."""
    tensors = {"x:0": x, "/a/r": np.maximum(x, 0), "y": -np.maximum(x, 0)}
    manifest = json.loads((ORIGINAL / "manifest.json").read_text())
    manifest["settings"].update(format=kind, all=True)
    manifest["tensors"] = []
    folder.mkdir(parents=True)
    for role, (name, value) in zip(
        ("input", "intermediate", "output"), tensors.items(), strict=True
    ):
        file = folder / ("tensors.npz" if kind == "npz" else f"{role}.{kind}")
        np.savez(file, **tensors) if kind == "npz" else WRITERS[kind](file, name, value)
        digest = hashlib.sha256(value.tobytes()).hexdigest()
        manifest["tensors"].append(
            {"name": name, "role": role, "file": file.name, "sha256": digest}
            | {"dtype": value.dtype.name, "shape": value.shape}
        )
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return tensors


def relu_and_neg():
    return save('(float[n,3] "x:0") => (float[n,3] y) { "/a/r" = Relu ("x:0") y = Neg ("/a/r") }')


def test_a_golden_that_it_wrote():
    tensors = assay.read_tensors(ORIGINAL)
    assert tensors["y"].tolist() == (2 * tensors["x"]).tolist()
    save("(float[3] x) => (float[3] y) { y = Add (x, x) }")
    command("run", "model.onnx", "-i", ORIGINAL, "-o", "new")
    command("compare", ORIGINAL, "new", "--exact")


@pytest.mark.parametrize("kind", ["npy", "npz", "raw", "pb"])
def test_goldens_in_each_format(kind):
    tensors = write_version_1(Path("old"), kind, normal(2, 3))
    np.testing.assert_equal(assay.read_tensors("old"), tensors)
    command("run", relu_and_neg(), "-i", "old", "--all", "-o", "new")
    assert len(report("compare", "old", "new", "--exact")["tensors"]) == len(tensors)
    assert (
        report("diagnose", "model.onnx", "-i", "old", "--vendor", "old")["verdict"] == "identical"
    )
    command("run", "model.onnx", "-i", "new", "--all", "-o", "old")
    assert sorted(path.name for path in Path("old").iterdir()) == sorted(
        path.name for path in Path("new").iterdir()
    )


def test_a_data_set():
    samples = normal(2, 3)
    np.save("samples.npy", samples)
    entries = [{"folder": f"sample_{i}", "source": f"samples.npy[{i}]"} for i in range(2)]
    for entry, x in zip(entries, samples, strict=True):
        write_version_1(Path("old", entry["folder"]), "npy", x[None])
    index = {"format": "assay-dataset", "format_version": 1, "samples": entries}
    Path("old/dataset.json").write_text(json.dumps(index))
    command("run", relu_and_neg(), "--dataset", "samples.npy", "--all", "-o", "new")
    assert len(report("compare", "old", "new", "--exact")["tensors"]) == 6
    # Nothing says which code computed them, so a repeat makes them anew.
    assert (
        report("run", "model.onnx", "--dataset", "samples.npy", "-o", "old")["already_there"] == 0
    )
