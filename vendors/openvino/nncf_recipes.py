"""Reads from NNCF's model how each node is quantized, so that it can be held to a tight bound.

OpenVINO makes several operations of one node, and only the last has the name of the node's result.
"""

from typing import Any

import numpy as np
from protocol import Arrays

Json = dict[str, Any]


def as_json(array: Any) -> Json:
    return {"shape": list(array.shape), "values": array.ravel().tolist()}


def constant_of(port: Any) -> Any:
    """None unless the port is a constant, perhaps behind the steps that only shape a bias."""
    operation = port.get_node()
    if operation.get_type_name() == "Constant":
        return operation.get_data().copy()
    if operation.get_type_name() != "Reshape" or port.get_partial_shape().is_dynamic:
        return None
    values = constant_of(operation.input_value(0))
    return None if values is None else values.reshape(list(port.get_shape()))


def biases_of(model: Any) -> Arrays:
    """The constant of each Add, by the names of its result."""
    sums = [x for x in model.get_ops() if x.get_type_name() == "Add"]
    return {
        name: bias
        for operation in sums
        for bias in map(constant_of, operation.input_values())
        for name in operation.output(0).get_names()
        if bias is not None
    }


def unsmoothed(port: Any) -> tuple[Any, Any]:
    """The port before the Multiply that evens out its channels, and that one's factors or None."""
    operation = port.get_node()
    if "nncf_smooth_quant" not in operation.friendly_name:
        return port, None
    return operation.input_value(0), constant_of(operation.input_value(1))


def levels_of(quantizer: Any) -> tuple[Any, Any, Any]:
    """A FakeQuantize's step, and its lowest and highest level in steps. NNCF's are constants."""
    lows, highs = (constant_of(quantizer.input_value(i)) for i in (3, 4))
    step = (highs - lows) / (quantizer.get_attributes()["levels"] - 1)
    return step, lows / step, highs / step


def note_input(recipe: Json, quantizer: Any) -> bool:
    """False for a quantizer in the middle of a node, which no recipe can describe."""
    source, factors = unsmoothed(quantizer.input_value(0))
    step, lowest, highest = levels_of(quantizer)
    levels = {
        "step": [as_json(step if factors is None else step / factors)],
        "lowest": as_json(lowest),
        "highest": as_json(highest),
    }
    names, inputs = source.get_names(), recipe["inputs"]
    return bool(names) and all(inputs.setdefault(name, levels) == levels for name in names)


def note_weights(recipe: Json, product: Any, quantizer: Any) -> bool:
    """NNCF leaves a FakeQuantize on weights, or turns it into integers times a step."""
    if quantizer.get_type_name() == "FakeQuantize":
        step = levels_of(quantizer)[0]
    elif quantizer.input_value(0).get_node().get_type_name() == "Convert":
        step = constant_of(quantizer.input_value(1))
    else:  # They have a zero point.
        return False
    if product.get_type_name().startswith("GroupConvolution"):
        # OpenVINO gives the groups an axis of their own.
        shape = list(quantizer.output(0).get_shape())
        step = np.broadcast_to(step, shape).reshape(-1, *shape[2:])
    factors = [step]
    if product.get_type_name() == "MatMul":
        source = product.input_value(0).get_node()
        if source.get_name() == quantizer.get_name():  # They are its first factor.
            return False
        is_quantized = source.get_type_name() == "FakeQuantize"
        _, evening = unsmoothed((source if is_quantized else product).input_value(0))
        # The weights undo the evening out of the input.
        if evening is not None:
            is_transposed = product.get_attributes()["transpose_b"]
            factors.append(evening.reshape((1, -1) if is_transposed else (-1, 1)))
    levels = {"step": [as_json(x) for x in factors]}
    return bool(recipe.setdefault("weights", levels) == levels)


def recipe_of(last: Any) -> Json | None:
    if last.get_type_name() == "FakeQuantize":
        return None
    recipe: Json = {"inputs": {}}
    waiting = [last]
    while waiting:
        operation = waiting.pop()
        for port in operation.input_values() if operation.get_type_name() != "ShapeOf" else ():
            source = port.get_node()
            if "/fq_weights" in source.friendly_name:
                is_told = note_weights(recipe, operation, source)
            elif source.get_type_name() == "FakeQuantize" and not port.get_names():
                is_told = note_input(recipe, source)
            else:
                is_told = True
                waiting += [] if port.get_names() else [source]
            if not is_told:
                return None
    return recipe


def recipes_of(model: Any, first_biases: Arrays) -> dict[str, Json]:
    """`first_biases` are those of the model before NNCF corrected them."""
    recipes, biases = {}, biases_of(model)
    for operation in model.get_ops():
        names = {name for port in operation.outputs() for name in port.get_names()}
        # A Result has the names of the tensor that it takes.
        if not names or operation.get_type_name() in ("Constant", "Parameter", "Result"):
            continue
        if (recipe := recipe_of(operation)) is None:
            continue
        for name in names:
            if name in first_biases and name in biases:
                recipe["correction"] = as_json(biases[name] - first_biases[name])
            recipes[name] = recipe
    return recipes
