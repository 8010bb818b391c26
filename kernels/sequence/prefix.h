#pragma once

#include "assay/tensor.h"
#include "kernels/context.h"

namespace assay::kernels {

struct PrefixRule {
  bool multiplies;  // Else it adds.
  bool exclusive;
  bool reverse;
};

// Running totals along the middle axis of [outer, length, inner], each rounded once from its exact
// value. Integers wrap.
Tensor PrefixTotals(const Tensor& x, const PrefixRule& rule, Context& context);

}  // namespace assay::kernels
