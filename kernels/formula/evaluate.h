#pragma once

#include "kernels/context.h"
#include "kernels/formula/expr.h"
#include "kernels/rounding/target.h"

namespace assay::kernels {

// The formula's exact value, rounded once.
Tensor Evaluate(const Expr& formula, Target target, Context& context);

}  // namespace assay::kernels
