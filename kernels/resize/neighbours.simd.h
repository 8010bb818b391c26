#pragma once

#include "kernels/resize/resize_routines.h"
#include "kernels/rounding/bytes.simd.h"
#include "kernels/rounding/extremes.simd.h"

namespace assay::kernels::ASSAY_ISA {

// Elements at any distance, from which each lane picks one.
template <class T>
class Scattered {
 public:
  using Seen = Extremes<float, 1>;
  static constexpr bool kMeasures = false;
  static constexpr bool kIsWide = true;  // Whether it may reach into a second cache line.

  Scattered(const T* from, int /*count*/, Seen& /*seen*/) : from_(from) {}

  Vec Pick(const int32_t* places) const {
    T picked[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) picked[lane] = from_[places[lane]];
    return LoadNarrow(picked);
  }

 private:
  const T* from_;
};

#ifdef __AVX512F__

// At most kWindow neighbouring elements, from which each lane picks one.
template <class T, int kWindow>
class Neighbours {
 public:
  // Where inputs are read about once, `Seen` gathers their extremes on the way.
  using Seen = Extremes<float, 16>;
  static constexpr bool kMeasures = kWindow > kLanes && !kIsByte<T>;
  static constexpr bool kIsWide = kWindow > 16;

  Neighbours(const T* from, int count, Seen& seen) {
    const uint64_t present = (uint64_t{1} << count) - 1;
    low_ = Floats(from, present);
    if constexpr (kWindow > 16) high_ = Floats(from + 16, present >> 16);
    if constexpr (kMeasures) {
      seen.Include(&low_);
      if constexpr (kWindow > 16) seen.Include(&high_);
    }
  }

  // The narrowest window is widened once for all taps.
  Vec Pick(const int32_t* places) const {
    const __m256i index = _mm256_loadu_epi32(places);
    if constexpr (kWindow == kLanes)
      return _mm512_permutexvar_pd(_mm512_cvtepu32_epi64(index), Widened(low_));
    if constexpr (kWindow == 16)
      return Widened(_mm512_permutexvar_ps(_mm512_castsi256_si512(index), low_));
    return Widened(_mm512_permutex2var_ps(low_, _mm512_castsi256_si512(index), high_));
  }

 private:
  static __m512d Widened(__m512 floats) { return _mm512_cvtps_pd(_mm512_castps512_ps256(floats)); }

  static __m512 Floats(const float* from, __mmask16 present) {
    if constexpr (kWindow == kLanes)
      return _mm512_castps256_ps512(_mm256_maskz_loadu_ps(present, from));
    return _mm512_maskz_loadu_ps(present, from);
  }
  static __m512 Floats(const Float16* from, __mmask16 present) {
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(present, from));
  }
  static __m512 Floats(const uint8_t* from, __mmask16 present) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(present, from)));
  }
  static __m512 Floats(const int8_t* from, __mmask16 present) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8(present, from)));
  }

  __m512 low_;
  __m512 high_ = {};
};

#else

// With few lanes, scalar loads cost no more than shuffles.
template <class T, int kWindow>
using Neighbours = Scattered<T>;

#endif

}  // namespace assay::kernels::ASSAY_ISA
