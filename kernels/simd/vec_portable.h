#pragma once

// A vector of one lane. xsimd's generic code will not do: its fma rounds twice.

#include <cstdint>

#ifdef __clang__
#pragma clang diagnostic ignored "-Wbitwise-instead-of-logical"  // Masks are bool here.
#endif

namespace assay::kernels::ASSAY_ISA {

using Vec = double;
using Mask = bool;
constexpr Isa kIsa = Isa::kPortable;
constexpr int kLanes = 1;
constexpr int kRegisters = 16;

inline Vec Load(const double* from) { return *from; }
inline void Store(double* to, Vec v) { *to = v; }
inline Vec LoadFloats(const float* from) { return *from; }
inline Vec LoadEveryOtherFloat(const float* from) { return *from; }
inline Vec GatherFloats(const float* from, const int64_t* offsets) { return from[*offsets]; }
inline void StoreFloats(float* to, Vec v) { *to = static_cast<float>(v); }

inline void KeepInRegister(Vec& /*v*/) {}

inline Vec Fma(Vec a, Vec b, Vec c) { return __builtin_fma(a, b, c); }
inline Vec MulAdd(Vec a, Vec b, Vec c) { return a * b + c; }
inline Vec MulSubtract(Vec a, Vec b, Vec c) { return c - a * b; }
inline Vec Abs(Vec v) { return __builtin_fabs(v); }
inline Vec Sqrt(Vec v) { return __builtin_sqrt(v); }
inline Vec Floor(Vec v) { return __builtin_floor(v); }
inline Vec Nearest(Vec v) { return __builtin_rint(v); }
inline Vec Min(Vec a, Vec b) { return a < b ? a : b; }
inline Vec Max(Vec a, Vec b) { return a > b ? a : b; }
inline Vec Select(Mask mask, Vec a, Vec b) { return mask ? a : b; }
inline unsigned LaneBits(Mask mask) { return mask ? 1 : 0; }

inline unsigned StoreAndCompareFloats(float* to, Vec low, Vec high) {
  const auto a = static_cast<float>(low);
  const auto b = static_cast<float>(high);
  *to = b;
  return LaneBits(a == b && __builtin_bit_cast(uint32_t, a) == __builtin_bit_cast(uint32_t, b));
}

using Bits = uint64_t;
inline Bits ToBits(Vec v) { return __builtin_bit_cast(Bits, v); }
inline Vec FromBits(Bits bits) { return __builtin_bit_cast(Vec, bits); }

inline void Transpose(Vec (&/*rows*/)[kLanes]) {}

}  // namespace assay::kernels::ASSAY_ISA
