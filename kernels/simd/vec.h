#pragma once

// Float64 vectors, for *.simd.cc files only. The build compiles each of those once per instruction
// set, with ASSAY_ISA naming a namespace of its own. They must not emit inline functions from
// outside that namespace (standard containers, say), or the linker may hand an AVX-512 copy to
// every caller; scripts/check-isa-symbols enforces this.
//
// Each back end provides Vec, Mask, Bits, kLanes and these operations:
//   Fma                    rounds once.
//   MulAdd                 rounds once or twice, whichever is faster. Bounds must allow for both.
//   MulSubtract            is c - a * b, rounded as by MulAdd.
//   Min, Max               are unspecified for NaN and for zeros of different sign.
//   Nearest                rounds to an integer, ties to even.
//   LaneBits               has bit i set if lane i of the mask is.
//   StoreAndCompareFloats  stores `high` as float32, and gives the lane bits where `low` rounds to
//                          the same bits and is not NaN.

#include "kernels/simd/isa.h"

#ifdef ASSAY_ISA_IS_PORTABLE
#include "kernels/simd/vec_portable.h"
#else
#include "kernels/simd/vec_xsimd.h"
#endif

namespace assay::kernels::ASSAY_ISA {

static_assert(kLanes <= kMaxLanes);

constexpr unsigned kAllLanes = (1U << kLanes) - 1;
constexpr uint64_t kSignBit = uint64_t{1} << 63;
constexpr double kInfinity = __builtin_inf();
constexpr double kNan = __builtin_nan("");

inline int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }
inline bool Any(Mask mask) { return LaneBits(mask) != 0; }
inline Mask IsNan(Vec v) { return !(v == v); }  // NOLINT(misc-redundant-expression)
inline Mask IsFinite(Vec v) { return Abs(v) < Vec(kInfinity); }
inline Vec Negate(Vec v) { return FromBits(ToBits(v) ^ kSignBit); }
inline Vec CopySign(Vec magnitude, Vec sign) {
  return FromBits((ToBits(magnitude) & ~kSignBit) | (ToBits(sign) & kSignBit));
}
inline Vec Truncate(Vec v) { return CopySign(Floor(Abs(v)), v); }

// a + b - sum exactly, where sum is the rounded a + b (Knuth's TwoSum).
inline Vec SumError(Vec a, Vec b, Vec sum) {
  const Vec b_part = sum - a;
  return (a - (sum - b_part)) + (b - b_part);
}

// A positive lower bound on the value of the lowest set bit; infinity for zero and NaN. Clearing
// that bit and subtracting gives it exactly, or for a power of two gives at least half of it.
inline Vec Quantum(Vec v) {
  const Vec magnitude = Abs(v);
  const Bits bits = ToBits(magnitude);
  const Vec lowest = magnitude - FromBits(bits & (bits - 1));
  return Select(lowest > Vec(0.0), lowest, Vec(kInfinity));
}

// Keeps the lanes below `count`, and puts `fill` in the others.
inline Vec FirstLanes(Vec v, int64_t count, double fill) {
  static constexpr double kIndex[kMaxLanes] = {0, 1, 2, 3, 4, 5, 6, 7};
  return Select(Load(kIndex) < Vec(static_cast<double>(count)), v, Vec(fill));
}

template <class Combine>
inline double FoldLanes(Vec v, const Combine& combine) {
  double lanes[kLanes];
  Store(lanes, v);
  for (int lane = 1; lane < kLanes; ++lane) lanes[0] = combine(lanes[0], lanes[lane]);
  return lanes[0];
}

inline double FirstLane(Vec v) {
  return FoldLanes(v, [](double first, double) { return first; });
}

inline double SumOfLanes(Vec v) {
  double lanes[kLanes];
  Store(lanes, v);
#pragma GCC unroll 3
  for (int half = kLanes / 2; half > 0; half /= 2) {
#pragma GCC unroll 4
    for (int lane = 0; lane < half; ++lane) lanes[lane] += lanes[lane + half];
  }
  return lanes[0];
}

}  // namespace assay::kernels::ASSAY_ISA
