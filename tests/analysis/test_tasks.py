"""Verdicts by classes, pixels and boxes. Each expected share is counted by construction."""

import base64
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import assay
from support.tools import command, normal, save


def judge(task, goldens, results, **options):
    """Both are lists of outputs by name."""
    for folder, samples in (("g", goldens), ("v", results)):
        assay.write_dataset(folder, [({}, s, f"im{i}.png") for i, s in enumerate(samples)])
    found = assay.compare_files("g", "v", task=task, **options)
    assert found.passed == found["task"]["passed"]
    return found["task"]


def named(arrays, name="y"):
    return [{name: array} for array in arrays]


LOGITS = normal(10, 1, 40)


def test_a_changed_class_fails_though_the_cosine_is_high():
    golden = LOGITS.copy()
    golden[3, 0, [5, 9]] = 4.01, 4
    theirs = golden.copy()
    theirs[3, 0, 9] = 4.02
    task = judge("classify", named(golden), named(theirs))
    assert (task["agreement"], task["top_k_agreement"], task["passed"]) == (0.9, 1, False)
    assert task["worst"][0] == {"sample": "im3.png", "agreement": 0}
    assert "add --task classify" in command("compare", "g", "v", "--cosine", 0.99)
    command("compare", "g", "v", "--task", "classify", "--agree", 0.9)
    command("compare", "g", "v", "--task", "classify", "--junit", "r.xml", status=1)
    assert len(ElementTree.parse("r.xml").findall("*/failure")) == 1
    with pytest.warns(UserWarning, match="no effect"):
        assay.compare_files("g", "v", task="classify", cosine=0.99)


def test_top_k_is_the_share_of_the_five_best():
    theirs = LOGITS + normal(10, 1, 40, seed=1) / 2
    best = [np.argsort(-x[:, 0])[:, :5] for x in (LOGITS, theirs)]
    shared = np.mean([len(set(a) & set(b)) / 5 for a, b in zip(*best, strict=True)])
    task = judge("classify", named(LOGITS), named(theirs))
    assert task["top_k_agreement"] == pytest.approx(shared) and shared < 1
    assert task["agreement"] == np.mean(best[0][:, 0] == best[1][:, 0])


@pytest.mark.parametrize(
    ("gap", "dtype", "swap", "near_ties", "excused"),
    [
        (5e-7, np.float32, 1e-6, 1, 1),
        (5e-4, np.float16, 0, 1, 0),
        (5e-4, np.float32, 1e-3, 0, 0),
        (0.05, np.float16, 0.1, 0, 0),
    ],
)
def test_only_a_tie_within_float32_is_excused(gap, dtype, swap, near_ties, excused):
    golden = LOGITS[0] / 4
    golden[0, [2, 7]] = 3, 3 + gap
    theirs = golden.astype(dtype)
    theirs[0, 2] += swap
    assert golden.argmax() != theirs.argmax()
    task = judge("classify", named([golden]), named([theirs]))
    assert (task["agreement"], task["near_ties"], task["excused"]) == (0, near_ties, excused)
    assert task["passed"] == bool(excused)


def test_other_forms_of_a_class():
    labels = np.arange(8)[:, None]
    assert judge("classify", named(labels), named(labels % 7))["agreement"] == 7 / 8
    assert "SQNR" not in command("compare", "g", "v", status=1).splitlines()[-1]
    chance = np.float32([0.1, 0.4, 0.6, 0.9])[:, None, None]
    assert judge("classify", named(chance), named(chance + 0.15))["agreement"] == 0.75
    logits = np.float32([0.1, 0.4, 0.6, -3])[:, None, None]
    assert judge("classify", named(logits), named(logits - 0.45))["agreement"] == 0.5
    both = [{"features": -x, "logits": x} for x in LOGITS]
    other = [{"features": x, "logits": x} for x in LOGITS]
    assert judge("classify", both, other)["agreement"] == 1
    assert judge("classify", both, other, role={"scores": "features"})["agreement"] == 0


