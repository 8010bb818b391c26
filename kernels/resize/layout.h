#pragma once

#include <optional>
#include <vector>

#include "base/shape.h"
#include "kernels/resize/taps.h"

namespace assay::kernels {

// An interpolation with its untouched neighbouring axes merged. It has at least two axes.
struct ResizeLayout {
  ResizeLayout(const TensorType& x, const ResizeAxes& axes, const ResizeFilter& filter);

  int rank() const { return static_cast<int>(inputs.size()); }

  // An untouched last axis of moderate length is not listed. It makes pixels of this many elements,
  // so that rows stay long.
  int64_t channels = 1;
  Shape inputs;
  Shape outputs;
  Shape input_strides;
  Shape output_strides;
  std::vector<std::optional<AxisTaps>> taps;
  // The resized axes in the order of their passes: those that shrink, the last axis, those that
  // grow. That keeps the dear pass along rows small. It is cheap, and goes first, if a vector of
  // outputs can pick two taps, or a few from a short window, or if pixels fill the vectors.
  std::vector<int> passes;
  // The axis of a first pass that gains by reading the tensor itself, or -1.
  int unstaged_axis = -1;
};

// Decides one output in the second tier, or else in the exact one.
void RefineResized(const Tensor& x, const ResizeLayout& layout, int64_t index, Target target,
                   void* to, Context& context);

}  // namespace assay::kernels
