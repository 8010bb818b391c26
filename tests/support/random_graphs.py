"""Seeded graphs of common operators, with random shapes and attributes."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

import assay

UNARY = "Relu LeakyRelu Sigmoid Tanh Erf Elu Selu Softplus Softsign HardSigmoid HardSwish Gelu Mish Abs Neg Floor Round Sin"
COORDINATES = "half_pixel_symmetric half_pixel pytorch_half_pixel align_corners asymmetric"


class Steps:
    """Each public method gives a node's type, its other inputs and its attributes, for a shape."""

    def __init__(self, random):
        self._random = random

    def _one(self, choices):
        choices = choices.split() if isinstance(choices, str) else list(choices)
        return choices[self._random.integers(len(choices))]

    def _ints(self, low, high, count):
        return self._random.integers(low, high, count, endpoint=True).tolist()

    def _normal(self, *shape):
        return self._random.standard_normal(shape).astype(np.float32)

    def _window(self, shape):
        taps = [self._one(range(1, min(n, 3) + 1)) for n in shape[2:]]
        window = {"kernel_shape": taps, "strides": self._ints(1, 2, len(taps))}
        # Where ONNX Runtime is wrong, test_random_graphs.py has a case of its own.
        if self._one([0, 1]) and all(np.array(taps) >= window["strides"]):
            return window | {"auto_pad": self._one("SAME_UPPER SAME_LOWER VALID")}
        window["pads"] = [self._one(range(k)) for k in taps * 2]
        room = zip(shape[2:], taps, strict=True)
        window["dilations"] = [self._one([1, 2]) if 2 * k - 1 <= n else 1 for n, k in room]
        return window

    def unary(self, shape):
        return self._one(UNARY), [], {}

    def binary(self, shape):
        other = [self._one([1, n]) for n in shape[self._one(range(len(shape))) :]]
        return self._one("Add Sub Mul Div Max Min PRelu"), [self._normal(*other)], {}

    def conv(self, shape):
        group = self._one([1, 1, shape[1]])
        filters = group * self._one([1, 2, 17] if group == 1 else [1])
        window = self._window(shape)
        weights = self._normal(filters, shape[1] // group, *window["kernel_shape"]) / 3
        return "Conv", [weights, self._normal(filters)], window | {"group": group}

    def conv_transpose(self, shape):
        window = self._window(shape)
        return "ConvTranspose", [self._normal(shape[1], 3, *window["kernel_shape"]) / 3], window

    def pool(self, shape):
        kind = self._one("MaxPool AveragePool LpPool")
        window = self._window(shape)
        if kind == "AveragePool":
            window["count_include_pad"] = self._one([0, 1])
        return kind, [], window | {"ceil_mode": 0 if "auto_pad" in window else self._one([0, 1])}

    def resize(self, shape):
        mode = self._one("nearest linear cubic" if len(shape) == 4 else "nearest linear")
        attributes = {"mode": mode, "coordinate_transformation_mode": self._one(COORDINATES)}
        if mode == "nearest":
            attributes["coordinate_transformation_mode"] = self._one(COORDINATES.split()[1:])
            attributes["nearest_mode"] = self._one(
                "round_prefer_floor round_prefer_ceil floor ceil"
            )
        if mode == "cubic":
            attributes |= {
                "exclude_outside": self._one([0, 1]),
                "cubic_coeff_a": self._one([-0.5, -0.75]),
            }
        if len(shape) == 3 and mode != "nearest":
            return self.unary(shape)  # ONNX Runtime has no linear Resize on one axis of three.
        if self._one([0, 1]):
            return (
                "Resize",
                [None, None, np.array([*shape[:2], *self._ints(1, 12, len(shape) - 2)])],
                attributes,
            )
        scales = [self._one([0.5, 0.6, 1, 1.5, 1.7, 2] if n > 1 else [2, 3]) for n in shape[2:]]
        return "Resize", [None, np.float32([1, 1, *scales])], attributes

    def grid_sample(self, shape):
        if len(shape) == 3:
            return self.unary(shape)
        grid = self._normal(shape[0], *self._ints(2, 7, len(shape) - 2), len(shape) - 2)
        return "GridSample", [grid], {
            "mode": self._one("nearest linear cubic" if len(shape) == 4 else "nearest linear"),
            "padding_mode": self._one("zeros border reflection"),
            "align_corners": self._one([0, 1]),
        }  # fmt: skip

    def batch_norm(self, shape):
        scale, bias, mean, root = self._normal(4, shape[1])
        return "BatchNormalization", [scale, bias, mean, root**2 + 0.1], {"epsilon": 1e-3}

    def normalize(self, shape):
        # A large epsilon keeps constant rows from magnifying float32's errors.
        if self._one([0, 1]):
            return "InstanceNormalization", list(self._normal(2, shape[1])), {"epsilon": 0.1}
        return "LayerNormalization", list(self._normal(2, shape[-1])), {"epsilon": 0.1}

    def along_axis(self, shape):
        axis = self._one(range(-len(shape), len(shape)))
        kind = self._one("Softmax LogSoftmax Hardmax CumSum Gather")
        if kind == "CumSum":
            return (
                kind,
                [np.array(axis)],
                {"exclusive": self._one([0, 1]), "reverse": self._one([0, 1])},
            )
        indices = np.array(self._ints(-shape[axis], shape[axis] - 1, 4))
        return kind, [indices] * (kind == "Gather"), {"axis": axis}

    def reduce(self, shape):
        kind = self._one("Sum Mean Max Min L1 L2 LogSumExp SumSquare")
        return f"Reduce{kind}", [np.array([self._one(range(-len(shape), len(shape)))])], {}

    def matmul(self, shape):
        return "MatMul", [self._normal(shape[-1], self._one(range(1, 12))) / 3], {}

    def transpose(self, shape):
        return "Transpose", [], {"perm": self._random.permutation(len(shape)).tolist()}

    def pad(self, shape):
        pads = [self._one(range(min(n, 3))) * (i % len(shape) > 1) for i, n in enumerate(shape * 2)]
        return "Pad", [np.array(pads)], {"mode": self._one("constant reflect edge wrap")}

    def slice(self, shape):
        axis = self._one(range(len(shape)))
        step = self._one([-2, -1, 1, 3])
        start = self._one(range(-shape[axis], shape[axis]))
        return "Slice", [np.array([n]) for n in (start, 99 * step, axis, step)], {}


def random_graph(seed, nodes):
    """A chain of nodes, and its feed. Tensor i + 1 is named t{i + 1}; the input is t0."""
    random = np.random.default_rng(seed)
    shape = (
        random.integers(1, 3),
        random.choice([1, 3, 16]),
        *random.integers(3, 10, random.integers(1, 4)),
    )
    feed = {"t0": random.standard_normal(shape).astype(np.float32)}
    graph = helper.make_graph(
        [], "random", [helper.make_tensor_value_info("t0", 1, feed["t0"].shape)], []
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10)
    names = [name for name in vars(Steps) if not name.startswith("_")]
    x = feed["t0"]
    for index in range(nodes):
        op_type, others, attributes = getattr(Steps(random), random.choice(names))(x.shape)
        inputs = ["" if value is None else f"c{index}_{i}" for i, value in enumerate(others)]
        model.graph.initializer.extend(
            numpy_helper.from_array(value, name)
            for name, value in zip(inputs, others, strict=True)
            if name
        )
        model.graph.node.append(
            helper.make_node(op_type, [f"t{index}", *inputs], [f"t{index + 1}"], **attributes)
        )
        del model.graph.output[:]
        model.graph.output.append(onnx.ValueInfoProto(name=f"t{index + 1}"))
        (x,) = assay.Executor(model, conventions="onnx").run(None, feed)  # For its shape.
    return model, feed
