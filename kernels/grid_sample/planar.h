#pragma once

#include "kernels/grid_sample/point.h"

namespace assay::kernels {

// Interpolates one float32 or float16 image of few channels, on two axes, into `out`, which is
// [images, channels, points]. False if it declines.
bool TryPlanar(const Sampler& sampler, int64_t image, Tensor& out, Context& context);

}  // namespace assay::kernels
