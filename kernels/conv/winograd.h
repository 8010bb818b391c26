#pragma once

#include "kernels/conv/conv.h"

namespace assay::kernels {

// Conv with a quarter of the multiplications, where the last two axes have three taps next to each
// other. Gives no tensor for other shapes, for values that are not finite, and for data that its
// wider error bound would leave to refinement too often.
Tensor TryWinograd(const ConvOperands& conv, DataType type, Context& context);

}  // namespace assay::kernels
