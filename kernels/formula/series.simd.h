#pragma once

// Elementary functions of exact float64 arguments, each with a bound on its relative error. They
// are plain Taylor series, whose remainders are easy to bound. The bounds leave a factor of two or
// more to spare, and hold whether or not MulAdd is fused.

#include <type_traits>
#include "kernels/formula/ball.h"
#include "kernels/simd/several.h"

namespace assay::kernels::ASSAY_ISA {

template <int kCount>
struct Coefficients {
  double of[kCount];
};

template <int kCount, class Term>
consteval Coefficients<kCount> Series(Term term) {
  Coefficients<kCount> result{};
  for (int n = 0; n < kCount; ++n) result.of[n] = term(n);
  return result;
}

// Exact up to 22.
constexpr double Factorial(int n) { return n <= 1 ? 1 : n * Factorial(n - 1); }
constexpr double Alternating(int n) { return n % 2 == 0 ? 1 : -1; }

// Horner's rule. For one vector a long series takes its even and its odd terms side by side, which
// halves the dependency chain. If each term is at most 0.35 of the one before, the error is below
// 5u of the first.
template <int kCount, class V>
inline V Polynomial(const Coefficients<kCount>& c, const V& x) {
  if constexpr (kCount >= 8 && kCount % 2 == 0 && std::is_same_v<V, Vec>) {
    const Vec square = x * x;
    Vec even(c.of[kCount - 2]);
    Vec odd(c.of[kCount - 1]);
#pragma GCC unroll 16
    for (int n = kCount - 4; n >= 0; n -= 2) {
      even = MulAdd(even, square, Vec(c.of[n]));
      odd = MulAdd(odd, square, Vec(c.of[n + 1]));
    }
    return MulAdd(odd, x, even);
  } else {
    V sum(c.of[kCount - 1]);
#pragma GCC unroll 32
    for (int n = kCount - 2; n >= 0; --n) sum = MulAdd(sum, x, V(c.of[n]));
    return sum;
  }
}

// Adding this to a small number rounds it to an integer, and leaves that in the low bits.
constexpr double kIntegerShifter = 0x1.8p52;
// log 2 within 2^-86. The first part has 32 bits, so its product with an exponent is exact.
constexpr double kLog2High = 0x1.62e42feep-1;
constexpr double kLog2Low = 0x1.a39ef35793c76p-33;
constexpr double kLog2OfE = 0x1.71547652b82fep0;

// 2^(j / 16), rounded to nearest.
constexpr Coefficients<16> kSixteenths = {
    0x1.0000000000000p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0,
    0x1.306fe0a31b715p+0, 0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0,
    0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0, 0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f090p+0,
    0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0, 0x1.ea4afa2a490dap+0};

// The entry that the low four bits of each lane name.
inline Vec LookUp(const Coefficients<16>& table, Bits index) {
#ifdef __AVX512F__
  return _mm512_permutex2var_pd(Load(table.of), __m512i(index), Load(table.of + 8));
#else
  uint64_t places[kLanes];
  __builtin_memcpy(places, &index, sizeof(places));
  double entries[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) entries[lane] = table.of[places[lane] % 16];
  return Load(entries);
#endif
}

// e^x = scale * (1 + rest), for |x| <= 700. Expm1 needs `rest` itself to be accurate.
template <class V>
struct SplitExp {
  V scale;
  V rest;
};

#ifdef __AVX512F__
// Two registers hold a table of 2^(j / 16), which halves the series. x = k log 2 / 16 + r with |r|
// <= 0.0217, and r is off by at most u |r| + 2^-74 (not at all if k = 0). Seven terms drop 0.6u of
// r. With 5u from Polynomial and 2u more, `rest` is within 8u |r|, which is 0.2u of 1 + rest. Six
// terms drop 4.2u of that. `scale` is within u, and exact if k = 0.
template <bool kNeedsRest, class V>
inline SplitExp<V> SplitExpOf(const V& x) {
  static constexpr auto kSeries =
      Series < kNeedsRest ? 7 : 6 > ([](int n) { return 1 / Factorial(n + 1); });
  // Adding k << 48 to an entry's bits adds k / 16 to its exponent, and the j << 48 that it lacks.
  static constexpr auto kTable = Series<16>([](uint64_t j) {
    return __builtin_bit_cast(double, __builtin_bit_cast(uint64_t, kSixteenths.of[j]) - (j << 48));
  });
  const V shifted = MulAdd(x, V(kLog2OfE), V(kIntegerShifter / 16));
  const V k = Map([](Vec sum) { return sum - Vec(kIntegerShifter / 16); }, shifted);
  const V r = MulAdd(k, V(-kLog2Low), MulAdd(k, V(-kLog2High), x));
  const auto scale_of = [](Vec sum) {
    return FromBits(ToBits(LookUp(kTable, ToBits(sum))) + (ToBits(sum) << 48));
  };
  return {Map(scale_of, shifted), r * Polynomial(kSeries, r)};
}
#else
// x = k log 2 + r with |r| <= 0.347, and r is off by at most u |r| + 2^-74 (not at all if k = 0).
// The series stops after r^12 / 12!, and drops less than 5u of r. With 5u from Polynomial and 2u
// more, `rest` is within 12u |r| < 15u |rest|; and that is within 6u of 1 + rest >= 0.707.
template <bool kNeedsRest, class V>
inline SplitExp<V> SplitExpOf(const V& x) {
  static constexpr auto kSeries = Series<12>([](int n) { return 1 / Factorial(n + 1); });
  const V shifted = MulAdd(x, V(kLog2OfE), V(kIntegerShifter));
  const V k = Map([](Vec sum) { return sum - Vec(kIntegerShifter); }, shifted);
  const V r = MulAdd(k, V(-kLog2Low), MulAdd(k, V(-kLog2High), x));
  const V scale = Map([](Vec sum) { return FromBits((ToBits(sum) + 1023) << 52); }, shifted);
  return {scale, r * Polynomial(kSeries, r)};
}
#endif

constexpr double kExpError = 0x1p-49;  // 6u, and u for the last step.
template <class V>
inline V ExpOf(const V& x) {
  const SplitExp<V> e = SplitExpOf<false>(x);
  return MulAdd(e.scale, e.rest, e.scale);
}

// If k is not 0, the result is at least 0.29 max(scale, 1): (4.2u + u) / 0.29 + u < 19u. With the
// table it is at least 0.0205 max(scale, 1), and scale - 1 is exact or larger: 1.2u / 0.0205 + 3u <
// 62u.
constexpr double kExpm1Error = 0x1p-46;
template <class V>
inline V Expm1Of(const V& x) {
  const SplitExp<V> e = SplitExpOf<true>(x);
  return MulAdd(e.scale, e.rest, Map([](Vec scale) { return scale - Vec(1.0); }, e.scale));
}

// x = 2^k m with m between 1/sqrt 2 and sqrt 2, and log m = 2 atanh s with s = (m - 1) / (m + 1),
// s^2 < 0.0295. Ten terms drop 0.3u; s brings 2u, Polynomial 5u and the product u. If k is not 0,
// |log m| is at most the result, and two more roundings make 11u. x must be positive and normal.
constexpr double kLogError = 0x1p-48;
inline Vec LogOf(Vec x) {
  static constexpr auto kSeries = Series<10>([](int n) { return 2.0 / (2 * n + 1); });
  constexpr uint64_t kOne = 0x3ff0000000000000;
  constexpr uint64_t kRootOfHalf = 0x3fe6a09e667f3bcd;
  const Bits biased = (ToBits(x) + (kOne - kRootOfHalf)) >> 52;
  const Vec m = FromBits(ToBits(x) + kOne - (biased << 52));
  const Vec k = FromBits(biased | ToBits(Vec(0x1p52))) - Vec(0x1p52 + 1023);
  const Vec s = (m - Vec(1.0)) / (m + Vec(1.0));
  return MulAdd(k, Vec(kLog2High), MulAdd(k, Vec(kLog2Low), s * Polynomial(kSeries, s * s)));
}

// sin(x + quarter_turns * pi / 2), for |x| < 2^30. x = k pi/2 + r with |r| < 0.786, and r is off by
// at most 2u |r| + 2^-104 |k|. Ten terms of either series drop less than u / 100; with Polynomial's
// 5u and a result of at least 0.7 times the first term, the error is below 11u plus 2^-104 |x|.
constexpr double kSinError = 0x1p-48;
inline Vec SinOf(Vec x, double quarter_turns) {
  static constexpr auto kSine =
      Series<10>([](int n) { return Alternating(n) / Factorial(2 * n + 1); });
  static constexpr auto kCosine =
      Series<10>([](int n) { return Alternating(n) / Factorial(2 * n); });
  const Vec k = Nearest(x * Vec(0x1.45f306dc9c883p-1));
  const Vec r = Fma(k, Vec(-0x1.1a62633145c07p-54), Fma(k, Vec(-0x1.921fb54442d18p0), x));
  const Vec half_turns = (k + Vec(quarter_turns)) * Vec(0.5);
  const Vec value = Select(Floor(half_turns) == half_turns, r * Polynomial(kSine, r * r),
                           Polynomial(kCosine, r * r));
  return FromBits(ToBits(value) ^ (ToBits(Floor(half_turns) + Vec(kIntegerShifter)) << 63));
}

// atan |x| = base + atan z with |z| < 0.4143, where 22 terms drop u / 100. z brings 3u, Polynomial
// and the product 6u, and the base, which is at most twice the result, 3u.
constexpr double kAtanError = 0x1p-48;
inline Vec AtanOf(Vec x) {
  static constexpr auto kSeries = Series<22>([](int n) { return Alternating(n) / (2 * n + 1); });
  constexpr double kQuarterPi = 0x1.921fb54442d18p-1;
  const Vec t = Abs(x);
  const Mask large = t > Vec(2.4142);
  const Mask small = t < Vec(0.4142);
  const Vec z =
      Select(small, t, Select(large, Vec(-1.0), t - Vec(1.0)) / Select(large, t, t + Vec(1.0)));
  const Vec base = Select(small, Vec(0.0), Select(large, Vec(2 * kQuarterPi), Vec(kQuarterPi)));
  return CopySign(MulAdd(z, Polynomial(kSeries, z * z), base), x);
}

struct ErfValues {
  Vec erf;
  Vec erfc;
  Vec slope;  // At the nearest knot.
};

// For 0 <= x <= kErfLimit. From a knot c, with |h| <= 1/128, erf grows by slope * h * the sum of
// p(n) / (n + 1), where Hermite's recurrence gives n p(n) = -2ch p(n - 1) - 2h^2 p(n - 2). Then
// |p(n)| < 0.2^n / n!, twelve terms drop u / 50, and rounding leaves the growth within 20u. The
// growth is at most 0.3 of erfc, and at most 1.01 of erf.
constexpr double kErfError = 0x1p-46;
inline ErfValues ErfOf(Vec x, const ErfKnot* knots) {
  const Vec k = Nearest(x * Vec(kErfSteps));
  double columns[4][kLanes];
  Store(columns[0], k);
  for (int lane = 0; lane < kLanes; ++lane) {
    const ErfKnot& knot = knots[static_cast<int>(columns[0][lane])];
    columns[1][lane] = knot.erf;
    columns[2][lane] = knot.erfc;
    columns[3][lane] = knot.slope;
  }
  const Vec c = k * Vec(1.0 / kErfSteps);
  const Vec h = x - c;
  const Vec first = Vec(-2.0) * c * h;
  const Vec second = Vec(-2.0) * h * h;
  Vec previous(0.0);
  Vec term(1.0);
  Vec sum(1.0);
#pragma GCC unroll 12
  for (int n = 1; n < 12; ++n) {
    const Vec next = MulAdd(first, term, second * previous) * Vec(1.0 / n);
    sum = MulAdd(next, Vec(1.0 / (n + 1)), sum);
    previous = term;
    term = next;
  }
  const Vec growth = Load(columns[3]) * h * sum;
  return {Load(columns[1]) + growth, Load(columns[2]) - growth, Load(columns[3])};
}

}  // namespace assay::kernels::ASSAY_ISA
