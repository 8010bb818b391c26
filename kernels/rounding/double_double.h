#pragma once

#include <cmath>

#include "kernels/rounding/target.h"

namespace assay::kernels {

// Below this a product's error term may underflow, and is then not measured exactly.
constexpr double kSafeMagnitude = 0x1p-900;

// The second tier: a number within `radius` of high + low. Every rounding error is measured, not
// bounded beforehand, so the radius stays zero while the arithmetic is exact and ties are decided.
//
// Whatever may have underflowed adds kSafeMagnitude to the radius, and an overflow leaves a part
// that is not finite, which TryRound declines.
struct DoubleDouble {
  explicit DoubleDouble(double value = 0) : high(value) {}
  DoubleDouble(double upper, double lower, double error = 0)
      : high(upper), low(lower), radius(error) {}

  double high;
  double low = 0;
  double radius = 0;

  // Knuth's TwoSum.
  static DoubleDouble Sum(double a, double b) {
    const double sum = a + b;
    const double b_part = sum - a;
    return {sum, (a - (sum - b_part)) + (b - b_part)};
  }

  static DoubleDouble Product(double a, double b) {
    const double product = a * b;
    return {product, std::fma(a, b, -product)};
  }

  void AddToLow(double term) {
    const DoubleDouble sum = Sum(low, term);
    low = sum.high;
    radius += std::abs(sum.low);
  }

  DoubleDouble& operator+=(const DoubleDouble& other) {
    const DoubleDouble sum = Sum(high, other.high);
    high = sum.high;
    radius += other.radius;
    AddToLow(sum.low);
    AddToLow(other.low);
    return *this;
  }

  friend DoubleDouble operator+(DoubleDouble a, const DoubleDouble& b) { return a += b; }
  // No value in the interval is larger in magnitude, but for a few u.
  double Size() const { return std::abs(high + low) + 2 * radius; }

  DoubleDouble operator-() const { return {-high, -low, radius}; }
  friend DoubleDouble operator*(const DoubleDouble& a, const DoubleDouble& b);
  friend DoubleDouble operator/(const DoubleDouble& a, double b);
};

// Its radius is infinite unless the value is far from zero.
DoubleDouble Reciprocal(const DoubleDouble& value);

// Stores the rounded value and returns true, if the whole interval rounds alike.
bool TryRound(const DoubleDouble& value, Target target, void* to);

}  // namespace assay::kernels
