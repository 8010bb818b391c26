#pragma once

#include "kernels/resize/resize_routines.h"
#include "kernels/rounding/convert.simd.h"

namespace assay::kernels::ASSAY_ISA {

// At most kPickWindow neighbouring float32 or float16 elements, from which each lane picks one.
#ifdef __AVX512F__

class Neighbours {
 public:
  Neighbours(const float* from, int count)
      : low_(_mm512_maskz_loadu_ps(Present(count), from)),
        high_(_mm512_maskz_loadu_ps(Present(count) >> 16, from + 16)) {}
  Neighbours(const Float16* from, int count)
      : low_(_mm512_cvtph_ps(_mm256_maskz_loadu_epi16(Present(count), from))),
        high_(_mm512_cvtph_ps(_mm256_maskz_loadu_epi16(Present(count) >> 16, from + 16))) {}

  Vec Pick(const int32_t* places) const {
    const __m512i index = _mm512_castsi256_si512(_mm256_loadu_epi32(places));
    return _mm512_cvtps_pd(_mm512_castps512_ps256(_mm512_permutex2var_ps(low_, index, high_)));
  }

 private:
  static uint64_t Present(int count) { return (uint64_t{1} << count) - 1; }

  __m512 low_;
  __m512 high_;
};

#else

// With few lanes, scalar loads cost no more than shuffles.
template <class T>
class Neighbours {
 public:
  Neighbours(const T* from, int /*count*/) : from_(from) {}

  Vec Pick(const int32_t* places) const {
    T picked[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) picked[lane] = from_[places[lane]];
    return LoadNarrow(picked);
  }

 private:
  const T* from_;
};

#endif

}  // namespace assay::kernels::ASSAY_ISA
