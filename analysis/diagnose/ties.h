#pragma once

#include "assay/tensor.h"

namespace assay::analysis {

// Whether `theirs` picks the same values from `x` along the axis as TopK's indices `own` do, and no
// element twice. Then the two differ only in the order of ties.
bool PickEqualValues(const Tensor& x, int64_t axis, const Tensor& own, const Tensor& theirs);

}  // namespace assay::analysis
