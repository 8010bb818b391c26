#pragma once

#include <functional>
#include "kernels/context.h"
#include "kernels/formula/expr.h"
#include "kernels/memo.h"

namespace assay::kernels {

// Normalizes each row by its own mean and variance. `shape` is [rows, parts, length], and a row is
// all its parts. The parameters have the same shape as each other. They repeat along the rows, and
// have an element for each part or, if `by_column`, for each element of the one part.
struct RowNorm {
  Shape shape;
  Tensor scale;
  Tensor bias;  // May be absent.
  bool by_column;
  double epsilon;
  bool centres = true;  // Else the mean is taken as zero.
  // The definition, in any shape with the same order of elements.
  std::function<Expr(const Tensor& x)> formula;
  bool adds_to_root = false;  // Epsilon is added to the standard deviation, not to the variance.
};

// For any input with that many elements. The result has its type and shape.
Plan PlanRowNorm(RowNorm norm, Context& context);

}  // namespace assay::kernels
