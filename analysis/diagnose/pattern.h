#pragma once

// Describes where in a tensor the wrong elements lie and what they have in common, for a fault that
// no known cause explains.

#include "assay/tensor.h"

namespace assay::analysis {

// `wrong` holds their flat indices, and is not empty.
std::string DescribePattern(const Tensor& vendor, const std::vector<int64_t>& wrong);

}  // namespace assay::analysis
