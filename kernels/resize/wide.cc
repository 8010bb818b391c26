// One pass for each resized axis, from the last, with wide balls in between.

#include "kernels/resize/wide.h"

#include <algorithm>
#include <cmath>

#include "base/memory.h"
#include "base/shape.h"
#include "kernels/formula/wide_weights.h"

namespace assay::kernels {
namespace {

constexpr int64_t kSlabElements = 1 << 16;
constexpr int64_t kMostTaps = 1 << 10;

// Resizes a run of the slices that the first axis counts.
class Slab {
 public:
  Slab(const Tensor& x, const ResizeLayout& layout, double denominator, Tensor& out,
       Context& context)
      : x_(x), layout_(layout), denominator_(denominator), out_(out), context_(context) {}

  void Compute(int64_t first, int64_t count) {
    Shape shape = layout_.inputs;
    shape[0] = count;
    first_output_ = first * layout_.output_strides[0];
    WideArray from{x_.values<double>().data() + first * layout_.input_strides[0]};
    Scratch<double> earlier;
    const int final_axis = std::ranges::min(layout_.passes);
    for (int axis = layout_.rank() - 1; axis >= final_axis; --axis) {
      if (!layout_.taps[axis]) continue;
      shape[axis] = layout_.outputs[axis];
      size_ = axis == final_axis ? 0 : ElementCount(shape);
      parts_ = Scratch<double>(3 * size_);
      const int64_t outer = ElementCount(shape, 0, axis);
      if (axis == layout_.rank() - 1) {
        AlongRows(from.high, outer);
      } else {
        AcrossRows(from, axis, outer, layout_.output_strides[axis]);
      }
      earlier = parts_;
      from = {&earlier[0], &earlier[size_], &earlier[2 * size_]};
    }
  }

 private:
  void AlongRows(const double* from, int64_t rows) {
    const AxisTaps& taps = layout_.taps.back().value();
    const int64_t outputs = layout_.outputs.back();
    const Scratch<WideTap> table(taps.most_taps);
    for (int64_t first = 0; first < outputs; first += kBlock) {
      const int count = BlockLength(first, outputs);
      for (int i = 0; i < RoundUp(count, kMaxLanes); ++i) {
        const int64_t output = first + std::min(i, count - 1);
        const std::vector<DoubleDouble>& weights = taps.phases[taps.phase_of[output]].weights;
        for (int64_t t = 0; t < taps.most_taps; ++t) {
          const bool is_real = t < std::ssize(weights);
          SetTerm(table[t], i, taps.sources[taps.starts[output] + (is_real ? t : 0)],
                  is_real ? weights[t] : DoubleDouble());
        }
      }
      ParallelFor(context_, rows, Grain(taps, count), [&](int64_t row, int64_t last) {
        for (Balls sums; row < last; ++row) {
          routines_.gather(from + row * layout_.inputs.back(), table.data(), taps.most_taps,
                           taps.is_whole, count, sums);
          Put(sums, row * outputs + first, count);
        }
      });
    }
  }

  void AcrossRows(WideArray from, int axis, int64_t outer, int64_t length) {
    const AxisTaps& taps = layout_.taps[axis].value();
    const int64_t outputs = layout_.outputs[axis];
    ParallelFor(context_, outer * outputs, Grain(taps, length), [&](int64_t row, int64_t last) {
      for (Balls sums; row < last; ++row) {
        const int64_t output = row % outputs;
        for (int64_t first = 0; first < length; first += kBlock) {
          const int count = BlockLength(first, length);
          int64_t tap = taps.starts[output];
          for (const DoubleDouble& weight : taps.phases[taps.phase_of[output]].weights) {
            const DoubleDouble w = AsWideBall(weight);
            const int64_t at =
                (row / outputs * layout_.inputs[axis] + taps.sources[tap]) * length + first;
            routines_.add_row(
                from.low == nullptr ? WideArray{from.high + at}
                                    : WideArray{from.high + at, from.low + at, from.radius + at},
                {&w.high, &w.low, &w.radius}, tap++ == taps.starts[output], count, sums);
          }
          Put(sums, row * length + first, count);
        }
      }
    });
  }

  static int64_t Grain(const AxisTaps& taps, int64_t length) {
    return (1 << 14) / taps.most_taps / length;
  }

  void Put(const Balls& sums, int64_t first, int count) const {
    if (size_ > 0) {
      std::copy_n(sums.mid, count, &parts_[first]);
      std::copy_n(sums.low, count, &parts_[size_ + first]);
      std::copy_n(sums.radius, count, &parts_[2 * size_ + first]);
      return;
    }
    double results[kBlock];
    const bool has_open = routines_.settle(sums, denominator_, count, results);
    first += first_output_;
    double* to = std::copy_n(results, count, &out_.mutable_values<double>()[first]) - count;
    for (int i = 0; has_open && i < count; ++i) {
      if (std::isnan(to[i])) RefineResized(x_, layout_, first + i, {out_.type()}, to + i, context_);
    }
  }

  const Tensor& x_;
  const ResizeLayout& layout_;
  double denominator_;
  Tensor& out_;
  Context& context_;
  const WideMixRoutines& routines_ = RoutinesFor<WideMixRoutines>(context_.isa);
  int64_t first_output_ = 0;
  Scratch<double> parts_;  // The pass's highs, lows and radii.
  int64_t size_ = 0;       // Of each. Zero in the final pass.
};

}  // namespace

bool TryInterpolateWide(const Tensor& x, const ResizeLayout& layout, Tensor& out,
                        Context& context) {
  double denominator = 1;
  for (const int axis : layout.passes) {
    denominator *= layout.taps[axis].value().denominator;
    if (denominator >= 0x1p53 || layout.taps[axis].value().most_taps > kMostTaps) return false;
  }
  const int64_t slices =
      CeilDiv(kSlabElements, std::max(layout.input_strides[0], layout.output_strides[0]));
  ParallelFor(context, layout.inputs[0], slices, [&](int64_t first, int64_t last) {
    Slab slab(x, layout, denominator, out, context);
    for (; first < last; first += slices) slab.Compute(first, std::min(slices, last - first));
  });
  return true;
}

}  // namespace assay::kernels
