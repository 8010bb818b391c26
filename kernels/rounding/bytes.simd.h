#pragma once

// Between vectors and integers of 8 bits.

#include "kernels/rounding/settle.simd.h"

namespace assay::kernels::ASSAY_ISA {

template <class T>
constexpr bool kIsByte = std::is_same_v<T, uint8_t> || std::is_same_v<T, int8_t>;

template <class T>
requires kIsByte<T>
inline Vec LoadNarrow(const T* from) {
#if defined(__AVX512F__)
  const __m128i bytes = _mm_loadu_si64(from);
  return _mm512_cvtepi64_pd(std::is_signed_v<T> ? _mm512_cvtepi8_epi64(bytes)
                                                : _mm512_cvtepu8_epi64(bytes));
#elif defined(__AVX2__) && !defined(ASSAY_ISA_IS_PORTABLE)
  const __m128i bytes = _mm_loadu_si32(from);
  return _mm256_cvtepi32_pd(std::is_signed_v<T> ? _mm_cvtepi8_epi32(bytes)
                                                : _mm_cvtepu8_epi32(bytes));
#else
  double lanes[kLanes];
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = from[lane];
  return Load(lanes);
#endif
}

// `value` is finite.
template <class T>
inline void StoreBytes(T* to, Vec value, ToInteger to_integer) {
  constexpr double kLowest = std::is_signed_v<T> ? -128 : 0;
  value = Min(Max(value, Vec(kLowest)), Vec(kLowest + 255));
  if (to_integer == ToInteger::kTruncate) value = Truncate(value);
#if defined(__AVX512F__)
  _mm_storeu_si64(to, _mm512_cvtepi64_epi8(_mm512_cvtpd_epi64(value)));
#elif defined(__AVX2__) && !defined(ASSAY_ISA_IS_PORTABLE)
  _mm_storeu_si32(to, _mm_shuffle_epi8(_mm256_cvtpd_epi32(value), _mm_set1_epi32(0x0c080400)));
#else
  double lanes[kLanes];
  Store(lanes, Nearest(value));
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = static_cast<T>(lanes[lane]);
#endif
}

}  // namespace assay::kernels::ASSAY_ISA
