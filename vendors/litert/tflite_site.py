"""One node of the ONNX model, as the conversion of its operator sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tflite_writer import Value, Writer


@dataclass
class Site:
    """A node, its inputs, and the form that its results are to have."""

    writer: Writer
    op_type: str
    opset: int
    attributes: dict[str, Any]
    inputs: list[Any]
    results: list[Value]

    @property
    def x(self) -> Value:
        return self.inputs[0]  # type: ignore[no-any-return]

    @property
    def y(self) -> Value:
        return self.results[0]

    def operand(self, index: int, name: str, otherwise: Any = None) -> Any:
        """A constant input, which earlier opsets have as an attribute."""
        if index >= len(self.inputs) or self.inputs[index] is None:
            return self.attributes.get(name, otherwise)
        if self.inputs[index].data is None:
            raise NotImplementedError(f"its {name} is computed")
        return self.inputs[index].data.tolist()

    def on_images(self, compute: Callable[[Value, Value], Value], result: Value) -> Value:
        """Gives `compute` the input and the result with channels last. A row has the height 1."""
        if len(self.x.shape) not in (3, 4):
            raise NotImplementedError("it has more than two spatial axes")
        n, c, h, w = (
            (*result.shape[:2], 1, result.shape[2]) if len(result.shape) == 3 else result.shape
        )
        x = (
            self.x
            if len(self.x.shape) == 4
            else self.writer.reshaped(self.x, (*self.x.shape[:2], 1, self.x.shape[2]))
        )
        y = compute(self.writer.permuted(x, (0, 2, 3, 1)), replace(result, shape=(n, h, w, c)))
        return self.writer.reshaped(self.writer.permuted(y, (0, 3, 1, 2)), result.shape)

    def pair(self, name: str, otherwise: Any = ()) -> list[int]:
        return [1, 1, *self.attributes.get(name, otherwise)][-2:]

    def pads(self, x: Value, y: Value, taps: Sequence[int]) -> list[tuple[int, int]]:
        """Of a channels-last image, such that the windows give `y`."""
        spatial = len(self.x.shape) - 2
        given = [0, *self.attributes.get("pads", [0] * 4)[:spatial]][-2:]
        pads = []
        for axis, (stride, dilation) in enumerate(
            zip(self.pair("strides"), self.pair("dilations"), strict=True)
        ):
            total = (
                (y.shape[1 + axis] - 1) * stride
                + (taps[axis] - 1) * dilation
                + 1
                - x.shape[1 + axis]
            )
            rule = self.attributes.get("auto_pad", "")
            before = (
                (max(total, 0) + (rule == "SAME_LOWER")) // 2 if "SAME" in rule else given[axis]
            )
            pads.append((before, max(total - before, 0)))
        return [(0, 0), *pads, (0, 0)]
