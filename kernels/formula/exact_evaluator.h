#pragma once

#include <map>
#include <tuple>

#include "kernels/formula/expr.h"
#include "kernels/rounding/real.h"

namespace assay::kernels {

// The exact tier of a formula, one element at a time, for one thread.
class ExactEvaluator {
 public:
  ExactEvaluator(Expr formula, Context& context)
      : formula_(std::move(formula)), context_(context) {}

  // Rounds the element with row-major number `index`.
  void Round(int64_t index, Target target, void* to);

 private:
  // `position` is in a shape that the expression broadcasts to.
  Real At(const Expr& expr, const Shape& position);
  Real Compute(const Expr::Node& node, const Shape& position);
  Real Reduce(const Expr::Node& node, const Shape& position);

  Expr formula_;
  Context& context_;
  // Reductions and broadcast parts, by node, element and precision.
  std::map<std::tuple<const Expr::Node*, int64_t, int>, Real> shared_;
};

}  // namespace assay::kernels
