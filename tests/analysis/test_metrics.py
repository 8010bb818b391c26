"""Cosines, the user's own metric, raw YOLO heads, confidence intervals and accuracies."""

import sys
from pathlib import Path

import numpy as np
import pytest

import assay
from support.tools import command, normal, report

PYTHON = ("--metric-python", sys.executable)


def write(goldens, results, names=None, inputs=None):
    names = names or [f"im{i}.png" for i in range(len(goldens))]
    for folder, samples in (("g", goldens), ("v", results)):
        rows = zip(samples, names, strict=True)
        assay.write_dataset(folder, [(inputs or {}, sample, name) for sample, name in rows])


def task(*flags):
    return report("compare", "g", "v", *flags, status=(0, 1))["task"]


def named(arrays):
    return [{"y": array} for array in arrays]


@pytest.mark.parametrize(
    ("shape", "axis"), [((1, 32), 1), ((1, 5, 32), 2), ((1, 32, 3, 3), 1), ((1, 1, 1, 32), 3)]
)
def test_an_embedding_agrees_by_its_mean_cosine(shape, axis):
    own = normal(6, *shape)
    theirs = 3 * (own + normal(6, *shape, seed=1) / 5)
    a, b = (x / np.linalg.norm(x, axis=axis + 1, keepdims=True) for x in (own, theirs))
    cosines = (a * b).sum(axis + 1)
    write(named(own), named(theirs))
    found = task("--task", "embed")
    assert found["agreement"] == pytest.approx(cosines.mean()) and not found["passed"]
    assert found["lowest_cosine"] == pytest.approx(cosines.min())
    assert task("--task", "embed", "--agree", 0.97)["passed"]


def test_a_good_embedding_does_not_make_up_for_a_dead_one():
    own = [{"tokens": normal(1, 50, 8, seed=k), "pooled": normal(1, 8, seed=k)} for k in range(3)]
    write(own, [x | {"pooled": 0 * x["pooled"]} for x in own])
    assert task("--task", "embed")["agreement"] == 0
    found = task("--task", "embed", "--role", "embedding=tokens")
    assert found["agreement"] == pytest.approx(1) and not found["passed"]


def test_a_metric_gets_outputs_by_name_or_number_and_may_import_its_neighbours():
    own = [{"z": normal(40, seed=k), "a": normal(3)} for k in range(4)]
    theirs = [x | {"z": x["z"] + 0.3} for x in own]
    write(own, theirs)
    Path("code").mkdir()
    Path("code/limits.py").write_text("LIMIT = 0.1")
    Path("code/m.py").write_text(
        "from limits import LIMIT\n"
        "def agreement(golden, actual):\n"
        "    print('0.5')\n"
        "    return ((golden['z'] > LIMIT) == (actual[0] > LIMIT)).mean()\n"
    )
    share = np.mean([(a["z"] > 0.1) == (b["z"] > 0.1) for a, b in zip(own, theirs, strict=True)])
    found = task("--metric", "code/m.py", *PYTHON)
    assert found["agreement"] == pytest.approx(share) and not found["passed"]
    assert task("--metric", "code/m.py", *PYTHON, "--agree", share - 0.01)["passed"]
    assert sorted(path.name for path in Path("code").iterdir()) == ["limits.py", "m.py"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def agreement(a, b): return 97", "from 0 to 1, got 97"),
        ("def agreement(a, b): return float('nan')", "from 0 to 1, got nan"),
        ("def agreement(a, b): pass", "got None"),
        ("def agreement(a, b): return a['q']", "not among the outputs ['y']"),
        ("def agreement(a, b): raise SystemExit(0)", "im0.png"),
        ("def score(a, b): return 1", "no function agreement"),
        ("def agreement(a, b) return 1", "SyntaxError"),
    ],
)
def test_a_broken_metric_is_an_error(source, words):
    write(named(normal(2, 5)), named(normal(2, 5)))
    Path("m.py").write_text(source)
    assert words in command("compare", "g", "v", "--metric", "m.py", *PYTHON, status=2)


def one_hot(classes, count=3):
    return named(np.eye(count, dtype=np.float32)[classes][:, None])


def test_classes_get_wilsons_interval():
    """Newcombe, Statistics in Medicine 17 (1998), gives 0.0061 to 0.1718 for 1 of 29."""
    write(one_hot([0, 1] * 14 + [0]), one_hot([0, 1] * 14 + [2]))
    interval = task("--task", "classify")["interval"]
    assert interval == pytest.approx({"low": 1 - 0.1718, "high": 1 - 0.0061}, abs=1e-4)


def test_pixels_of_one_image_do_not_count_as_independent():
    own = np.random.default_rng(0).integers(0, 2, (10, 1, 32, 32))
    theirs = own.copy()
    theirs[0] = 1 - own[0]
    write(named(own), named(theirs))
    assert task("--task", "segment")["interval"]["low"] < 0.6
    theirs = own ^ (np.random.default_rng(1).random(own.shape) < 0.1)
    write(named(own), named(theirs))
    assert 0.88 < task("--task", "segment")["interval"]["low"] < 0.9


SOURCES = ["cat/a 1.png", "cat/b.png", "dog/c.png", "emu/d.png"]
LABELS = {
    "none": None,
    "in order": "0\n0\n1\n2\n",
    "savetxt": "0.0e+00\r\n0.0e+00\r\n\r\n1.0e+00\r\n2.0e+00",
    "csv": '\ufefffile;label\r\n"D.PNG";2\r\nc.png;1\r\nb.png;0\r\na 1.png;0\r\nmore.png;1\r\n',
    "paths": "val\\cat\\a 1.png 0\nval/cat/b.png\t0\n./dog/c.png, 1\nd 2\n",
    "folders": "emu 2\ncat 0\ndog 1\n",
    "classes": "cat a small animal\ndog, hound\nemu\n",
}


