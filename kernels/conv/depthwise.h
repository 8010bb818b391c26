#pragma once

#include "kernels/conv/conv.h"

namespace assay::kernels {

// Conv with so few filters per group that packing windows for a matrix product would not pay.
// Gives no tensor if it declines.
Tensor TryDepthwise(const ConvOperands& conv, DataType type, Context& context);

}  // namespace assay::kernels
