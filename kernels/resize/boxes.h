#pragma once

// How a Resize's output is cut into boxes that fit the cache.

#include "kernels/resize/layout.h"

namespace assay::kernels {

constexpr int64_t kLongestRow = 4096;

// A range of outputs along one axis, and the inputs that it reads.
struct Span {
  int64_t first;
  int64_t count;
  std::vector<int64_t> sources;    // Ascending; along the last axis, without gaps.
  std::vector<int64_t> starts;     // As in AxisTaps, counted from this span's first tap.
  std::vector<int32_t> positions;  // Of each tap in `sources`.
};

Span SpanOf(const ResizeLayout& layout, int axis, int64_t first, int64_t count);

// The inputs along `unstaged_axis`, if there is one, take no room.
Shape BoxShape(const ResizeLayout& layout, int unstaged_axis);

}  // namespace assay::kernels
