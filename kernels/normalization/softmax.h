#pragma once

#include "kernels/context.h"
#include "kernels/formula/expr.h"

namespace assay::kernels {

// `formula` is the softmax of `x` over rows of `length` adjacent elements.
Tensor SoftmaxOfRows(const Tensor& x, int64_t length, const Expr& formula, Context& context);

}  // namespace assay::kernels
