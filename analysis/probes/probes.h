#pragma once

// Probes are tiny models with fixed inputs, each of which shows whether an SDK computes one variant
// of an operator correctly.

#include "runtime/ir/graph.h"

namespace assay::analysis {

struct Probe {
  std::string name;
  runtime::Model model;  // As a rule one node, named "probe", with the output "y".
  TensorMap inputs;
  // The limit that follows if the SDK fails this probe: a form of an operator as --without spells
  // it, or opset=N, rank=N or type=NAME.
  std::string limit;
};

// The variants that SDKs most often compute wrongly.
std::vector<Probe> AllProbes();
// One for each operator that is not random, each followed by those of its variants.
std::vector<Probe> OperatorProbes();

// A model of one node. Its inputs that `constants` does not hold are the graph's.
runtime::Model ModelOf(const runtime::Node& node, const TensorMap& inputs,
                       const TensorMap& constants);

}  // namespace assay::analysis
