#pragma once

// Rewrites that involve several nodes at once, so that no rule for a single node can do them. They
// run before those rules. Each call makes one round of changes; the caller works out what is known
// of the new model, and calls again until nothing changes.

#include "runtime/passes/rewrites/limits.h"

namespace assay::runtime::rewrites {

struct Restructured {
  struct Step {
    std::string node;
    std::string op_type;
    std::string rule;
    Fidelity fidelity = Fidelity::kSameBits;
  };

  Model model;  // Only if there are steps.
  std::vector<Step> steps;
  std::map<std::string, Declined> declined;  // By the node's label. A reason starts with its rule.
};

// Replaces the If, Loop and Scan nodes and the sequences that the limits rule out.
Restructured WithoutControlFlow(const Model& model, const Knowledge& known, const Limits& limits);
// Replaces the selection of rows by NonZero or NonMaxSuppression with a mask of fixed shape.
Restructured WithoutSelections(const Model& model, const Knowledge& known, const Limits& limits);
// For short floats, scales the operands of the integer products that the limits rule out.
Restructured WithScalesFirst(const Model& model, const Knowledge& known, const Limits& limits);

}  // namespace assay::runtime::rewrites
