"""Each command as a Python call gives what the program prints."""

import functools
import inspect
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import assay
from support.tools import DEMO, ROOT, command, contents, normal, report, save

MODEL = "(float[n,2] x) => (float[n,2] y) { t = Neg (x)  y = LeakyRelu (t) }"


def assert_same(ours, *arguments, status=0):
    assert ours.passed == (status == 0)
    assert ours.json == report(*arguments, status=status)
    assert ours.text == command(*arguments, status=status)


def test_run_takes_flags_in_pythons_forms():
    ours = assay.run(
        save(MODEL),
        random=1,
        shape={"x": (3, 2)},
        range={"x": (-1, 1)},
        set={"LeakyRelu.alpha": 0.5},
        tensor="t",
        threads=1,
        format="trtexec",
        output=Path("g"),
    )
    files = contents("g")
    flags = "--random 1 --shape x=3x2 --range x=-1:1 --set LeakyRelu.alpha=0.5 --tensor t"
    assert_same(ours, "run", "model.onnx", *flags.split(), "--format", "trtexec", "-o", "g")
    assert contents("g") == files


def test_inputs_may_be_arrays_files_or_images():
    np.save("x.npy", normal(3, 2))
    expected = report("run", save(MODEL), "-i", "x.npy")
    for inputs in ({"x": normal(3, 2)}, {"x": "x.npy"}, ["x=x.npy"], Path("x.npy")):
        assert assay.run("model.onnx", inputs).json == expected
    assert assay.run("model.onnx", input="x.npy").json == expected
    Path("a.ppm").write_text("P3 2 1 255 1 2 3 4 5 6")
    save("(float[1,3,1,2] x) => (float[1,3,1,2] y) { y = Neg (x) }")
    ours = assay.run("model.onnx", "a.ppm", scale="1/255", mean=[0.1, 0.2, 0.3], std=2)
    flags = ["--scale", "1/255", "--mean", "0.1,0.2,0.3", "--std", 2]
    assert_same(ours, "run", "model.onnx", "-i", "a.ppm", *flags)


def test_inspect_extract_and_check():
    save(MODEL)
    ours = assay.inspect("model.onnx", shape={"x": [4, 2]})
    assert_same(ours, "inspect", "model.onnx", "--shape", "x=4x2")
    np.save("x.npy", normal(3, 2))
    ours = assay.extract("model.onnx", "x.npy", from_="t", output="p.onnx", format="onnx")
    flags = ["-i", "x.npy", "--from", "t", "-o", "p.onnx", "--format", "onnx"]
    assert_same(ours, "extract", "model.onnx", *flags)
    assay.write_tensor("p.golden/test_data_set_0/output_0.pb", normal(3, 2))
    assert_same(assay.check("p.golden", exact=True), "check", "p.golden", "--exact", status=1)


def test_compare_and_diagnose_write_their_reports():
    assay.run(DEMO, random=1, output="g")
    assert assay.compare_files("g", "g", html="a.html", csv="a.csv", junit="a.xml")
    command("compare", "g", "g", "--html", "b.html", "--csv", "b.csv", "--junit", "b.xml")
    for extension in ("html", "csv", "xml"):
        assert Path(f"a.{extension}").read_text() == Path(f"b.{extension}").read_text()
    with pytest.raises(assay.Error):
        assay.compare_files("g", "missing", junit="a.xml")
    assert 'failures="1"' in Path("a.xml").read_text()
    executor, x = assay.Executor(save(MODEL)), {"x": normal(3, 2)}
    vendor = {"y": executor.run(None, x)[0]}
    assert assay.diagnose(executor, x, vendor, html="why.html")
    assert "identical" in Path("why.html").read_text()
    with pytest.raises(assay.Error, match="reads"):
        assay.diagnose(executor, x, vendor, html="model.onnx")


def test_probes_and_bench():
    name = assay.probe_make("p")["probes"][0]
    np.save(f"p/{name}/vendor.npy", assay.read_tensors(f"p/{name}")["y"])
    assert_same(assay.probe_judge("p"), "probe", "judge", "p")
    assert len(assay.bench(DEMO, seconds=0)["nodes"]) > 10
    narrow = {"mode": "linear", "type": "float32", "threads": 1, "isa": "portable", "seconds": 0}
    assert len(assay.bench("resize", shape=(1, 1, 4, 4), size=(6, 6), **narrow)["variants"]) == 3


