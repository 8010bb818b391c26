#pragma once

#include "kernels/rounding/convert.simd.h"

namespace assay::kernels::ASSAY_ISA {

// As RowRoutines::extremes, for kCount float32 or float16 values at a time. Magnitudes are ordered
// as their bits are.
template <class T, int kCount>
class Extremes {
 public:
  void Include(const void* values) {
    Words bits;
    __builtin_memcpy(&bits, values, sizeof(bits));
    bits &= kMagnitude;
    const auto lifted = __builtin_bit_cast(SignedWords, bits + kLift);
    const Words lowered = bits - 1;  // Zero wraps to the top.
    high_ = lifted > high_ ? lifted : high_;
    low_ = lowered < low_ ? lowered : low_;
  }

  void AddTo(double& largest, double& smallest) const {
    Signed high = kLift;
    Word low = kInfinite;
    for (int i = 0; i < kCount; ++i) {
      high = high_[i] > high ? high_[i] : high;
      low = low_[i] < low ? low_[i] : low;
    }
    const double top = ToDouble(__builtin_bit_cast(T, static_cast<Word>(high - kLift)));
    const double bottom = ToDouble(__builtin_bit_cast(T, low));
    largest = top > largest ? top : largest;
    smallest = bottom < smallest ? bottom : smallest;
  }

 private:
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint16_t>;
  using Signed = std::make_signed_t<Word>;
  using Words [[gnu::vector_size(kCount * sizeof(T))]] = Word;
  using SignedWords [[gnu::vector_size(kCount * sizeof(T))]] = Signed;
  static constexpr Word kInfinite = sizeof(T) == 4 ? 0x7F800000 : 0x7C00;
  static constexpr Word kMagnitude = static_cast<Word>(-1) >> 1;
  static constexpr Word kLift = kMagnitude - kInfinite + 1;  // Makes what is not finite negative.

  SignedWords high_ = SignedWords{} + Signed{kLift};
  Words low_ = Words{} + kInfinite;
};

}  // namespace assay::kernels::ASSAY_ISA
