// Each box of the output widens the inputs that it needs, and makes one pass per resized axis. The
// last pass is fused with the settle test. bilinear.h has the alternative in one pass.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/memory.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/resize/bilinear.h"
#include "kernels/resize/box_inputs.h"
#include "kernels/resize/wide.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/exactness.h"
#include "kernels/rounding/rows.h"

namespace assay::kernels {
namespace {

// The bound below is relative, so it needs every term in float64's normal range. An axis's weights
// add up to its denominator, so its gain is at least that and at least 1. If G is the product of
// the gains and w that of the least weights, each nonzero term of each pass, over the denominator,
// is then between 2^-149 w / G and 2^128 G. With G / w below 2^700, nothing overflows and no weight
// is zero. Only what is left after cancellation can underflow, by 2^-1075 G at most, which the
// spare 1% of the bound exceeds 2^160 times; and since that bound is not zero, it keeps a wrong
// sign of zero from settling.
bool StaysInRange(const ResizeLayout& layout) {
  double range = 1;
  for (const int axis : layout.passes)
    range *= layout.taps[axis].value().gain / layout.taps[axis].value().least_weight;
  return range < 0x1p700;
}

// A weight is within u, and its term passes through a product and one addition for each tap of
// its pass. The denominator and its reciprocal take at most one more for each axis and two at the
// end, and the settle test two. The factor covers second-order terms and the magnitude's rounding.
Finishing FinishingOf(const ResizeLayout& layout) {
  Finishing finishing{
      .denominator = 1, .relative_error = 4, .exact_below = 1, .largest_magnitude = 1};
  for (const int axis : layout.passes) {
    const AxisTaps& taps = layout.taps[axis].value();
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

class BoxWorker {
 public:
  BoxWorker(const Tensor& x, const ResizeLayout& layout, const Bilinear* bilinear, Target target,
            Tensor& out, Context& context)
      : x_(x),
        layout_(layout),
        bilinear_(bilinear),
        target_(target),
        out_(out),
        context_(context),
        routines_(RoutinesFor<ResizeRoutines>(context.isa)),
        rows_(RoutinesFor<RowRoutines>(context.isa)),
        last_(layout.rank() - 1),
        per_unit_(FinishingOf(layout)),
        spans_(layout.rank()) {}

  void Compute(const std::vector<std::vector<Span>>& spans, const Shape& position) {
    for (int a = 0; a <= last_; ++a) spans_[a] = &spans[a][position[a]];
    if (skipped_boxes_ > 0 && TryInOnePass()) {
      --skipped_boxes_;
      return;
    }
    inputs_.MoveTo(spans_);
    const Stage first = inputs_.FirstStage(/*of_magnitudes=*/false);
    const Spread spread = inputs_.Measure(
        per_unit_.exact_below == 0 ? 0 : per_unit_.largest_magnitude / ExactBelow(1));
    Finishing finishing = per_unit_;
    finishing.largest_magnitude *= spread.largest;
    if (finishing.exact_below != 0) finishing.exact_below = ExactBelow(spread.quantum);
    const Stage sums = AllButFinalPass(first, /*of_magnitudes=*/false);
    const bool has_failed = std::exchange(has_failed_, false);
    if (finishing.largest_magnitude < finishing.exact_below) return ExactFinalPass(sums, finishing);
    // One bound for the box is cheapest, but cannot settle ties, zeros or values far below the
    // largest. After two boxes where it fails, the next few do not try it.
    if (skipped_boxes_ > 0) {
      --skipped_boxes_;
    } else {
      const bool is_hopeless = bilinear_ != nullptr && bilinear_->has_ties();
      if (!is_hopeless && FinalPass(sums, nullptr, finishing)) return;
      skipped_boxes_ = has_failed ? 7 : 0;
    }
    has_failed_ = true;
    if (TryInOnePass()) return;
    const Stage magnitudes =
        AllButFinalPass(inputs_.FirstStage(/*of_magnitudes=*/true), /*of_magnitudes=*/true);
    FinalPass(sums, &magnitudes, finishing);
  }

 private:
  bool TryInOnePass() const {
    const int64_t first = spans_[last_]->first * layout_.channels;
    const int64_t last = first + RowLength();
    if (bilinear_ == nullptr || !bilinear_->CanTake(first, last)) return false;
    const int64_t height = bilinear_->height();
    const int64_t top = last_ == 2 ? spans_[1]->first : 0;
    const int64_t rows = last_ == 2 ? spans_[1]->count : 1;
    // Whole planes follow each other.
    const int64_t planes = rows == height ? spans_[0]->count : 1;
    for (int64_t done = 0; done < spans_[0]->count; done += planes) {
      const int64_t row = (spans_[0]->first + done) * height + top;
      bilinear_->Round(x_, layout_, {row, row + planes * rows, first, last}, out_, context_);
    }
    return true;
  }

  TapTable TapsAlong(int axis, bool of_magnitudes) const {
    const AxisTaps& taps = layout_.taps[axis].value();
    const Span& span = *spans_[axis];
    return {span.starts.data(), span.positions.data(),
            (of_magnitudes ? taps.magnitudes : taps.weights).data() + taps.starts[span.first]};
  }

  Stage Pass(const Stage& from, int axis, bool of_magnitudes) const {
    const Span& span = *spans_[axis];
    const TapTable taps = TapsAlong(axis, of_magnitudes);
    Shape shape = from.shape;
    shape[axis] = span.count;
    Stage to(shape, rows_.lanes, axis == last_ ? 0 : static_cast<int>(from.stride - shape.back()));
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
      if (axis == inputs_.mixed_axis()) continue;
      if (axis == last_ || axis != layout_.passes.back()) stage = Pass(stage, axis, of_magnitudes);
    }
    return stage;
  }

  int RowLength() const { return static_cast<int>(spans_[last_]->count * layout_.channels); }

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
    int64_t corner = spans_[last_]->first * layout_.channels;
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
      routines_.finish_exact(
          {&sums.values[bundle.from], bundle.from_stride, taps, bundle.rows, RowLength(),
           out_.mutable_bytes() + bundle.to * size, bundle.to_stride},
          finishing, target_, spill_.data());
      return true;
    });
  }

