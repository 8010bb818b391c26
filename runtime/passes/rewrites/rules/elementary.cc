// Rules that write elementary functions in terms of each other, or as polynomials. Each formula is
// chosen so that a result near zero keeps its relative accuracy.

#include <numbers>

#include "runtime/passes/rewrites/rule.h"

namespace assay::runtime::rewrites {
namespace {

// For a function that is 0 at 0. The formula `far` cancels there, so the series `near` is used up
// to `edge`. The difference far(x) - far(clipped x) adds the rest, and is exactly zero within the
// edge, so no Where is needed. Beyond the edge the relative error is about 1 / edge roundings.
Term WithSeriesNearZero(const Term& x, double edge, Term (*near)(const Term&),
                        Term (*far)(const Term&)) {
  // The series' error is at most the fifth power of the edge, and must stay below one rounding.
  if (x.type() == kFloat64) edge /= 64;
  const Term inside = Clip(x, -edge, edge);
  return near(inside) + (far(x) - far(inside));
}

// The next term is x^8 * 62 / 2835 of the result: 3e-7 at the edge.
Term Tanh(Formula& f) {
  return WithSeriesNearZero(
      f[0], 0.25,
      [](const Term& x) {
        return x * Polynomial(x * x, {1, -1.0 / 3, 2.0 / 15, -17.0 / 315});
      },
      [](const Term& x) { return Apply("Sigmoid", x * 2.0) * 2.0; });
}

// The next term is x^5 / 720 of the result: 4e-8 at the edge.
Term Expm1(Formula& f) {
  return WithSeriesNearZero(
      f[0], 0.125,
      [](const Term& x) {
        return x * Polynomial(x, {1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120});
      },
      [](const Term& x) { return Apply("Exp", x); });
}

// log(1 + x) is 2 atanh(z), with z = x / (2 + x). The next term is z^6 / 7: 1e-8 at the edge.
Term Log1p(Formula& f) {
  const auto series = [](const Term& x) {
    const Term z = x / (x + 2.0);
    return z * Polynomial(z * z, {2, 2.0 / 3, 2.0 / 5});
  };
  return WithSeriesNearZero(f[0], 0.125, series,
                            [](const Term& x) { return Apply("Log", x + 1.0); });
}

// exp(x) = sigmoid(x) / sigmoid(-x), and neither of those cancels. From x = 87 on the divisor would
// be subnormal in float32, so this takes x / 2 and squares the result.
Term ExpAsSigmoids(Formula& f) {
  const Term half = f[0] * 0.5;
  const Term root = Apply("Sigmoid", half) / Apply("Sigmoid", half * -1.0);
  return root * root;
}

// The base 2 is exact. Rounding the exponent gives a relative error of about |x| roundings.
Term ExpAsPow(Formula& f) { return Apply("Pow", 2.0, f[0] * std::numbers::log2e); }

Term SqrtAsPow(Formula& f) { return Apply("Pow", f[0], 0.5); }

// Squaring exp(x / 2) keeps a result near the largest float from overflowing on the way.
Term Hyperbolic(Formula& f) {
  const Term up = Apply("Exp", f[0] * 0.5);
  const Term down = Apply("Exp", f[0] * -0.5);
  if (f.Is("Cosh")) return up * 0.5 * up + down * 0.5 * down;
  return (Apply("Expm1", f[0] * 0.5) - Apply("Expm1", f[0] * -0.5)) * ((up + down) * 0.5);
}

// Each is log1p of an expression that neither cancels nor squares a large x.
Term InverseHyperbolic(Formula& f) {
  if (f.Is("Atanh")) return (Apply("Log1p", f[0]) - Apply("Log1p", f[0] * -1.0)) * 0.5;
  if (f.Is("Acosh")) {
    const Term above = Clip(Apply("Sqrt", (f[0] + 1.0) * 0.5), 0, 0x1p60);
    const Term below = Apply("Sqrt", (f[0] - 1.0) * 0.5);
    // Near 1, above - 1 is below^2 / (above + 1).
    return Apply("Log1p", below + Clip(below, 0, 0x1p60) / (above + 1.0) * below) * 2.0;
  }
  // Beyond 2^30, asinh grows as the logarithm does.
  const Term a = Apply("Abs", f[0]);
  const Term small = Clip(a, 0, 0x1p30);
  const Term square = small * small;
  return Apply("Sign", f[0]) *
         (Apply("Log1p", small + square / (Apply("Sqrt", square + 1.0) + 1.0)) +
          Apply("Log", Apply("Max", a * 0x1p-30, 1.0)));
}

Term Tan(Formula& f) { return Apply("Sin", f[0]) / Apply("Cos", f[0]); }

// cos(x) = 1 - 2 sin(x / 2)^2. With sin(x + pi / 2), rounding would lose the pi / 2 at a large
// angle.
Term CosAsSin(Formula& f) {
  const Term sine = Apply("Sin", f[0] * 0.5);
  return 1.0 - sine * sine * 2.0;
}

// 2 pi is cut into three parts, so that the first two products are exact up to 2^12 turns. Beyond
// that the error is no more than the angle's own rounding. The next term is 6e-8 at pi / 2.
Term Sin(Formula& f) {
  Need(f[0].type() == kFloat32, "the polynomial is for float32");
  constexpr double kTurn = 2 * std::numbers::pi;
  constexpr double kHigh = 0x1.92p2;
  constexpr double kMiddle = 0x1.fb4p-10;
  const Term turns = Apply("Floor", f[0] * (1 / kTurn) + 0.5);
  const Term rest = f[0] - turns * kHigh - turns * kMiddle - turns * (kTurn - kHigh - kMiddle);
  const Term angle = Clip(rest, -4, 4);
  const Term x = Clip(angle, -kTurn / 4, kTurn / 4) * 2.0 - angle;
  return x *
         Polynomial(x * x, {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800});
}

Term PowAsExp(Formula& f) {
  const Bounds base = f[0].bounds();
  Need(IsFloat(f[0].type()) && (base.low > 0 || (base.low == 0 && f[1].bounds().low > 0)),
       "its base may be negative or zero");
  return Apply("Exp", Apply("Log", f[0]) * Cast(f[1], f[0].type()));
}

// Both are twice the Atan of the tangent of half the angle.
Term InverseSine(Formula& f) {
  if (f.Is("Acos")) return Apply("Atan", Apply("Sqrt", (1.0 - f[0]) / (f[0] + 1.0))) * 2.0;
  return Apply("Atan", f[0] / (Apply("Sqrt", (1.0 - f[0]) * (f[0] + 1.0)) + 1.0)) * 2.0;
}

// Three halvings of the angle leave |t| <= tan(pi / 16), where the next term is t^10 / 11: 9e-9.
Term Atan(Formula& f) {
  Need(f[0].type() != kFloat64, "the polynomial is not as good as float64");
  Term t = Clip(f[0], -0x1p40, 0x1p40);
  for (int i = 0; i < 3; ++i) t = t / (Apply("Sqrt", t * t + 1.0) + 1.0);
  return t * Polynomial(t * t, {8, -8.0 / 3, 8.0 / 5, -8.0 / 7, 8.0 / 9});
}

// erf(x) = tanh(x p(x^2 / 16)), where p is a weighted minimax fit on [0, 4] with a relative error
// of 1e-7 in erf. From 4 on, erf rounds to 1.
Term Erf(Formula& f) {
  Need(f[0].type() == kFloat32, "the polynomial is for float32");
  const Term x = Clip(f[0], -4, 4);
  return Apply("Tanh",
               x * Polynomial(x * x * 0.0625, {1.12837927, 1.6443049, -0.0491086945, -2.53863784,
                                               5.74339917, -5.94382564, 2.37988371}));
}

}  // namespace

Rules ElementaryRules() {
  using enum Preference;
  return {
      {"tanh_as_formula", "Tanh", Tanh, kApproximate},
      {"expm1_as_formula", "Expm1", Expm1, kApproximate},
      {"log1p_as_formula", "Log1p", Log1p, kApproximate},
      {"exp_as_sigmoids", "Exp", ExpAsSigmoids, kEqualOverReals},
      {"exp_as_pow", "Exp", ExpAsPow, kEqualOverReals, kLastResort},
      {"sqrt_as_pow", "Sqrt", SqrtAsPow, kSameBits, kLastResort},
      {"hyperbolic_as_exp", "Cosh Sinh", Hyperbolic, kEqualOverReals},
      {"inverse_hyperbolic_as_log", "Acosh Asinh Atanh", InverseHyperbolic, kEqualOverReals},
      {"tan_as_formula", "Tan", Tan, kEqualOverReals},
      {"cos_as_sin", "Cos", CosAsSin, kEqualOverReals},
      {"sin_as_polynomial", "Sin", Sin, kApproximate},
      {"pow_as_exp", "Pow", PowAsExp, kEqualOverReals, kLastResort},
      {"inverse_sine_as_atan", "Acos Asin", InverseSine, kEqualOverReals},
      {"atan_as_polynomial", "Atan", Atan, kApproximate},
      {"erf_as_polynomial", "Erf", Erf, kApproximate},
  };
}

}  // namespace assay::runtime::rewrites
