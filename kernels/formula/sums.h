#pragma once

#include "base/shape.h"
#include "kernels/memo.h"

namespace assay::kernels {

// The rounded sums over `axes`, or with `averages` the means, of any tensor of this type and shape.
// They are given the shape `result`.
Plan PlanSums(const TensorType& x, const Shape& axes, bool averages, Shape result);

}  // namespace assay::kernels