def test_mistakes_and_warnings_reach_the_caller():
    with pytest.raises(TypeError, match="'precision'"):
        assay.inspect(DEMO, precision="float16")
    with pytest.raises(assay.Error, match="random: expected a whole number"):
        assay.run(DEMO, random=-1)
    for wrong in ({"random": "1"}, {"all": "no"}, {"format": 3}, {"tensor": [1]}, {"set": 1}):
        with pytest.raises(TypeError, match=f"{next(iter(wrong))} cannot be"):
            assay.run(DEMO, **wrong)
    with pytest.raises(assay.Error, match="no variant"):
        assay.bench("gridsample", shape=(1, 1, 4, 4), mode=[])
    with pytest.warns(assay.ConventionWarning, match="constant"):
        assay.run(save(MODEL), {"x": np.zeros((2, 2), np.float32)})


def test_an_idle_keyword_is_no_convention():
    with pytest.warns(assay.UsageWarning, match="--limit has no effect") as caught:
        assay.run(DEMO, random=1, limit=2)
    assert [(warning.category, warning.filename) for warning in caught] == [
        (assay.UsageWarning, __file__)
    ]


def test_every_flag_is_a_keyword():
    for entry in report("manual")["commands"]:
        flags = [flag["names"] for flag in entry["arguments"] if flag["names"][0][0] == "-"]
        if entry["name"] in ("assay ops", "assay manual"):
            continue
        name = entry["name"].removeprefix("assay ").replace(" ", "_")
        function = getattr(assay, {"compare": "compare_files"}.get(name, name))
        assert function.__name__ in assay.__all__
        keywords = {
            "--" + word.rstrip("_").replace("_", "-")
            for word in inspect.signature(function).parameters
        }
        assert [names for names in flags if not keywords & set(names)] == [["--json"]]


def test_diagnose_and_compare_take_their_flags():
    x = normal(3, 2)
    (y,) = assay.Executor(save(MODEL)).run(None, {"x": x})
    assert assay.diagnose("model.onnx", {"x": x}, {"y": y}, threads=1, max_memory="1G")
    assert assay.diagnose("model.onnx", x, y).verdict == "identical"
    assert assay.diagnose("model.onnx", x, 2 * y).verdict != "identical"
    assay.write_golden("g", {}, {"y": y})
    np.savez("v.npz", y=np.nextafter(y, np.float32(9)))
    assert assay.compare_files("g", "v.npz")
    assert not assay.compare_files("g", "v.npz", exact=True)
    assert not assay.compare_files("g", "v.npz", atol={"y": 0})


CALLS = {
    "run": {},
    "diagnose": {"vendor": "golden"},
    "verify": {"backend": "onnxruntime"},
    "plan": {"mode": "int8"},
    "rewrite": {"without": "Neg", "output": "new.onnx"},
    "extract": {"to": "t", "output": "part.onnx"},
}


@pytest.mark.parametrize("name", CALLS)
def test_every_command_takes_a_model_and_inputs_in_the_same_forms(name):
    x = normal(3, 2)
    np.save("x.npy", x)
    assay.run(save(MODEL), "x.npy", output="golden")
    call = functools.partial(getattr(assay, name), threads=1, **CALLS[name])
    expected = call("model.onnx", "x.npy")
    assert expected.passed
    proto = onnx.load("model.onnx")
    forms = [
        (Path("model.onnx"), {"x": Path("x.npy")}),
        (proto, {"x": x}),
        (proto.SerializeToString(), x),
        (assay.Executor(proto), "golden"),
    ]
    for model, inputs in forms:
        assert call(model, inputs).json == expected.json


def test_an_executor_brings_its_options_and_protects_its_file():
    x = normal(3, 2)
    executor = assay.Executor(save(MODEL), set="LeakyRelu.alpha=0.5", precision="float16")
    assay.run(executor, x, output="g")
    (y,) = executor.run(None, {"x": x})
    assert np.array_equal(assay.read_tensors("g")["y"], y)
    assert assay.diagnose(executor, x, {"y": y})["verdict"] == "identical"
    with pytest.raises(assay.Error, match="reads"):
        assay.rewrite(assay.Executor("model.onnx"), x, without="Neg", output="model.onnx")


def test_a_data_set_is_not_resumed_with_another_model_in_memory():
    np.save("batch.npy", normal(2, 3, 2))
    first, second = (onnx.load(save(text)) for text in (MODEL, MODEL.replace("Neg", "Abs")))
    counts = [
        assay.run(model, dataset="batch.npy", output="g")["already_there"]
        for model in (first, first, second)
    ]
    assert counts == [0, 2, 0]


@pytest.mark.parametrize(("header", "status"), [("base/text.h", 0), ("workflows/run.h", 1)])
def test_the_build_refuses_a_header_of_a_later_layer(header, status):
    Path("a.cc").write_text(f'#include "assay/tensor.h"\n#include "{header}"\n')
    script = ROOT / "cmake/check_includes.cmake"
    flags = [f"-DFOLDER={Path.cwd()}", "-DLAYERS=base;formats", "-P", script]
    assert subprocess.run(["cmake", *flags], capture_output=True).returncode == status