def test_sorted_scores_prove_nothing():
    def top(x):
        return {"values": -np.sort(-x)[:, :5], "indices": np.argsort(-x)[:, :5]}

    goldens, others = [top(x) for x in LOGITS], [top(-x) for x in LOGITS]
    assert judge("classify", goldens, goldens)["top_k_agreement"] == 1
    assert judge("classify", goldens, others)["agreement"] == 0
    task = judge("classify", goldens, others, role={"scores": "values"})
    assert not task["passed"] and task["agreement"] == "nan"
    assert not any("top_k" in tensor for tensor in assay.compare_files("g", "v")["tensors"])


SCORES = normal(3, 1, 4, 16, 20)
MASK_FORMS = {
    "scores": lambda x: x,
    "channels last": lambda x: np.moveaxis(x, 1, -1),
    "labels": lambda x: x.argmax(1),
    "bytes": lambda x: x.argmax(1).astype(np.uint8)[:, None],
    "float labels": lambda x: x.argmax(1).astype(np.float32),
    "volume": lambda x: x.reshape(1, 4, 4, 4, 20),
}


@pytest.mark.parametrize("form", MASK_FORMS)
def test_pixel_agreement_and_iou(form):
    theirs = SCORES + normal(*SCORES.shape, seed=1) / 4
    a, b = SCORES.argmax(2), theirs.argmax(2)
    sides = [named(map(MASK_FORMS[form], x)) for x in (SCORES, theirs)]
    task = judge("segment", *sides, agree=0.8)
    assert task["passed"] and task["agreement"] == pytest.approx((a == b).mean())
    iou = {str(c): ((a == c) & (b == c)).sum() / ((a == c) | (b == c)).sum() for c in range(4)}
    assert task["iou"] == pytest.approx(iou)
    assert not judge("segment", *sides)["passed"]


@pytest.mark.parametrize(("form", "threshold"), [(np.positive, 0), (np.abs, 0.5)])
def test_a_single_score_makes_a_mask(form, threshold):
    golden = form(np.tanh(SCORES[:, :, :1]))
    expected = ((golden > threshold) == (golden + 0.1 > threshold)).mean()
    assert judge("segment", named(golden), named(golden + 0.1))["agreement"] == expected < 1


@pytest.mark.parametrize("classes", [2, 4])
def test_ties_in_8_bits_are_counted_but_not_excused(classes):
    golden = SCORES[:, :, :classes]
    theirs = np.round(golden * 16) / 16
    a, b = golden.argmax(2), theirs.argmax(2)
    task = judge("segment", named(golden), named(theirs), agree=0.999)
    assert task["agreement"] == (a == b).mean() < 0.999 and not task["passed"]
    assert (task["near_ties"], task["excused"]) == ((a != b).sum(), 0)


@pytest.mark.parametrize("kept", [0, 1, 2, 5])
@pytest.mark.parametrize("form", ["scores", "labels", "bytes", "single"])
def test_a_lost_class_fails_however_small(form, kept):
    def image(pixels):
        labels = np.zeros((1, 40, 40), int)
        labels[0, 5, 5 : 5 + pixels] = 1
        scores = np.moveaxis(np.eye(2, dtype=np.float32)[labels], -1, 1)
        return scores[:, 1:] * np.float32(0.9) if form == "single" else MASK_FORMS[form](scores)

    task = judge("segment", named([image(6)]), named([image(kept)]))
    assert task["agreement"] == (1600 - 6 + kept) / 1600
    assert (task["passed"], task["lost_classes"]) == ((True, []) if kept >= 2 else (False, [1]))
    if kept < 2:
        text = command("compare", "g", "v", "--task", "segment", status=1)
        assert f"FAILED: Class 1 is lost: the vendor keeps {kept} of its 6 pixels." in text


def test_an_object_that_one_sample_loses_fails_though_its_class_survives():
    golden = np.zeros((5, 1, 64, 64), np.uint8)
    golden[:, 0, 5:9, 5:9] = 1
    theirs = golden.copy()
    theirs[3] = 0
    task = judge("segment", named(golden), named(theirs))
    assert task["agreement"] == (golden == theirs).mean() > 0.999 and not task["passed"]
    assert (task["lost_objects"], task["objects"], task["lost_classes"]) == (1, 10, [])
    assert "vanishes from 'im3.png'" in command("compare", "g", "v", "--task", "segment", status=1)
    assert judge("segment", named(golden), named(theirs), agree=0.9)["passed"]


