#pragma once

#include "runtime/ir/builder.h"

namespace assay::analysis {

// Adds the nodes for factor * x + term, with one of each for every channel along that axis, and
// returns their result. Converters fold a Mul into a Conv beside it, so maps get a depthwise Conv
// of one tap.
std::string AddAffine(runtime::Builder& builder, const std::string& x, int axis,
                      const std::vector<float>& factors, const std::vector<float>& terms);

}  // namespace assay::analysis
