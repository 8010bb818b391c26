#pragma once

// How much each rounding adds to the error of the outputs, for all of them in a few passes.
//
// To first order, an error e in a tensor moves the outputs by Je. For random weights v of variance
// 1, (v . Je)^2 has the mean |Je|^2, and v . Je = g . e, where g is the gradient of v . outputs.
// So one pass backwards gives every tensor's harm. It takes the real e of each rounding, and so
// sees clipping, and the shifts that rounded weights cause.

#include "analysis/simulation.h"
#include "analysis/task/decisions.h"

namespace assay::analysis {

struct HarmRequest {
  // Whether an output's channels of unlike size each count against their own size.
  bool weighs_parts = true;
  // If it is given, the error in those margins counts most.
  DecisionFinder find_decisions;
  // The weight of the harm that other inputs would suffer beyond a calibrated range.
  double chance_of_clipping = 0;
  std::function<void(int64_t done, int64_t total)> on_progress;
};

// Each harm is a share of the outputs' power. They add up, as the errors are independent.
struct Harms {
  std::map<std::string, double> of_tensors;  // Of each tensor that is rounded.
  // Of one that has several readers: the part that reaches the outputs through each.
  std::map<std::string, std::map<const runtime::Node*, double>> through_readers;
  // By the node's place in the simulation:
  std::vector<double> of_constants;  // With those of anything in its subgraphs.
  std::vector<double> multiply_adds;
  std::vector<double> elements;  // Of its results.
};

Harms MeasureHarms(const Simulation& simulation, const HarmRequest& request);

}  // namespace assay::analysis
