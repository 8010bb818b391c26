// Each box of the output widens the inputs that it needs, and makes one pass per resized axis. The
// last pass is fused with the settle test.

#include <algorithm>
#include <cmath>

#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/resize/boxes.h"
#include "kernels/resize/resize_routines.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/exactness.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {
namespace {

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
  finishing.reciprocal = 1 / finishing.denominator;
  finishing.divides = std::fma(finishing.reciprocal, finishing.denominator, -1) != 0;
  return finishing;
}

bool IsReadInPlace(DataType type) {
  return type == DataType::kFloat32 || type == DataType::kFloat16;
}

// The axis of a first pass that shrinks, and so gains by reading the tensor itself; or -1.
int UnstagedAxis(const ResizeLayout& layout, DataType type) {
  const int axis = layout.passes[0];
  const bool gains = layout.passes.size() > 1 && axis != layout.rank() - 1 &&
                     layout.outputs[axis] < layout.inputs[axis];
  return gains && IsReadInPlace(type) ? axis : -1;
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
    const bool has_long_rows = std::ssize(spans_[last_]->sources) >= kShortestStoredRow;
    unstaged_axis_ = has_long_rows ? UnstagedAxis(layout_, x_.type()) : -1;
    const Stage first = FirstStage(/*of_magnitudes=*/false);
    const Spread spread = SpreadOfInputs(first);
    Finishing finishing = per_unit_;
    finishing.largest_magnitude *= spread.largest;
    if (finishing.exact_below != 0) finishing.exact_below = ExactBelow(spread.quantum);
    const Stage sums = AllButFinalPass(first, /*of_magnitudes=*/false);
    if (finishing.largest_magnitude < finishing.exact_below) return ExactFinalPass(sums, finishing);
    // One bound for the box is cheapest, but cannot settle zeros or values far below the largest.
    if (!needs_windows_ && FinalPass(sums, nullptr, finishing)) return;
    needs_windows_ = true;
    const Stage magnitudes =
        AllButFinalPass(FirstStage(/*of_magnitudes=*/true), /*of_magnitudes=*/true);
    FinalPass(sums, &magnitudes, finishing);
  }

 private:
  // The box's inputs. Along `mixed_axis` it has its outputs instead.
  Shape InputShape(int mixed_axis) const {
    Shape shape;
    for (int a = 0; a <= last_; ++a)
      shape.push_back(a == mixed_axis ? spans_[a]->count : std::ssize(spans_[a]->sources));
    return shape;
  }

  // Where each row of that shape starts in the tensor, with `mixed_axis` at zero.
  const Shape& RowOffsets(int mixed_axis) {
    row_offsets_.assign(1, spans_[last_]->sources[0]);
    for (int a = last_ - 1; a >= 0; --a) {
      const int64_t inner = std::ssize(row_offsets_);
      const int64_t length = a == mixed_axis ? spans_[a]->count : std::ssize(spans_[a]->sources);
      row_offsets_.resize(inner * length);
      for (int64_t i = length - 1; i >= 0; --i) {
        const int64_t step = a == mixed_axis ? 0 : spans_[a]->sources[i] * layout_.input_strides[a];
        for (int64_t j = 0; j < inner; ++j) row_offsets_[i * inner + j] = row_offsets_[j] + step;
      }
    }
    return row_offsets_;
  }

  Stage FirstStage(bool of_magnitudes) { return Staged(unstaged_axis_, of_magnitudes); }

  // The inputs in float64, after the pass along `axis` unless that is -1.
  Stage Staged(int axis, bool of_magnitudes) {
    Stage stage(InputShape(axis), rows_.lanes);
    const int64_t length = stage.shape.back();
    const int64_t inner = axis < 0 ? 1 : ElementCount(stage.shape, axis + 1, last_);
    const Shape& offsets = RowOffsets(axis);
    const auto size = static_cast<int64_t>(SizeOf(x_.type()));
    for (int64_t row = 0; const int64_t offset : offsets) {
      double* to = stage.values.data() + row * stage.stride;
      if (axis >= 0) {
        const int64_t output = spans_[axis]->first + row / inner % stage.shape[axis];
        routines_.across_stored_rows(x_.type(), StoredMixOf(offset, axis, output, of_magnitudes),
                                     of_magnitudes, length, to);
      } else {
        const std::byte* ahead = x_.bytes() + offsets[std::min(row + 4, stage.rows - 1)] * size;
        for (int64_t i = 0; i < std::min<int64_t>(length * size, 1024); i += 64)
          __builtin_prefetch(ahead + i);
        rows_.widen(x_.type(), x_.bytes() + offset * size, 1, length, to);
        for (int64_t i = 0; of_magnitudes && i < length; ++i) to[i] = std::abs(to[i]);
      }
      std::fill(to + length, to + stage.stride, 0.0);
      ++row;
    }
    return stage;
  }

  StoredMix StoredMixOf(int64_t offset, int axis, int64_t output, bool of_magnitudes) const {
    const AxisTaps& taps = *layout_.taps[axis];
    const int64_t start = taps.starts[output];
    const int64_t next = taps.starts[std::min(output + 1, layout_.outputs[axis] - 1)];
    const int64_t stride = layout_.input_strides[axis];
    return {ElementAt(x_, offset),
            stride,
            taps.sources.data() + start,
            (of_magnitudes ? taps.magnitudes : taps.weights).data() + start,
            taps.starts[output + 1] - start,
            (taps.sources[next] - taps.sources[start]) * stride};
  }

  // Every number is a multiple of the last place of a smaller one. That quantum costs little, but
  // the true one may prove more.
  Spread SpreadOfInputs(const Stage& first) {
    if (IsReadInPlace(x_.type())) {
      Spread spread{0, INFINITY};
      for (const int64_t offset : RowOffsets(-1)) {
        routines_.extremes(x_.type(), ElementAt(x_, offset), first.shape.back(), spread.largest,
                           spread.quantum);
      }
      spread.quantum = std::ldexp(spread.quantum, -InfoOf(x_.type()).precision);
      if (per_unit_.exact_below == 0 ||
          spread.largest * per_unit_.largest_magnitude < ExactBelow(spread.quantum))
        return spread;
    }
    const Stage inputs = unstaged_axis_ < 0 ? first : Staged(-1, /*of_magnitudes=*/false);
    return rows_.measure(inputs.values.data(), inputs.rows * inputs.stride);
  }

  TapTable TapsAlong(int axis, bool of_magnitudes) const {
    const AxisTaps& taps = *layout_.taps[axis];
    const Span& span = *spans_[axis];
    return {span.starts.data(), span.positions.data(),
            (of_magnitudes ? taps.magnitudes : taps.weights).data() + taps.starts[span.first]};
  }

  Stage Pass(const Stage& from, int axis, bool of_magnitudes) const {
    const Span& span = *spans_[axis];
    const TapTable taps = TapsAlong(axis, of_magnitudes);
    Shape shape = from.shape;
    shape[axis] = span.count;
    Stage to(shape, rows_.lanes);
    if (axis == last_) {
      const Scratch<double> transposed(from.stride * rows_.lanes);
      routines_.along_rows(from.values.data(), from.stride, from.rows, taps, span.count,
                           transposed.data(), to.values.data(), to.stride);
      return to;
    }
    const int64_t inner = from.StrideOf(axis);
    for (int64_t outer = 0; outer < ElementCount(shape, 0, axis); ++outer) {
      const double* rows = from.values.data() + outer * from.shape[axis] * inner;
      for (int64_t i = 0; i < span.count; ++i) {
        routines_.across_rows(taps.MixOf(rows, inner, i), inner,
                              to.values.data() + (outer * span.count + i) * inner);
      }
    }
    return to;
  }

  // A pass along rows cannot be fused with the settle test.
  Stage AllButFinalPass(Stage stage, bool of_magnitudes) const {
    for (const int axis : layout_.passes) {
      if (axis == unstaged_axis_) continue;
      if (axis == last_ || axis != layout_.passes.back()) stage = Pass(stage, axis, of_magnitudes);
    }
    return stage;
  }

  // The axis across which the last pass mixes rows, or -1 if it only copies them.
  int FinalAxis() const { return layout_.passes.back() == last_ ? -1 : layout_.passes.back(); }

  TapTable FinalTaps(bool of_magnitudes) const {
    static constexpr int64_t kStarts[] = {0, 1};
    static constexpr int32_t kItself = 0;
    static constexpr double kWhole = 1;
    return FinalAxis() < 0 ? TapTable{kStarts, &kItself, &kWhole}
                           : TapsAlong(FinalAxis(), of_magnitudes);
  }

  // The rows that differ only along the final axis.
  struct Bundle {
    int64_t rows;
    int64_t from;  // In the stage.
    int64_t from_stride;
    int64_t to;  // In the output.
    int64_t to_stride;
  };

  // Stops when `body` returns false.
  template <class Body>
  bool EachBundle(const Stage& sums, const Body& body) const {
    const int axis = FinalAxis();
    Bundle bundle{.rows = 1};
    Shape shape;
    Shape strides;
    int64_t corner = spans_[last_]->first;
    for (int a = 0; a < last_; ++a) {
      shape.push_back(a == axis ? 1 : spans_[a]->count);
      strides.push_back(sums.StrideOf(a));
      corner += spans_[a]->first * layout_.output_strides[a];
    }
    if (axis >= 0)
      bundle = {spans_[axis]->count, 0, strides[axis], 0, layout_.output_strides[axis]};
    Shape position(last_, 0);
    do {
      bundle.from = Dot(position, strides);
      bundle.to = corner + Dot(position, layout_.output_strides);
      if (!body(bundle)) return false;
    } while (NextPosition(position, shape));
    return true;
  }

  void ExactFinalPass(const Stage& sums, const Finishing& finishing) {
    const TapTable taps = FinalTaps(/*of_magnitudes=*/false);
    const auto size = static_cast<int64_t>(SizeOf(out_.type()));
    EachBundle(sums, [&](const Bundle& bundle) {
      routines_.finish_exact(&sums.values[bundle.from], bundle.from_stride, taps, bundle.rows,
                             finishing, static_cast<int>(spans_[last_]->count), target_,
                             out_.mutable_bytes() + bundle.to * size, bundle.to_stride * size,
                             spill_.data());
      return true;
    });
  }

  // Without magnitudes, gives up if too many elements need refinement.
  bool FinalPass(const Stage& sums, const Stage* magnitudes, const Finishing& finishing) {
    const TapTable taps[] = {FinalTaps(/*of_magnitudes=*/false), FinalTaps(/*of_magnitudes=*/true)};
    const auto count = static_cast<int>(spans_[last_]->count);
    const size_t size = SizeOf(out_.type());
    int64_t elements = 1;
    for (const Span* span : spans_) elements *= span->count;
    int64_t allowance = 8 + elements / 1024;
    return EachBundle(sums, [&](const Bundle& bundle) {
      for (int64_t row = 0; row < bundle.rows; ++row) {
        const int64_t index = bundle.to + row * bundle.to_stride;
        const RowMix bounds =
            magnitudes == nullptr
                ? RowMix{}
                : taps[1].MixOf(&magnitudes->values[bundle.from], bundle.from_stride, row);
        std::byte* to = out_.mutable_bytes() + index * size;
        const int open =
            routines_.finish(taps[0].MixOf(&sums.values[bundle.from], bundle.from_stride, row),
                             magnitudes != nullptr ? &bounds : nullptr, finishing, count, target_,
                             to, unsettled_.data(), spill_.data());
        allowance -= open;
        if (magnitudes == nullptr && allowance < 0) return false;
        for (int i = 0; i < open; ++i) {
          RefineResized(x_, layout_, index + unsettled_[i], target_, to + unsettled_[i] * size,
                        context_);
        }
      }
      return true;
    });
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
  int unstaged_axis_ = -1;
  bool needs_windows_ = false;
};

void InterpolateBoxes(const Tensor& x, const ResizeLayout& layout, Target target, Tensor& out,
                      Context& context) {
  const Shape box = BoxShape(layout, UnstagedAxis(layout, x.type()));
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