@pytest.mark.parametrize("form", LABELS)
def test_labels_give_both_accuracies(form):
    write(one_hot([0, 0, 1, 1]), one_hot([0, 2, 1, 1]), SOURCES)
    Path("labels.txt").write_bytes((LABELS[form] or "").encode())
    found = task("--task", "classify", *(("--labels", "labels.txt") if LABELS[form] else ()))
    assert found["accuracy"] == {"golden": 0.75, "vendor": 0.5, "samples": 4}


def test_labels_that_do_not_fit_give_no_accuracy():
    write(one_hot([0, 0, 1, 1], 5), one_hot([0, 2, 1, 1], 5), SOURCES)
    assert "accuracy" not in task("--task", "classify")
    Path("l.txt").write_text("name\ncat\ndog\nemu\n")
    assert "accuracy" not in task("--task", "classify", "--labels", "l.txt")
    np.save("labels.npy", [1, 2, 3, 5])
    assert "accuracy" not in task("--task", "classify", "--labels", "labels.npy")
    for text, words in [
        ("0\n1\n", "each of the data set's 4 samples, got 2"),
        ("cat 0\ndog 1\n", "no label for the sample 'emu/d.png'"),
        ("cat 0\ndog 1\nemu x\n", "line 3"),
        ("cat 0\ncat 1\n", "a second label"),
        ("b.png\na 1.png\nc.png\nd.png\n", "end in a class number"),
    ]:
        Path("l.txt").write_text(text)
        flags = ("--task", "classify", "--labels", "l.txt")
        assert words in command("compare", "g", "v", *flags, status=2)


HEIGHT, WIDTH = 64, 96
ANCHORS = np.reshape([10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326], (3, 3, 2))  # fmt: skip


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def head(family, level, cell, classes=80):
    """Logits as [anchors, rows, columns, channels] for each grid, with one box of 30 by 20 pixels
    at (44, 28), which that cell of that grid encodes."""
    first = 64 if family == "yolov8" else 5
    shape = [
        (3 if family == "yolov5" else 1, HEIGHT // s, WIDTH // s, first + classes)
        for s in (8, 16, 32)
    ]
    maps = [normal(*x) - np.float32([0] * 4 + [9] * (x[3] - 4)) for x in shape]
    stride, own = 8 << level, maps[level][-1, cell[1], cell[0]]
    offset, size = np.array([44, 28]) / stride - cell, np.array([30, 20]) / stride
    own[first + 2] = 5
    if family == "yolox":
        own[:5] = *offset, *np.log(size), 5
    elif family == "yolov5":
        shares = np.hstack([(offset + 0.5) / 2, np.sqrt(size * stride / ANCHORS[level, -1]) / 2])
        own[:5] = *np.log(shares / (1 - shares)), 5
    else:
        sides = np.hstack([size / 2 - offset + 0.5, size / 2 + offset - 0.5])
        weights = np.maximum(1 - abs(np.arange(16) - sides[:, None]), 1e-9)
        own[:64] = np.log(weights).ravel()
    return maps


def planes(x):
    return x.transpose(0, 3, 1, 2).reshape(1, -1, *x.shape[1:3])


def rows(maps):
    return np.vstack([x.reshape(-1, x.shape[3]) for x in maps])[None]


def with_scores(x):
    return np.concatenate([x[..., :4], sigmoid(x[..., 4:])], -1)


def apart(x):
    scores = planes(sigmoid(x[..., 64:]))
    return [planes(x[..., :64]), scores, scores.sum(1, keepdims=True)]


EXPORTS = {
    "yolox rows": lambda maps: [with_scores(rows(maps))],
    "yolox maps": lambda maps: [planes(with_scores(x)) for x in maps],
    "yolox channels last": lambda maps: maps,
    "yolov5 with five axes": lambda maps: [x[None] for x in maps],
    "yolov5 maps": lambda maps: [planes(x) for x in reversed(maps)],
    "yolov5 after a sigmoid": lambda maps: [planes(sigmoid(x)) for x in maps],
    "yolov8 maps": lambda maps: [planes(x) for x in maps],
    "yolov8 columns": lambda maps: [rows(maps).transpose(0, 2, 1)],
    "yolov8 apart": lambda maps: [part for x in maps for part in apart(x)],
}


def write_heads(form, classes=80):
    family = form.split()[0]
    heads = head(family, 0, (5, 3), classes), head(family, 1, (2, 1), classes)
    sides = ([{f"y{k}": x for k, x in enumerate(EXPORTS[form](maps))}] for maps in heads)
    write(*sides, inputs={"image": normal(1, 3, HEIGHT, WIDTH)})


@pytest.mark.parametrize("form", EXPORTS)
def test_a_raw_head_gives_the_same_box_from_another_grid(form):
    write_heads(form)
    found = task("--task", "detect", "--iou", 0.999)
    assert (found["golden_boxes"], found["vendor_boxes"], found["matched"]) == (1, 1, 1)
    assert found["passed"] and form.split()[0] in found["read_as"]


def test_a_head_that_is_not_plain_needs_its_name_and_anchors_count():
    write_heads("yolov5 maps", classes=4)
    assert "--head" in command("compare", "g", "v", "--task", "detect", status=2)
    flags = ("--task", "detect", "--head", "yolov5")
    assert task(*flags)["matched"] == 1
    assert task(*flags, "--anchors", ",".join(["20"] * 18))["matched"] == 0
    assert "18 numbers" in command("compare", "g", "v", *flags, "--anchors", "1,2", status=2)
    flags = ("--task", "detect", "--head", "yolov8")
    assert "no raw head of yolov8" in command("compare", "g", "v", *flags, status=2)
