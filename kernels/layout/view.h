#pragma once

#include "assay/tensor.h"

namespace assay::kernels {

// A strided window on a tensor: position p is its element offset + dot(p, strides).
struct View {
  View() = default;
  View(Tensor whole);  // NOLINT(google-explicit-constructor): a tensor is a view of itself.
  View(Tensor base, Shape view_shape, Shape view_strides, int64_t view_offset = 0);

  DataType type() const { return tensor.type(); }
  int rank() const { return static_cast<int>(shape.size()); }

  // Fails unless NumPy's rules stretch the view to exactly `target`.
  View BroadcastTo(const Shape& target) const;
  // Axis i of the result is axis order[i].
  View Permuted(const Shape& order) const;
  View Sliced(int axis, int64_t start, int64_t count, int64_t step = 1) const;
  // Fixes one position along an axis, and drops the axis.
  View At(int axis, int64_t position) const;

  Tensor tensor;
  Shape shape;
  Shape strides;
  int64_t offset = 0;
};

}  // namespace assay::kernels
