#include "kernels/rounding/double_double.h"

#include <cstring>

#include "base/types.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

DoubleDouble SafeProduct(double a, double b) {
  if (a == 0 || b == 0) return DoubleDouble{a * b};
  DoubleDouble product = DoubleDouble::Product(a, b);
  if (std::abs(product.high) < kSafeMagnitude) product.radius = kSafeMagnitude;
  return product;
}

}  // namespace

DoubleDouble operator*(const DoubleDouble& a, const DoubleDouble& b) {
  DoubleDouble product = SafeProduct(a.high, b.high);
  if (b.low != 0) product += SafeProduct(a.high, b.low);
  if (a.low != 0) product += SafeProduct(a.low, b.high) + SafeProduct(a.low, b.low);
  const double a_size = std::abs(a.high) + std::abs(a.low) + a.radius;
  const double b_size = std::abs(b.high) + std::abs(b.low) + b.radius;
  if ((a.radius != 0 && b_size != 0) || (b.radius != 0 && a_size != 0)) {
    product.radius += a.radius * b_size + b.radius * a_size + kSafeMagnitude;
  }
  return product;
}

// a / b = q + (a - q b) / b. The remainder is computed with measured errors; its division, and the
// sum before that, add 2u of it, unless they underflow.
DoubleDouble operator/(const DoubleDouble& a, double b) {
  const double quotient = (a.high + a.low) / b;
  const DoubleDouble remainder = a + -SafeProduct(quotient, b);
  const double left = remainder.high + remainder.low;
  if (left == 0 && remainder.radius == 0) return DoubleDouble{quotient};
  const double rest = left / b;
  return {quotient, rest,
          remainder.radius / std::abs(b) + 4 * kRoundoff * std::abs(rest) + kSafeMagnitude};
}

// With e = 1 - a r, the reciprocal is r (1 + e) within 2 |r| e^2, if |e| < 1/4.
DoubleDouble Reciprocal(const DoubleDouble& value) {
  const DoubleDouble guess{1 / (value.high + value.low)};
  const DoubleDouble excess = DoubleDouble{1} + -(value * guess);
  DoubleDouble result = guess + guess * excess;
  const double size = excess.Size();
  result.radius += size < 0.25 ? 2 * std::abs(guess.high) * size * size : INFINITY;
  return result;
}

bool TryRound(const DoubleDouble& value, Target target, void* to) {
  const bool is_wide = target.type == DataType::kFloat64;
  if (!is_wide && InfoOf(target.type).precision > 32) return false;
  // Doubling covers the roundings inside the radius, and that of low +- radius below.
  const DoubleDouble centre = DoubleDouble::Sum(value.high, value.low);
  const double radius =
      value.radius == 0 ? 0 : 2 * (value.radius + kRoundoff * std::abs(centre.low));
  if (!std::isfinite(centre.high + centre.low + radius)) return false;
  const auto round_end = [&](double offset) {
    const DoubleDouble end = DoubleDouble::Sum(centre.high, centre.low + offset);
    uint64_t bits = 0;
    WriteDouble(target, is_wide ? end.high + 0.0 : RoundToOdd(end.high + 0.0, end.low), &bits);
    return bits;
  };
  const uint64_t bits = round_end(radius);
  if (radius != 0 && bits != round_end(-radius)) return false;
  std::memcpy(to, &bits, SizeOf(target.type));
  return true;
}

}  // namespace assay::kernels