def objects(seed):
    """Twelve boxes that do not overlap: corners, score and class."""
    rng = np.random.default_rng(seed)
    low = np.stack(np.divmod(np.arange(12), 4), 1) * 100 + rng.uniform(40, 60, (12, 2))
    rest = [rng.uniform(0.6, 0.99, (12, 1)), np.arange(12)[:, None] % 3]
    return np.hstack([low, low + rng.uniform(30, 50, (12, 2)), *rest]).astype(np.float32)


def centred(rows):
    return np.hstack([(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]])


def padded(rows, value=0):
    return np.pad(rows, ((0, 30 - len(rows)), (0, 0)), constant_values=value)


def candidates(rows):
    """Each object three times, among places with nothing. Returns corners and class scores."""
    boxes = np.vstack([rows[:, :4] + shift for shift in (1, 0, 2)])
    scores = np.vstack(
        [np.eye(3)[rows[:, 5].astype(int)] * rows[:, 4:5] * f for f in (0.9, 1, 0.8)]
    )
    empty = np.tile(objects(9)[:, :4], (20, 1))[: 200 - len(boxes)]
    scores = np.vstack([scores, np.zeros((len(empty), 3))]) + 0.001
    return np.vstack([boxes, empty]).astype(np.float32), scores.astype(np.float32)


def yolo5(rows):
    boxes, scores = candidates(rows)
    best = scores.max(1, keepdims=True)
    return {"y": np.hstack([centred(boxes), best, scores / best])[None]}


def yolo8(rows, extra=0):
    boxes, scores = candidates(rows)
    return np.hstack([centred(boxes), scores, normal(200, extra)])[None]


def with_background(rows):
    boxes, scores = candidates(rows)
    return {"conf": np.hstack([1 - scores.sum(1, keepdims=True), scores])[None], "loc": boxes[None]}


def detr(rows):
    boxes, scores = candidates(rows)
    logits = np.log(np.hstack([scores, 1 - scores.sum(1, keepdims=True)])) + 3
    return {"logits": logits[None], "pred_boxes": centred(boxes)[None] / 500}


def sigmoid_logits(rows):
    boxes, scores = candidates(rows)
    return {"logits": np.log(scores / (1 - scores))[None], "pred_boxes": centred(boxes)[None] / 500}


def counted(rows):
    full = np.vstack([rows, objects(8), objects(7)])[None, :20]
    parts = {"boxes": full[..., :4], "classes": full[..., 5], "scores": full[..., 4]}
    return {"num_detections": np.float32([len(rows)]), **parts}


BOX_FORMS = {
    "separate": lambda r: {"a": r[None, :, 5].astype(int), "b": r[None, :, :4], "c": r[None, :, 4]},
    "no batch": lambda r: {"a": r[:, :4], "b": r[:, 5], "c": r[:, 4]},
    "centre": lambda r: {"a": centred(r) / 500, "b": r[:, 4], "c": r[:, 5].astype(np.int32)},
    "counted": counted,
    "packed": lambda r: {"y": r},
    "packed and padded": lambda r: {"y": padded(r)[None]},
    "padded with -1": lambda r: {"y": padded(r, -1)[None]},
    "packed centre": lambda r: {"y": np.hstack([centred(r), r[:, 4:]])[None]},
    "label first": lambda r: {"y": r[:, [5, 4, 0, 1, 2, 3]]},
    "label, then score": lambda r: {"y": r[None][..., [0, 1, 2, 3, 5, 4]]},
    "dets and labels": lambda r: {"dets": r[None, :, :5], "labels": r[None, :, 5].astype(int)},
    "ssd": lambda r: {"y": np.insert(r[:, [5, 4, 0, 1, 2, 3]], 0, 0, 1)[None, None]},
    "yolov7": lambda r: {"y": np.insert(r[:, [0, 1, 2, 3, 5, 4]], 0, 0, 1)},
    "yolov5": yolo5,
    "yolov8": lambda r: {"y": yolo8(r).transpose(0, 2, 1)},
    "yolov8 in rows": lambda r: {"y": yolo8(r)},
    "yolov8 with masks": lambda r: {"y": yolo8(r, 8).transpose(0, 2, 1), "p": normal(1, 8, 6, 6)},
    "scores by class": lambda r: {"b": candidates(r)[0][None], "s": candidates(r)[1].T[None]},
    "background": with_background,
    "detr": detr,
    "logits": sigmoid_logits,
}


