"""The tensors of a LiteRT model, and the writing of its file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


@dataclass(frozen=True)
class Steps:
    scale: tuple[float, ...]
    zero: tuple[int, ...]
    dtype: Any
    axis: int = 0

    def of(self, value: float) -> Any:
        steps = np.float32(value) / np.float32(self.scale[0])
        limits = np.iinfo(self.dtype)
        rounded = np.copysign(np.floor(np.abs(np.float64(steps)) + 0.5), steps) + self.zero[0]
        return np.clip(rounded, limits.min, limits.max).astype(self.dtype)


@dataclass(frozen=True)
class Value:
    """A tensor of the LiteRT model, or else a constant that is added where it is used."""

    shape: tuple[int, ...]
    dtype: Any
    steps: Steps | None = None
    index: int = -1
    data: Any = None


def constant(data: Any, steps: Steps | None = None) -> Value:
    data = np.asarray(data)
    return Value(data.shape, data.dtype, steps, data=data)


def integers(values: Any) -> Value:
    return constant(np.array(values, np.int32))


class Writer:
    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[])
        self.model = schema.ModelT(3, [], [self.graph], buffers=[schema.BufferT()])

    def add(self, value: Value) -> Value:
        if value.index >= 0:
            return value
        kind = getattr(schema.TensorType, np.dtype(value.dtype).name.upper())
        index = len(self.graph.tensors)
        tensor = schema.TensorT(shape=list(value.shape), type=kind, name=f"t{index}")
        if steps := value.steps:
            tensor.quantization = schema.QuantizationParametersT(
                scale=list(steps.scale), zeroPoint=list(steps.zero), quantizedDimension=steps.axis
            )
        if value.data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(np.frombuffer(value.data.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return replace(value, index=index)

    def many(
        self, name: str, inputs: Sequence[Value], results: Sequence[Value], options: Any = None
    ) -> list[Value]:
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        operator = schema.OperatorT(
            len(self.model.operatorCodes) - 1, [self.add(x).index for x in inputs]
        )
        added = [self.add(replace(y, index=-1, data=None)) for y in results]
        operator.outputs = [y.index for y in added]
        if options is not None:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__[:-1]
            )
        self.graph.operators.append(operator)
        return added

    def op(self, name: str, inputs: Sequence[Value], result: Value, options: Any = None) -> Value:
        return self.many(name, inputs, [result], options)[0]

    def converted(self, x: Value, steps: Steps | None) -> Value:
        if x.steps == steps:
            return x
        if steps is not None:
            return self.op("QUANTIZE", [x], Value(x.shape, steps.dtype, steps))
        return self.op("DEQUANTIZE", [x], Value(x.shape, np.float32))

    def reshaped(self, x: Value, shape: Sequence[int]) -> Value:
        if x.data is not None:
            return constant(x.data.reshape(shape), x.steps)
        return self.op("RESHAPE", [x, integers(shape)], replace(x, shape=tuple(shape)))

    def permuted(self, x: Value, order: Sequence[int]) -> Value:
        if x.data is not None:
            steps = x.steps and replace(x.steps, axis=list(order).index(x.steps.axis))
            return constant(x.data.transpose(order), steps)
        return self.op(
            "TRANSPOSE", [x, integers(order)], replace(x, shape=tuple(x.shape[i] for i in order))
        )

    def padded(self, x: Value, pads: Sequence[Sequence[int]], fill: float = 0) -> Value:
        if not np.any(pads):
            return x
        result = replace(
            x, shape=tuple(n + sum(pair) for n, pair in zip(x.shape, pads, strict=True))
        )
        value = constant(x.steps.of(fill) if x.steps else np.float32(fill), x.steps)
        return self.op("PADV2", [x, integers(pads), value], result)

    def sliced(self, x: Value, ranges: Sequence[range]) -> Value:
        if any(r.step < 0 for r in ranges):
            raise NotImplementedError("it has a negative step")
        bounds = [integers([getattr(r, key) for r in ranges]) for key in ("start", "stop", "step")]
        result = replace(x, shape=tuple(map(len, ranges)))
        return self.op("STRIDED_SLICE", [x, *bounds], result, schema.StridedSliceOptionsT())

    def finish(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
