#pragma once

#include "kernels/normalization/batch_norm.h"

namespace assay::kernels {

// `formula` for a float64 `x`, where it equals x * slope + offset with one of each per channel. It
// gives no tensor for few elements, or if too many are left to the exact tier.
Tensor TryWideAffine(const Expr& formula, const Tensor& x, const Expr& slope, const Expr& offset,
                     Context& context);

}  // namespace assay::kernels
