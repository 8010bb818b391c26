#include "kernels/rounding/exact_sum.h"

#include <bit>
#include <cmath>

namespace assay::kernels {
namespace {

// significand * 2^exponent.
struct Decomposed {
  int64_t significand;
  int exponent;
};

Decomposed Decompose(double value) {
  const auto bits = std::bit_cast<int64_t>(value);
  const auto biased = static_cast<int>((bits >> 52) & 0x7ff);
  const int64_t fraction = bits & ((int64_t{1} << 52) - 1);
  const int64_t magnitude = biased == 0 ? fraction : fraction | (int64_t{1} << 52);
  return {bits < 0 ? -magnitude : magnitude, std::max(biased, 1) - 1075};
}

}  // namespace

void ExactSum::AddProduct(double a, double b) {
  if (!std::isfinite(a) || !std::isfinite(b)) {
    non_finite_ += a * b;
    return;
  }
  const Decomposed x = Decompose(a);
  const Decomposed y = Decompose(b);
  const __int128 product = static_cast<__int128>(x.significand) * y.significand;
  const auto add = [&](__int128 half, int position) {
    digits_[position / kDigitBits] += half * (int64_t{1} << (position % kDigitBits));
  };
  const int position = x.exponent + y.exponent - kLowestExponent;
  add(product & ((int64_t{1} << 53) - 1), position);
  add(product >> 53, position + 53);
}

Real ExactSum::Value() const {
  if (non_finite_ != 0) return non_finite_;
  mpz_class total;
  int lowest = kDigits;  // The digit that the last place of `total` stands for.
  for (int i = kDigits - 1; i >= 0; --i) {
    if (digits_[i] == 0) continue;
    total <<= static_cast<mp_bitcnt_t>(lowest - i) * kDigitBits;
    total += (mpz_class(static_cast<int64_t>(digits_[i] >> 64)) << 64) +
             static_cast<uint64_t>(digits_[i]);
    lowest = i;
  }
  const int exponent = lowest * kDigitBits + kLowestExponent;
  const mpq_class value(total);
  return exponent >= 0 ? mpq_class(value << exponent) : mpq_class(value >> -exponent);
}

}  // namespace assay::kernels
