"""An SDK that tells how it quantizes each operand is held to half a step, not to several."""

import numpy as np
import pytest

from support.stand_in import stand_in
from support.tools import normal, report, save

NETWORK = """(float[64,24] x) => (float[64,24] y) {
    first = MatMul (x, w)  biased = Add (first, b)  y = Tanh (biased) }"""
# Channels of very unlike sizes, which the SDK evens out by moving the sizes into the weights.
SIZES = np.float32(np.logspace(-1, 1, 24))
X, W, B = normal(64, 24) * SIZES, normal(24, 24) / 16, normal(24)
STEP = np.float32(np.abs(X).max(0) / 127)
WEIGHT_STEP = np.float32(np.abs(W * STEP[:, None]).max(0) / 127)
CORRECTION = normal(24) / 8


def as_json(array):
    return {"shape": list(np.shape(array)), "values": np.ravel(array).tolist()}


RECIPES = {
    "first": {
        "inputs": {
            "x": {"step": [as_json(STEP)], "lowest": as_json(-100.0), "highest": as_json(127.0)}
        },
        "weights": {"step": [as_json(WEIGHT_STEP), as_json(1 / STEP[:, None])]},
    },
    "biased": {"inputs": {}, "correction": as_json(CORRECTION)},
    "y": {"inputs": {}},
}


def verify(faulty="", recipes=RECIPES):
    def spoilt(name, y):
        """One element is off by one of 255 steps."""
        y = np.float32(y)
        y[5, 7] += (name == faulty) * 1.01 * np.ptp(y) / 255
        return y

    def behaviour(job):
        levels = np.clip(np.rint(X / STEP), -100 if "first" in recipes else -127, 127)
        first = spoilt("first", levels @ np.rint(W * STEP[:, None] / WEIGHT_STEP) * WEIGHT_STEP)
        biased = spoilt("biased", first + B + CORRECTION)
        tensors = {"first": first, "biased": biased, "y": spoilt("y", np.tanh(biased))}
        job.report = {"profile": "openvino", "recipes": recipes}
        return {name: tensors[name] for name in job.outputs}

    np.savez("x.npz", x=X)
    with stand_in(behaviour) as backend:
        flags = "-i", "x.npz", "--mode", "int8", "--sqnr", 0, "--budget", 0
        return report("verify", save(NETWORK, w=W, b=B), *flags, *backend, status=int(bool(faulty)))


def test_what_the_recipes_say_passes():
    result = verify()
    assert (result["verdict"], result["could_hide"]) == ("rounding", 0)


@pytest.mark.parametrize("node", RECIPES)
def test_one_step_in_one_element_fails(node):
    assert [finding["node"] for finding in verify(node)["findings"]] == [node]


def test_without_its_recipe_a_product_admits_what_could_hide():
    assert verify(recipes={"biased": RECIPES["biased"]})["could_hide"] > 0.01
