#pragma once

#include "assay/tensor.h"

namespace assay::analysis {

// Where in a tensor the wrong elements lie, and what they have in common, in words.
std::string DescribePattern(const Tensor& vendor, const Shape& wrong);

}  // namespace assay::analysis
