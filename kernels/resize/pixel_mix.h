#pragma once

// Weighted sums of whole pixels, with a weight for each tap along each of two axes.

#include <vector>

#include "assay/tensor.h"
#include "kernels/context.h"

namespace assay::kernels {

// Output i takes the taps [starts[i], starts[i + 1]). A weight lies between 2^-400 and 1, and is
// within 5u of the true one.
struct PixelTaps {
  Shape starts = {0};
  std::vector<int32_t> sources;
  std::vector<double> weights;
};

// `pixels` is float32 or float16, as [height, width, at least kMaxLanes]. Writes its first
// `channels` as [channels, rows, columns]. False if a sum is left unsettled.
bool TryMixPixels(const Tensor& pixels, int64_t channels, const PixelTaps& rows,
                  const PixelTaps& columns, void* to, Context& context);

}  // namespace assay::kernels
