"""The HTML report in Chromium. Each page leaves a screenshot in build/screenshots."""

import base64
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import assay
from support.tools import DEMO, ROOT, command, normal, save

MARKUP = "=1+</script><img src=x onerror=alert(1)><!--{{js}}"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser, request):
    page = browser.new_page(offline=True, viewport={"width": 1200, "height": 900})
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.url.endswith("/r.html") or problems.append(sent.url))

    def open_report(*arguments, status=1):
        command(*arguments, "--html", "r.html", status=status)
        page.goto(Path("r.html").absolute().as_uri())
        page.screenshot(path=ROOT / f"build/screenshots/{request.node.name}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= 1200
        return page

    yield open_report
    assert problems == [] and page.locator("img").count() == 0
    page.close()


def pixels(canvas):
    data = base64.b64decode(canvas.evaluate("c => c.toDataURL()").split(",")[1])
    return np.array(Image.open(io.BytesIO(data)).convert("RGB"))


def test_diagnosis(opened):
    """It also takes the manual's picture, report.png."""
    y, x = np.mgrid[:24, :32]
    disc, square = np.hypot(x - 10, y - 11) < 7, (abs(x - 24) < 5) & (abs(y - 14) < 6)
    np.save("image.npy", np.float32([[0.3 + 0.5 * disc + 0.3 * square, x / 50 + 0.3 * square]]))
    inputs, layers = (
        ("-i", "image.npy"),
        ("--tensor", "edges", "normalized", "activated", "upsample"),
    )
    fault = ("--set", "upsample.coordinate_transformation_mode=asymmetric")
    command("run", DEMO, *inputs, *layers, "--precision", "float16", *fault, "-o", "v")
    shutil.copy(DEMO, DEMO.name)  # So that the picture shows no folder.
    page = opened("diagnose", DEMO.name, *inputs, "--vendor", "v")
    top = {"x": 0, "y": 0, "width": 1200, "height": page.locator("#list").bounding_box()["y"]}
    page.screenshot(path=ROOT / "build/screenshots/report.png", clip=top, full_page=True)
    assert page.inner_text("#model") == DEMO.name and page.inner_text("h1").startswith("deviation")
    assert "assay rewrite" in page.inner_text("#next code >> nth=0")
    assert "Resize" in page.text_content("#graph .found")
    assert page.inner_text("#chosen") == "upsample"
    assert page.locator("#views canvas").count() == 3 and page.locator("#views svg").count() == 2
    page.click("#graph g >> nth=0")
    assert page.inner_text("#chosen") == "edges"


def test_pictures_show_where_the_error_lies(opened):
    x = normal(1, 5, 12, 20)
    wrong = x.copy()
    wrong[0, 3, 2:4, 15] += 1
    np.savez("a.npz", **{MARKUP: x, "fine": x, "nan": x, "labels": np.arange(9), "one": x.flat[0]})
    np.savez("b.npz", **{MARKUP: wrong, "fine": x, "nan": x * np.nan, "labels": np.ones(9, int)})
    page = opened("compare", "a.npz", "b.npz")
    page.fill("#filter", "onerror")
    page.click("#rows tr")
    assert page.inner_text("#chosen") == MARKUP
    difference = pixels(page.locator("#views canvas").nth(2))
    assert np.argwhere(difference[..., 1] < 200).tolist() == [[2, 15], [3, 15]]
    assert page.text_content("#channels text >> nth=0") == "3"
    page.fill("#filter", "")
    for row in page.locator("#rows tr").all():
        row.click()
        assert page.inner_text("#chosen") == row.locator("td").nth(1).inner_text()
    page.click("th >> text=SQNR")
    page.click("th >> text=SQNR")
    assert page.inner_text("#rows td >> nth=1") == "fine"


def test_two_thousand_nodes(opened):
    blocks = [
        f'a{i} = Tanh (t{i})  b{i} = Neg (t{i})  c{i} = LeakyRelu <alpha = 0.01> (b{i})  d{i} = Add (a{i}, c{i})  "t{i + 1}" = Add (d{i}, t0)'
        for i in range(400)
    ]
    text = f"(float[1,4,24,24] t0) => (float[1,4,24,24] t400) {{ {' '.join(blocks)} }}"
    model = save(text.replace("a7 =", f'"{MARKUP}" =').replace("(a7,", f'("{MARKUP}",'))
    inputs = ("--random", 1, "--range", "t0=-1:1")
    fault = ("--set", "c250.alpha=0.3", "--precision", "float16")
    command("run", model, *inputs, "--all", *fault, "-o", "v")
    page = opened("diagnose", model, *inputs, "--vendor", "v")
    assert Path("r.html").stat().st_size < 12e6
    assert page.locator("#graph g").count() == 2000 and page.inner_text("#chosen") == "c250"
    pane, found = (page.locator(s).bounding_box() for s in ("#graph-pane", "#graph .found"))
    assert pane["x"] < found["x"] < pane["x"] + pane["width"]
    mark = page.locator("#overview rect[fill='#b3261e']")
    assert mark.count() == 1 and 0.6 < float(mark.get_attribute("x")) / 1160 < 0.65
    page.click("#overview", position={"x": 2, "y": 5})
    assert page.locator("#graph g >> nth=0").bounding_box()["x"] > 0
    page.fill("#find-node", "onerror")
    assert page.inner_text("#chosen") == MARKUP and page.locator("#views canvas").count() == 3
    page.click("#chart .pick", position={"x": 1040, "y": 20})
    assert int(page.inner_text("#chosen")[1:]) > 385
    page.click("#more")
    assert page.locator("#rows tr").count() == 1200


def dataset(golden, vendor):
    image = np.broadcast_to(np.linspace(0, 1, 80, dtype=np.float32), (1, 3, 60, 80))
    names = ["fine.png", MARKUP]
    for folder, results in (("g", [golden, golden]), ("v", [golden, vendor])):
        assay.write_dataset(
            folder, [({"x": image}, {"y": y}, name) for y, name in zip(results, names, strict=True)]
        )
    return "compare", "g", "v", "--task"


def test_boxes(opened):
    boxes = np.float32([[10, 10, 30, 50, 0.9, 1], [40, 20, 70, 40, 0.8, 2]])
    page = opened(*dataset(boxes, boxes[:1]), "detect")
    assert page.inner_text("#task figcaption >> nth=0") == f"{MARKUP}: 66.6% agree"
    golden, vendor = (pixels(page.locator("#task canvas").nth(i)) for i in (0, 1))
    assert golden[280, 400].tolist() == [255, 45, 45] and np.ptp(vendor[280, 400]) == 0
    assert golden[300, 70].tolist() == vendor[300, 70].tolist() == [25, 194, 90]
    assert vendor[5, 5, 0] < 20 and vendor[5, 550, 0] > 235


def test_masks(opened):
    mask = np.zeros((1, 60, 80), int)
    mask[0, 20:50, 10:40] = 1
    page = opened(*dataset(mask, np.roll(mask, 5, 2)), "segment")
    golden, vendor = (pixels(page.locator("#task canvas").nth(i)) for i in (0, 1))
    assert (
        vendor[200, 300].argmax() == 0 < np.ptp(vendor[200, 300]) and np.ptp(golden[200, 300]) == 0
    )
    assert golden[200, 200].argmax() == vendor[200, 200].argmax() == 1


def test_a_volume_shows_its_worst_slice(opened):
    mask = np.zeros((1, 9, 20, 20), int)
    wrong = mask.copy()
    wrong[0, 1, :5] = wrong[0, 4, 19, 19] = 1
    page = opened(*dataset(mask, wrong), "segment", "--role", "labels=y")
    assert pixels(page.locator("#task canvas").nth(1))[10, 10].tolist() == [255, 0, 0]


def test_classes(opened):
    scores = np.float32([[0.1, 0.7, 0.2]])
    page = opened(*dataset(scores, np.roll(scores, 1)), "classify")
    assert page.inner_text("#task figcaption >> nth=0").endswith("class 1 became 2")
    page.click("#samples-chart .pick", position={"x": 10, "y": 20})
    assert page.inner_text("#chosen") == "fine.png: y" and page.locator(".curve").count() == 3


def test_stream(opened):
    model = save("(float[1,64] x, float[1,64] h) => (float[1,64] next) { next = Add (h, x) }")
    frames = normal(60, 64)
    np.save("frames.npy", frames)
    frames[25] *= -3
    np.save("v.npy", frames.cumsum(0) * np.float32(1 + 1e-7))
    feed = ("--dataset", "frames.npy", "--feed", "next=h")
    page = opened("diagnose", model, *feed, "--vendor", "v.npy")
    assert page.inner_text("#samples-title") == "Error by frame"
    assert page.locator("#samples-chart polyline").count() == 2


def test_a_refusal_has_no_tensors(opened):
    page = opened("verify", DEMO, "--random", 1, "--backend-command", "sh -c 'exit 3'")
    assert page.inner_text("h1").startswith("refused") and page.is_hidden("#list")


def test_variants(opened):
    sweep = ("--mode", "linear,nearest,cubic", "--coordinates", "half_pixel", "--type", "float32")
    quick = ("--threads", 1, "--isa", "portable", "--seconds", 0)
    page = opened(
        "bench", "resize", "--shape", "1x2x16x16", "--size", "24x24", *sweep, *quick, status=0
    )
    rows = [row.split("\t") for row in page.locator("#variants-table tr").all_inner_texts()[1:]]
    circles = page.locator("#variants-chart circle").all()
    heights = [float(circle.get_attribute("cy")) for circle in circles]
    assert [row[1].split(",")[0] for row in rows] == ["linear", "nearest", "cubic"]
    assert heights[0] < heights[2] < heights[1], "cubic is closer to linear than nearest is"
    assert "do not carry over" in page.inner_text("#reason")
