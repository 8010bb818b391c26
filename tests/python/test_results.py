"""Reports are typed objects, and a type checker knows them and the commands' keywords."""

import math
import pickle
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import assay
from assay._reports import Record, Report, attributes_of
from support.tools import DEMO, ROOT, normal, save

MODEL = "(float[n,6] x) => (float[n,6] y) { t = Neg (x)  y = LeakyRelu (t) }"
DETECTOR = ROOT / "examples/demo/detector.onnxtxt"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def leaky(x, alpha):
    return np.where(-x < 0, np.float32(alpha) * -x, -x)


def test_an_identical_result_has_an_infinite_float():
    x = normal(3, 6)
    report = assay.diagnose(save(MODEL), x, {"y": leaky(x, 0.01)})
    assert (report.verdict, report.findings, report.task) == ("identical", [], None)
    assert (report.outputs[0].name, report.outputs[0].sqnr) == ("y", math.inf)
    assert report["verdict"] == "identical" and report["outputs"][0]["sqnr"] == "inf"
    assert "verdict" in report and "task" not in report
    assert "sqnr=inf" in repr(report.outputs[0]) and "verdict" in dir(report)
    with pytest.raises(AttributeError, match="verdcit"):
        _ = report.verdcit


def test_a_finding_and_its_pickle():
    x = normal(30, 6)
    report = assay.diagnose(save(MODEL), x, {"t": -x, "y": leaky(x, 0.2)})
    assert report.verdict == report.findings[0].verdict == "deviation"
    copy = pickle.loads(pickle.dumps(report))
    assert copy == report and not copy and str(copy) == report.text
    finding = copy.findings[0]
    assert (finding.op_type, finding.slip, finding.dump_next) == ("LeakyRelu", "", [])
    assert finding.cause["alpha"] == pytest.approx(0.2, rel=1e-3)


def test_a_metric_may_be_a_function():
    x = normal(3, 6)
    assay.run(save(MODEL), x, output="g")
    np.savez("v.npz", y=leaky(x, 0.2))
    same_share = np.mean(leaky(x, 0.2) == leaky(x, 0.01))

    def same(golden, actual):
        assert not golden["y"].flags.writeable
        return np.mean(golden["y"] == actual["y"])

    report = assay.compare_files("g", "v.npz", metric=same)
    assert not report and report.task.agreement == same_share
    Path("mine.py").write_text("def agreement(g, a):\n    return (g['y'] == a['y']).mean()\n")
    assert assay.compare_files("g", "v.npz", metric="mine.py").task.agreement == same_share
    assert assay.verify("model.onnx", x, backend="onnxruntime", metric=same).task.agreement == 1
    with pytest.raises(ZeroDivisionError):
        assay.compare_files("g", "v.npz", metric=lambda golden, actual: 1 / 0)


def check_declared(value, json):
    """Each key of the JSON is an attribute, with a value of the declared type."""
    if isinstance(value, Record):
        keys = {value._KEYS.get(name, name): name for name in attributes_of(type(value))}
        assert set(json) - set(keys) <= ({"passed"} if isinstance(value, Report) else set()), type(
            value
        )
        for key in set(json) & set(keys):
            annotation = attributes_of(type(value))[keys[key]]
            own = getattr(value, keys[key])
            assert annotation not in (int, str, bool, float) or type(own) is annotation, key
            assert (
                not hasattr(annotation, "__args__")
                or "Literal" not in str(annotation)
                or own in annotation.__args__
            )
            check_declared(own, json[key])
    elif isinstance(value, list):
        for item, its_json in zip(value, json, strict=True):
            check_declared(item, its_json)


def test_every_key_is_declared():
    np.save("set.npy", normal(12, 3, 6))
    model, ort = save(MODEL), {"backend": "onnxruntime"}
    int8 = {"dataset": "set.npy", "mode": "int8", "sqnr": 0, **ort}
    assay.run(DEMO, random=1, all=True, set="upsample.mode=nearest", output="v")
    reports = [
        assay.run(DEMO, random=1, all=True, stats=True, output="g"),
        assay.run(model, dataset="set.npy", output="set"),
        assay.compare_files("g", "v"),
        *(assay.compare_files("set", "set", task=task) for task in ("classify", "embed")),
        assay.diagnose(DEMO, "g", "v"),
        assay.verify(model, task="classify", output="kept", **int8),
        assay.verify(DETECTOR, **ort),
        assay.reduce(DETECTOR, output="small.onnx", **ort),
        assay.rewrite(DETECTOR, output="new.onnx", **ort),
        assay.rewrite(
            model,
            without=["Neg", "Mul", "Sub", "Div"],
            split=True,
            shape={"x": (1, 6)},
            output="parts",
        ),
        assay.verify("parts", shape={"x": (1, 6)}, **ort),
        assay.plan(model, dataset="set.npy", mode="int8", sqnr=60),
        assay.port(model, task="embed", output="ported", **int8),
        assay.inspect(DETECTOR, target="rknn"),
        assay.extract(DEMO, "g", node="upsample", format="onnx", output="part.onnx"),
        assay.check("part.golden"),
        assay.backends(),
        assay.probe_make("probes"),
        assay.probe_run("probes", only="maxpool", **ort),
        assay.bench(DEMO, seconds=0, variants=True),
        assay.bench("resize", shape=(1, 1, 4, 4), size=(6, 6), mode="linear", seconds=0),
    ]
    for report in reports:
        check_declared(report, report.json)


PROGRAM = """
import numpy as np
import assay

x = np.zeros(3, np.float32)
report = assay.verify("m.onnx", {"x": x}, backend="qnn", shape={"x": (1, 3)}, mean=[1, 2, 3])
sqnr: float = report.outputs[0].sqnr
assay.diagnose(assay.Executor("m.onnx"), x, {"y": x}, threads=1).findings[0].node.upper()
assay.compare_files("g", "v", exact=True, metric=lambda golden, actual: 1.0)
assay.verify("m.onnx", bakend=3)  # wrong
assay.verify("m.onnx", backend=3)  # wrong
assay.inspect("m.onnx", random=1)  # wrong
assay.compare(x, x, atoll=1)  # wrong
report.verdcit  # wrong
report.outputs[0].sqnr.upper()  # wrong
print(report.verdict == "ronding")  # wrong
"""


def test_a_type_checker_finds_mistakes():
    Path("program.py").write_text(PROGRAM)
    flags = ["--strict", "--ignore-missing-imports", "--follow-imports=silent", "program.py"]
    printed = subprocess.run(
        [sys.executable, "-m", "mypy", *flags],
        capture_output=True,
        text=True,
        env={"MYPYPATH": str(ROOT / "python")},
    ).stdout
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", printed))) == wrong, printed
