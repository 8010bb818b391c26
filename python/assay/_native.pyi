import builtins
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from assay._arrays import Path

VERSION: str

class Error(ValueError): ...

class Tensor:
    type: str
    shape: list[int]
    is_sequence: bool
    is_none: bool
    @staticmethod
    def sequence(type: str, items: list[Tensor], /) -> Tensor: ...
    @staticmethod
    def none() -> Tensor: ...
    def items(self) -> list[Tensor]: ...
    @staticmethod
    def borrow(type: str, array: NDArray[Any], /) -> Tensor: ...
    @staticmethod
    def from_dlpack(tensor: object, /) -> Tensor: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...

class TensorInfo:
    name: str
    type: str | None
    shape: list[int] | None
    is_sequence: bool
    is_optional: bool

class Model:
    @staticmethod
    def load(path: Path, /) -> Model: ...
    @staticmethod
    def from_bytes(data: builtins.bytes, /) -> Model: ...
    def inputs(self) -> list[TensorInfo]: ...
    def outputs(self) -> list[TensorInfo]: ...
    def tensor_names(self) -> list[str]: ...
    def to_bytes(self) -> builtins.bytes: ...

class Machine:
    def __init__(self, threads: int, isa: str, max_memory: int, /) -> None: ...

class ExecutorOptions:
    def __init__(
        self,
        machine: Machine,
        settings: list[str],
        conventions: str,
        precision: str,
        max_loop_iterations: int | None,
        arithmetic: str,
        /,
    ) -> None: ...

class Arrays:
    def __init__(self, ndarray: type, dtypes: dict[str, Any], /) -> None: ...
    def value_of(self, tensor: Tensor, /) -> Any: ...

class Executor:
    def __init__(self, model: Model, options: ExecutorOptions, /) -> None: ...
    def edited_model(self) -> Model: ...
    def run(
        self,
        arrays: Arrays,
        feed: dict[str, Any],
        outputs: Sequence[str],
        convert: Callable[[str, Any], Tensor],
        warn: Callable[[list[str], dict[str, str]], None],
        on_node: Callable[..., None] | None,
        /,
    ) -> list[Any]: ...

class QuantizationParameters:
    def __init__(self, scale: list[float], zero_point: list[int], axis: int, /) -> None: ...

class OperatorCall:
    def __init__(
        self,
        name: str,
        inputs: list[Tensor],
        attributes: dict[str, Any],
        outputs: int,
        opset: int,
        machine: Machine,
        channels_last: bool,
        arithmetic: str,
        input_quantization: list[QuantizationParameters],
        result_quantization: QuantizationParameters,
        /,
    ) -> None: ...
    def run(self) -> list[Tensor]: ...
    def check_rounding(self, actual: Tensor, output: int, /) -> RoundingCheck: ...

class RoundingCheck:
    passed: bool
    worst_share: float

class GoldenSample:
    def __init__(
        self, inputs: list[tuple[str, Tensor]], outputs: list[tuple[str, Tensor]], source: str, /
    ) -> None: ...

class Value:
    shape: list[int]
    type: str
    def __init__(self, constant: Tensor | float, /) -> None: ...

class Signature:
    def __init__(
        self, inputs: int, optional: int, attributes: dict[str, Any], required: list[str], /
    ) -> None: ...

class Tolerance:
    def __init__(
        self,
        atol: float | None = None,
        rtol: float | None = None,
        ulp: float | None = None,
        cosine: float | None = None,
        sqnr: float | None = None,
        same_bits: bool = False,
    ) -> None: ...

class Comparison:
    passed: bool
    identical: bool
    count: int
    mismatches: int
    nan_mismatches: int
    inf_mismatches: int
    max_abs_error: float
    mean_abs_error: float
    max_rel_error: float
    mean_rel_error: float
    max_ulps: float
    cosine: float
    sqnr: float
    worst_index: list[int]
    worst_golden: float
    worst_actual: float
    def __bool__(self) -> bool: ...

class Report:
    passed: bool
    text: str
    json: str

class Invocation:
    @staticmethod
    def of(command: str, /) -> Invocation: ...
    def fields(self) -> list[tuple[str, str, str]]: ...
    def fill(self, keyword: str, texts: list[builtins.bytes], in_memory: object, /) -> None: ...
    def execute(self, warnings: list[tuple[str, bool]], /) -> Report: ...

def read_tensor(path: Path, /) -> Tensor: ...
def read_tensors(path: Path, /) -> dict[str, Tensor]: ...
def write_tensor(path: Path, tensor: Tensor, /) -> None: ...
def write_golden(folder: Path, sample: GoldenSample, /) -> None: ...
def write_dataset(folder: Path, next: Callable[[], GoldenSample | None], /) -> None: ...
def random_input(type: str, shape: Sequence[int], seed: int, name: str, /) -> Tensor: ...
def takes_sequence(name: str, /) -> bool: ...
def compare(golden: Tensor, actual: Tensor, tolerance: Tolerance, /) -> Comparison: ...
def apply(function: str, operands: list[Value], /) -> Value: ...
def reduce(function: str, terms: Value, axes: list[int], /) -> Value: ...
def round(formula: Value, type: str, /) -> Value: ...
def run_step(
    name: str, inputs: list[Value], attributes: dict[str, Any], outputs: int, /
) -> list[Value]: ...
def define_formula(name: str, signature: Signature, function: Callable[..., Any], /) -> None: ...
def define_composed(name: str, signature: Signature, function: Callable[..., Any], /) -> None: ...
def define_callback(name: str, signature: Signature, function: Callable[..., Any], /) -> None: ...
def main(arguments: list[builtins.bytes], /) -> int: ...
