"""A data set as one result: pairing, the summary, the diagnosis, and streams."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import assay
from support.tools import command, contents, model_of, normal, report, run_onnxruntime, save

STEMS = ["cat", "cat_1", "cat_2", "cat_10", "Dog 07", "猫_1", "犬_1"]
X = normal(len(STEMS), 1, 6)


def put(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def make_goldens(stems=STEMS, names=("y",)):
    samples = [
        ({}, {name: x + k for k, name in enumerate(names)}, f"{stem}.png")
        for stem, x in zip(stems, X, strict=False)
    ]
    assay.write_dataset("g", samples)


def compare(vendor="v", status=0):
    return report("compare", "g", vendor, status=status)["dataset"]


@pytest.mark.parametrize("form", ["{}", "{}_out", "out-{}", "{}.png", "{}/y", "y/{}"])
def test_results_pair_by_the_names_of_their_sources(form):
    make_goldens()
    for stem, x in zip(STEMS, X, strict=True):
        put(f"v/{form.format(stem)}.npy", x)
    pairs = compare()["pairs"]
    assert [pair["result"] for pair in pairs] == [form.format(stem) + ".npy" for stem in STEMS]
    put(f"v/{form.format('cat_2')}.npy", X[1])
    assert compare(status=1)["worst_samples"] == ["cat_2.png"]


@pytest.mark.parametrize(
    "form", ["{0}_{1}", "{1}_{0}", "{1}/{0}_out", "{0}/{1}", "run_{0}_out_{1}"]
)
def test_a_file_for_each_output(form):
    make_goldens(names=("pred_boxes", "pred"))
    for stem, x in zip(STEMS, X, strict=True):
        put(f"v/{form.format(stem, 'pred_boxes')}.npy", x)
        put(f"v/{form.format(stem, 'pred')}.npy", x + 1)
    assert [output["passed_share"] for output in compare()["outputs"]] == [1, 1]


def test_what_is_missing_or_stray_is_named():
    make_goldens()
    for stem, x in zip(STEMS[:-1], X, strict=False):
        put(f"v/{stem.lower().replace(' 0', '_')}_out.npy", x)
    Path("v/cat_2.log").write_text("ran in 3 ms\n")
    put("v/horse.npy", X[0])
    found = compare(status=1)
    assert (found["missing"], found["strays"]) == (["犬_1.png"], ["cat_2.log", "horse.npy"])
    text = command("compare", "g", "v", status=1)
    assert "FAILED: 1 of 7 samples" in text and "'cat_2.log'" in text
    assert "'cat.png' with 'cat_out.npy'" in text


@pytest.mark.parametrize("stems", [STEMS, range(1, 8)])
@pytest.mark.parametrize("form", ["out{}", "v8_result_{:03}_y"])
def test_numbers_count_where_names_say_nothing(stems, form):
    make_goldens(stems)
    for i, x in enumerate(X):
        put(f"v/{form.format(i)}.npy", x)
    assert "numbers" in compare()["paired_by"]
    if stems is STEMS:
        Path(f"v/{form.format(3)}.npy").unlink()
        assert compare(status=1)["missing"] == ["cat_10.png"]


def test_order_is_the_last_resort():
    make_goldens()
    for letter, x in zip("abcdefg", X, strict=True):
        put(f"v/{letter}.npy", x)
    Path("v/times.txt").write_text("3.5\n3.6\n")
    assert compare()["strays"] == ["times.txt"]
    Path("v/c.npy").unlink()
    assert "has 6 results" in command("compare", "g", "v", status=2)
    for i, x in enumerate(X[:5]):
        put(f"q/Result_{i}/y.npy", x)
    assert "'猫_1.png' is the first without" in command("compare", "g", "q", status=2)


def test_stacked_results():
    make_goldens(names=("y", "z"))
    np.savez_compressed("v.npz", y=X, z=X[:, 0] + 1)
    put("v/output_0.npy", X)
    (X + 1).tofile("v/output_1.raw")
    for vendor in ("v.npz", "v"):
        assert "first axis" in compare(vendor)["paired_by"]
    np.savez("v.npz", y=X[::-1], z=X + 1)
    assert [output["passed_share"] for output in compare("v.npz", 1)["outputs"]] == [1 / 7, 1]
    np.savez("v.npz", y=X[1:], z=X[1:])
    assert "7 samples" in command("compare", "g", "v.npz", status=2)


def test_images_in_class_folders():
    model = save("(float[1,1,2,2] x) => (float[1,1,2,2] y) { y = Neg (x) }")
    for level, stem in enumerate(["dog/1", "dog/2", "cat/1"]):
        put(f"v/{stem.replace('/', '_')}.npy", np.full((1, 1, 2, 2), -level, np.float32))
        Path("in", stem).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (2, 2), level).save(f"in/{stem}.png")
    Path("in/LICENSE").write_text("Free.")
    command("run", model, "--dataset", "in", "-o", "g")
    assert [pair["source"] for pair in compare()["pairs"]] == [
        "cat/1.png",
        "dog/1.png",
        "dog/2.png",
    ]


def test_a_name_map_is_proposed_from_values():
    make_goldens(names=("y", "z"))
    np.savez("v.npz", **{"net/conv 2": X * 1.01, "net/conv1": X + 1, "other": X[..., :3]})
    text = command("compare", "g", "v.npz", status=1)
    Path("names.json").write_text(text.split("would hold:\n")[1].splitlines()[0])
    assert json.loads(Path("names.json").read_text()) == {"y": "net/conv 2", "z": "net/conv1"}
    command("compare", "g", "v.npz", "--name-map", "names.json", "--sqnr", 39)
    np.savez("v.npz", a=-X, b=0 * X)
    assert "proposed_name_map" not in report("compare", "g", "v.npz", status=1)


def test_the_summary_leads_with_each_output():
    make_goldens()
    decibels = np.float32([80, 20, 100, 40, 70, 90, 30])
    np.save("v.npy", X * (1 + 10 ** (-decibels / 20))[:, None, None])
    found = compare("v.npy", 1)
    (output,) = found["outputs"]
    assert [output["median"], output["worst"]] == pytest.approx([70, 20], abs=0.1)
    assert output["passed_share"] == 4 / 7
    assert found["worst_samples"][:3] == ["cat_1.png", "犬_1.png", "cat_10.png"]
    assert "70.0 dB" in command("compare", "g", "v.npy", status=1).splitlines()[1]


LEAKY = "(float[1,200] x) => (float[1,200] y) { t = Sin (x)  y = LeakyRelu <alpha = 0.1> (t) }"


def test_diagnose_works_on_the_worst_sample():
    inputs = abs(normal(6, 1, 200)) / 2
    inputs[4] -= 1
    for i, x in enumerate(inputs):
        put(f"in/im{i}.npy", x)
        put(f"right/im{i}_out.npy", run_onnxruntime(model_of(LEAKY), {"x": x})["y"])
        put(
            f"v/im{i}_out.npy",
            run_onnxruntime(model_of(LEAKY.replace("0.1", "0.3")), {"x": x})["y"],
        )
    command("run", save(LEAKY), "--dataset", "in", "-o", "g")
    for given in (["--dataset", "in"], ["--dataset", "g"], ["-i", "g"]):
        found = report("diagnose", "model.onnx", *given, "--vendor", "v", status=1)
        assert found["samples"][found["sample"]]["source"] == "im4.npy"
        assert found["findings"][0]["cause"] == {"alpha": pytest.approx(0.3)}
    assert assay.diagnose_dataset("model.onnx", "in", "right")
    put("right/im1_out.npy", np.zeros((1, 200), np.float32))
    assert not assay.diagnose_dataset("model.onnx", "in", "right")
    Path("right/im1_out.npy").unlink()
    assert "'im1.npy'" in command(
        "diagnose", "model.onnx", "-i", "g", "--vendor", "right", status=2
    )


# The output is a small difference between the state and the frame.
STREAM = """(float[1,64] x, float[1,64] h) => (float[1,64] y, float[1,64] next) {
  next = Add (h, x)  y = Sin (next) }"""
FRAMES = normal(40, 1, 64) / 4
FEED = ("--dataset", "frames.npy", "--feed", "next=h")


def stream(frames, step=np.add, first=0):
    states = [np.full((1, 64), first, np.float32)]
    for x in frames:
        states.append(step(states[-1], x))
    return np.stack(states[1:])


def save_stream(states):
    np.savez("v.npz", y=np.sin(states), next=states)


def test_samples_side_by_side_give_the_same_files_warnings_and_errors():
    save(
        "(float[1, 32, 64, 64] x, int64 k, float[2] v) => (y, z)"
        " { c = Conv(x, w) y = Gather <axis = 1> (c, k) z = Clip(v, low) }",
        w=normal(32, 32, 5, 5),
        low=np.float32(0),
    )
    Path("samples").mkdir()
    for i in range(12):
        v = np.float32([1, np.inf if i == 7 else 2])
        np.savez(f"samples/{i}.npz", x=normal(1, 32, 64, 64, seed=i), k=i, v=v)
    run = ["run", "model.onnx", "--dataset", "samples", "--threads"]
    alone = report(*run, 1, "-o", "one")
    assert any("missing_bound" in warning for warning in alone["warnings"])
    assert report(*run, 2, "-o", "two") == alone
    assert contents("two") == {
        Path("two", *path.parts[1:]): data for path, data in contents("one").items()
    }

    for i in range(12):
        np.savez(f"samples/{i}.npz", x=normal(1, 32, 64, 64, seed=20 + i), k=4 * i, v=v)
    Path("samples/9.npz").write_text("damaged")
    error = command(*run, 1, "-o", "one", status=2)
    assert "sample 8 (8.npz)" in error
    assert command(*run, 2, "-o", "two", status=2) == error


def test_a_stream_feeds_its_state_and_resumes():
    np.save("frames.npy", FRAMES[:12, 0])
    run = ("run", save(STREAM), *FEED, "-o", "g")
    save_stream(stream(FRAMES[:12]))
    command(*run, "--limit", 5)
    assert report(*run)["already_there"] == 5
    assert "by frame" in command("compare", "g", "v.npz")
    whole = contents("g")
    Path("g/sample_7/next.npy").write_bytes(b"")
    assert report(*run)["already_there"] == 11 and contents("g") == whole

    np.save("first.npy", np.ones((1, 64), np.float32))
    assert report(*run, "-i", "first.npy")["already_there"] == 0
    command("compare", "g", "v.npz", status=1)
    save_stream(stream(FRAMES[:12], first=1))
    command("compare", "g", "v.npz")
    assert "'y', 'next'" in command(*run, "--feed", "h=next", status=2)
    assert "--dataset" in command("run", "model.onnx", "--random", 1, "--feed", "next=h", status=2)


def test_drift_is_told_from_a_fault_in_one_step():
    def diagnose(frames, states, status, *flags):
        np.save("frames.npy", frames[:, 0])
        save_stream(states)
        return report("diagnose", save(STREAM), *FEED, "--vendor", "v.npz", *flags, status=status)

    assert "stream" not in diagnose(FRAMES, stream(FRAMES), 0)

    # float16 drops the same part of each small addend.
    steady = (
        np.broadcast_to(abs(FRAMES[0]) / 50, (200, 1, 64)).astype(np.float16).astype(np.float32)
    )
    np.save("h.npy", np.full((1, 64), 2, np.float32))
    halves = stream(steady, lambda h, x: (h + x).astype(np.float16).astype(np.float32), first=2)
    found = diagnose(steady, halves, 1, "-i", "h.npy", "--sqnr", 35)
    assert (found["verdict"], found["stream"]["cause"]) == ("degraded", "drift")
    assert found["findings"][0]["mechanism"] == "drift"

    glitch = FRAMES.copy()
    glitch[17] *= -3
    found = diagnose(FRAMES, stream(glitch), 1)
    assert (found["stream"], found["sample"]) == ({"frame": 17, "cause": "step"}, 17)
    assert [
        frame["step_sqnr"] == "inf" or frame["step_sqnr"] > 100 for frame in found["samples"]
    ] == [i != 17 for i in range(40)]

    found = diagnose(FRAMES, FRAMES, 1)
    assert found["verdict"] == "harness" and "not fed back" in found["findings"][0]["description"]


def test_a_stream_whose_state_was_not_saved():
    np.save("frames.npy", FRAMES[:8])
    command("run", save(STREAM), *FEED, "-o", "g")
    np.save("sines.npy", np.sin(stream(FRAMES[:8])))
    command("compare", "g", "sines.npy")
    command("compare", "g", "sines.npy", "--task", "classify")
    np.savez("v.npz", next=stream(FRAMES[:8]))
    command("compare", "g", "v.npz", status=1)
    np.savez("v.npz", y=np.sin(stream(FRAMES[:8])), next=-stream(FRAMES[:8]))
    command("compare", "g", "v.npz", "--task", "classify")
    command("compare", "g", "v.npz", "--task", "classify", "--role", "scores=next", status=1)
    np.savez("v.npz", y=np.sin(FRAMES[:8]))
    command("compare", "g", "v.npz", status=1)
    found = report("diagnose", "model.onnx", *FEED, "--vendor", "v.npz", status=1)
    assert found["verdict"] == "unexplained" and "stream" not in found


def test_the_one_state_that_was_not_fed_back_is_named():
    model = save(
        """(float[1,64] x, float[1,64] g, float[1,64] h) => (float[1,64] a, float[1,64] b) {
        a = Add (g, x)  b = Sub (h, a) }"""
    )
    np.save("frames.npy", FRAMES[:6])
    np.savez("v.npz", a=stream(FRAMES[:6]), b=-stream(FRAMES[:6]))
    feed = ("--dataset", "frames.npy", "--feed", "a=g", "--feed", "b=h")
    found = report("diagnose", model, *feed, "--vendor", "v.npz", status=1)
    assert (found["verdict"], found["findings"][0]["node"]) == ("harness", "h")


def test_verify_and_plan_take_a_stream_and_a_task():
    np.save("frames.npy", FRAMES[:6, 0])
    model, feed = save(STREAM), {"dataset": "frames.npy", "feed": {"next": "h"}}
    found = assay.verify(model, backend="onnxruntime", task="classify", **feed)
    assert found and found["task"]["agreement"] == 1 and len(found["samples"]) == 6
    assert assay.plan(model, mode="float16", **feed)["samples"] == 6
    Path("dead.py").write_text(
        "import sys, numpy as np\nx = np.load(sys.argv[2])['x']\nnp.savez(sys.argv[3], y=-x, next=x)"
    )
    dead = f"{sys.executable} dead.py"
    found = assay.verify(model, backend_command=dead, task="classify", limit=2, budget=1, **feed)
    assert not found and found["task"]["agreement"] == 0
