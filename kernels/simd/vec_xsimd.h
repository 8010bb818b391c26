#pragma once

// Hardware vectors: xsimd, and intrinsics for what it lacks: float32 and float16 conversions, and
// an fma that is fused on every architecture.

#include <cstdint>
#include <utility>
#include <xsimd/xsimd.hpp>

namespace assay::kernels::ASSAY_ISA {

#if defined(__AVX512F__)

using Vec = xsimd::batch<double, xsimd::avx512dq>;
using Mask = Vec::batch_bool_type;
constexpr Isa kIsa = Isa::kAvx512;
constexpr int kRegisters = 32;

inline Vec Fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_pd(a, b, c); }
inline Vec LoadFloats(const float* from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }
inline void StoreFloats(float* to, Vec v) { _mm256_storeu_ps(to, _mm512_cvtpd_ps(v)); }
inline Vec LoadHalves(const void* from) {
  return _mm512_cvtps_pd(_mm256_cvtph_ps(_mm_loadu_si128(static_cast<const __m128i*>(from))));
}
inline void StoreHalvesOfFloats(void* to, Vec v) {
  _mm_storeu_si128(static_cast<__m128i*>(to),
                   _mm256_cvtps_ph(_mm512_cvtpd_ps(v), _MM_FROUND_TO_NEAREST_INT));
}
inline unsigned LaneBits(Mask mask) { return static_cast<__mmask8>(mask.data); }

inline unsigned StoreAndCompareFloats(float* to, Vec low, Vec high) {
  const __m256 a = _mm512_cvtpd_ps(low);
  const __m256 b = _mm512_cvtpd_ps(high);
  _mm256_storeu_ps(to, b);
  const __mmask8 same_bits =
      _mm256_cmpeq_epi32_mask(_mm256_castps_si256(a), _mm256_castps_si256(b));
  return _mm256_mask_cmp_ps_mask(same_bits, a, b, _CMP_EQ_OQ);
}

#elif defined(__AVX2__)

using Vec = xsimd::batch<double, xsimd::fma3<xsimd::avx2> >;
using Mask = Vec::batch_bool_type;
constexpr Isa kIsa = Isa::kAvx2;
constexpr int kRegisters = 16;

inline Vec Fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_pd(a, b, c); }
inline Vec LoadFloats(const float* from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
inline void StoreFloats(float* to, Vec v) { _mm_storeu_ps(to, _mm256_cvtpd_ps(v)); }
inline Vec LoadHalves(const void* from) {
  return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(from)));
}
inline void StoreHalvesOfFloats(void* to, Vec v) {
  _mm_storeu_si64(to, _mm_cvtps_ph(_mm256_cvtpd_ps(v), _MM_FROUND_TO_NEAREST_INT));
}
inline unsigned LaneBits(Mask mask) { return _mm256_movemask_pd(mask); }

inline unsigned StoreAndCompareFloats(float* to, Vec low, Vec high) {
  const __m128 a = _mm256_cvtpd_ps(low);
  const __m128 b = _mm256_cvtpd_ps(high);
  _mm_storeu_ps(to, b);
  const __m128i same_bits = _mm_cmpeq_epi32(_mm_castps_si128(a), _mm_castps_si128(b));
  return _mm_movemask_ps(_mm_and_ps(_mm_cmpeq_ps(a, b), _mm_castsi128_ps(same_bits)));
}

#else

using Vec = xsimd::batch<double, xsimd::neon64>;
using Mask = Vec::batch_bool_type;
constexpr Isa kIsa = Isa::kNeon;
constexpr int kRegisters = 32;

inline Vec Fma(Vec a, Vec b, Vec c) { return vfmaq_f64(c, a, b); }
inline Vec LoadFloats(const float* from) { return vcvt_f64_f32(vld1_f32(from)); }
inline void StoreFloats(float* to, Vec v) { vst1_f32(to, vcvt_f32_f64(v)); }
inline Vec LoadHalves(const void* from) {
  float16x4_t halves = {};
  __builtin_memcpy(&halves, from, sizeof(halves) / 2);
  return vcvt_f64_f32(vget_low_f32(vcvt_f32_f16(halves)));
}
inline void StoreHalvesOfFloats(void* to, Vec v) {
  const float16x4_t halves = vcvt_f16_f32(vcombine_f32(vcvt_f32_f64(v), vdup_n_f32(0)));
  __builtin_memcpy(to, &halves, sizeof(halves) / 2);
}
inline unsigned LaneBits(Mask mask) {
  return (vgetq_lane_u64(mask, 0) & 1) | (vgetq_lane_u64(mask, 1) & 2);
}