  // Without magnitudes, gives up if too many elements need refinement.
  bool FinalPass(const Stage& sums, const Stage* magnitudes, const Finishing& finishing) {
    const TapTable taps[] = {FinalTaps(/*of_magnitudes=*/false), FinalTaps(/*of_magnitudes=*/true)};
    const auto count = RowLength();
    const size_t size = SizeOf(out_.type());
    int64_t elements = layout_.channels;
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
  const Bilinear* bilinear_;  // May be null.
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
  BoxInputs inputs_{x_, layout_, context_.isa};
  bool has_failed_ = false;  // Whether one bound did not do for the last box.
  int64_t skipped_boxes_ = 0;
};

class Interpolation {
 public:
  Interpolation(const TensorType& x, Shape result, const ResizeAxes& axes,
                const ResizeFilter& filter, ToInteger to_integer)
      : layout_(x, axes, filter), result_(std::move(result)), target_{x.type, to_integer} {
    if (!FitsFloat32(x.type) || !StaysInRange(layout_)) return;
    if (Bilinear::Suits(x.type, layout_)) {
      bilinear_.emplace(layout_, FinishingOf(layout_));
      if (Bilinear::BeatsPasses(layout_)) return;
    }
    const Shape box = BoxShape(layout_);
    for (int a = 0; a < layout_.rank(); ++a) {
      std::vector<Span>& spans = spans_.emplace_back();
      for (int64_t first = 0; first < layout_.outputs[a]; first += box[a])
        spans.push_back(SpanOf(layout_, a, first, std::min(box[a], layout_.outputs[a] - first)));
      grid_.push_back(std::ssize(spans));
    }
  }

  Tensor operator()(const Tensor& x, Context& context) const {
    Tensor out(x.type(), result_);
    if (!spans_.empty()) {
      ParallelFor(context, ElementCount(grid_), 2, [&](int64_t first, int64_t last) {
        BoxWorker worker(x, layout_, bilinear_ ? &*bilinear_ : nullptr, target_, out, context);
        for (Shape at = Unravel(first, grid_); first < last; ++first, NextPosition(at, grid_))
          worker.Compute(spans_, at);
      });
    } else if (bilinear_) {
      const Bilinear& bilinear = *bilinear_;
      const int64_t length = bilinear.length();
      const auto compute = [&](int64_t first, int64_t last) {
        bilinear.Round(x, layout_, {first, last, 0, length}, out, context);
      };
      ParallelFor(context, out.size() / length, (1 << 14) / length, std::cref(compute));
    } else if (x.type() != DataType::kFloat64 || !TryInterpolateWide(x, layout_, out, context)) {
      ParallelFor(context, out.size(), 256, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i)
          RefineResized(x, layout_, i, target_, MutableElementAt(out, i), context);
      });
    }
    return out;
  }

 private:
  ResizeLayout layout_;
  Shape result_;
  Target target_;
  std::optional<Bilinear> bilinear_;
  std::vector<std::vector<Span>> spans_;  // By axis. None unless it works in boxes.
  Shape grid_;
};

}  // namespace

Plan PlanInterpolation(const TensorType& x, const ResizeAxes& axes, const ResizeFilter& filter,
                       ToInteger to_integer) {
  ASSAY_ASSERT(axes.size() == x.shape.size());
  if (std::ranges::none_of(axes, [](const auto& axis) { return axis.has_value(); }))
    return [](const Tensor& same, Context&) { return same; };
  Shape result = x.shape;
  for (size_t a = 0; a < result.size(); ++a)
    result[a] = axes[a] ? axes[a].value().outputs : result[a];
  if (ElementCount(result) == 0)
    return [result](const Tensor& given, Context&) { return Tensor(given.type(), result); };
  // A result that is too large is refused before its taps are worked out.
  RequireMemory(ElementCount(result), SizeOf(x.type));
  return Interpolation(x, std::move(result), axes, filter, to_integer);
}

Tensor Interpolate(const Tensor& x, const ResizeAxes& axes, const ResizeFilter& filter,
                   ToInteger to_integer, Context& context) {
  return PlanInterpolation(TypeOf(x), axes, filter, to_integer)(x, context);
}

}  // namespace assay::kernels