@pytest.mark.parametrize("form", BOX_FORMS)
def test_boxes_match_in_any_order_and_form(form):
    goldens = [objects(0), objects(1)]
    theirs = [rows[::-1].copy() for rows in goldens]
    theirs[1][0, [0, 2]] += 6  # Moved.
    theirs[1][1, 5] = (theirs[1][1, 5] + 1) % 3  # Lost, and gained.
    theirs[1][2, [1, 3]] += 28  # The same.
    theirs[1] = theirs[1][:-1]  # Lost.
    task = judge("detect", *([BOX_FORMS[form](r) for r in side] for side in (goldens, theirs)))
    counts = [task[key] for key in ("matched", "lost", "gained", "moved")]
    assert counts == [21, 3, 2, 1], task["read_as"]
    assert task["agreement"] == pytest.approx(2 * 21 / (24 + 23))
    assert not task["passed"] and task["worst"][0]["sample"] == "im1.png"


def test_the_limits_of_a_match():
    def agreement(own, theirs, **options):
        return judge("detect", named([np.float32(own)]), named([np.float32(theirs)]), **options)[
            "agreement"
        ]

    box, third = [10, 10, 30, 30, 0.9, 2], [20, 10, 40, 30, 0.9, 2]
    assert (agreement([box], [third]), agreement([box], [third], iou=0.3)) == (0, 1)
    assert agreement([box], [box, box]) == pytest.approx(2 / 3)
    # The closest pair must not take the only partner of another box.
    row = [[x, 10, x + 20, 30, 0.9, 2] for x in (10, 15, 11, 5)]
    assert agreement(row[:2], row[2:]) == 1
    faint = [50, 50, 70, 70, 0.3, 1]
    assert agreement([box, faint], [box]) == pytest.approx(2 / 3)
    assert agreement([box, faint], [box], min_score=0.4) == 1
    assert agreement([box, faint], [box], min_score=0.3) == pytest.approx(2 / 3)
    command("compare", "g", "v", "--task", "detect", "--min-score", 0.3)
    assert agreement([box], np.zeros((0, 6))) == 0
    assert agreement([box], [box], min_score=0.95) == "nan"
    sized = [[100, 100, 20, 20, 0.9, 1]], [[100, 100, 20, 38, 0.9, 1]]
    assert agreement(*sized, box_form="corner-size") == 1
    assert agreement(*sized, box_form="corner-size", iou=0.53) == 0


def test_boxes_that_only_crossed_the_limit_are_counted():
    own, theirs = objects(0), objects(0)
    own[:3, 4], theirs[:3, 4] = (0.26, 0.24, 0.9), (0.24, 0.26, 0.01)
    task = judge("detect", named([own]), named([theirs]))
    assert [task[key] for key in ("lost", "gained", "crossed_min_score")] == [2, 1, 2]


def test_the_nearby_agreement_is_that_of_all_the_limits_around():
    own, theirs = objects(0), objects(0)
    own[:5, 4], theirs[:5, 4] = (0.26, 0.14, 0.9, 0.4, 0.1), (0.2, 0.3, 0.01, 0.6, 0.18)
    limits = np.geomspace(0.125, 0.5, 4001)[:, None]
    found, kept = own[:, 4] >= limits, theirs[:, 4] >= limits
    expected = 2 * np.sum(found & kept) / (found.sum() + kept.sum())
    task = judge("detect", named([own]), named([theirs]))
    assert task["nearby_agreement"] == pytest.approx(expected, abs=1e-4)
    assert "nearby_agreement" not in judge("detect", named([own]), named([theirs]), min_score=0)