inline unsigned StoreAndCompareFloats(float* to, Vec low, Vec high) {
  const float32x2_t a = vcvt_f32_f64(low);
  const float32x2_t b = vcvt_f32_f64(high);
  vst1_f32(to, b);
  const uint32x2_t same =
      vand_u32(vceq_f32(a, b), vceq_u32(vreinterpret_u32_f32(a), vreinterpret_u32_f32(b)));
  return (vget_lane_u32(same, 0) & 1) | (vget_lane_u32(same, 1) & 2);
}

#endif

constexpr int kLanes = Vec::size;

inline Vec Load(const double* from) { return Vec::load_unaligned(from); }
inline void Store(double* to, Vec v) { v.store_unaligned(to); }

// Scalar loads: gather instructions are slower on many CPUs.
inline Vec GatherFloats(const float* from, const int64_t* offsets) {
  using Floats = float __attribute__((vector_size(sizeof(Vec) / 2)));
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    const Floats floats = {from[offsets[kLane]]...};
    return LoadFloats(reinterpret_cast<const float*>(&floats));
  }
  (std::make_integer_sequence<int, kLanes>());
}

// Reads no further than the last one.
inline Vec LoadEveryOtherFloat(const float* from) {
  using Floats = float __attribute__((vector_size(sizeof(Vec) / 2)));
  Floats low;
  Floats high;
  __builtin_memcpy(&low, from, sizeof(low));
  __builtin_memcpy(&high, from + kLanes - 1, sizeof(high));
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
    const Floats even = __builtin_shufflevector(low, high, (2 * kLane + (2 * kLane >= kLanes))...);
    return LoadFloats(reinterpret_cast<const float*>(&even));
  }
  (std::make_integer_sequence<int, kLanes>());
}

// Keeps the compiler from loading a value again for each use.
inline void KeepInRegister([[maybe_unused]] Vec& v) {
#ifdef __x86_64__
  asm("" : "+v"(v.data));
#endif
}

inline Vec MulAdd(Vec a, Vec b, Vec c) { return Fma(a, b, c); }
inline Vec MulSubtract(Vec a, Vec b, Vec c) { return xsimd::fnma(a, b, c); }
inline Vec Abs(Vec v) { return xsimd::abs(v); }
inline Vec Sqrt(Vec v) { return xsimd::sqrt(v); }
inline Vec Floor(Vec v) { return xsimd::floor(v); }
inline Vec Nearest(Vec v) { return xsimd::nearbyint(v); }
inline Vec Min(Vec a, Vec b) { return xsimd::min(a, b); }
inline Vec Max(Vec a, Vec b) { return xsimd::max(a, b); }
inline Vec Select(Mask mask, Vec a, Vec b) { return xsimd::select(mask, a, b); }

using Bits = uint64_t __attribute__((vector_size(sizeof(Vec))));
inline Bits ToBits(Vec v) { return __builtin_bit_cast(Bits, v.data); }
inline Vec FromBits(Bits bits) { return __builtin_bit_cast(Vec::register_type, bits); }

// Swaps the off-diagonal kSide x kSide blocks of every square of twice that size.
template <int kSide, int... kLane>
inline void SwapBlocks(Vec (&rows)[kLanes], std::integer_sequence<int, kLane...> lanes) {
#pragma GCC unroll 8
  for (int row = 0; row < kLanes; ++row) {
    if ((row & kSide) != 0) continue;
    const Vec::register_type a = rows[row];
    const Vec::register_type b = rows[row + kSide];
    rows[row] = __builtin_shufflevector(a, b, (kLane & kSide ? kLanes + kLane - kSide : kLane)...);
    rows[row + kSide] =
        __builtin_shufflevector(a, b, (kLane & kSide ? kLanes + kLane : kLane + kSide)...);
  }
  if constexpr (2 * kSide < kLanes) SwapBlocks<2 * kSide>(rows, lanes);
}

inline void Transpose(Vec (&rows)[kLanes]) {
  SwapBlocks<1>(rows, std::make_integer_sequence<int, kLanes>());
}

}  // namespace assay::kernels::ASSAY_ISA
