#pragma once

// Converts a node between opsets. Rules know only the latest opset, so each node is upgraded before
// they see it, and each new node is downgraded to the target's opset afterwards. Most of ONNX's
// history comes from the operators' schemas, and the rest is in opset_history.cc.

#include "runtime/passes/rewrites/formula.h"

namespace assay::runtime::rewrites {

// Writes the formula's node, which may be of any opset, in the latest.
Terms Upgraded(Formula& f);
// Writes the formula's node, which is of the latest opset, as a single node of the formula's opset.
// Declines if that opset has no such node.
Terms Downgraded(Formula& f);

// Empty if ONNX defines the node, with its attributes' values and its types, in the node's own
// opset.
std::string WhyNotInOpset(const Node& node, const TensorMap& values);

// Empty unless the node has a type that ONNX allows, but for which runtimes have no kernel.
std::string WhyNoKernel(const Node& node, const TensorMap& values);

// With ceil_mode, a pooling node's last window may start in the padding. No runtime computes that
// window, but before opset 22 ONNX's shape inference counts it. Downgraded changes the pads of such
// a node so that the two agree.
bool HasSurplusWindow(const Site& site, int opset);

// An attribute that a later opset replaced by an input. Its schema says in which opset.
struct MovedAttribute {
  std::string_view name;
  size_t input;
  bool is_scalar;
};
std::vector<MovedAttribute> MovedAttributes(const Node& node);

}  // namespace assay::runtime::rewrites
