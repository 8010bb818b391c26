#pragma once

#include "assay/tensor.h"
#include "kernels/context.h"

namespace assay::kernels {

// round(x * slope + offset), clamped to [+0, 1], of a float32 tensor.
Tensor Ramp(const Tensor& x, float slope, float offset, Context& context);

}  // namespace assay::kernels
