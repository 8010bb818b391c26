// Elementary functions. Each formula is arranged so that nothing cancels in its float64 estimate.

#include "runtime/ops/family.h"
#include "runtime/ops/function.h"

namespace assay::runtime {
namespace {

using kernels::Curve;

// Beyond 200 the exponentials overflow or vanish in every type up to 32 bits.
template <Expr (*kFunction)(const Expr&)>
Expr Saturating(const Expr& x) {
  return EstimatedBy(kFunction(x), kFunction(Clamp(x, -200.0, 200.0)));
}

// The odd function that equals `magnitude` for positive x.
Expr WithSignOf(const Expr& x, const Expr& magnitude) {
  return IfLess(x, 0.0, -magnitude, magnitude);
}

Expr Tan(const Expr& x) { return Sin(x) / Cos(x); }
Expr Sinh(const Expr& x) { return (Expm1(x) - Expm1(-x)) * 0.5; }
Expr Cosh(const Expr& x) { return (Exp(x) + Exp(-x)) * 0.5; }
Expr Asin(const Expr& x) { return 2.0 * Atan(x / (1.0 + Sqrt((1.0 - x) * (1.0 + x)))); }
Expr Acos(const Expr& x) { return 2.0 * Atan(Sqrt((1.0 - x) / (1.0 + x))); }

Expr Asinh(const Expr& x) {
  const Expr size = Abs(x);
  const Expr square = x * x;
  return WithSignOf(
      x, IfLess(size, INFINITY, Log1p(size + square / (1.0 + Sqrt(1.0 + square))), size));
}

Expr Acosh(const Expr& x) {
  const Expr excess = x - 1.0;
  return Log1p(excess + Sqrt(excess) * Sqrt(x + 1.0));
}

Expr Atanh(const Expr& x) { return (Log1p(x) - Log1p(-x)) * 0.5; }

}  // namespace

Operators ElementaryOperators() {
  return {
      {"Acos", 7, kOnce, "f", Each<Acos>, kElementwise},
      {"Acosh", 9, kOnce, "f", Each<Acosh>, kElementwise | kMonotonic},
      {"Asin", 7, kOnce, "f", EachOdd<Asin>, kElementwise | kMonotonic},
      {"Asinh", 9, kOnce, "f", EachOdd<Asinh>, kElementwise | kMonotonic},
      {"Atan", 7, kOnce, "f", EachOdd<kernels::Atan>, kElementwise | kMonotonic},
      {"Atanh", 9, kOnce, "f", EachOdd<Atanh>, kElementwise | kMonotonic},
      {"Cos", 7, kOnce, "f", Each<kernels::Cos>, kCurve},
      {"Cosh", 9, kOnce, "f", Each<Saturating<Cosh>>, kElementwise},
      {"Erf", 9, kOnce, "n", EachOdd<kernels::Erf, Curve::kErf>, kCurve | kMonotonic},
      {"Exp", 1, kOnce, "f", Each<Saturating<kernels::Exp>, Curve::kExp>,
       kElementwise | kMonotonic},
      {"Expm1", 29, kOnce, "f", EachOdd<Saturating<kernels::Expm1>>, kElementwise | kMonotonic},
      {"Log", 1, kOnce, "f", Each<kernels::Log>, kElementwise | kMonotonic},
      {"Log1p", 29, kOnce, "f", EachOdd<kernels::Log1p>, kElementwise | kMonotonic},
      {"Sigmoid", 1, kOnce, "f", Each<Saturating<kernels::Sigmoid>, Curve::kSigmoid>,
       kCurve | kMonotonic},
      {"Sin", 7, kOnce, "f", EachOdd<kernels::Sin>, kCurve},
      {"Sinh", 9, kOnce, "f", EachOdd<Saturating<Sinh>>, kElementwise | kMonotonic},
      {"Tan", 7, kOnce, "f", EachOdd<Tan>, kElementwise},
      {"Tanh", 1, kOnce, "f", EachOdd<kernels::Tanh, Curve::kTanh>, kCurve | kMonotonic},
  };
}

}  // namespace assay::runtime
