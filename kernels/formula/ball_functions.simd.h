#pragma once

// Each operation on vectors of balls. A lane that the operation declines comes back with a radius
// or midpoint that is not finite.

#include "kernels/formula/series.simd.h"
#include "kernels/rounding/target.h"

namespace assay::kernels::ASSAY_ISA {

struct BallVec {
  Vec mid;
  Vec radius;
};

inline Vec Where(Mask mask, Vec value) { return Select(mask, value, Vec(0.0)); }
inline Vec OrDecline(Mask accepted, Vec radius) { return Select(accepted, radius, Vec(kInfinity)); }
inline Mask MayBeNonzero(BallVec x) { return Abs(x.mid) + x.radius > Vec(0.0); }
inline Mask AreApart(BallVec a, BallVec b) {
  return Abs(a.mid - b.mid) > Vec(2.0) * (a.radius + b.radius);
}

// What the settle test needs: room for the radius's own roundings, and for those of the two ends.
inline Vec SettlingRadius(BallVec x) {
  return MulAdd(x.radius, Vec(1 + 0x1p-20), Abs(x.mid) * Vec(2 * kRoundoff));
}

// Arithmetic measures its own error, so that an exact result keeps radius 0 and ties are settled.
inline BallVec Add(BallVec a, BallVec b) {
  const Vec sum = a.mid + b.mid;
  return {sum, a.radius + b.radius + Abs(SumError(a.mid, b.mid, sum))};
}

inline BallVec Negated(BallVec x) { return {Negate(x.mid), x.radius}; }

inline BallVec Multiply(BallVec a, BallVec b) {
  const Vec product = a.mid * b.mid;
  const Vec error = Abs(Fma(a.mid, b.mid, Negate(product)));
  const Mask may_underflow = MayBeNonzero(a) & MayBeNonzero(b) &
                             ((a.radius + b.radius > Vec(0.0)) | (Abs(product) < Vec(kSmall)));
  const Vec inherited = MulAdd(a.radius, Abs(b.mid) + b.radius, Abs(a.mid) * b.radius);
  return {product, inherited + error + Where(may_underflow, Vec(kTiny))};
}

// |A / B - q| = |A - q B| / |B|.
inline BallVec Divide(BallVec a, BallVec b) {
  const Vec q = a.mid / b.mid;
  const Mask may_underflow = MayBeNonzero(a) & ((a.radius + b.radius > Vec(0.0)) |
                                                (Min(Abs(a.mid), Abs(q)) < Vec(kSmall)));
  const Vec tiny = Where(may_underflow, Vec(kTiny));
  const Vec residual =
      Abs(Fma(q, b.mid, Negate(a.mid))) + MulAdd(Abs(q), b.radius, a.radius) + tiny;
  return {q,
          OrDecline(b.radius * Vec(4.0) < Abs(b.mid), residual / (Abs(b.mid) - b.radius) + tiny)};
}

// |sqrt X - s| = |X - s^2| / (sqrt X + s).
inline BallVec SquareRoot(BallVec x) {
  const Vec s = Sqrt(x.mid);
  const Vec residual = Abs(Fma(s, s, Negate(x.mid))) + x.radius;
  const Mask accepted = (x.radius * Vec(2.0) < x.mid) & (x.mid > Vec(kSmall));
  const Vec radius = OrDecline(accepted, residual / s + Where(residual > Vec(0.0), Vec(kTiny)));
  return {s, Select((x.mid == Vec(0.0)) & (x.radius == Vec(0.0)), Vec(0.0), radius)};
}

inline BallVec Choose(Mask mask, BallVec a, BallVec b) {
  return {Select(mask, a.mid, b.mid), Select(mask, a.radius, b.radius)};
}

// Max or Min, of which neither moves by more than its operands do.
inline BallVec Extreme(Mask takes_b, BallVec a, BallVec b) {
  const BallVec chosen = Choose(takes_b | IsNan(b.mid), b, a);
  return {chosen.mid, Select(AreApart(a, b), chosen.radius, a.radius + b.radius)};
}

inline BallVec ChooseIfLess(BallVec a, BallVec b, BallVec then, BallVec otherwise) {
  const Mask decided =
      (a.radius + b.radius == Vec(0.0)) | AreApart(a, b) | IsNan(a.mid) | IsNan(b.mid);
  return Choose(decided, Choose(a.mid < b.mid, then, otherwise), {Vec(0.0), Vec(kInfinity)});
}

// Functions inherit their argument's radius through their slope at the midpoint. Across a radius
// of at most kNarrow, on the function's own scale, that slope grows by less than kSlack.
constexpr double kNarrow = 0x1p-10;
constexpr double kSlack = 1.01;
constexpr double kExpLimit = 600;
constexpr double kBelowExpLimit = 0x1p-865;  // More than e^-600.

// The argument of a function that is all but constant below `low` and above `high`.
struct Clamped {
  Vec mid;
  Vec radius;
  Mask accepted;
};

inline Clamped Clamp(BallVec x, double low, double high) {
  const Vec mid = Min(Max(Select(IsNan(x.mid), Vec(0.0), x.mid), Vec(low)), Vec(high));
  const Vec radius = Where(!(Abs(x.mid - mid) > Vec(2.0) * x.radius), x.radius);
  return {mid, radius, Mask((radius < Vec(kNarrow)) & IsFinite(x.mid))};
}

inline BallVec Exp(BallVec x) {
  const Clamped c = Clamp(x, -kExpLimit, kExpLimit);
  const Vec y = ExpOf(c.mid);
  const Vec radius = MulAdd(y, MulAdd(c.radius, Vec(kSlack), Vec(kExpError)), Vec(kBelowExpLimit));
  return {y, OrDecline(c.accepted & (x.mid < Vec(kExpLimit)), Where(MayBeNonzero(x), radius))};
}

// The value at the lower clamp is within the error bound of -1.
inline BallVec Expm1(BallVec x) {
  const Clamped c = Clamp(x, -kExpLimit, kExpLimit);
  const Vec y = Expm1Of(c.mid);
  const Vec radius = MulAdd(Abs(y), Vec(kExpm1Error), (Abs(y) + Vec(1.0)) * c.radius * Vec(kSlack));
  return {y, OrDecline(c.accepted & (x.mid < Vec(kExpLimit)), radius)};
}

inline BallVec Log(BallVec x) {
  const Vec y = LogOf(x.mid);
  const Vec relative = x.radius / x.mid;
  const Mask accepted = (x.mid > Vec(kSmall)) & IsFinite(x.mid) & (relative < Vec(kNarrow));
  return {y, OrDecline(accepted, MulAdd(Abs(y), Vec(kLogError), relative * Vec(kSlack)))};
}

// With 1 + x = s + e exactly, log(1 + x) = log s + e / s within u |e / s|. Neither part is more
// than 2.01 times the result.
inline BallVec Log1p(BallVec x) {
  const Vec s = Vec(1.0) + x.mid;
  const BallVec log = Log({s, x.radius});
  const Vec y = log.mid + SumError(Vec(1.0), x.mid, s) / s;
  return {y, MulAdd(Abs(y), Vec(kLogError), log.radius)};
}

// With e = exp(-|x|), the result is 1 / (1 + e) or e / (1 + e): e's error and 2u more. The slope is
// less than the result.
inline BallVec Sigmoid(BallVec x) {
  const Clamped c = Clamp(x, -kExpLimit, kExpLimit);
  const Vec e = ExpOf(Negate(Abs(c.mid)));
  const Vec y = Select(c.mid < Vec(0.0), e, Vec(1.0)) / (Vec(1.0) + e);
  const Vec radius =
      MulAdd(y, MulAdd(c.radius, Vec(kSlack), Vec(2 * kExpError)), Vec(kBelowExpLimit));
  return {y, OrDecline(c.accepted, Where(MayBeNonzero(x), radius))};
}

// tanh |x| = m / (m + 2) with m = expm1 |2x|: m's error and 2u more. 1 - tanh 20 is below u / 10.
inline BallVec Tanh(BallVec x) {
  const Clamped c = Clamp(x, -20, 20);
  const Vec m = Expm1Of(Vec(2.0) * Abs(c.mid));
  const Vec y = m / (m + Vec(2.0));
  return {CopySign(y, x.mid), OrDecline(c.accepted, MulAdd(y, Vec(2 * kExpm1Error), c.radius))};
}

// Between a knot and any point of a narrow ball the slope grows by at most e^(24 (1/128 + 2^-10)),
// which is less than 1.25. erfc at the last knot is below 2^-210.
template <bool kComplement>
inline BallVec Erf(BallVec x, const ErfKnot* knots) {
  const Clamped c = Clamp(x, -kErfLimit, kErfLimit);
  const ErfValues at = ErfOf(Abs(c.mid), knots);
  const Vec y =
      kComplement ? Select(c.mid < Vec(0.0), Vec(1.0) + at.erf, at.erfc) : CopySign(at.erf, x.mid);
  const Vec radius = MulAdd(Abs(y), Vec(kErfError), at.slope * c.radius * Vec(1.25)) +
                     Where(Abs(c.mid) == Vec(kErfLimit), Vec(0x1p-210));
  return {y, OrDecline(c.accepted, Where(MayBeNonzero(x), radius))};
}

inline BallVec Sin(BallVec x, double quarter_turns) {
  const Vec y = SinOf(x.mid, quarter_turns);
  const Vec radius = MulAdd(Abs(y), Vec(kSinError), MulAdd(Abs(x.mid), Vec(0x1p-103), x.radius));
  return {y, OrDecline(Abs(x.mid) < Vec(0x1p30), Where(MayBeNonzero(x), radius))};
}

// The slope is 1 / (1 + x^2), and a ball narrower than half its midpoint stays above x^2 / 4.
inline BallVec Atan(BallVec x) {
  const Vec y = AtanOf(x.mid);
  const Mask far = (Abs(x.mid) > Vec(2.0)) & (x.radius * Vec(2.0) < Abs(x.mid));
  const Vec inherited = Select(far, Vec(4.0) * x.radius / x.mid / x.mid, x.radius);
  return {y, MulAdd(Abs(y), Vec(kAtanError), inherited)};
}

inline BallVec Pow(BallVec base, BallVec exponent) {
  const BallVec log = Log({Abs(base.mid), base.radius});
  const BallVec magnitude = Exp(Multiply(log, exponent));
  const Mask whole = (exponent.radius == Vec(0.0)) & (Floor(exponent.mid) == exponent.mid);
  const Vec half = exponent.mid * Vec(0.5);
  const Vec sign = Select(Floor(half) == half, Vec(1.0), base.mid);
  const Mask accepted = IsFinite(log.radius + exponent.radius) & ((base.mid > Vec(0.0)) | whole);
  return {CopySign(magnitude.mid, sign), OrDecline(accepted, magnitude.radius)};
}

}  // namespace assay::kernels::ASSAY_ISA
