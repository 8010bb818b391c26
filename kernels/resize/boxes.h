#pragma once

// How a Resize's output is cut into boxes that fit the cache.

#include "kernels/resize/layout.h"
#include "kernels/resize/resize_routines.h"

namespace assay::kernels {

constexpr int64_t kLongestRow = 4096;

// A range of outputs along one axis, and the inputs that it reads.
struct Span {
  int64_t first;
  int64_t count;
  std::vector<int64_t> sources;    // Ascending; along the last axis, without gaps.
  std::vector<int64_t> starts;     // As in AxisTaps, counted from this span's first tap.
  std::vector<int32_t> positions;  // Of each tap in `sources`.
  std::vector<Picks> picks;        // The same taps, if the layout picks along this axis.
};

Span SpanOf(const ResizeLayout& layout, int axis, int64_t first, int64_t count);

Shape BoxShape(const ResizeLayout& layout);

}  // namespace assay::kernels
