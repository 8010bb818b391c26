"""`verify` as a sign-off: samples that did not calibrate, and the folder that -o keeps."""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from support.sdk_models import network, refusing
from support.stand_in import Job, stand_in
from support.tools import command, contents, normal, report, run_onnxruntime, save

ORT = ("--backend", "onnxruntime", "--python", sys.executable)
HALF = "(float[1,64] x) => (float[1,64] y) { y = Mul (x, half) }"


def data_set(folder, seeds, shape=(1, 64)):
    Path(folder).mkdir()
    for k, seed in enumerate(seeds):
        np.save(f"{folder}/{k}.npy", np.tanh(3 * normal(*shape, seed=seed)))
    return folder


def seed_of(x):
    return next(k for k in range(300) if np.array_equal(x, np.tanh(3 * normal(1, 64, seed=k))))


def divided(*flags, mode="int8"):
    """The seeds of the samples that calibrated, and of those that ran."""
    calibrating, judging = set(), set()

    def behaviour(job):
        calibrating.update(seed_of(np.load(path)["x"]) for path in job.task["calibration"])
        judging.add(seed_of(job.feed["x"]))
        return job.run()

    with stand_in(behaviour) as backend:
        result = report(
            "verify", save(HALF, half=np.float32(0.5)), *backend, "--mode", mode, *flags
        )
    return sorted(calibrating), sorted(judging), result


def test_a_data_set_is_divided_where_the_sdk_calibrates():
    flags = ("--dataset", data_set("set", range(7)))
    calibrating, judging, result = divided(*flags)
    assert (calibrating, judging) == ([0, 2, 4], [1, 3, 5, 6])
    assert result["calibration"] == {"calibrating": 3, "judging": 4, "held_out": True}
    assert [sample["source"] for sample in result["samples"]] == [f"{k}.npy" for k in judging]
    assert "no sign-off" not in result["summary"]
    _, judging, result = divided(*flags, mode="float16")
    assert judging == list(range(7)) and "calibration" not in result


def test_a_copy_of_a_calibrating_sample_does_not_judge():
    assert divided("--dataset", data_set("twins", [0, 0, 1, 2]))[:2] == ([0, 1], [2])
    flags = ("--dataset", data_set("set", [1, 2, 3]), "--calibrate", data_set("other", [3, 4]))
    assert divided(*flags)[:2] == ([3, 4], [1, 2])


def test_one_input_is_no_sign_off_unless_others_calibrate():
    data_set("set", [0, 1])
    for flags in (("-i", "set/0.npy"), ("--dataset", "set", "--calibrate", "set")):
        result = divided(*flags)[2]
        assert not result["calibration"]["held_out"] and "no sign-off" in result["summary"]
    calibrating, judging, result = divided("-i", "set/0.npy", "--calibrate", data_set("b", [5, 6]))
    assert (calibrating, judging, result["calibration"]["held_out"]) == ([5, 6], [0], True)


def test_ranges_that_fit_only_the_calibrating_samples_fail():
    Path("set").mkdir()
    for k in range(4):
        np.save(f"set/{k}.npy", normal(1, 64, seed=k) * (8 if k % 2 else 1))
    flags = ("verify", save(HALF, half=np.float32(0.5)), *ORT, "--mode", "int8", "--dataset", "set")
    assert report(*flags, status=1)["verdict"] == "degraded"
    assert report(*flags, "--calibrate", "set")["verdict"] == "rounding"


def index_of(folder):
    """After a check that it lists exactly the files that are there, with their hashes."""
    index = json.loads(Path(folder, "verified.json").read_text())
    found = {str(path.relative_to(folder)): data for path, data in contents(folder).items()}
    del found["verified.json"]
    assert index["files"] == {name: hashlib.sha256(x).hexdigest() for name, x in found.items()}
    return index


def test_the_kept_model_gives_the_kept_results_and_has_only_its_own_outputs():
    model = network()[0]
    flags = ("--dataset", data_set("set", range(6), (1, 3, 12, 16)), "--mode", "int8", "--sqnr", 10)
    result = report("verify", model, *ORT, *flags, "-o", "out")
    index = index_of("out")
    assert index["passed"] and index["artifact"] == result["artifact"] == "sdk/model.onnx"
    assert index["model"]["sha256"] == hashlib.sha256(Path(model).read_bytes()).hexdigest()
    assert index["backend"]["options"]["weights"] == "channel"
    assert index["samples"]["calibrating"] == ["0.npy", "2.npy", "4.npy"]
    kept = onnx.load("out/sdk/model.onnx")
    assert [output.name for output in kept.graph.output] == ["mask", "scores"]
    constants = {x.name: onnx.numpy_helper.to_array(x) for x in kept.graph.initializer}
    encodings = json.loads(Path("out/encodings.json").read_text())
    assert encodings["image"]["step"] == constants["image_scale"]
    session = onnxruntime.InferenceSession("out/sdk/model.onnx")
    assert len(index["samples"]["judging"]) == 3
    for sample in index["samples"]["judging"]:
        feed = dict(np.load(Path("out", sample["inputs"])))
        assert np.array_equal(feed["image"], np.load(Path("set", sample["source"])))
        results = np.load(Path("out", sample["results"]))
        for name, array in zip(["mask", "scores"], session.run(None, feed), strict=True):
            assert np.array_equal(array, results[name])


