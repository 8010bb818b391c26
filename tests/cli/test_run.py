import hashlib
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay
from support.tools import (
    DEMO,
    PROGRAM,
    ROOT,
    command,
    contents,
    hashes,
    model_of,
    normal,
    report,
    save,
)

TWO = '(float[n,2] "a:0", float[2] b, float unused) => (float[n,2] "../y") { t = Add ("a:0", b)  "../y" = Relu (t) }'
LOOP = """(int64 trips, float x) => (float y) {
  go = Constant <value = bool {1}> ()
  y = Loop (trips, go, x) <body = b (int64 i, bool c, float a) => (bool d, float e) { d = Identity (c)  e = Add (a, x) }>
}"""


@pytest.mark.parametrize("form", ["npy", "npz", "raw", "pb"])
def test_golden_holds_every_tensor_and_can_be_fed_back(form):
    a, b = normal(3, 2), normal(2)
    np.savez("in.npz", **{"a:0": a, "b": b})
    command("run", save(TWO), "-i", "in.npz", "-o", "golden", "--all", "--format", form)
    expected = {"a:0": a, "b": b, "t": a + b, "../y": np.maximum(a + b, 0)}
    np.testing.assert_equal(assay.read_tensors("golden"), expected)
    manifest = json.loads(Path("golden/manifest.json").read_text())
    assert manifest["format_version"] == 1
    assert (
        manifest["model"]["sha256"] == hashlib.sha256(Path("model.onnx").read_bytes()).hexdigest()
    )
    assert [tensor["role"] for tensor in manifest["tensors"]] == [
        "input",
        "input",
        "intermediate",
        "output",
    ]
    for tensor in manifest["tensors"]:
        assert tensor["sha256"] == hashlib.sha256(expected[tensor["name"]]).hexdigest()
        assert "/" not in tensor["file"]
    assert hashes("model.onnx", "-i", "golden")["../y"] == manifest["tensors"][-1]["sha256"]


def test_a_golden_of_format_version_1_still_opens():
    tensors = assay.read_tensors(ROOT / "tests/formats/golden_v1")
    assert tensors["y"].tolist() == (2 * tensors["x"]).tolist()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], ["'a:0'", "'b'", "--random"]),
        (["--random", 1], ["dynamic", "--shape a:0=1x2"]),
        (["-i", "c=b.npy"], ["no input 'c'", "'a:0', 'b'"]),
        (["-i", "a:0=b.npy"], ["<n>x2", "got float32 2"]),
        (["-i", "b=double.npy"], ["float64", "--cast"]),
        (["-i", "b=short.raw"], ["expected 8 bytes", "found 4", "16-bit"]),
        (["-i", "b=missing.npy"], ["missing.npy", "No such file"]),
        (["-i", "b.npy", "-i", "b=b.npy"], ["twice"]),
        (["--shape", "b=3"], ["--shape", "float32 2"]),
        (["--tensor", "tt"], ["no tensor 'tt'"]),
        (["--set", "Add.mode=linear"], ["no attribute"]),
        (["--isa", "mmx"], ["portable"]),
        (["--threads", "-1"], ["--threads"]),
        (["--format", "tiff", "-o", "g"], ["npy, npz"]),
        (["--random", 1, "--shape", "a:0=1000000x2", "--max-memory", "1M"], ["--max-memory"]),
    ],
)
def test_bad_arguments_are_explained(arguments, words):
    np.save("b.npy", normal(2))
    np.save("double.npy", np.zeros(2))
    Path("short.raw").write_bytes(bytes(4))
    message = command("run", save(TWO), *arguments, status=2)
    assert [word for word in words if word not in message] == [], message


