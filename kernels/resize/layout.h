#pragma once

#include <optional>
#include <vector>

#include "kernels/resize/taps.h"

namespace assay::kernels {

// An interpolation with its untouched neighbouring axes merged. It has at least two axes.
struct ResizeLayout {
  ResizeLayout(const Shape& shape, const ResizeAxes& axes, const ResizeFilter& filter);

  int rank() const { return static_cast<int>(inputs.size()); }

  Shape inputs;
  Shape outputs;
  Shape input_strides;
  Shape output_strides;
  std::vector<std::optional<AxisTaps>> taps;
  // The resized axes in the order of their passes: those that shrink, the last axis, those that
  // grow. That keeps the dear pass along rows small.
  std::vector<int> passes;
};

// Decides one output in the second tier, or else in the exact one.
void RefineResized(const Tensor& x, const ResizeLayout& layout, int64_t index, Target target,
                   void* to, Context& context);

}  // namespace assay::kernels
