#pragma once

// Functions for QuickFormula, within the errors that quick_routines.h states. Each passes NaN on,
// and gives zero only where the true value is zero.

#include "kernels/formula/quick_routines.h"
#include "kernels/formula/series.simd.h"
#include "kernels/simd/ordered.h"

namespace assay::kernels::ASSAY_ISA::quick {

// The functions of series.simd.h, and those that are made of them here.
static_assert(kExpError < kQuickSeriesError && kExpm1Error < kQuickSeriesError);
static_assert(3 * kLogError + kRoundoff < kQuickSeriesError);
static_assert(kSinError + kRoundoff < kQuickSeriesError && kAtanError < kQuickSeriesError);

// Of any argument. LogOf itself would turn the special ones into numbers.
inline Vec Log(Vec x) {
  const Vec special = Select(x == Vec(0.0), Vec(-kInfinity), Select(x < Vec(0.0), Vec(kNan), x));
  return Select((x > Vec(0.0)) & (x < Vec(kInfinity)), LogOf(x), special);
}

// As the function of that name on balls, which is within three times the logarithm's error.
inline Vec Log1p(Vec x) {
  const Vec s = Vec(1.0) + x;
  const Vec log = Log(s);
  return Select(IsFinite(log), log + SumError(Vec(1.0), x, s) / s, log);
}

template <class V>
inline V Clamped(const V& x, double limit) {
  return Map([=](Vec one) { return Greater(Vec(-limit), Lesser(Vec(limit), one)); }, x);
}

// The ratios of polynomials below are minimax fits for the relative error, by Remez's algorithm in
// 300 bits. Each stated error is the largest at the extremes of the error curve, with the
// coefficients as they stand here. All are positive, so at an argument that is not negative each
// rounding adds at most u.

// e^(c x) = scale * above / below. Where a function divides anyway, this is half the work of a
// series, and it needs no table.
//
// c x log2(e) = k + r with |r| <= 1/2, and 2^r = (1 + t) / (1 - t) with t = tanh(r log(2) / 2). The
// fit gives t within 572u, and its roundings add 9u. With |t| < 0.172 that is 207u of the quotient,
// and forming its two parts adds 3u. The constant log2(e) is within 0.13u and its product with x
// within u, which moves the argument by 1.13u of itself. So for |c x| <= kQuickExpLimit the
// quotient is within 662u.
template <class V>
struct ExpRatio {
  // `c` is a power of two, or its negative.
  ExpRatio(double c, const V& x) {
    static constexpr Coefficients<2> kOdd = {0x1.3b97ac415343ep+11, 0x1.cdf8623331e21p+4};
    static constexpr Coefficients<3> kEven = {0x1.c74dbeec919f4p+12, 0x1.76faca513c910p+8, 1};
    constexpr double kBiasedShifter = kIntegerShifter + 1023;
    const V shifted = MulAdd(x, V(c * kLog2OfE), V(kBiasedShifter));
    const V r = MulAdd(x, V(c * kLog2OfE), V(kBiasedShifter) - shifted);
    const V even = Polynomial(kEven, r * r);
    const V odd = Polynomial(kOdd, r * r);
    scale = Map([](Vec sum) { return FromBits(ToBits(sum) << 52); }, shifted);
    above = MulAdd(r, odd, even);
    below = Map([](Vec a, Vec b, Vec sum) { return MulSubtract(a, b, sum); }, r, odd, even);
    excess = (r + r) * odd;
  }

