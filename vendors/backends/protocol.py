"""What the drivers share. Each is a script, since its SDK may live in an interpreter without assay.

docs/verify.md describes the protocol.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import importlib
import json
import os
import re
import shutil
import sys
import time
import traceback
import zipfile
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

if sys.hexversion < 0x030A0000:
    sys.exit(f"the drivers need Python 3.10 or later, and this is {sys.version.split()[0]}")

from serving import flush, serve

Arrays = dict[str, Any]
Model = Callable[[Arrays], Arrays]
# It gives None if the SDK has converted the model, but cannot run it here.
Converter = Callable[["Job"], Model | None]

UNUSABLE = 2
REFUSED = 3
SHORTAGES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.ENOMEM, errno.EMFILE, errno.EIO)
LONGEST_LOG = 64 << 20
PRODUCTS = ("Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "GRU", "LSTM", "MatMul", "RNN")


class Unusable(Exception):
    """The SDK cannot do what was asked, whatever the model."""


def load(path: str) -> Arrays:
    import numpy as np

    with np.load(path) as archive:
        return dict(archive)


def save(path: str, arrays: Arrays) -> None:
    import numpy as np

    # numpy.savez takes a tensor named "file" for its own argument.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(name + ".npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array))


def label_of(node: Any) -> str:
    """What assay calls an ONNX node."""
    return str(node.name or next(filter(None, node.output), ""))


class Job:
    def __init__(self, model: str, inputs: str, results: str) -> None:
        path = os.environ.get("ASSAY_JOB")
        self.task: dict[str, Any] = json.loads(Path(path).read_text()) if path else {}
        self.model = model
        self.mode = os.environ.get("ASSAY_MODE", "float32")
        self.is_prequantized: bool = self.task.get("is_prequantized", False)
        self.is_quantized = self.mode.startswith("int")
        self.must_quantize = self.is_quantized and not self.is_prequantized
        self.options: dict[str, str] = self.task.get("options", {})
        self.keep: list[str] = self.task.get("keep", [])  # The nodes that are to stay wide.
        self.int16: list[str] = self.task.get("int16", [])  # Those for which 16 bits are enough.
        self.samples: list[list[str]] = self.task.get("samples", [[inputs, results]])
        self.calibration_files: list[str] = self.task.get("calibration", [self.samples[0][0]])
        arrays = load(inputs)
        # In the model's order, which some SDKs go by.
        self.feed = {
            name: arrays[name] for name in self.task.get("inputs", arrays) if name in arrays
        }
        self.outputs: Arrays = self.task.get("outputs", {})  # Their expected shapes.
        self.folder = Path(results).parent
        # Where to leave the converted model, if `verify -o` wants it.
        self.files = Path(self.task["files"]) if "files" in self.task else None
        self.report: dict[str, Any] = {"profile": Path(sys.argv[0]).stem.removeprefix("run_")}

    def hand_back(self, path: str | Path, name: str) -> None:
        """Hands back a file that the SDK runs from. The first is the artifact, which it loads."""
        if self.files:
            shutil.copyfile(path, self.files / name)
            self.report.setdefault("artifact", name)

    def hand_back_bytes(self, content: Any, name: str) -> None:
        if self.files:
            (self.files / name).write_bytes(content)
            self.report.setdefault("artifact", name)

    def hand_back_model(self) -> None:
        """For an SDK that runs the ONNX file itself, which may have its weights beside it."""
        if self.files:
            shutil.copytree(Path(self.model).parent, self.files, dirs_exist_ok=True)
            self.report["artifact"] = Path(self.model).name

    @cached_property
    def nodes(self) -> list[Any]:
        """Those of the ONNX model's main graph."""
        import onnx

        return list(onnx.load(self.model, load_external_data=False).graph.node)

    def products(self) -> list[str]:
        """The nodes that do multiply-adds."""
        return [label_of(node) for node in self.nodes if node.op_type in PRODUCTS]

    def tensors_behind(self, labels: Iterable[str], known: Container[str]) -> dict[str, set[str]]:
        """For each of those nodes, the first tensors behind it that are `known` to the SDK.

        Those are its own results, unless the SDK has fused it with the nodes that read them.
        """
        readers: dict[str, list[Any]] = {}
        for node in self.nodes:
            for name in node.input:
                readers.setdefault(name, []).append(node)
        found: dict[str, set[str]] = {label: set() for label in labels}
        for node in self.nodes:
            waiting, seen = list(node.output) if label_of(node) in found else [], {""}
            while waiting:
                if (name := waiting.pop()) in seen:
                    continue
                seen.add(name)
                if name in known:
                    found[label_of(node)].add(name)
                else:
                    waiting += [x for reader in readers.get(name, []) for x in reader.output]
        return found

    def confirm_plan(self, narrow: Iterable[str], settings: Any = None) -> None:
        """`narrow` are the kept nodes that are still narrow in the SDK's own model."""
        self.report["wide"] = sorted(set(self.keep) - set(narrow))
        self.report["plan_settings"] = settings

    def note_levels(self, tensor: str, scales: Any, lows: Any, highs: Any) -> None:
        """A quantized tensor's steps, and the real values of its lowest and highest level."""
        import numpy as np

        ends = [np.ravel(x).astype(float).tolist() for x in np.broadcast_arrays(lows, highs)]
        if np.isfinite(ends).all():
            self.report.setdefault("steps", {})[tensor] = float(np.max(scales))
            self.report.setdefault("ranges", {})[tensor] = ends

    def calibration(self) -> Iterator[Arrays]:
        return map(load, self.calibration_files)

    def option(self, name: str, default: str, allowed: str = ".*") -> str:
        """`allowed` is a regular expression. The report shows the value, even the default."""
        self.report.setdefault("options", {})[name] = value = self.options.pop(name, default)
        if not re.fullmatch(allowed, value):
            raise Unusable(f"expected the option {name} to match {allowed}, got {value!r}")
        return value

    def other_options(self) -> dict[str, str]:
        """Only for an SDK that itself rejects those that it does not know."""
        return {name: self.option(name, "") for name in list(self.options)}

    def static_model(self) -> str:
        """The model with its inputs' own shapes, which converters otherwise take as flags."""
        import onnx

        model = onnx.load(self.model)
        for value in model.graph.input:
            if value.name in self.feed:
                shape = value.type.tensor_type.shape
                del shape.dim[:]
                for length in self.feed[value.name].shape:
                    shape.dim.add(dim_value=length)
        for node in model.graph.node:
            node.name = label_of(node)
        onnx.save(model, path := str(self.folder / "static.onnx"))
        return path

    def renamed_model(self) -> str:
        """The static model, with its inputs and outputs named assay_in0, assay_out0 and so on."""
        import onnx

        model = onnx.load(path := self.static_model())
        names = {name: f"assay_in{index}" for index, name in enumerate(self.feed)}
        names |= {name: f"assay_out{index}" for index, name in enumerate(self.outputs)}

        def rename(graph: Any) -> None:
            for value in (*graph.input, *graph.output, *graph.value_info, *graph.initializer):
                value.name = names.get(value.name, value.name)
            for node in graph.node:
                for tensors in (node.input, node.output):
                    tensors[:] = [names.get(name, name) for name in tensors]
                for attribute in node.attribute:
                    if attribute.HasField("g"):
                        rename(attribute.g)

        rename(model.graph)
        onnx.save(model, path)
        return path


