#pragma once

#include "assay/tensor.h"
#include "kernels/context.h"
#include "kernels/grid_sample/rules.h"

namespace assay::kernels {

// `x` is [batch, channels, spatial...], and `grid` is [batch, points..., spatial axes] with the
// innermost axis first. Integer results truncate and saturate.
Tensor GridSample(const Tensor& x, const Tensor& grid, const SamplingRules& rules,
                  Context& context);

}  // namespace assay::kernels
