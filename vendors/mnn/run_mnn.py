"""Alibaba's MNN, on the CPU."""

from protocol import Arrays, Job, Model, captured, last_lines, main, version_of

# From MNN's Interpreter::HintMode. At 0 it uses no large tiles, which cost up to 9 of the 24 bits.
WINOGRAD_MEMORY_LEVEL = 3


def convert(job: Job) -> Model:
    # The mnnconvert script and MNN.tools report home. This native module does not.
    import _tools
    import MNN
    import numpy as np

    path = job.folder / "model.mnn"
    flags = ["-f", "ONNX", "--modelFile", job.static_model(), "--MNNModel", str(path)]
    with captured() as log:
        _tools.mnnconvert(["", *flags])
        if not path.exists():
            raise RuntimeError(last_lines(log()))
    job.hand_back(path, "model.mnn")
    # Any lower precision computes in float16 or bfloat16 where the CPU can.
    job.report["load_with"] = config = {"precision": "high", "backend": 0}
    runtime = MNN.nn.create_runtime_manager((config,))
    runtime.set_hint(WINOGRAD_MEMORY_LEVEL, int(job.option("winograd", "3", "[0-3]")))
    module = MNN.nn.load_module_from_file(
        str(path), list(job.feed), list(job.outputs), runtime_manager=runtime
    )

    def variable(array: Arrays) -> object:
        values = np.asarray(array)
        is_float = values.dtype.kind == "f"
        plain = np.ascontiguousarray(values, np.float32 if is_float else np.int32)
        kind = MNN.expr.float if is_float else MNN.expr.int
        return MNN.expr.const(plain, list(values.shape), MNN.expr.NCHW, kind)

    def run(feed: Arrays) -> Arrays:
        with captured() as log:
            results = module.forward([variable(feed[name]) for name in job.feed])
            if len(results) != len(job.outputs):
                raise RuntimeError(last_lines(log()) or "MNN gave no results")
        # It keeps channels in blocks of four, and reads them back so unless asked.
        plain = [MNN.expr.convert(result, MNN.expr.NCHW) for result in results]
        return {name: np.array(x.read()) for name, x in zip(job.outputs, plain, strict=True)}

    return run


if __name__ == "__main__":
    main(lambda: version_of("MNN"), convert, "_tools MNN onnx")
