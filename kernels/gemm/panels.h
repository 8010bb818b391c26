#pragma once

#include "kernels/gemm/terms.h"

namespace assay::kernels {

// All have float32 operands and a finite alpha, and return false if they decline.

// For constant weights and few lines of data.
bool TryStreamed(const Terms& terms, Tensor& out, Context& context);

// For a product of moderate depth. The left operand is packed once, and each tile of sums is
// settled while it is in registers.
bool TryPanels(Terms& terms, Tensor& out, Context& context);

// For a product with very few rows or columns, as dot products along the depth.
bool TryDots(const Terms& terms, Tensor& out, Context& context);

}  // namespace assay::kernels
