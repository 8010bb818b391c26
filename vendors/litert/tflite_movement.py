"""The operators that only move elements, in LiteRT's terms."""

from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_site import Site
from tflite_writer import Value, integers


def concat(site: Site) -> Value:
    parts = [site.writer.converted(x, site.y.steps) for x in site.inputs]
    return site.writer.op(
        "CONCATENATION", parts, site.y, schema.ConcatenationOptionsT(site.attributes["axis"])
    )


def slice_(site: Site) -> Value:
    starts = site.operand(1, "starts")
    axes, steps = (
        site.operand(3, "axes", range(len(starts))),
        site.operand(4, "steps", [1] * len(starts)),
    )
    ranges = [range(n) for n in site.x.shape]
    for axis, *bounds in zip(axes, starts, site.operand(2, "ends"), steps, strict=True):
        ranges[axis] = ranges[axis][slice(*bounds)]
    return site.writer.sliced(site.x, ranges)


def split(site: Site) -> list[Value]:
    axis, ranges, parts, first = (
        site.attributes.get("axis", 0),
        [range(n) for n in site.x.shape],
        [],
        0,
    )
    for y in site.results:
        ranges[axis] = range(first, first := first + y.shape[axis])
        parts.append(site.writer.sliced(site.x, ranges))
    return parts


def gather(site: Site) -> Value:
    axis, indices = site.attributes.get("axis", 0), site.inputs[1]
    if indices.data is not None:
        indices = integers(np.mod(indices.data, site.x.shape[axis]))
    return site.writer.op(
        "GATHER",
        [site.x, indices],
        replace(site.x, shape=site.y.shape),
        schema.GatherOptionsT(axis),
    )


def pad(site: Site) -> Value:
    pads = np.reshape(site.operand(1, "pads"), (2, -1)).T
    if (
        site.attributes.get("mode", "constant") != "constant"
        or len(site.inputs) > 3
        or pads.min() < 0
    ):
        raise NotImplementedError("it does not only add a constant")
    return site.writer.padded(site.x, pads.tolist(), site.operand(2, "value", 0))


def space_and_depth(site: Site) -> Value:
    size, is_splitting = site.attributes["blocksize"], site.op_type == "SpaceToDepth"
    batch, channels, height, width = (site.y if is_splitting else site.x).shape
    lengths = {"n": batch, "c": channels // size**2, "h": height, "w": width, "i": size, "j": size}
    space, depth = "nchiwj", "ncijhw" if site.attributes.get("mode") == "CRD" else "nijchw"
    before, after = (space, depth) if is_splitting else (depth, space)
    x = site.writer.reshaped(site.x, [lengths[axis] for axis in before])
    x = site.writer.permuted(x, [before.index(axis) for axis in after])
    return site.writer.reshaped(x, site.y.shape)
