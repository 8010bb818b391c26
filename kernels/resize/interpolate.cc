// The output is cut into boxes that fit the cache. Each widens the inputs that it needs, and makes
// one pass per resized axis. The last pass is fused with the settle test.

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/resize/layout.h"
#include "kernels/resize/resize_routines.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/exactness.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {
namespace {

constexpr double kBoxElements = 16 << 10;
constexpr int64_t kLongestRow = 4096;

// A range of outputs along one axis, and the inputs that it reads.
struct Span {
  int64_t first;
  int64_t count;
  std::vector<int64_t> sources;    // Ascending; along the last axis, without gaps.
  std::vector<int64_t> starts;     // As in AxisTaps, counted from this span's first tap.
  std::vector<int32_t> positions;  // Of each tap in `sources`.
};

Span SpanOf(const ResizeLayout& layout, int axis, int64_t first, int64_t count) {
  Span span{first, count};
  if (!layout.taps[axis]) {
    span.sources = Iota(first, first + count);
    return span;
  }
  const AxisTaps& taps = *layout.taps[axis];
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
  return span;
}

// Halves the box until its largest stage fits. Untouched axes go first, since they have no overlap.
Shape BoxShape(const ResizeLayout& layout) {
  Shape box = layout.outputs;
  const int last = layout.rank() - 1;
  while (true) {
    std::vector<double> extent(box.begin(), box.end());
    for (const int a : layout.passes) {
      const auto taps = static_cast<double>(layout.taps[a]->most_taps);
      const double step =
          static_cast<double>(layout.inputs[a]) / static_cast<double>(layout.outputs[a]);
      const double read = (extent[a] - 1) * (a == last ? step : std::min(step, taps)) + taps;
      extent[a] = a == layout.passes.back() && a != last ? read : std::max(extent[a], read);
    }
    double elements = 1;
    for (const double length : extent) elements *= length;
    if (elements <= kBoxElements && box[last] <= kLongestRow) return box;
    const bool has_rows_to_spare = elements / extent[last] >= 2 * kMaxLanes;
    extent[last] /= box[last] > kLongestRow ? 0x1p-60 : 16;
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

// A weight is within u, and its term passes through a product and one addition for each tap of
// its pass. The denominator and its reciprocal take at most one more for each axis and two at the
// end, and the settle test two. The factor covers second-order terms and the magnitude's rounding.
Finishing FinishingOf(const ResizeLayout& layout) {
  Finishing finishing{
      .denominator = 1, .relative_error = 4, .exact_below = 1, .largest_magnitude = 1};
  for (const int axis : layout.passes) {
    const AxisTaps& taps = *layout.taps[axis];
    finishing.denominator *= taps.denominator;
    finishing.relative_error += static_cast<double>(taps.most_taps + 3);
    finishing.largest_magnitude *= taps.gain;
    if (!taps.is_whole) finishing.exact_below = 0;
  }
  if (finishing.denominator >= 0x1p28) finishing.exact_below = 0;
  finishing.relative_error *= 1.01 * kRoundoff;
  return finishing;
}

// Values of a box at some stage, in rows that are padded to whole vectors.
struct Stage {
  Stage(Shape extents, int lanes)
      : shape(std::move(extents)),
        rows(ElementCount(shape, 0, static_cast<int>(shape.size()) - 1)),
        stride(RoundUp(shape.back(), lanes)),
        values(RoundUp(rows, lanes) * stride) {
    std::fill(values.data() + rows * stride, values.data() + RoundUp(rows, lanes) * stride, 0.0);
  }

  // The distance between neighbours along an axis other than the last.
  int64_t StrideOf(int axis) const {
    return ElementCount(shape, axis + 1, static_cast<int>(shape.size()) - 1) * stride;
  }

  Shape shape;
  int64_t rows;
  int64_t stride;
  Scratch<double> values;
};

class BoxWorker {
 public:
  BoxWorker(const Tensor& x, const ResizeLayout& layout, Target target, Tensor& out,
            Context& context)
      : x_(x),
        layout_(layout),
        target_(target),
        out_(out),
        context_(context),
        routines_(RoutinesFor<ResizeRoutines>(context.isa)),
        rows_(RoutinesFor<RowRoutines>(context.isa)),
        last_(layout.rank() - 1),
        per_unit_(FinishingOf(layout)) {}

  void Compute(std::vector<const Span*> spans) {
    spans_ = std::move(spans);
    Spread spread{};
    const Stage input = Widened(spread);
    Finishing finishing = per_unit_;
    finishing.largest_magnitude *= spread.largest;
    if (finishing.exact_below != 0) finishing.exact_below = ExactBelow(spread.quantum);
    const Stage sums = AllButFinalPass(input, /*of_magnitudes=*/false);
    // One bound for the box is cheapest, but cannot settle zeros or values far below the largest.
    const bool is_exact = finishing.largest_magnitude < finishing.exact_below;
    if ((is_exact || !needs_windows_) && FinalPass(sums, nullptr, finishing)) return;
    needs_windows_ = true;
    Stage absolute(input.shape, rows_.lanes);
    std::transform(input.values.data(), input.values.data() + input.rows * input.stride,
                   absolute.values.data(), [](double value) { return std::abs(value); });
    const Stage magnitudes = AllButFinalPass(absolute, /*of_magnitudes=*/true);
    FinalPass(sums, &magnitudes, finishing);
  }

 private:
  Stage Widened(Spread& spread) {
    Shape shape;
    for (const Span* span : spans_) shape.push_back(std::ssize(span->sources));
    Stage stage(shape, rows_.lanes);
    const int64_t length = shape.back();
    row_offsets_.assign(1, spans_[last_]->sources[0]);
    for (int a = last_ - 1; a >= 0; --a) {
      const int64_t inner = std::ssize(row_offsets_);
      row_offsets_.resize(inner * shape[a]);
      for (int64_t i = shape[a] - 1; i >= 0; --i) {
        for (int64_t j = 0; j < inner; ++j)
          row_offsets_[i * inner + j] =
              row_offsets_[j] + spans_[a]->sources[i] * layout_.input_strides[a];
      }
    }
    const bool is_float32 = x_.type() == DataType::kFloat32;
    const auto* floats = reinterpret_cast<const float*>(x_.bytes());
    uint32_t extremes[2] = {0, 0x7F000000};
    for (int64_t row = 0; row < stage.rows; ++row) {
      double* to = stage.values.data() + row * stage.stride;
      if (is_float32) {
        routines_.widen_floats(floats + row_offsets_[row],
                               floats + row_offsets_[std::min(row + 2, stage.rows - 1)], length, to,
                               extremes);
      } else {
        rows_.widen(x_.type(), ElementAt(x_, row_offsets_[row]), 1, length, to);
      }
      std::fill(to + length, to + stage.stride, 0.0);
    }
    // Every float32 number is a multiple of the last place of a smaller one. That quantum costs
    // nothing, but the true one may prove more.
    spread = {std::bit_cast<float>(extremes[0]),
              std::ldexp(1.0, std::max(static_cast<int>(extremes[1] >> 23), 1) - 150)};
    const bool may_gain =
        per_unit_.exact_below != 0 &&
        spread.largest * per_unit_.largest_magnitude >= ExactBelow(spread.quantum);
    if (!is_float32 || may_gain)
      spread = rows_.measure(stage.values.data(), stage.rows * stage.stride);
    return stage;
  }

  const double* Weights(int axis, bool of_magnitudes) const {
    const AxisTaps& taps = *layout_.taps[axis];
    return (of_magnitudes ? taps.magnitudes : taps.weights).data() +
           taps.starts[spans_[axis]->first];
  }

  RowMix MixOf(const double* rows, int64_t stride, int axis, int64_t output,
               bool of_magnitudes) const {
    const Span& span = *spans_[axis];
    const int64_t start = span.starts[output];
    return {rows, stride, span.positions.data() + start, Weights(axis, of_magnitudes) + start,
            span.starts[output + 1] - start};
  }

  Stage Pass(const Stage& from, int axis, bool of_magnitudes) const {
    const Span& span = *spans_[axis];
    Shape shape = from.shape;
    shape[axis] = span.count;
    Stage to(shape, rows_.lanes);
    if (axis == last_) {
      const Scratch<double> transposed(from.stride * rows_.lanes);
      routines_.along_rows(
          from.values.data(), from.stride, from.rows,
          {span.starts.data(), span.positions.data(), Weights(axis, of_magnitudes)}, span.count,
          transposed.data(), to.values.data(), to.stride);
      return to;
    }
    const int64_t inner = from.StrideOf(axis);
    for (int64_t outer = 0; outer < ElementCount(shape, 0, axis); ++outer) {
      const double* rows = from.values.data() + outer * from.shape[axis] * inner;
      for (int64_t i = 0; i < span.count; ++i) {
        routines_.across_rows(MixOf(rows, inner, axis, i, of_magnitudes), inner,
                              to.values.data() + (outer * span.count + i) * inner);
      }
    }
    return to;
  }

  // A pass along rows cannot be fused with the settle test.
  Stage AllButFinalPass(Stage stage, bool of_magnitudes) const {
    for (const int axis : layout_.passes) {
      if (axis == last_ || axis != layout_.passes.back()) stage = Pass(stage, axis, of_magnitudes);
    }
    return stage;
  }

  // Without magnitudes, gives up if too many elements need refinement.
  bool FinalPass(const Stage& sums, const Stage* magnitudes, const Finishing& finishing) {
    static constexpr int32_t kItself = 0;
    static constexpr double kWhole = 1;
    const int axis = layout_.passes.back();
    const auto count = static_cast<int>(spans_[last_]->count);
    Shape shape;
    Shape strides;
    for (int a = 0; a < last_; ++a) {
      shape.push_back(spans_[a]->count);
      strides.push_back(a == axis ? 0 : sums.StrideOf(a));
    }
    const int64_t tap_stride = axis == last_ ? 0 : sums.StrideOf(axis);
    const size_t size = SizeOf(out_.type());
    Shape position(last_, 0);
    int64_t allowance = 8 + ElementCount(shape) * count / 1024;
    do {
      int64_t index = spans_[last_]->first;
      for (int a = 0; a < last_; ++a)
        index += (spans_[a]->first + position[a]) * layout_.output_strides[a];
      const auto mix = [&](const Stage& stage) {
        const double* rows = stage.values.data() + Dot(position, strides);
        return axis == last_ ? RowMix{rows, 0, &kItself, &kWhole, 1}
                             : MixOf(rows, tap_stride, axis, position[axis], &stage == magnitudes);
      };
      const RowMix bounds = magnitudes != nullptr ? mix(*magnitudes) : RowMix{};
      std::byte* to = out_.mutable_bytes() + index * size;
      const int open =
          routines_.finish(mix(sums), magnitudes != nullptr ? &bounds : nullptr, finishing, count,
                           target_, to, unsettled_.data(), spill_.data());
      allowance -= open;
      if (magnitudes == nullptr && allowance < 0) return false;
      for (int i = 0; i < open; ++i) {
        RefineResized(x_, layout_, index + unsettled_[i], target_, to + unsettled_[i] * size,
                      context_);
      }
    } while (NextPosition(position, shape));
    return true;
  }

  const Tensor& x_;
  const ResizeLayout& layout_;
  Target target_;
  Tensor& out_;
  Context& context_;
  const ResizeRoutines& routines_;
  const RowRoutines& rows_;
  int last_;
  Finishing per_unit_;  // For inputs of magnitude 1; `exact_below` is 0 if there can be no proof.
  Scratch<int> unsettled_{kLongestRow};
  Scratch<double> spill_{2 * kLongestRow};
  std::vector<const Span*> spans_;
  Shape row_offsets_;
  bool needs_windows_ = false;
};

void InterpolateBoxes(const Tensor& x, const ResizeLayout& layout, Target target, Tensor& out,
                      Context& context) {
  const Shape box = BoxShape(layout);
  std::vector<std::vector<Span>> spans(layout.rank());
  Shape grid;
  for (int a = 0; a < layout.rank(); ++a) {
    for (int64_t first = 0; first < layout.outputs[a]; first += box[a]) {
      spans[a].push_back(SpanOf(layout, a, first, std::min(box[a], layout.outputs[a] - first)));
    }
    grid.push_back(std::ssize(spans[a]));
  }
  ParallelFor(context, ElementCount(grid), 2, [&](int64_t first, int64_t last) {
    BoxWorker worker(x, layout, target, out, context);
    for (Shape position = Unravel(first, grid); first < last;
         ++first, NextPosition(position, grid)) {
      std::vector<const Span*> chosen(layout.rank());
      for (int a = 0; a < layout.rank(); ++a) chosen[a] = &spans[a][position[a]];
      worker.Compute(std::move(chosen));
    }
  });
}

}  // namespace

Tensor Interpolate(const Tensor& x, const ResizeAxes& axes, const ResizeFilter& filter,
                   ToInteger to_integer, Context& context) {
  if (std::ranges::none_of(axes, [](const auto& axis) { return axis.has_value(); })) return x;
  Shape shape = x.shape();
  for (int a = 0; a < x.rank(); ++a) shape[a] = axes[a] ? axes[a]->outputs : shape[a];
  Tensor out(x.type(), shape);
  if (out.size() == 0) return out;
  const ResizeLayout layout(x.shape(), axes, filter);
  const Target target{x.type(), to_integer};
  if (FitsFloat32(x.type())) {
    InterpolateBoxes(x, layout, target, out, context);
    return out;
  }
  ParallelFor(context, out.size(), 256, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i)
      RefineResized(x, layout, i, target, MutableElementAt(out, i), context);
  });
  return out;
}

}  // namespace assay::kernels