  V scale;
  V above;
  V below;
  V excess;  // above - below, without cancellation.
};

// Two roundings more, unless a table makes the series quicker than a division.
template <class V>
inline V Exp(const V& x) {
  if constexpr (kIsa == Isa::kAvx512) return ExpOf(x);
  const ExpRatio e(1, x);
  return e.scale * e.above / e.below;
}

// No more than the exponential's error, and 3u.
template <class V>
inline V Sigmoid(const V& x) {
  const ExpRatio e(-1, x);
  return e.below / MulAdd(e.scale, e.above, e.below);
}

// With e^2x = 2^k 2^r this is (T + t) / (1 + T t), where T = tanh(k log(2) / 2). If k is 0, that is
// t. Otherwise |T| >= 1/3, and the error of t grows by at most |t| / (|T| - |t|) < 1.07, to 622u.
// Tanh magnifies no error of its argument. The numerator's terms add up to at most 5 times their
// sum, so the roundings here add less than 30u. 1 - tanh 20 is below u / 10, so the caller clamps x
// there.
constexpr double kTanhLimit = 20;
template <class V>
inline V Tanh(const V& x) {
  const ExpRatio e(2, x);
  return MulAdd(e.scale - V(1.0), e.above, e.excess) / MulAdd(e.scale, e.above, e.below);
}

// The fit of erf x / x in x^2 is within 39u up to 5.5. There erf is within 67u of 1, so the caller
// clamps x. The square, whose powers go up to the tenth, and 42 roundings add 62u.
constexpr double kErfEnd = 5.5;
template <class V>
inline V Erf(const V& x) {
  static constexpr Coefficients<11> kAbove = {
      0x1.393f2e713f180p+39, 0x1.ddae0f92f60dfp+36, 0x1.1dc796032f9c0p+35, 0x1.c84ab8d4b483bp+31,
      0x1.b93dd475058b0p+28, 0x1.b02890b14961fp+24, 0x1.b61d1ed76eebap+20, 0x1.f3c53548d7c49p+15,
      0x1.fc7c9fe4241e8p+10, 0x1.4fd99f5c22679p+4,  0x1.579d09f34fe49p-6};
  static constexpr Coefficients<11> kBelow = {0x1.159b958b22a24p+39,
                                              0x1.22e7b07a50b83p+38,
                                              0x1.246b8416e3140p+36,
                                              0x1.7501a223f3545p+33,
                                              0x1.500ede48f99ecp+30,
                                              0x1.c17b8fa1fae26p+26,
                                              0x1.c6a8d3a350230p+22,
                                              0x1.5916916801f62p+18,
                                              0x1.76d6f7fdfbb8ap+13,
                                              0x1.fee0c48748553p+7,
                                              1};
  return x * Polynomial(kAbove, x * x) / Polynomial(kBelow, x * x);
}

// The fit of e^(x^2) erfc x is within 211u from 0 to kQuickErfcLimit, and 34 roundings add as many
// u. With a rounded square of up to 144, the exponential is within 210u + 144 * 2.13u. That makes
// 762u. On the left the result is 2 less this, and at least as large.
template <class V>
inline V Erfc(const V& x) {
  static constexpr Coefficients<8> kAbove = {
      0x1.6b77fade7dae2p+9, 0x1.474af9c958c75p+10, 0x1.22f51972926fcp+10, 0x1.3f8a783fe7664p+9,
      0x1.cee4d4952a40ep+7, 0x1.b941852bf49d2p+5,  0x1.01aafc2368093p+3,  0x1.20dd74d7ee6ebp-1};
  static constexpr Coefficients<9> kBelow = {
      0x1.6b77fade7db78p+9,  0x1.0a2dd6a11204ep+11, 0x1.62f662b4b0a8ep+11,
      0x1.1a97ede7e6a51p+11, 0x1.274860d9016dcp+10, 0x1.a15d5450da6c9p+8,
      0x1.890d9037b1147p+6,  0x1.c8b45758c763fp+3,  1};
  const ExpRatio e(-1, x * x);
  const V size = Map([](Vec t) { return Abs(t); }, x);
  return Map([](Vec t, Vec right) { return Select(t < Vec(0.0), Vec(2.0) - right, right); }, x,
             e.scale * e.above * Polynomial(kAbove, size) / (e.below * Polynomial(kBelow, size)));
}

// SinOf's absolute error is below u / 2 of a result that is accepted.
inline Vec Sin(Vec x, double quarter_turns, Mask& declined) {
  const Vec y = SinOf(x, quarter_turns);
  declined = declined | (Abs(y) < Abs(x) * Vec(0x1p-50));
  return Select(IsNan(x), x, y);
}

// The power of e is within kLogError + u, so the result within 400 times that and kExpError.
// Left out are exponents that are zero or not finite, and whole powers of negative numbers.
inline Vec Pow(Vec base, Vec exponent, Mask& declined) {
  const Vec power = Log(base) * exponent;
  const Mask vanishes = (base == Vec(0.0)) & (exponent > Vec(0.0));
  const Mask has_sign = (base < Vec(0.0)) & (Floor(exponent) == exponent);
  declined = declined | has_sign | (base == Vec(-kInfinity)) | (exponent == Vec(0.0)) |
             !IsFinite(exponent) | ((Abs(power) > Vec(kQuickExpLimit)) & !vanishes);
  return Select(vanishes, Vec(0.0), ExpOf(power));
}

}  // namespace assay::kernels::ASSAY_ISA::quick
