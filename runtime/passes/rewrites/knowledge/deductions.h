#pragma once

// The rules by which Deduce carries knowledge through one node. Each claims only what holds for
// every input of the model, and claims nothing about an operator that it does not know.

#include "runtime/passes/rewrites/knowledge/knowledge.h"

namespace assay::runtime::rewrites {

// Null for an input that is left out.
using KnownInputs = std::vector<const Known*>;

// Known::fixed_axes for an output whose shape cannot be inferred, because an input's shape may
// change, or the value of an input that decides a shape.
std::optional<std::vector<bool>> FixedAxes(const Node& node, const KnownInputs& inputs,
                                           const Tensor& output);
std::vector<bool> FixedElements(const Node& node, const KnownInputs& inputs, const Tensor& output);

Bounds ResultBounds(const Node& node, const KnownInputs& inputs, size_t index,
                    const Tensor& output);
// The bounds that are assumed for an input of that type.
Bounds AssumedBounds(DataType type);
// The smallest bounds that contain both.
Bounds Hull(const Bounds& a, const Bounds& b);

}  // namespace assay::runtime::rewrites
