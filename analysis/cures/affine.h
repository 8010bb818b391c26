#pragma once

#include "runtime/ir/builder.h"

namespace assay::analysis {

// Adds a node for factor * x + term, with one of each for every channel along that axis, and
// returns its result. Converters fold a Mul into a Conv beside it, so a map gets a depthwise Conv
// of one tap. Channels along the last axis get a Mul, and their terms must be zero.
std::string AddAffine(runtime::Builder& builder, const std::string& x, int axis,
                      const std::vector<float>& factors, const std::vector<float>& terms);

}  // namespace assay::analysis
