#pragma once

// The hazards that `assay inspect` lists: things in a model that are known to stop vendors'
// converters, or to change their numbers. They are found from the graph and its shapes, with no
// run.

#include "analysis/declared_inputs.h"
#include "runtime/ir/inference.h"
#include "vendors/targets.h"

namespace assay::analysis {

// What `assay rewrite` must be told in order to remove a hazard.
struct Remedy {
  std::string without;  // An operator to rule out.
  std::optional<int> max_rank;
  std::map<std::string, Shape> example_shapes;  // For inputs with dynamic axes.
  bool needs_inputs = false;                    // Only the user's real inputs show the shapes.
};

struct Hazard {
  std::string kind;
  // What tells hazards of one kind apart, such as the operator or its modes.
  std::string subject;
  std::vector<std::string> nodes;  // Or inputs.
  std::string message;
  std::string advice;
  Remedy remedy;
};

// If `hazards` has one of the same kind and subject already, that one only gains the nodes.
void AddHazard(const Hazard& hazard, std::vector<Hazard>& hazards);

// The hazards that hold for most SDKs. `shapes` were inferred for `inputs`.
std::vector<Hazard> FindHazards(const runtime::Model& model, const DeclaredInputs& inputs,
                                const runtime::Inference& shapes);

// Adds the nodes that several of the measured SDKs do not take, or that are too large for one.
// Returns, for each SDK, the operators that it alone does not take.
std::map<std::string, std::set<std::string>> AddOperatorHazards(const runtime::Model& model,
                                                                const DeclaredInputs& inputs,
                                                                std::vector<Hazard>& hazards);

// Adds what lies outside one target's limits.
void AddTargetHazards(const runtime::Model& model, const DeclaredInputs& inputs,
                      const vendors::Target& target, std::vector<Hazard>& hazards);

// The hazards of the model's inputs alone, with which FindHazards starts.
std::vector<Hazard> FindInputHazards(const runtime::Graph& graph, const DeclaredInputs& inputs);

}  // namespace assay::analysis
