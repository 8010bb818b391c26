#pragma once

#include "assay/tensor.h"
#include "kernels/context.h"

namespace assay::runtime {

// A uint64 tensor that sorts as `x` does, with the zeros equal and NaN highest.
Tensor OrderKeys(const Tensor& x, kernels::Context& context);

}  // namespace assay::runtime
