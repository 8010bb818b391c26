#include "kernels/formula/wide_mix.h"

#include "kernels/formula/wide_ball.simd.h"
#include "kernels/rounding/settle.simd.h"

namespace assay::kernels {
namespace ASSAY_ISA {
namespace {

using wide::Exact;
using wide::Wide;

Wide At(const Balls& balls, int i) {
  return {Load(balls.mid + i), Load(balls.low + i), Load(balls.radius + i)};
}

void Put(Balls& balls, int i, Wide sum) {
  sum = wide::Joined(sum.high, sum.low, sum.radius);
  Store(balls.mid + i, sum.high);
  Store(balls.low + i, sum.low);
  Store(balls.radius + i, sum.radius);
}

// An FMA measures a product's error unless that underflows, which it cannot where the product of
// the smallest parts is above kSmall. Elsewhere, and for products of radii, kTiny covers it. An
// overflow leaves a part that is not finite, and that never settles. A whole `a` is exact, and its
// products cannot underflow. With kStarts, the sum is zero so far.
template <bool kHasLow, bool kIsWhole = false, bool kStarts = false>
[[gnu::always_inline]] inline void AddProduct(Wide& sum, Wide a, Wide b) {
  const auto add_to_low = [&](Vec term) {
    const Vec low = sum.low + term;
    sum.radius = sum.radius + Abs(SumError(sum.low, term, low));
    sum.low = low;
  };
  const auto add_cross = [&](Vec x, Vec y) {
    add_to_low(x * y);
    sum.radius = sum.radius + Abs(Fma(x, y, Negate(x * y)));
  };
  const auto smallest = [](Wide x) { return Abs(Select(x.low == Vec(0.0), x.high, x.low)); };
  const Vec product = a.high * b.high;
  const Vec error = Fma(a.high, b.high, Negate(product));
  if (kStarts) {
    sum = {product, error, Vec(0.0)};
  } else {
    const Vec high = sum.high + product;
    add_to_low(SumError(sum.high, product, high));
    sum.high = high;
    add_to_low(error);
  }
  if (kHasLow) add_cross(a.high, b.low);
  if (kIsWhole) {
    if (kHasLow) sum.radius = MulAdd(Abs(a.high), b.radius, sum.radius);
    return;
  }
  if (Any(a.low != Vec(0.0))) add_cross(a.low, b.high);
  const Vec dropped =
      MulAdd(a.radius, SizeOf(b), MulAdd(Abs(a.high), b.radius, Abs(a.low * b.low)));
  const Mask is_risky =
      (SizeOf(a) > Vec(0.0)) & (SizeOf(b) > Vec(0.0)) &
      ((smallest(a) * smallest(b) < Vec(kSmall)) | (a.radius + b.radius > Vec(0.0)));
  sum.radius = sum.radius + dropped + Where(is_risky, Vec(kTiny));
}

Vec GatherAt(const double* values, const WideTap& tap, int i) {
  double lanes[kLanes];
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = values[tap.offsets[i + lane]];
  return Load(lanes);
}

template <bool kAreWhole>
[[gnu::always_inline]] inline Wide MeasuredSum(const double* values, const WideTap* taps,
                                               int64_t tap_count, int i) {
  Wide sum = Exact(Vec(0.0));
  AddProduct<false, kAreWhole, true>(sum, At(taps[0].weights, i),
                                     Exact(GatherAt(values, taps[0], i)));
  for (int64_t t = 1; t < tap_count; ++t)
    AddProduct<false, kAreWhole>(sum, At(taps[t].weights, i), Exact(GatherAt(values, taps[t], i)));
  return sum;
}

void Gather(const double* values, const WideTap* taps, int64_t tap_count, bool are_whole, int count,
            Balls& sums) {
  for (int i = 0; i < count; i += kLanes) {
    Put(sums, i,
        are_whole ? MeasuredSum<true>(values, taps, tap_count, i)
                  : MeasuredSum<false>(values, taps, tap_count, i));
  }
}

// Let the n products' magnitudes add up to M. The highs' additions leave errors of at most u M
// each, and the products' other parts come to 2u M. Making those parts rounds by 2u^2 M, adding
// each to its error by (n + 2) u^2 M, and the n additions to the low sum by n (n + 2) u^2 M. That
// is below (n + 2)^2 u^2 M by enough for the second order, with 1% for M's own rounding. kTiny
// covers underflow.
bool GatherAndSettle(const double* values, const WideTap* taps, int64_t tap_count, int count,
                     double* results) {
  bool has_open = false;
  const double steps = static_cast<double>(tap_count + 2) * kRoundoff;
  for (int i = 0; i < count; i += kLanes) {
    Wide sum = {Vec(0.0), Vec(0.0), Vec(kTiny)};
    Vec magnitude(0.0);
    for (int64_t t = 0; t < tap_count; ++t) {
      const Wide weight = At(taps[t].weights, i);
      const Vec value = GatherAt(values, taps[t], i);
      const Vec product = weight.high * value;
      const Vec high = sum.high + product;
      const Vec rest = Fma(weight.low, value, Fma(weight.high, value, Negate(product)));
      sum = {high, sum.low + (SumError(sum.high, product, high) + rest),
             MulAdd(weight.radius, Abs(value), sum.radius)};
      magnitude = magnitude + Abs(product);
    }
    Vec result =
        NearestWide(sum.high, sum.low, MulAdd(magnitude, Vec(1.01 * steps * steps), sum.radius));
    if (Any(IsNan(result))) [[unlikely]] {
      sum = MeasuredSum<false>(values, taps, tap_count, i);
      result = NearestWide(sum.high, sum.low, sum.radius);
      has_open |= Any(IsNan(result));
    }
    Store(results + i, result);
  }
  return has_open;
}

template <bool kHasLow, bool kIsWhole, bool kStarts>
void AddRowAs(WideArray row, WideArray weight, int count, Balls& sums) {
  const Wide factor{Vec(*weight.high), Vec(*weight.low), Vec(*weight.radius)};
  const auto add = [&](int i, const auto& load) __attribute__((always_inline)) {
    Wide sum = kStarts ? Exact(Vec(0.0)) : At(sums, i);
    AddProduct<kHasLow, kIsWhole, kStarts>(
        sum, factor,
        kHasLow ? Wide{load(row.high), load(row.low), load(row.radius)} : Exact(load(row.high)));
    Put(sums, i, sum);
  };
  int i = 0;
  for (; i + kLanes <= count; i += kLanes)
    add(i, [&](const double* part) { return Load(part + i); });
  if (i == count) return;
  add(i, [&](const double* part) {
    double lanes[kLanes] = {};
    for (int lane = 0; lane < count - i; ++lane) lanes[lane] = part[i + lane];
    return Load(lanes);
  });
}

void AddRow(WideArray row, WideArray weight, bool from_zero, int count, Balls& sums) {
  static constexpr decltype(&AddRowAs<false, false, false>) kVariants[2][2][2] = {
      {{AddRowAs<false, false, false>, AddRowAs<false, false, true>},
       {AddRowAs<false, true, false>, AddRowAs<false, true, true>}},
      {{AddRowAs<true, false, false>, AddRowAs<true, false, true>},
       {AddRowAs<true, true, false>, AddRowAs<true, true, true>}}};
  const bool is_whole =
      *weight.low == 0 && *weight.radius == 0 && __builtin_floor(*weight.high) == *weight.high;
  kVariants[row.low != nullptr][is_whole][from_zero](row, weight, count, sums);
}

// Times a power of two between 2^-53 and 1, which is exact for every part above kSmall.
Wide Scaled(Wide x, Vec factor) {
  const auto is_small = [](Vec part) { return (part != Vec(0.0)) & (Abs(part) < Vec(kSmall)); };
  return {x.high * factor, x.low * factor,
          MulAdd(x.radius, factor,
                 Where(is_small(x.high) | is_small(x.low) | is_small(x.radius), Vec(kTiny)))};
}

// S / d = q + c + (S - q d - c d) / d, for any q and c. With d >= 1 that rest is not enlarged, and
// kTiny covers the underflow of its quotient.
Wide Quotient(Wide sum, Vec d) {
  Vec parts[2];
  for (Vec& part : parts) {
    part = (sum.high + sum.low) / d;
    AddProduct<false>(sum, Exact(Negate(part)), Exact(d));
  }
  const Vec rest = Abs(sum.high + sum.low) + sum.radius;
  return {parts[0], parts[1], Select(rest == Vec(0.0), rest, rest / d + Vec(kTiny))};
}

bool SettleQuotients(const Balls& sums, double denominator, int count, double* results) {
  bool has_open = false;
  const double reciprocal = 1 / denominator;
  const bool is_power_of_two = __builtin_bit_cast(uint64_t, denominator) << 12 == 0;
  for (int i = 0; i < count; i += kLanes) {
    const Wide sum = At(sums, i);
    const Wide y = denominator == 1  ? sum
                   : is_power_of_two ? Scaled(sum, Vec(reciprocal))
                                     : Quotient(sum, Vec(denominator));
    const Vec result = NearestWide(y.high, y.low, y.radius);
    has_open |= Any(IsNan(result));
    Store(results + i, result);
  }
  return has_open;
}

}  // namespace
}  // namespace ASSAY_ISA

template <Isa>
const WideMixRoutines& WideMixRoutines::For() {
  using namespace ASSAY_ISA;
  static constexpr WideMixRoutines kRoutines = {Gather, GatherAndSettle, AddRow, SettleQuotients};
  return kRoutines;
}
template const WideMixRoutines& WideMixRoutines::For<ASSAY_ISA::kIsa>();

}  // namespace assay::kernels
