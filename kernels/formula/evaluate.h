#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>

#include "kernels/context.h"
#include "kernels/formula/curve_routines.h"
#include "kernels/formula/expr.h"
#include "kernels/memo.h"
#include "kernels/rounding/target.h"

namespace assay::kernels {

// The formula's exact value, rounded once.
Tensor Evaluate(const Expr& formula, Target target, Context& context);

// Calls `body(first, count)` for each group that QuickRoutines::round has left open.
template <class Body>
void ForEachOpenGroup(uint64_t open, int64_t first, int count, const Body& body) {
  for (; open != 0; open &= open - 1) {
    const int start = std::countr_zero(open) * kQuickGroup;
    body(first + start, std::min(kQuickGroup, count - start));
  }
}

// A formula of one element, in which all else is a number.
struct Function {
  std::function<Expr(const Expr& x)> formula;
  bool is_odd = false;         // Then it takes -0 to -0.
  std::optional<Curve> curve;  // If the formula is one of those.
};

// Applies the function to each element of any tensor of this type.
Plan PlanFunction(Function function, DataType type, Context& context);

}  // namespace assay::kernels
