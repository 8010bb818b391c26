#include "kernels/resize/boxes.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/shape.h"

namespace assay::kernels {
namespace {

std::vector<Picks> PicksOf(const Span& span, const double* weights) {
  std::vector<Picks> all(CeilDiv(span.count, kMaxLanes));
  for (int64_t first = 0; Picks & picks : all) {
    const int64_t last = std::min(first + kMaxLanes, span.count);
    const auto [lowest, highest] = std::minmax_element(span.positions.begin() + span.starts[first],
                                                       span.positions.begin() + span.starts[last]);
    picks.first = *lowest;
    picks.count = *highest - *lowest + 1;
    for (int lane = 0; first < last; ++lane, ++first) {
      for (int64_t t = span.starts[first]; t < span.starts[first + 1]; ++t) {
        picks.places[t - span.starts[first]][lane] = span.positions[t] - picks.first;
        picks.weights[t - span.starts[first]][lane] = weights[t];
      }
    }
  }
  return all;
}

}  // namespace

Span SpanOf(const ResizeLayout& layout, int axis, int64_t first, int64_t count) {
  Span span{first, count};
  if (!layout.taps[axis]) {
    span.sources = Iota(first, first + count);
    return span;
  }
  const AxisTaps& taps = layout.taps[axis].value();
  const std::span used(taps.sources.begin() + taps.starts[first],
                       taps.sources.begin() + taps.starts[first + count]);
  const auto [lowest, highest] = std::ranges::minmax(used);
  std::vector<int32_t> position(highest - lowest + 1, axis == layout.rank() - 1 ? 1 : 0);
  for (const int64_t source : used) position[source - lowest] = 1;
  for (int64_t source = lowest; source <= highest; ++source) {
    if (std::exchange(position[source - lowest], span.sources.size()) != 0)
      span.sources.push_back(source);
  }
  for (const int64_t source : used) span.positions.push_back(position[source - lowest]);
  for (int64_t i = 0; i <= count; ++i)
    span.starts.push_back(taps.starts[first + i] - taps.starts[first]);
  if (axis == layout.unstaged_axis && axis == layout.rank() - 1 && layout.channels == 1)
    span.picks = PicksOf(span, taps.weights.data() + taps.starts[first]);
  return span;
}

// Halves the box until its largest stage fits. Untouched axes go first, since they have no overlap.
Shape BoxShape(const ResizeLayout& layout) {
  constexpr double kBoxElements = 32 << 10;
  Shape box = layout.outputs;
  const int last = layout.rank() - 1;
  while (true) {
    std::vector<double> extent(box.begin(), box.end());
    for (const int a : layout.passes) {
      if (a == layout.unstaged_axis) continue;
      const auto taps = static_cast<double>(layout.taps[a].value().most_taps);
      const double step =
          static_cast<double>(layout.inputs[a]) / static_cast<double>(layout.outputs[a]);
      const double read = (extent[a] - 1) * (a == last ? step : std::min(step, taps)) + taps;
      extent[a] = a == layout.passes.back() && a != last ? read : std::max(extent[a], read);
    }
    extent[last] *= static_cast<double>(layout.channels);
    const bool is_long = box[last] * layout.channels > kLongestRow;
    double elements = 1;
    for (const double length : extent) elements *= length;
    if (elements <= kBoxElements && !is_long) return box;
    const bool has_rows_to_spare = elements / extent[last] >= 2 * kMaxLanes;
    extent[last] /= is_long ? 0x1p-60 : 16;
    int widest = -1;
    for (int a = 0; a <= last; ++a) {
      if (a < last && !layout.taps[a] && has_rows_to_spare) extent[a] = INFINITY;
      if (box[a] > 1 && (widest < 0 || extent[a] > extent[widest])) widest = a;
    }
    if (widest < 0) return box;
    box[widest] = CeilDiv(box[widest], 2);
    if (box[widest] > kMaxLanes) box[widest] = RoundUp(box[widest], kMaxLanes);
  }
}

}  // namespace assay::kernels
