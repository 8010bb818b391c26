"""Correctly rounded golden outputs for ONNX models, and why a vendor's differ."""

from assay import custom, results
from assay._commands import (
    backends,
    bench,
    check,
    compare_files,
    diagnose,
    diagnose_dataset,
    extract,
    inspect,
    plan,
    port,
    probe_judge,
    probe_make,
    probe_run,
    reduce,
    rewrite,
    run,
    verify,
)
from assay._compare import compare
from assay._executor import (
    ConventionWarning,
    Executor,
    NodeEvent,
    NotPredictedWarning,
    TensorInfo,
    UsageWarning,
)
from assay._files import (
    random_input,
    read_tensor,
    read_tensors,
    sha256,
    write_dataset,
    write_golden,
    write_tensor,
)
from assay._native import VERSION, Comparison, Error
from assay._operators import (
    QuantizationParameters,
    batch_normalization,
    conv,
    grid_sample,
    resize,
    run_operator,
)
from assay._reports import Report

__version__: str = VERSION

__all__ = [
    "Comparison",
    "ConventionWarning",
    "Error",
    "Executor",
    "NodeEvent",
    "NotPredictedWarning",
    "QuantizationParameters",
    "Report",
    "TensorInfo",
    "UsageWarning",
    "backends",
    "batch_normalization",
    "bench",
    "check",
    "compare",
    "compare_files",
    "conv",
    "custom",
    "diagnose",
    "diagnose_dataset",
    "extract",
    "grid_sample",
    "inspect",
    "plan",
    "port",
    "probe_judge",
    "probe_make",
    "probe_run",
    "random_input",
    "read_tensor",
    "read_tensors",
    "reduce",
    "resize",
    "results",
    "rewrite",
    "run",
    "run_operator",
    "sha256",
    "verify",
    "write_dataset",
    "write_golden",
    "write_tensor",
]
