#include "kernels/resize/layout.h"

#include <algorithm>

#include "base/fail.h"
#include "base/shape.h"
#include "base/types.h"
#include "kernels/resize/resize_routines.h"
#include "kernels/rounding/element.h"
#include "kernels/rounding/real.h"

namespace assay::kernels {
namespace {

// The sum over the axes from `axis` on. `weight(phase, t)` gives tap t's weight as a Number.
template <class Number, class Read, class Weight>
Number SumFrom(const ResizeLayout& layout, int axis, int64_t index, int64_t offset,
               const Read& read, const Weight& weight) {
  if (axis == layout.rank()) return read(offset + index % layout.channels);
  const int64_t output = index / layout.output_strides[axis] % layout.outputs[axis];
  const auto inner = [&](int64_t source) {
    return SumFrom<Number>(layout, axis + 1, index, offset + source * layout.input_strides[axis],
                           read, weight);
  };
  if (!layout.taps[axis]) return inner(output);
  const AxisTaps& taps = layout.taps[axis].value();
  const AxisTaps::Phase& phase = taps.phases[taps.phase_of[output]];
  Number sum;
  for (size_t t = 0; t < phase.offsets.size(); ++t) {
    sum += weight(phase, t) * inner(taps.sources[taps.starts[output] + t]);
  }
  return sum;
}

}  // namespace

ResizeLayout::ResizeLayout(const TensorType& x, const ResizeAxes& axes, const ResizeFilter& filter)
    : inputs{1}, outputs{1}, taps(1) {
  const Shape& shape = x.shape;
  for (size_t a = 0; a < shape.size(); ++a) {
    if (axes[a] || taps.back()) {
      inputs.push_back(1);
      outputs.push_back(1);
      taps.emplace_back();
    }
    inputs.back() *= shape[a];
    outputs.back() *= axes[a] ? axes[a].value().outputs : shape[a];
    if (!axes[a]) continue;
    ASSAY_ASSERT(axes[a]->inputs == shape[a]);
    taps.back().emplace(axes[a].value(), filter);
    passes.push_back(rank() - 1);
  }
  constexpr int64_t kMostChannels = 2048;
  if (!taps.back() && inputs.back() <= kMostChannels && IsReadInPlace(x.type)) {
    channels = inputs.back();
    inputs.pop_back();
    outputs.pop_back();
    taps.pop_back();
  }
  input_strides = SubShape(RowMajorStrides(Joined(inputs, {channels})), 0, rank());
  output_strides = SubShape(RowMajorStrides(Joined(outputs, {channels})), 0, rank());
  const int last = rank() - 1;
  const bool picks = IsReadInPlace(x.type) && taps[last] &&
                     (channels > 1 || taps[last].value().most_taps <= 2 ||
                      (taps[last].value().most_taps <= kMostPicks &&
                       taps[last].value().vector_reach <= kPickWindow));
  const auto growth = [&](int axis) {
    if (axis == last) return picks ? 0.0 : 1.0;
    return static_cast<double>(outputs[axis]) / static_cast<double>(inputs[axis]);
  };
  std::ranges::reverse(passes);
  std::ranges::stable_sort(passes, {}, growth);
  if (picks || (IsReadInPlace(x.type) && passes.size() > 1 && growth(passes[0]) < 1))
    unstaged_axis = passes[0];
}

void RefineResized(const Tensor& x, const ResizeLayout& layout, int64_t index, Target target,
                   void* to, Context& context) {
  if (FitsFloat32(x.type()) || x.type() == DataType::kFloat64) {
    auto sum = SumFrom<DoubleDouble>(
        layout, 0, index, 0, [&](int64_t offset) { return DoubleDouble{ReadDouble(x, offset)}; },
        [](const AxisTaps::Phase& phase, size_t t) { return phase.weights[t]; });
    for (const int axis : layout.passes) sum = sum / layout.taps[axis].value().denominator;
    if (TryRound(sum, target, to)) {
      ++context.counters.second_tier;
      return;
    }
  }
  const auto value = SumFrom<Real>(
      layout, 0, index, 0, [&](int64_t offset) { return Real::At(x, offset); },
      [](const AxisTaps::Phase& phase, size_t t) {
        return Real(Fraction(phase.numerators[t], phase.sum));
      });
  RoundExactly([&] { return value; }, target, to, context);
}

}  // namespace assay::kernels
