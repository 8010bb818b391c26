#pragma once

// The choices of a task that a small error could overturn, such as a box whose score is near the
// least that counts. Most of a detector's outputs are background, whose errors change nothing.

#include <functional>
#include <vector>

#include "assay/tensor.h"

namespace assay::analysis {

// How the margin of a choice moves with one element of an output.
struct Slope {
  size_t output;  // Its place.
  int64_t element;
  double value;
};

using Decision = std::vector<Slope>;

struct Decisions {
  std::vector<std::string> outputs;  // By place.
  std::vector<Decision> close;
};

using DecisionFinder = std::function<Decisions(const TensorMap& outputs)>;

}  // namespace assay::analysis
