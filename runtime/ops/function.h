#pragma once

// Operators that apply a formula to each element of their one input.

#include "kernels/formula/evaluate.h"
#include "runtime/ir/call.h"

namespace assay::runtime {

// The function outlives the call, so it must hold its attributes by value.
inline Tensor RoundEach(const Call& call, const kernels::Function& function) {
  return call.Produce(TypeOf(call[0]), [&](kernels::Context& context) {
    return RunAndOffer(&call.node(), PlanFunction(function, call[0].type(), context), call[0],
                       context);
  });
}

// `kCurve` is at most one, and names the formula's own loop.
template <kernels::Expr (*kFormula)(const kernels::Expr&), kernels::Curve... kCurve>
Tensor Each(const Call& call) {
  return RoundEach(call, {kFormula, /*is_odd=*/false, kCurve...});
}

// Odd, or like an odd function near zero.
template <kernels::Expr (*kFormula)(const kernels::Expr&), kernels::Curve... kCurve>
Tensor EachOdd(const Call& call) {
  return RoundEach(call, {kFormula, /*is_odd=*/true, kCurve...});
}

}  // namespace assay::runtime
