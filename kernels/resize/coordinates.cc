#include "kernels/resize/coordinates.h"

#include "base/fail.h"
#include "base/memory.h"
#include "kernels/rounding/real.h"

namespace assay::kernels {
namespace {

int64_t Clamped(const mpz_class& value, int64_t highest) {
  return value < 0 ? 0 : value > highest ? highest : value.get_si();
}

int64_t NearestAt(const CoordinateCursor& at, NearestRule rule, int64_t inputs) {
  if (at.whole < 0 || at.whole >= inputs - 1) return Clamped(at.whole, inputs - 1);
  bool up = rule == NearestRule::kCeil && at.fraction != 0;
  if (rule == NearestRule::kPreferFloor || rule == NearestRule::kPreferCeil) {
    const int side = cmp(2 * at.fraction, at.denominator);
    up = side > 0 || (side == 0 && rule == NearestRule::kPreferCeil);
  }
  return at.whole.get_si() + (up ? 1 : 0);
}

}  // namespace

CoordinateCursor::CoordinateCursor(const ResizeAxis& axis)
    : denominator(lcm(axis.first.get_den(), axis.step.get_den())),
      whole(Floor(axis.first)),
      fraction((axis.first - whole) * denominator),
      whole_step_(Floor(axis.step)),
      fraction_step_((axis.step - whole_step_) * denominator) {}

void CoordinateCursor::Next() {
  whole += whole_step_;
  fraction += fraction_step_;
  if (fraction >= denominator) {
    fraction -= denominator;
    ++whole;
  }
}

int64_t NearestIndex(const mpq_class& coordinate, NearestRule rule, int64_t inputs) {
  return NearestAt(CoordinateCursor({inputs, 1, coordinate, 0}), rule, inputs);
}

AxisMap NearestIndices(const ResizeAxis& axis, NearestRule rule) {
  ASSAY_ASSERT(axis.outputs == 0 || axis.inputs > 0);
  RequireMemory(axis.outputs, sizeof(int64_t));
  AxisMap map(axis.outputs);
  CoordinateCursor at(axis);
  for (int64_t& index : map) {
    index = NearestAt(at, rule, axis.inputs);
    at.Next();
  }
  return map;
}

void FillOutside(const ResizeAxes& axes, const Tensor& fill, Tensor& out, Context& context) {
  ASSAY_ASSERT(std::ssize(axes) == out.rank() && fill.type() == out.type() && fill.size() == 1);
  for (int a = 0; a < out.rank(); ++a) {
    if (!axes[a]) continue;
    const ResizeAxis& axis = axes[a].value();
    // The outputs inside are those in [begin, end).
    int64_t begin = 0;
    int64_t end = axis.first >= 0 && axis.first <= axis.inputs - 1 ? axis.outputs : 0;
    if (axis.step != 0) {
      const mpq_class at_zero = -axis.first / axis.step;
      const mpq_class at_last = (axis.inputs - 1 - axis.first) / axis.step;
      begin = Clamped(-Floor(-std::min(at_zero, at_last)), axis.outputs);
      end = std::max(begin, Clamped(Floor(std::max(at_zero, at_last)) + 1, axis.outputs));
    }
    Copy(fill, View(out).Sliced(a, 0, begin), context);
    Copy(fill, View(out).Sliced(a, end, axis.outputs - end), context);
  }
}

}  // namespace assay::kernels
