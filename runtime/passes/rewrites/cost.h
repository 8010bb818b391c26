#pragma once

// Estimates the work of a node from the shapes of its tensors, which `values` gives. The estimates
// choose among replacements and weigh the parts of a model, so they need only be roughly right.

#include "runtime/ir/graph.h"

namespace assay::runtime::rewrites {

// The multiply-adds of a convolution, a matrix product or a layer that is made of them, and zero
// for other nodes. The nodes of a subgraph count once, however often it runs.
int64_t MultiplyAddsOf(const Node& node, const TensorMap& values);

// Multiply-adds, or for other nodes the elements that pass through. A Reshape costs nothing.
int64_t OperationsOf(const Node& node, const TensorMap& values);

}  // namespace assay::runtime::rewrites