def test_a_task_that_does_not_fit_the_outputs_is_questioned():
    sides = [[BOX_FORMS["separate"](objects(0))]] * 2
    assert judge("classify", *sides)["top_k_agreement"] == 1
    assert "rather for --task detect" in command("compare", "g", "v", "--task", "classify")


def test_samples_without_boxes_do_not_decide_the_form():
    sides = [
        [{"y": padded(rows)[None]} for rows in (np.zeros((0, 6), np.float32), last)]
        for last in (objects(0)[:, [5, 4, 0, 1, 2, 3]], objects(0)[3:, [5, 4, 0, 1, 2, 3]])
    ]
    assert judge("detect", *sides)["lost"] == 3


@pytest.mark.parametrize(
    ("task", "goldens"),
    [
        ("classify", named(LOGITS)),
        ("classify", named(LOGITS + 9 * (np.arange(40, dtype=np.float32) == 0))),
        ("segment", named(SCORES)),
        ("segment", named(SCORES + np.float32([3, 0, 0, 0])[:, None, None])),
        ("detect", named([objects(0), objects(1) + np.float32([30] * 4 + [0, 0])])),
        ("detect", [yolo5(objects(0)), yolo5(objects(1) + np.float32([30] * 4 + [0, 0]))]),
    ],
)
def test_nonsense_is_refused(task, goldens):
    arrays = [sample["y"] for sample in goldens]
    assert judge(task, goldens, goldens)["passed"]
    spoilt = arrays[0].copy()
    spoilt.flat[-1] = np.nan
    rng = np.random.default_rng(0)
    for wrong in (
        [0 * x for x in arrays],
        [-x for x in arrays],
        [rng.permutation(x.ravel()).reshape(x.shape) for x in arrays],
        [x[..., 1:] for x in arrays],
    ):
        assert judge(task, goldens, named(wrong), agree=0.5)["agreement"] < 0.5
    for wrong in ([spoilt, *arrays[1:]], arrays[:-1]):
        found = judge(task, goldens, named(wrong), agree=0)
        assert not found["passed"] and len(found["spoilt"]) == 1 and found["agreement"] < 1


@pytest.mark.parametrize("value", [0, 0.5, np.nan])
@pytest.mark.parametrize(
    ("task", "shape"),
    [
        ("classify", (1, 10)),
        ("classify", (1, 1)),
        ("segment", (1, 4, 16, 16)),
        ("segment", (1, 16, 16)),
        ("detect", (1, 40, 6)),
    ],
)
def test_a_blank_golden_proves_nothing(task, shape, value):
    blank = named([np.full(shape, value, np.float32)] * 3)
    assert not judge(task, blank, blank, agree=0)["passed"]
    assert "prove nothing" in command("compare", "g", "v", "--task", task, status=1)


def test_goldens_without_an_object_prove_nothing():
    background = named(SCORES + np.float32([9, 0, 0, 0])[:, None, None])
    faint = named([objects(0) * np.float32([1, 1, 1, 1, 0.1, 1])])
    for task, goldens in (("segment", background), ("detect", faint)):
        assert not judge(task, goldens, goldens, agree=0)["passed"]
        assert "prove nothing" in command("compare", "g", "v", "--task", task, status=1)
    # One sample with something in it is enough.
    goldens = named([0 * LOGITS[0], LOGITS[1]])
    assert judge("classify", goldens, goldens)["passed"]


def test_outputs_that_the_task_does_not_cover_are_judged():
    def sides(noise):
        own = [{"logits": x, "features": normal(1, 64, seed=k)} for k, x in enumerate(LOGITS)]
        return own, [{**s, "features": s["features"] + noise * normal(1, 64, seed=99)} for s in own]

    task = judge("classify", *sides(0.01))
    assert task["passed"] and task["outputs"] == ["logits"]
    command("compare", "g", "v", "--task", "classify", "--sqnr", 60, status=1)
    own, theirs = sides(0.3)
    task = judge("classify", own, theirs)
    x, y = own[0]["features"], theirs[0]["features"]
    sqnr = 10 * np.log10((x**2).sum() / ((x - y) ** 2).sum())
    assert task["agreement"] == 1 and not task["passed"]
    assert "'features'" in task["faults"][0] and f"{sqnr:.1f} dB" in task["faults"][0]
    command("compare", "g", "v", "--task", "classify", "--sqnr", 5)


