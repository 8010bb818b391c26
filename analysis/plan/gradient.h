#pragma once

// Carries a gradient backwards through one node. The result only ranks nodes, so it may be
// approximate, and an operator without a rule gets a random gradient of the right size.

#include "runtime/exec/executor.h"

namespace assay::analysis {

// Values between -1 and 1, times sqrt(3), which makes their variance 1.
Tensor UnitNoise(const Shape& shape, uint64_t seed, const std::string& name);

// The node's terms of the gradients of the `sources`, which are float32 tensors that it reads,
// given the `gradients` of its results. `values` holds what it read and made.
TensorMap PassBack(const runtime::Node& node, const std::vector<std::string>& sources,
                   const TensorMap& values, uint64_t seed, const TensorMap& gradients);

// Adds a term to the tensor's gradient.
void AddGradient(const std::string& tensor, const Tensor& term, TensorMap& gradients);

// The tensors of those names. One that is left out is absent.
runtime::Tensors ValuesOf(const std::vector<std::string>& names, const TensorMap& values);

}  // namespace assay::analysis