@contextmanager
def captured() -> Iterator[Callable[[], str]]:
    """Takes what Python, native code and programs print. The function gives the text so far."""
    flush()
    saved = [os.dup(1), os.dup(2)]
    # A file in memory that cannot grow, so that a converter that loops cannot fill the disk.
    allows_sealing, add_seals, seal_growth = 2, 1033, 4
    with open(ctypes.CDLL(None).memfd_create(b"log", allows_sealing), "rb", buffering=0) as file:
        os.ftruncate(file.fileno(), LONGEST_LOG)
        fcntl.fcntl(file, add_seals, seal_growth)

        def text() -> str:
            flush()
            log = os.pread(file.fileno(), file.tell(), 0).decode(errors="replace")
            return re.sub(r"\x1b\[[0-9;]*m", "", log)

        for number in (1, 2):
            os.dup2(file.fileno(), number)
        try:
            yield text
        finally:
            with suppress(OSError):
                flush()
            for number, original in enumerate(saved, 1):
                os.dup2(original, number)
                os.close(original)


def last_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-6:])


def version_of(package: str) -> str:
    return f"{package} {metadata.version(package)}"


def has_vnni() -> bool | None:
    """Whether an x86 CPU sums products of bytes in 32 bits. None for any CPU without AVX2."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return not flags.isdisjoint({"avx512_vnni", "avx_vnni"}) if "avx2" in flags else None


def program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise ImportError(f"there is no {name} on the PATH")
    return path


def is_about_the_model(error: BaseException) -> bool:
    """False for a problem of the machine, the installation or the driver."""
    if isinstance(error, Unusable | ImportError | MemoryError):
        return False
    if isinstance(error, OSError) and error.errno in SHORTAGES:
        return False
    # An SDK's native code has no frames, but it does not refuse a model with one of these.
    slips = (AttributeError, NameError, TypeError, KeyError, AssertionError, OSError)
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, slips) and Path(frames[-1].filename).parent == Path(__file__).parent:
        return False
    return error.__cause__ is None or is_about_the_model(error.__cause__)


def run_samples(job: Job, convert: Converter) -> None:
    model = convert(job)
    if job.options:
        raise Unusable(f"it has no option {', '.join(job.options)} in {job.mode}")
    if job.keep and job.mode == "float32":
        job.confirm_plan([])
    if job.keep and "wide" not in job.report:
        raise Unusable(f"it cannot follow a plan in {job.mode}")
    if model is None:
        job.report["converted"] = True
        return
    results = model(job.feed)  # Some SDKs look at a node only when they run it.
    save(job.samples[0][1], results)
    for inputs, path in job.samples[1:]:
        state = {
            name: results[output].reshape(job.feed[name].shape).astype(job.feed[name].dtype)
            for output, name in job.task.get("feed", {}).items()
        }
        save(path, results := model(load(inputs) | state))
    seconds = 0 if "seconds" in job.report else job.task.get("seconds")
    times: list[float] = []
    while seconds and (len(times) < 3 or sum(times) < seconds):
        start = time.perf_counter()
        model(job.feed)
        times.append(time.perf_counter() - start)
    if times:
        job.report["seconds"] = sorted(times)[len(times) // 2]


def run_job(words: list[str], convert: Converter) -> int:
    job = Job(*map(os.path.abspath, words))
    os.chdir(job.folder)  # Converters leave files in the working directory.
    try:
        run_samples(job, convert)
        return 0
    except Exception as error:
        is_refusal = is_about_the_model(error)
        message = str(error).strip()
        if not message or not (is_refusal or isinstance(error, Unusable | ImportError)):
            message = last_lines(traceback.format_exc())
        job.report["message" if is_refusal else "problem"] = message
        print(message, file=sys.stderr)
        return REFUSED if is_refusal else UNUSABLE
    finally:
        if "report" in job.task:
            Path(job.task["report"]).write_text(json.dumps(job.report))


def main(
    version: Callable[[], str],
    convert: Converter,
    modules: str = "",
    quantizer: str = "",
) -> None:
    """A server loads `modules` once, and in an integer mode those of the `quantizer`."""
    os.environ.update(CI="true", NNCF_CI="1", ORT_DISABLE_TELEMETRY="1")
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    if sys.argv[1] not in ("--version", "--serve"):
        sys.exit(run_job(sys.argv[1:], convert))
    try:
        text = version()
        if sys.argv[1] == "--serve":
            is_quantized = os.environ["ASSAY_MODE"].startswith("int")
            for name in f"numpy {modules} {quantizer if is_quantized else ''}".split():
                importlib.import_module(name)
    except ImportError as error:
        sys.exit(str(error))
    print(text, flush=True)
    if sys.argv[1] == "--serve":
        serve(lambda words: run_job(words, convert))