def test_bad_models_are_explained():
    whole = model_of(TWO).SerializeToString()
    for content in (b"", b"hello", whole[: len(whole) // 2]):
        Path("bad.onnx").write_bytes(content)
        assert "bad.onnx" in command("run", "bad.onnx", status=2)
    assert "cycle" in command(
        "run", save("(float x) => (float y) { y = Add (x, z)  z = Neg (y) }"), status=2
    )
    message = command(
        "run",
        save(
            "(float x) => (float y) { a = RegexFullMatch (x)  b = RegexFullMatch (a)  y = local.Mine (b) }"
        ),
        status=2,
    )
    assert all(word in message for word in ("RegexFullMatch", "'a', 'b'", "local.Mine"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_text_model_may_be_saved_on_windows(encoding):
    Path("saved.ONNXTXT").write_text(DEMO.read_text(), encoding, newline="\r\n")
    assert hashes("saved.ONNXTXT", "--random", 1) == hashes(DEMO, "--random", 1)


def test_any_of_onnxs_attributes_can_be_set_where_a_node_lacks_it():
    listed = {op["name"]: op["attributes"] for op in report("ops")["operators"]}
    words = {(op, a["name"]): a["values"] for op, own in listed.items() for a in own}
    kinds = onnx.defs.OpSchema.AttrType
    texts = {kinds.INTS: "1,2", kinds.FLOAT: "0.5", kinds.FLOATS: "0.5,2"}
    texts |= {kinds.STRING: "a", kinds.STRINGS: "a,b"}
    settings = {
        (schema.name, name): (words[schema.name, name] or [texts[attribute.type]])[-1]
        for schema in onnx.defs.get_all_schemas()
        for name, attribute in schema.attributes.items()
        if schema.name in listed and attribute.type in texts and "value_string" not in name
    }
    nodes = [f"y{op} = {op}(x)" for op in sorted({op for op, _ in settings})]
    model = save(f"(float[1] x) => (float[1] yRelu) {{ yRelu = Relu(x) {' '.join(nodes)} }}")
    flags = [f"--set={op}.{name}={text}" for (op, name), text in settings.items()]
    assert len(flags) > 100
    assert hashes(model, "--random", 1, *flags) == hashes(model, "--random", 1)


def test_external_data_stays_inside_the_models_folder():
    model = model_of("(float[600] x) => (float[600] y) { y = Add (x, w) }", w=normal(600))
    os.mkdir("m")
    onnx.save(model, "m/model.bin", save_as_external_data=True, location="weights")
    np.testing.assert_equal(
        assay.Executor("m/model.bin").run(None, {"x": normal(600)})[0], 2 * normal(600)
    )
    os.rename("m/weights", "weights")
    model.graph.initializer[0].external_data[0].value = "../weights"
    Path("m/model.bin").write_bytes(model.SerializeToString())
    assert "../weights" in command("run", "m/model.bin", "--random", 1, status=2)


def test_tensors_in_loops_and_functions_are_reached():
    np.savez("in.npz", trips=3, x=np.float32(2))
    command("run", save(LOOP), "-i", "in.npz", "--tensor", "e", "-o", "golden")
    assert {k: v.item() for k, v in assay.read_tensors("golden").items()} == {
        "trips": 3,
        "x": 2,
        "e#0": 4,
        "e#1": 6,
        "e#2": 8,
        "y": 8,
    }
    assert "--max-loop-iterations" in command(
        "run", "model.onnx", "-i", "in.npz", "--max-loop-iterations", 2, status=2
    )
    save("""(float x) => (float y) { [call] y = local.Scale <by = 3.0> (x) }
        <domain: "local", opset_import: ["" : 20]>
        Scale <by> (a) => (b) { k = Constant <value_float: float = @by> ()  b = Mul (a, k) }""")
    assert [
        v.item() for v in assay.Executor("model.onnx").run(["call/k", "y"], {"x": np.float32(2)})
    ] == [3, 6]


def test_an_earlier_golden_survives_failures():
    np.savez("short.npz", trips=3, x=np.float32(2))
    np.savez("long.npz", trips=10**12, x=np.float32(2))
    command("run", save(LOOP), "-i", "short.npz", "-o", "golden")
    Path("golden/notes.txt").write_text("mine")
    before = contents("golden")
    command(
        "run",
        "model.onnx",
        "-i",
        "long.npz",
        "-o",
        "golden",
        "--all",
        "--max-loop-iterations",
        5,
        status=2,
    )
    assert contents("golden") == before

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    command("run", DEMO, "--random", 1, "-o", "golden", status=2, preexec_fn=fill_the_disk)
    assert contents("golden") == before
    for how in (signal.SIGINT, signal.SIGKILL):
        with subprocess.Popen(
            [PROGRAM, "run", "model.onnx", "-i", "long.npz", "-o", "golden", "--all"],
            stderr=subprocess.DEVNULL,
        ) as process:
            while not any(Path("golden").glob(".*/e_1.npy")):
                assert process.poll() is None
                time.sleep(0.005)
            process.send_signal(how)
        assert before.items() <= contents("golden").items()
    command("run", DEMO, "--random", 1, "-o", "golden")
    assert sorted(os.listdir("golden")) == ["image.npy", "manifest.json", "notes.txt", "warped.npy"]


def test_precision_shows_what_overflows():
    save("(float[4] x) => (float[4] y) { y = Mul (x, c) }", c=np.float32(1000))
    flags = ("run", "model.onnx", "--random", 1, "--range", "100:200")
    assert report(*flags, "--precision", "bfloat16")["warnings"] == []
    overflow, uninformative = report(*flags, "--precision", "float16")["warnings"]
    assert "'y' overflows float16" in overflow
    assert "not finite" in uninformative


def test_stats_and_bench():
    assert "GridSample" in {
        node["operator"] for node in report("run", DEMO, "--random", 1, "--stats")["stats"]
    }
    assert len(report("bench", DEMO, "--seconds", 0)["nodes"]) > 10
    narrow = (
        "--shape",
        "1x2x8x8",
        "--size",
        "12x12",
        "--mode",
        "linear",
        "--type",
        "float32",
        "--threads",
        1,
        "--isa",
        "portable",
        "--seconds",
        0,
    )
    variants = report(
        "bench",
        "resize",
        *narrow,
        "--coordinates",
        "half_pixel,pytorch_half_pixel,asymmetric",
        "--csv",
        "b.csv",
    )["variants"]
    assert [variant["max_abs_difference"] > 0 for variant in variants] == [False, False, True]
    assert len(Path("b.csv").read_text().splitlines()) == 4
    assert len(report("bench", "gridsample", *narrow)["variants"]) == 6


def test_check_tells_tolerance_from_bits():
    command("run", DEMO, "--random", 1, "-o", "cases/demo", "--format", "onnx")
    assert report("check", "cases", "--exact")["passed"] == 1
    file = "cases/demo/test_data_set_0/output_0.pb"
    assay.write_tensor(file, np.nextafter(assay.read_tensor(file), np.float32(9)))
    assert report("check", "cases")["cases"] == [
        {"name": "cases/demo", "status": "passed", "message": ""}
    ]
    assert report("check", "cases", "--exact", status=1)["failed"] == 1


def test_external_data_may_be_linked_as_a_hubs_cache_links_it():
    weights = normal(1000)
    for folder in ("blobs", "snapshot", "elsewhere"):
        Path(folder).mkdir()
    model = model_of("() => (y) { y = Identity (w) }", w=weights)
    onnx.save(model, "blobs/1", save_as_external_data=True, location="data")
    Path("blobs/data").rename("blobs/2")
    Path("snapshot/model.onnx").symlink_to("../blobs/1")
    Path("snapshot/data").symlink_to("../blobs/2")
    assert hashes("snapshot/model.onnx")["y"] == hashlib.sha256(weights).hexdigest()

    def refusal():
        return command("run", "snapshot/model.onnx", status=2)

    Path("blobs/2").rename("elsewhere/2")
    Path("blobs/2").symlink_to("../elsewhere/2")
    assert "must stay inside" in refusal()
    Path("elsewhere/2").rename("blobs/2")
    for location in ("../blobs/2", str(Path("blobs/2").absolute())):
        model.graph.initializer[0].external_data[0].value = location
        Path("blobs/1").write_bytes(model.SerializeToString())
        assert "must stay inside" in refusal()
    # A model that is no link has no second folder.
    model.graph.initializer[0].external_data[0].value = "data"
    Path("snapshot/model.onnx").unlink()
    Path("snapshot/model.onnx").write_bytes(model.SerializeToString())
    assert "must stay inside" in refusal()


def test_a_random_nodes_result_is_an_input_that_the_golden_keeps():
    model = save(
        "(float[2] x) => (float[2] y) { noise = RandomNormalLike (x)  y = Add (x, noise) }"
    )
    np.save("x.npy", np.float32([1, 2]))
    np.save("n.npy", np.float32([0.5, -1]))
    assert "give its result 'noise'" in command("run", model, "-i", "x.npy", status=2)
    command("run", model, "-i", "x.npy", "-i", "noise=n.npy", "-o", "golden")
    assert np.load("golden/y.npy").tolist() == [1.5, 1]
    assert hashes(model, "-i", "golden") == hashes(model, "-i", "x.npy", "-i", "noise=n.npy")
