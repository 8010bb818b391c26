#pragma once

// The four main operators as plain loops over rationals, straight from their definitions.

#include "assay/operators.h"
#include "tests/oracle/number.h"

namespace oracle {

// For every axis, and the stretch policy.
Tensor Resize(const Tensor& x, const assay::ResizeOptions& options);
// For a finite grid.
Tensor GridSample(const Tensor& x, const Tensor& grid, const assay::GridSampleOptions& options);
// With strides, pads and dilations all given.
Tensor Conv(const Tensor& x, const Tensor& weights, const Tensor& bias,
            const assay::ConvOptions& options);
// For finite parameters, and a positive variance plus epsilon.
Tensor BatchNormalization(const Tensor& x, const Tensor& scale, const Tensor& bias,
                          const Tensor& mean, const Tensor& variance, float epsilon);

}  // namespace oracle
