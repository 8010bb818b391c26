"""`assay bench`: the user's data, the page, backends, and flags that have no effect."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.sdk_models import CTM, is_linear_resize, network
from support.stand_in import refuse, stand_in
from support.tools import (
    DEMO,
    PROGRAM,
    command,
    normal,
    one_node,
    report,
    run_onnxruntime,
    with_attributes,
)

QUICK = ("--type", "float32", "--threads", 1, "--isa", "portable", "--seconds", 0)
TWO = ("--mode", "linear", "--coordinates", "half_pixel,asymmetric", "--size", "9x14", *QUICK)


def sqnr(reference, other):
    return 10 * np.log10(np.sum(reference**2) / np.sum((reference - other) ** 2))


def test_the_distance_is_measured_on_the_users_data_in_either_layout():
    x = normal(1, 3, 6, 8)
    np.savez("first.npz", pixels=x)
    np.save("last.npy", x.transpose(0, 2, 3, 1))
    operands = [x, None, None, np.int64([1, 3, 9, 14])]
    results = [
        run_onnxruntime(*one_node("Resize", operands, mode="linear", **{CTM: rule}))["o0"]
        for rule in ("half_pixel", "asymmetric")
    ]
    for data in (["first.npz"], ["last.npy", "--layout", "nhwc"]):
        variants = report("bench", "resize", "-i", *data, *TWO)["variants"]
        assert variants[1]["sqnr"] == pytest.approx(sqnr(*results), abs=0.01)


def test_the_users_grid_counts():
    np.save("x.npy", normal(1, 2, 6, 8))
    flags = ("-i", "x.npy", "-i", "grid.npy", "--mode", "linear", "--align-corners", 0, *QUICK)
    for reach, paddings_agree in ((0.1, True), (2, False)):
        np.save("grid.npy", reach * normal(1, 5, 4, 2))
        result = report("bench", "gridsample", *flags)
        assert result["size"] == [5, 4]
        assert (result["variants"][1]["max_abs_difference"] == 0) == paddings_agree


def test_a_models_variants_on_a_backend_and_their_page():
    def behaviour(job):
        if any(a.s == b"cubic" for node in job.nodes for a in node.attribute):
            refuse("no cubic")
        job.report = {"seconds": 0.004 if any(map(is_linear_resize, job.nodes)) else 0.001}
        return job.run()

    arguments = network(path="<script>.onnx")
    with stand_in(behaviour) as backend:
        result = report("bench", *arguments, *backend, "--seconds", 0, "--html", "page.html")
    rows = {row["variant"]: row for row in result["variants"]}
    assert (rows["as it is"]["seconds"], rows["Resize.mode=nearest"]["seconds"]) == (0.004, 0.001)
    assert rows["Resize.mode=cubic"]["problem"] == "refused"
    assert f"Resize.{CTM}=half_pixel_symmetric" not in rows, "opset 13 does not have it"
    model, feed = onnx.load(arguments[0]), {"image": np.load("image.npy")}
    own, other = (
        run_onnxruntime(m, feed) for m in (model, with_attributes(model, "Resize", mode="nearest"))
    )
    assert rows["Resize.mode=nearest"]["sqnr"] == pytest.approx(
        sqnr(own["mask"], other["mask"]), abs=0.01
    )

    page = Path("page.html").read_text()
    drawn = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert drawn["title"] == "<script>.onnx" and "<script>.onnx" not in page
    best = {row["variant"] for row in drawn["variants"] if row["best"]}
    assert {"as it is", "Resize.mode=nearest"} <= best and "Resize.mode=cubic" not in best


def test_own_times_are_said_not_to_carry_over():
    assert "do not carry over" in command(
        "bench", "resize", "--shape", "1x1x4x4", *TWO, "--html", "p.html"
    )
    assert "do not carry over" in Path("p.html").read_text()
    text = command("bench", DEMO, "--seconds", 0)
    assert "do not carry over" in text
    operators, nodes = text.split("By operator:")[1].split("The slowest nodes")
    for table in (operators, nodes):
        shares = [float(share) for share in re.findall(r"([\d.]+)%", table.split("total")[0])]
        assert 3 < len(shares) <= 15 and shares == sorted(shares, reverse=True)


RESIZE = ("bench", "resize", "--shape", "1x1x4x4", *TWO)
RANDOM = ("model.onnx", "--random", 1)
GIVEN = ("model.onnx", "-i", "image.npy")


@pytest.mark.parametrize(
    ("arguments", "idle"),
    [
        (RESIZE, ("--layout", "nhwc")),
        (RESIZE, ("--padding", "border")),
        (RESIZE, ("--variants",)),
        (RESIZE, ("--timeout", 3)),
        (("bench", *GIVEN, "--seconds", 0), ("--size", "4x4")),
        (("bench", *GIVEN, "--seconds", 0), ("--random", 1)),
        (("bench", "model.onnx", "--seconds", 0), ("--cast",)),
        (("run", *GIVEN), ("--random", 1)),
        (("run", *RANDOM), ("--limit", 1)),
        (("run", *RANDOM), ("--cast",)),
        (("run", *RANDOM), ("--file-layout", "nhwc")),
        (("run", *RANDOM), ("--vendor-layout", "nhwc")),
        (("extract", *GIVEN, "-o", "part.onnx"), ("--random", 1)),
        (("plan", *RANDOM, "--mode", "float16"), ("--weights", "tensor")),
        (("compare", "image.npy", "image.npy"), ("--agree", 0.5)),
        (("compare", "image.npy", "image.npy"), ("--dequantize", "1,0")),
        (("compare", "image.npy", "image.npy"), ("--dtype", "float16")),
        (("compare", "image.npy", "image.npy"), ("--runner", "trt")),
        (("verify", *RANDOM, "--backend-command", "false"), ("--python", "python3")),
        (("verify", *RANDOM, "--backend-command", "false"), ("--iou", 0.3)),
    ],
)
def test_a_flag_that_has_no_effect_gets_one_warning(arguments, idle):
    network()
    for flags, count in (((), 0), (idle, 1)):
        words = map(str, (PROGRAM, *arguments, *flags))
        result = subprocess.run(list(words), capture_output=True, text=True)
        assert result.returncode < 2, result.stderr
        assert (
            result.stderr.count("has no effect")
            == result.stderr.count(f"{idle[0]} has no")
            == count
        )