@pytest.mark.parametrize("is_packed", [False, True])
def test_key_points_are_judged_with_their_boxes(is_packed):
    def outputs(rows):
        if is_packed:
            return [{"y": rows[None]}]
        return [{"dets": rows[None, :, :6], "points": rows[None, :, 6:].reshape(1, -1, 3, 2)}]

    rows = np.hstack([objects(0), 200 + 50 * normal(12, 6)])
    assert judge("detect", outputs(rows), outputs(rows[::-1]))["passed"]
    wrong = rows * np.float32([1] * 11 + [0])
    task = judge("detect", outputs(rows), outputs(wrong[::-1]))
    assert task["agreement"] == 1 and not task["passed"]


def raw_head(offsets, sizes):
    """An undecoded head for a grid of 20 by 20 cells, with three classes."""
    scores = np.random.default_rng(0).uniform(0, 1, (400, 4)) ** 4
    return np.hstack([offsets, sizes, scores]).astype(np.float32)[None]


OFFSETS = 0.5 + normal(400, 2) / 5
RAW_HEADS = {
    "logarithms of sizes": ({"y": raw_head(OFFSETS, 1 + normal(400, 2, seed=1))}, "negative"),
    "offsets beyond their cells": (
        {"y": raw_head(0.5 + normal(400, 2) * 0.7, 1.3 + normal(400, 2, seed=1) / 2)},
        "one corner",
    ),
    "all through a sigmoid": ({"y": raw_head(OFFSETS, 0.6 + normal(400, 2, seed=1) / 9)}, "on top"),
    "offsets from anchors": (
        {"boxes": normal(1, 400, 4), "scores": raw_head(OFFSETS, OFFSETS)[..., 4:]},
        "negative",
    ),
}


@pytest.mark.parametrize("flags", [[], ["--box-form", "centre"], ["--box-form", "corners"]])
@pytest.mark.parametrize("form", RAW_HEADS)
def test_what_cannot_be_boxes_is_refused(form, flags):
    outputs, reason = RAW_HEADS[form]
    np.savez("raw.npz", **outputs)
    message = command("compare", "raw.npz", "raw.npz", "--task", "detect", *flags, status=2)
    assert "cannot be boxes" in message and reason in message


def test_the_same_head_is_read_once_it_is_decoded():
    head = RAW_HEADS["logarithms of sizes"][0]["y"].copy()
    head[0, :, :2] = (head[0, :, :2] + np.stack(np.divmod(np.arange(400), 20), 1)) * 8
    head[0, :, 2:4] = np.exp(head[0, :, 2:4]) * 8
    for unit in (1, 160):
        boxes = named([head / np.float32([unit] * 4 + [1] * 4)])
        assert judge("detect", boxes, boxes)["agreement"] == 1


def ranked_objects():
    """By falling score. Those of rows 4 and 5 differ in the last bit."""
    rows = objects(0)
    rows[:, 4] = np.linspace(0.95, 0.4, 12)
    rows[5, 4] = np.nextafter(rows[4, 4], np.float32(0))
    return rows


def swapped(rows, a, b):
    rows = rows.copy()
    rows[[a, b]] = rows[[b, a]]
    return rows


def plain_status(own, theirs, *flags, status):
    np.savez("own.npz", **own)
    np.savez("theirs.npz", **theirs)
    return command("compare", "own.npz", "theirs.npz", *flags, status=status)


RANKED_FORMS = {
    **{
        name: BOX_FORMS[name]
        for name in ("separate", "no batch", "packed", "packed and padded", "ssd", "yolov7")
    },
    "top k": lambda r: {"values": r[None, :, 4], "indices": r[None, :, 0].astype(int)},
}


