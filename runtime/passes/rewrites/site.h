#pragma once

// The values that the rewriting engine and its rules pass to each other. A rule gets a Site, and
// either gives an Expansion or throws Declined.

#include "runtime/passes/rewrites/knowledge/knowledge.h"

namespace assay::runtime::rewrites {

// How close a replacement's results are to those of the node, from best to worst.
enum class Fidelity {
  kSameBits,
  kEqualOverReals,  // It only rounds more often.
  kApproximate,     // A polynomial whose own error is below float32's rounding.
};

// A node that may be replaced, with all that a rule may know of its tensors.
struct Site {
  Site(Node own, const Knowledge& all, const Node* sole_producer = nullptr);

  // Null if not even the tensor's type is known.
  const Known* Find(const std::string& tensor) const;
  const Known* Input(size_t index) const;
  // Those of the node's inputs and outputs that are known.
  std::vector<const Known*> Tensors() const;
  // The highest rank among those tensors.
  int Rank() const;
  bool HasFixedShapes() const;

  Node node;
  // The node that makes the first input, if no other node reads that. A rule may absorb it.
  std::optional<Node> producer;
  // Of the inputs and outputs of `node`, and the inputs of `producer`.
  Knowledge known;
  // Whether all of those tensors are known.
  bool is_typed = true;
};

// What one rule makes of a site: nodes that compute the same outputs from the same inputs.
struct Expansion {
  Graph graph;  // With the new constants only.
  Knowledge known;
  Fidelity fidelity = Fidelity::kSameBits;
  bool assumes_finite = false;  // It is right only under the assumptions of Bounds.
  // The results of Formula::BoundaryCast.
  std::set<std::string> boundary_casts;
};

// Thrown by a rule whose conditions do not hold.
struct Declined {
  // What would let the rule apply: fixed shapes, or a later opset. The caller may then try again.
  enum Lack : unsigned { kShapes = 1, kOpset = 2 };

  std::string reason;  // Empty if the rule is not for such nodes at all.
  unsigned lacks = 0;
};

// Declines unless the condition holds. Give a reason if a user could expect the rule to apply.
inline void Need(bool holds, std::string_view reason = {}) {
  if (!holds) throw Declined{std::string(reason)};
}

// A name that identifies the node: that of its first output. Nodes' own names may repeat or be
// empty.
const std::string& KeyOf(const Node& node);

// Each tensor's example, for measuring costs.
TensorMap ExamplesOf(const Knowledge& known);

}  // namespace assay::runtime::rewrites
