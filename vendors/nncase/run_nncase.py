"""Canaan's nncase, in its simulator. The option `target` names the chip."""

import os
import sys
import sysconfig
from pathlib import Path

from protocol import Arrays, Job, Model, Unusable, main, version_of


def set_up_dotnet() -> None:
    os.environ.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    own = Path(sys.prefix, "lib/dotnet")  # Where conda puts it.
    if own.is_dir():
        os.environ.setdefault("DOTNET_ROOT", str(own))
    # The simulator is a program that lies beside the packages.
    os.environ["PATH"] += os.pathsep + sysconfig.get_path("platlib")


def convert(job: Job) -> Model:
    set_up_dotnet()
    # It starts .NET, whose threads would not survive a fork, so each job loads it anew.
    try:
        import nncase
    except RuntimeError as error:
        raise Unusable(
            f"it cannot start .NET 7; install that, or set DOTNET_ROOT: {error}"
        ) from error
    import numpy as np
    import onnx

    options = nncase.CompileOptions()
    options.target = job.option("target", "k230")
    if not nncase.check_target(options.target):
        raise Unusable(f"it has no target {options.target}; k230 needs the package nncase-kpu")
    options.dump_asm = False
    # Its importer reads the shape of each tensor from the model.
    model = onnx.shape_inference.infer_shapes(onnx.load(job.static_model()))
    compiler = nncase.Compiler(options)
    compiler.import_onnx(model.SerializeToString(), nncase.ImportOptions())
    if job.must_quantize:
        feeds = list(job.calibration())
        quantizing = nncase.PTQTensorOptions()
        quantizing.calibrate_method = job.option("calibration", "NoClip", "NoClip|Kld")
        quantizing.quant_type = "uint8" if job.mode == "int8" else "int16"
        quantizing.samples_count = len(feeds)
        quantizing.set_tensor_data([[feed[name] for feed in feeds] for name in job.feed])
        compiler.use_ptq(quantizing)
    compiler.compile()
    simulator = nncase.Simulator()
    job.hand_back_bytes(kmodel := compiler.gencode_tobytes(), "model.kmodel")
    simulator.load_model(kmodel)

    def run(feed: Arrays) -> Arrays:
        for index, name in enumerate(job.feed):
            simulator.set_input_tensor(index, nncase.RuntimeTensor.from_numpy(feed[name]))
        simulator.run()
        return {
            name: np.array(simulator.get_output_tensor(index).to_numpy())
            for index, name in enumerate(job.outputs)
        }

    return run


if __name__ == "__main__":
    main(lambda: version_of("nncase"), convert, "onnx")
