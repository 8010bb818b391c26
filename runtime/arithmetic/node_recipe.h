#pragma once

// How an SDK says that it computes one node in integers. With that the node's result is known
// almost to the bit, where a guess at its quantizers leaves several steps open.

#include <map>
#include <string>
#include <vector>

#include "assay/tensor.h"

namespace assay::runtime {

// The values to which an operand is rounded, which lie a step apart. Each array broadcasts to the
// operand.
struct Levels {
  std::vector<Tensor> step;  // As factors, since a matrix's may vary along both axes.
  // The first and the last, in steps, and not always whole. Weights have neither: zero is one of
  // their levels, and their own range sets their step.
  Tensor lowest;
  Tensor highest;
};

// The node reads floats but for these operands, and gives floats.
struct NodeRecipe {
  std::map<std::string, Levels> inputs;
  Levels weights;
  Tensor correction;  // What it adds on purpose, to cancel the mean error of quantizing.
};

// By the name of each node's result.
using NodeRecipes = std::map<std::string, NodeRecipe>;

}  // namespace assay::runtime
