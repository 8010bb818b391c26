#pragma once

#include <array>
#include <cstdint>

#include "kernels/rounding/real.h"

namespace assay::kernels {

// An exact sum of products of float64 numbers: a fixed-point accumulator that spans their whole
// range. Non-finite terms act as in IEEE.
class ExactSum {
 public:
  void AddProduct(double a, double b);
  Real Value() const;

 private:
  // A product of significands has its last place between 2^-2148 and 2^1942. It is added in two
  // halves of 53 bits, each shifted by less than a digit, so 2^40 terms cannot overflow 128 bits.
  static constexpr int kDigitBits = 32;
  static constexpr int kLowestExponent = -2148;
  static constexpr int kDigits = (1942 + 53 - kLowestExponent) / kDigitBits + 1;

  std::array<__int128, kDigits> digits_{};
  double non_finite_ = 0;
};

}  // namespace assay::kernels