@pytest.mark.parametrize("form", RANKED_FORMS)
def test_plain_compare_lets_rows_swap_whose_scores_tie(form):
    rows, outputs = ranked_objects(), RANKED_FORMS[form]
    tied = swapped(rows, 4, 5)
    assert "changed places" in plain_status(outputs(rows), outputs(tied), status=0)
    plain_status(outputs(rows), outputs(swapped(rows, 6, 7)), status=1)
    tied[4, 0] += 3
    plain_status(outputs(rows), outputs(tied), status=1)


def test_rows_swap_only_whole_and_in_a_ranking():
    rows, outputs = ranked_objects(), BOX_FORMS["separate"]
    theirs = outputs(swapped(rows, 4, 5))
    plain_status(outputs(rows), {**theirs, "a": theirs["a"].astype(np.int32)}, status=0)
    plain_status(outputs(rows), {**theirs, "a": outputs(rows)["a"]}, status=1)
    plain_status(outputs(rows), theirs, "--ulp", 0, status=1)
    unsorted = rows.copy()
    unsorted[:, 5] = 0
    unsorted[0, 4] = 0.1
    plain_status(outputs(unsorted), outputs(swapped(unsorted, 4, 5)), status=1)


def test_bad_requests():
    np.savez("a.npz", p=LOGITS[0], q=LOGITS[1])
    np.savez("heads.npz", bbox_8=normal(1, 9, 4), bbox_16=normal(1, 5, 4))
    np.save("grid.npy", normal(1, 85, 22, 22))
    for flags, message in [
        ("a.npz --task find", "classify, segment, detect or embed"),
        ("a.npz --task classify", "--role scores=NAME"),
        ("a.npz --task segment", "a map of classes"),
        ("a.npz --task classify --role scores=r", "the outputs are 'p', 'q'"),
        ("a.npz --task classify --role p", "expected --role"),
        ("a.npz --task classify --agree 99", "from 0 to 1"),
        ("a.npz --task detect --box-form round", "corners, centre"),
        ("heads.npz --task detect", "2 fit"),
        ("grid.npy --task detect", "--head"),
    ]:
        assert message in command("compare", flags.split()[0], *flags.split(), status=2)


@pytest.mark.parametrize(
    ("outputs", "task"),
    [
        ({"y": LOGITS[0]}, "classify"),
        ({"y": SCORES[0]}, "segment"),
        (BOX_FORMS["separate"](objects(0)), "detect"),
        ({"y": normal(1, 6, 2100)}, "detect"),
        ({"y": normal(1, 9, 8), "a": normal(1, 3, 2, 1, 8), "b": normal(1, 3, 1, 1, 8)}, "detect"),
        ({"y": normal(1, 3, 16, 16)}, None),
        ({"y": normal(1, 85, 22, 22)}, None),
    ],
)
def test_the_task_is_suggested(outputs, task):
    assay.write_golden("g", {}, outputs)
    assert assay.compare_files("g", Path("g")).json.get("suggested_task") == task


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_the_page_draws_images_in_their_true_colours(order):
    def colour():
        pixels = re.search(r'"image":\{[^}]*"pixels":"([^"]*)"', Path("r.html").read_text())[1]
        return tuple(base64.b64decode(pixels)[:3])

    Path("images").mkdir()
    Image.new("RGB", (4, 4), (255, 128, 0)).save("images/orange.png")
    model = save("(float[1,3,4,4] x) => (float[1,3,1,1] y) { y = GlobalAveragePool (x) }")
    images, page = ["--dataset", "images", "--channel-order", order], ["--html", "r.html"]
    command("run", model, *images, "-o", "g")
    command("compare", "g", "g", "--task", "classify", *page)
    assert colour() == (255, 128, 0)
    for inputs in (images, ["--dataset", "g"]):
        backend = ["--backend", "onnxruntime", "--python", sys.executable]
        command("verify", model, *inputs, *backend, "--task", "classify", *page)
        assert colour() == (255, 128, 0)