def test_external_weights_are_kept_with_their_model():
    model = onnx.load(save("(float[300] x) => (float[300] y) { y = Add (x, w) }", w=normal(300)))
    Path("in").mkdir()
    onnx.save(model, "in/m.onnx", save_as_external_data=True, location="w.bin")
    command("verify", "in/m.onnx", "--random", 1, *ORT, "-o", "out")
    assert index_of("out")["model"]["external_data"][0]["file"] == "w.bin"
    results = run_onnxruntime(onnx.load("out/sdk/model.onnx"), dict(np.load("out/inputs/0.npz")))
    assert np.array_equal(results["y"], np.load("out/results/0.npz")["y"])


def handing_back(files):
    def behaviour(job):
        for name, text in files(job).items() if "files" in job.task else ():
            path = Path(job.task["files"], name)
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        return job.run()

    return behaviour


def keep(behaviour, *flags, status=0):
    with stand_in(behaviour) as backend:
        return command("verify", *network(), *backend, "-o", "out", *flags, status=status)


def test_a_program_hands_back_the_files_of_the_judged_run():
    assert "out/sdk/net.bin" in keep(handing_back(lambda job: {"net.bin": " ".join(job.outputs)}))
    assert index_of("out")["artifact"] == "sdk/net.bin"
    assert Path("out/sdk/net.bin").read_text() == "mask scores"
    keep(handing_back(lambda job: {"a.bin": "a", "logs/b.txt": "b"}))
    assert index_of("out")["artifact"] is None and not Path("out/sdk/net.bin").exists()
    assert "left no file" in keep(Job.run)


def test_a_run_without_a_result_leaves_the_folder_as_it_was():
    assert "Nothing was written" in keep(refusing("Resize"), status=1)
    assert not Path("out").exists()
    keep(handing_back(lambda job: {"net.bin": "good"}))
    before = contents("out")
    keep(refusing("Resize"), status=1)

    def names_another(job):
        job.report["artifact"] = "../job.json"
        return job.run()

    assert "not among the files" in keep(names_another, status=2)
    assert contents("out") == before


def test_the_users_own_files_in_the_folder_stay():
    behaviour = handing_back(lambda job: {"net.bin": "built"})
    keep(behaviour)
    Path("out/notes.txt").write_text("mine")
    keep(behaviour)
    Path("out/sdk/net.bin").write_text("patched")
    before = contents("out")
    assert "net.bin" in keep(behaviour, status=2)
    assert contents("out") == before and before[Path("out/notes.txt")] == b"mine"


def test_a_file_that_changes_between_samples_is_not_kept():
    behaviour = handing_back(lambda job: {"net.bin": str(job.feed["x"].sum())})
    with stand_in(behaviour) as backend:
        flags = ("--dataset", data_set("set", range(2)), *backend, "-o", "out")
        message = command("verify", save(HALF, half=np.float32(0.5)), *flags, status=2)
    assert "changed its files" in message and not Path("out").exists()


@pytest.mark.parametrize("flags", [(), ("--calibrate", "other")])
def test_each_device_part_is_kept(flags):
    text = "(float[1,64] x) => (float[1,64] y) { a = Add (x, x) b = Sin (a) y = Add (b, b) }"
    command(
        "rewrite",
        save(text),
        "--without",
        "Sin",
        "Cos",
        "Floor",
        "Round",
        "Mul",
        "--split",
        "-o",
        "parts",
    )
    data_set("other", range(4, 9))
    flags = ("--dataset", data_set("set", range(4)), *ORT, "--mode", "int8", *flags)
    command("verify", "parts", *flags, "-o", "out")
    for part in ("1-device", "3-device"):
        counts = index_of(f"out/{part}")["calibration"]
        assert (counts["calibrating"], counts["judging"]) == (
            (5, 4) if "other" in flags else (2, 2)
        )


@pytest.mark.parametrize("is_faulty", [False, True])
def test_a_task_judges_the_parts_of_a_folder_in_a_row(is_faulty):
    graph = """(float[4,8] x) => (float[4,8] y) {
        a = MatMul (x, w)  b = Softplus (a)  c = Log (b)  y = MatMul (c, w)
    }"""
    np.save("x.npy", normal(4, 8))
    model = save(graph, 13, w=normal(8, 8))
    command("rewrite", model, "-i", "x.npy", "--without", "Log", "--split", "-o", "parts")

    def sdk(job):
        return {name: -x if is_faulty and name == "y" else x for name, x in job.run().items()}

    with stand_in(sdk) as backend:
        flags = "-i", "x.npy", *backend, "--task", "classify"
        result = report("verify", "parts", *flags, status=int(is_faulty))
    assert len(result["parts"]) > 1 and result["task"]["agreement"] == (0 if is_faulty else 1)
