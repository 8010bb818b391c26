#pragma once

// Rewrites a model so that it stays within an SDK's limits. This is the entry to the folder:
//
// 1. knowledge/ works out which shapes and values hold for every input.
// 2. restructure.h removes control flow, sequences and tensors whose length depends on data.
// 3. For each node that breaks a limit (limits.h), lowering.h searches for a chain of rules
// (rules/) whose result keeps them all, and opsets.h spells that in the wanted opset.
// 4. The replacements are spliced into the model, and ends.h adapts its inputs and outputs.
//
// Nothing here runs the model. workflows/rewriting checks each change on real inputs.

#include "runtime/passes/rewrites/ends.h"

namespace assay::runtime::rewrites {

// One node that was replaced.
struct Change {
  Node node;
  // The rules that were used. It is empty if the node was only converted to another opset.
  std::vector<std::string> rules;
  Fidelity fidelity;
  bool assumes_finite;
  // The node and its replacement, as small models that can be run against each other. Their inputs
  // and outputs have the names that those tensors have in the whole model.
  Model before;
  Model after;
  int64_t operations_before;
  int64_t operations_after;
};

// A node that breaks a limit, and that no rule can replace.
struct Obstacle {
  std::string node;
  std::string op_type;
  // The first line of its reason names the limit. Each further line says why one rule did not
  // apply.
  Declined why;
  // KeyOf the node, or of the main graph's node in whose subgraph it lies.
  std::string tensor;
};

struct Rewritten {
  Model model;  // Only if there is no obstacle.
  std::vector<Change> changes;
  std::vector<Obstacle> obstacles;
  // A clumsy rule had to stand in for an operator that a later opset has, so that opset may give a
  // much simpler model.
  bool has_workarounds = false;
  std::vector<EndChange> ends;
};

// For KeyOf a node, the names of the rules that must not be used on it.
using ExcludedRules = std::map<std::string, std::set<std::string>>;

// `model` must have been through Tidied. `known` may describe a larger model, of which it is a
// part.
Rewritten Rewrite(const Model& model, const Knowledge& known, const Limits& limits, int opset,
                  const ExcludedRules& excluded, const std::function<bool()>& cancelled);

// Replaces each integer tensor that `known` proves constant, such as the fixed lengths of a partly
// dynamic shape, by that constant, and tidies the model. Nothing if there is no such tensor.
std::optional<Model> WithShapesFolded(const Model& model, const Knowledge& known);

}  // namespace assay::runtime::rewrites
