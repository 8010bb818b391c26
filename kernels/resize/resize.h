#pragma once

#include <gmpxx.h>

#include <optional>
#include <vector>

#include "base/shape.h"
#include "kernels/context.h"
#include "kernels/layout/copy.h"
#include "kernels/memo.h"
#include "kernels/rounding/target.h"

namespace assay::kernels {

// Output i of an axis samples the input at the exact coordinate first + i * step.
struct ResizeAxis {
  int64_t inputs;
  int64_t outputs;
  mpq_class first;
  mpq_class step;
  mpq_class filter_scale = 1;  // Below 1, it widens the filter against aliasing.
};

// An axis without a value is left alone.
using ResizeAxes = std::vector<std::optional<ResizeAxis>>;

struct ResizeFilter {
  bool cubic = false;  // Else linear.
  double cubic_a = -0.75;
  // Taps outside the input repeat its edge, or are dropped. Weights are divided by their sum.
  bool exclude_outside = false;
};

enum class NearestRule { kPreferFloor, kPreferCeil, kFloor, kCeil };

// The element that is nearest to a coordinate, clamped to the axis.
int64_t NearestIndex(const mpq_class& coordinate, NearestRule rule, int64_t inputs);
AxisMap NearestIndices(const ResizeAxis& axis, NearestRule rule);

// y = round(sum of x * the product of each axis's weight). A tap of weight zero adds no term.
Tensor Interpolate(const Tensor& x, const ResizeAxes& axes, const ResizeFilter& filter,
                   ToInteger to_integer, Context& context);
Plan PlanInterpolation(const TensorType& x, const ResizeAxes& axes, const ResizeFilter& filter,
                       ToInteger to_integer);

// Puts `fill` wherever a coordinate lies outside [0, inputs - 1].
void FillOutside(const ResizeAxes& axes, const Tensor& fill, Tensor& out, Context& context);

}  // namespace assay::kernels
