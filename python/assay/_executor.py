import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from assay import _native
from assay._arrays import ARRAYS, DTYPES, Path, Value, to_sequence, to_tensor, to_value


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


class ConventionWarning(UserWarning):
    """A result depends on how ONNX is read, or something in the model is ignored."""


class UsageWarning(UserWarning):
    """A keyword of a command has no effect, or the command has other advice for its caller."""


class NotPredictedWarning(UserWarning):
    """The integer arithmetic does not predict some results. `tensors` has a reason for each."""

    def __init__(self, tensors: dict[str, str]) -> None:
        super().__init__(tensors)
        self.tensors = tensors

    def __str__(self) -> str:
        names = ", ".join(map(repr, self.tensors))
        return f"the bits of {names} are not predicted; {next(iter(self.tensors.values()))}"


@dataclass(frozen=True)
class TensorInfo:
    """What a model declares about an input or output. None stands for what it leaves open.

    The dtype and shape of a sequence are those of its items.
    """

    name: str
    dtype: np.dtype[Any] | None
    shape: tuple[int | None, ...] | None
    is_sequence: bool = False
    is_optional: bool = False


@dataclass(frozen=True)
class NodeEvent:
    """A node that has just run. Its arrays are read-only."""

    name: str
    op_type: str
    inputs: dict[str, Value]
    outputs: dict[str, Value]
    seconds: float


def _info(info: _native.TensorInfo) -> TensorInfo:
    shape = None if info.shape is None else tuple(n if n >= 0 else None for n in info.shape)
    dtype = DTYPES.get(info.type or "")
    return TensorInfo(info.name, dtype, shape, info.is_sequence, info.is_optional)


def read_only(tensors: Mapping[str, _native.Tensor]) -> dict[str, Value]:
    values = {name: to_value(tensor) for name, tensor in tensors.items()}
    for value in values.values():
        for array in [value] if isinstance(value, np.ndarray) else value or []:
            array.flags.writeable = False
    return values


def _observe(
    on_node: Callable[[NodeEvent], object],
    name: str,
    op_type: str,
    inputs: Mapping[str, _native.Tensor],
    outputs: Mapping[str, _native.Tensor],
    seconds: float,
) -> None:
    on_node(NodeEvent(name, op_type, read_only(inputs), read_only(outputs), seconds))


def _warn(messages: list[str], unpredicted: dict[str, str]) -> None:
    if unpredicted:
        warnings.warn(NotPredictedWarning(unpredicted), stacklevel=3)
    for message in messages:
        warnings.warn(message, ConventionWarning, stacklevel=3)


def to_input(value: Value, declared: _native.TensorInfo | None) -> _native.Tensor:
    if declared and declared.is_optional and value is None:
        return _native.Tensor.none()
    if declared and declared.is_sequence and isinstance(value, list | tuple):
        return to_sequence(value, declared.type)
    return to_tensor(value)


def load_model(model: Path | bytes | ModelProto) -> _native.Model:
    if isinstance(model, str | os.PathLike):
        return _native.Model.load(model)
    if isinstance(model, bytes | bytearray | memoryview):
        return _native.Model.from_bytes(bytes(model))
    if not hasattr(model, "SerializeToString"):
        raise TypeError(f"expected a path, bytes or an onnx.ModelProto, got {type(model).__name__}")
    return _native.Model.from_bytes(model.SerializeToString())


class Executor:
    """Computes a model's goldens. Threads may share one, and it pickles with its model inside.

    The options are the flags of `assay run` with the same names; `max_memory` is in bytes.
    """

    def __init__(
        self,
        model: Path | bytes | ModelProto,
        threads: int = 0,
        *,
        isa: str = "",
        max_memory: int = 0,
        set: Sequence[str] = (),
        conventions: str = "",
        precision: str = "",
        arithmetic: Path = "",
        max_loop_iterations: int | None = None,
    ) -> None:
        settings = [set] if isinstance(set, str) else list(set)
        self._options: dict[str, Any] = {
            "threads": threads,
            "max_memory": max_memory,
            "set": settings,
            "conventions": conventions,
            "precision": precision,
            "arithmetic": arithmetic,
            "max_loop_iterations": max_loop_iterations,
        }
        self._model = load_model(model)
        self._inputs = {info.name: info for info in self._model.inputs()}
        self._output_names = [info.name for info in self._model.outputs()]
        machine = _native.Machine(threads, isa, max_memory)
        self._native = _native.Executor(
            self._model,
            _native.ExecutorOptions(
                machine,
                settings,
                conventions,
                precision,
                max_loop_iterations,
                os.fspath(arithmetic),
            ),
        )

    def __reduce__(self) -> tuple[Callable[[bytes], "Executor"], tuple[bytes]]:
        # The instruction set stays behind: another machine may lack it, and it changes no bit.
        return functools.partial(Executor, **self._options), (self._model.to_bytes(),)

    def _to_input(self, name: str, value: Value) -> _native.Tensor:
        return to_input(value, self._inputs.get(name))

    def get_inputs(self) -> list[TensorInfo]:
        return [_info(info) for info in self._model.inputs()]

    def get_outputs(self) -> list[TensorInfo]:
        return [_info(info) for info in self._model.outputs()]

    def get_tensor_names(self) -> list[str]:
        """The outputs of all nodes, in the order in which they run."""
        return self._model.tensor_names()

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Value],
        *,
        on_node: Callable[[NodeEvent], object] | None = None,
    ) -> list[Value]:
        """Returns the named tensors, which may be any in the model; by default its outputs.

        In both directions a sequence is a list of arrays, and an empty optional is None.
        """
        if isinstance(output_names, str):
            raise TypeError(f"expected a list of names, such as [{output_names!r}]")
        return self._native.run(
            ARRAYS,
            input_feed if type(input_feed) is dict else dict(input_feed),
            output_names or self._output_names,
            self._to_input,
            _warn,
            None if on_node is None else functools.partial(_observe, on_node),
        )
