"""Writes an ONNX model in QDQ form as a LiteRT model with the very same integers and scales.

Converters quantize a model anew, so their results cannot be held against the original to the bit.
Tensors keep ONNX's layout, and are transposed around each operator that wants channels last.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx.reference import ReferenceEvaluator
from tflite_layers import (
    at_fixed_scale,
    batch_normalization,
    clip,
    conv,
    hard_sigmoid,
    layer_normalization,
    mean,
    pool,
    product,
    resize,
    with_signed_operands,
)
from tflite_movement import concat, gather, pad, slice_, space_and_depth, split
from tflite_site import Site
from tflite_writer import Steps, Value, Writer, constant

CARRIERS = {
    "Flatten",
    "Identity",
    "MaxPool",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
}
# How many of an operator's inputs must be quantized for it to run in integers, if not all.
QUANTIZED_INPUTS = {
    "Conv": 2,
    "ConvTranspose": 2,
    "Gemm": 2,
    "Clip": 1,
    "ReduceMean": 1,
    "Resize": 1,
}


def plain(name: str, options: Callable[[Site], Any] = lambda _: None) -> Callable[[Site], Value]:
    return lambda site: site.writer.op(name, site.inputs, site.y, options(site))


MOVES: dict[str, Callable[[Site], Any]] = {
    **dict.fromkeys(
        ("Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"),
        lambda site: site.writer.reshaped(site.x, site.y.shape),
    ),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth"), space_and_depth),
    "Gather": gather,
    "MaxPool": pool,
    "Pad": pad,
    "Slice": slice_,
    "Split": split,
    "Transpose": lambda site: site.writer.permuted(
        site.x, site.attributes.get("perm", range(len(site.x.shape))[::-1])
    ),
}
ON_INTEGERS: dict[str, Callable[[Site], Any]] = {
    **dict.fromkeys(("Conv", "ConvTranspose"), lambda site: with_signed_operands(site, conv)),
    **dict.fromkeys(("Gemm", "MatMul"), lambda site: with_signed_operands(site, product)),
    **dict.fromkeys(("GlobalAveragePool", "ReduceMean"), mean),
    **dict.fromkeys(("Sigmoid", "Softmax"), at_fixed_scale),
    **dict.fromkeys(("Clip", "Relu"), clip),
    "Add": plain("ADD", lambda _: schema.AddOptionsT(potScaleInt16=False)),
    "AveragePool": pool,
    "Concat": concat,
    "Elu": plain("ELU"),
    "Exp": plain("EXP"),
    "Gelu": plain(
        "GELU", lambda site: schema.GeluOptionsT(site.attributes.get("approximate") == "tanh")
    ),
    "HardSwish": plain("HARD_SWISH"),
    "LeakyRelu": plain(
        "LEAKY_RELU", lambda site: schema.LeakyReluOptionsT(site.attributes.get("alpha", 0.01))
    ),
    "Mul": plain("MUL", lambda _: schema.MulOptionsT()),
    "PRelu": plain("PRELU"),
    "Resize": resize,
    "Sub": plain("SUB", lambda _: schema.SubOptionsT(potScaleInt16=False)),
    "Tanh": plain("TANH"),
}
IN_FLOAT: dict[str, Callable[[Site], Any]] = {
    **{name: plain(name.upper()) for name in ("Abs", "Log", "Neg", "Pow", "Sqrt")},
    "BatchNormalization": batch_normalization,
    "Div": plain("DIV", lambda _: schema.DivOptionsT()),
    "HardSigmoid": hard_sigmoid,
    "LayerNormalization": layer_normalization,
    "Max": plain("MAXIMUM"),
    "Min": plain("MINIMUM"),
}


class Converter:
    def __init__(self, model: onnx.ModelProto, feed: dict[str, Any]) -> None:
        self.model, self.writer = model, Writer()
        self.opset = next(
            entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")
        )
        self.values = {
            t.name: constant(onnx.numpy_helper.to_array(t)) for t in model.graph.initializer
        }
        self.readers: dict[str, list[Any]] = {output.name: [None] for output in model.graph.output}
        for node in model.graph.node:
            for name in node.input:
                self.readers.setdefault(name, []).append(node)
        for name, array in feed.items():
            self.values[name] = self.writer.add(Value(array.shape, array.dtype))
            self.writer.graph.inputs.append(self.values[name].index)
        # Scales must be known before the nodes that read them are reached.
        for node in sorted(model.graph.node, key=lambda node: node.op_type != "Constant"):
            try:
                self.values.update(zip(node.output, self.results_of(node), strict=True))
            except NotImplementedError as error:
                raise RuntimeError(
                    f"cannot convert the {node.op_type} {node.name or node.output[0]!r}: {error}"
                ) from None
        for output in model.graph.output:
            y = self.values[output.name]
            is_float = output.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
            self.writer.graph.outputs.append(
                self.writer.add(self.writer.converted(y, None) if is_float else y).index
            )

    def steps_of(self, node: Any, dtype: Any = np.uint8) -> Steps:
        scale, *zero = (
            self.values[name].data if name in self.values else None
            for name in node.input[1:]
            if name
        )
        attributes = {attribute.name: attribute.i for attribute in node.attribute}
        if scale is None or (zero and zero[0] is None) or attributes.get("block_size"):
            raise NotImplementedError("its scale or zero point is computed, or in blocks")
        zeros: Any = zero[0] if zero else np.zeros(scale.shape, dtype)
        axis = attributes.get("axis", 1) if scale.size > 1 else 0
        return Steps(
            tuple(scale.ravel().tolist()), tuple(zeros.ravel().tolist()), zeros.dtype, axis
        )

    def steps_after(self, name: str, may_clip: bool = True) -> Steps | None:
        """Those of the QuantizeLinear to which a tensor leads."""
        node, *others = self.readers.get(name, [None])
        if node is None or others or node.input[0] != name:
            return None
        if node.op_type == "QuantizeLinear":
            return self.steps_of(node)
        is_clip = may_clip and node.op_type in ("Clip", "Relu")
        return (
            self.steps_after(node.output[0], False) if is_clip or node.op_type in CARRIERS else None
        )

    def shapes_of(self, node: Any, inputs: list[Any]) -> list[tuple[int, ...]]:
        types, data = {}, {}
        for name, x in zip(node.input, inputs, strict=True):
            if x is not None:
                kind = onnx.helper.np_dtype_to_tensor_dtype(
                    np.dtype(np.float32 if x.steps else x.dtype)
                )
                types[name] = onnx.helper.make_tensor_type_proto(kind, x.shape)
            if x is not None and x.data is not None and not x.steps:
                data[name] = onnx.numpy_helper.from_array(x.data, name)
        found = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(node.op_type, self.opset), node, types, data
        )
        return [
            tuple(d.dim_value for d in found[name].tensor_type.shape.dim) for name in node.output
        ]

    def results_of(self, node: Any) -> list[Value]:
        inputs = [self.values[name] if name else None for name in node.input]
        x: Any = inputs[0] if inputs else None
        if node.op_type == "DequantizeLinear":
            own = self.steps_of(node, x.dtype)
            if x.data is None and x.steps is None:
                self.writer.graph.tensors[x.index].quantization = schema.QuantizationParametersT(
                    scale=list(own.scale), zeroPoint=list(own.zero)
                )
            elif x.data is None and x.steps != own:
                raise NotImplementedError("its scale is not that of the QuantizeLinear")
            return [replace(x, steps=replace(own, axis=own.axis % max(len(x.shape), 1)))]
        is_shape = node.op_type == "Shape"
        if is_shape or all(x is None or (x.data is not None and not x.steps) for x in inputs):
            feed = {
                n: np.empty(v.shape, bool) if is_shape else v.data
                for n, v in zip(node.input, inputs, strict=True)
                if v
            }
            evaluator = ReferenceEvaluator(node, opsets={"": self.opset})
            return [constant(y) for y in evaluator.run(None, feed)]
        if node.op_type == "QuantizeLinear":
            return [self.writer.converted(x, self.steps_of(node))]
        convert = {**MOVES, **ON_INTEGERS, **IN_FLOAT}.get(node.op_type)
        if convert is None or node.domain not in ("", "ai.onnx"):
            raise NotImplementedError(
                "the conversion of quantized models does not have this operator"
            )

        steps = self.steps_after(node.output[0], node.op_type not in ("Clip", "Relu"))
        data = inputs[: QUANTIZED_INPUTS.get(node.op_type)]
        if node.op_type not in MOVES and (
            node.op_type in IN_FLOAT or not steps or not all(v and v.steps for v in data)
        ):
            inputs, steps = [v and self.in_float(v) for v in inputs], None
        results = [
            Value(shape, steps.dtype if steps else np.float32, steps)
            for shape in self.shapes_of(node, inputs)
        ]
        attributes = {
            a.name: a.s.decode() if a.type == a.STRING else onnx.helper.get_attribute_value(a)
            for a in node.attribute
        }
        y = convert(Site(self.writer, node.op_type, self.opset, attributes, inputs, results))
        if isinstance(y, list):
            return y
        return [self.writer.converted(y, steps) if steps and node.op_type not in MOVES else y]

    def in_float(self, x: Value) -> Value:
        if x.data is None or x.steps is None:
            return self.writer.converted(x, None)
        shape = [-1 if axis == x.steps.axis else 1 for axis in range(len(x.shape))]
        centred = (x.data - np.reshape(x.steps.zero, shape)).astype(np.float32)
        return constant(centred * np.array(x.steps.scale, np.float32).reshape(shape))


def to_tflite(model: onnx.ModelProto, feed: dict[str, Any]) -> bytes:
    """Its inputs are in the order of `feed`, and its outputs in the model's."""
    return Converter(model, feed).writer.finish()
