#pragma once

// Windows on the axes after the first two. Each plan suits every input of that type and shape.

#include "base/shape.h"
#include "kernels/formula/expr.h"
#include "kernels/layout/window.h"
#include "kernels/memo.h"

namespace assay::kernels {

// NaN propagates, and -0 lies below +0.
Plan PlanMaxima(const TensorType& x, const Window& window);

// The first place in `x` of each of those maxima, or -1 for a window that lies in the padding. The
// two zeros count as equal.
Tensor PlacesOf(const Tensor& maxima, const Tensor& x, const Window& window, Context& context);

// Each window's sum over its divisor. That is the product of one whole number for each axis, which
// `divisors` lists for each output along it.
Expr AveragesOf(const Tensor& x, const Window& window, const std::vector<Tensor>& divisors,
                Context& context);

// That formula, rounded.
Plan PlanAverages(const TensorType& x, const Window& window, std::vector<Tensor> divisors);

}  // namespace assay::kernels
