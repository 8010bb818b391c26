#include "kernels/sequence/fft.h"

#include <mutex>
#include <numeric>

#include "base/memory.h"
#include "base/shape.h"
#include "kernels/rounding/interval.h"
#include "kernels/rounding/real_functions.h"

namespace assay::kernels {
namespace {

constexpr int64_t kLongestKept = 1 << 16;

Fft::WideComplex operator+(const Fft::WideComplex& a, const Fft::WideComplex& b) {
  return {a.re + b.re, a.im + b.im};
}
Fft::WideComplex operator-(const Fft::WideComplex& a, const Fft::WideComplex& b) {
  return {a.re + -b.re, a.im + -b.im};
}

// Two float64 numbers hold a cosine within 2^-106.
DoubleDouble SplitCosine(int64_t angle, int64_t period) {
  if (angle == 0 || angle == period) return DoubleDouble{angle == 0 ? 1.0 : 0.0};
  if (3 * angle == 2 * period) return DoubleDouble{0.5};
  BigFloat value(192);
  mpfr_const_pi(value.get(), MPFR_RNDN);
  mpfr_mul_si(value.get(), value.get(), angle, MPFR_RNDN);
  mpfr_div_si(value.get(), value.get(), 2 * period, MPFR_RNDN);
  mpfr_cos(value.get(), value.get(), MPFR_RNDN);
  const double high = mpfr_get_d(value.get(), MPFR_RNDN);
  mpfr_sub_d(value.get(), value.get(), high, MPFR_RNDN);
  return {high, mpfr_get_d(value.get(), MPFR_RNDN), 0x1p-105};
}

}  // namespace

FoldedAngle FoldAngle(int64_t angle, int64_t period) {
  angle = std::min(angle, 4 * period - angle);
  return angle <= period ? FoldedAngle{angle, 1} : FoldedAngle{2 * period - angle, -1};
}

Real Cosine(int64_t angle, int64_t period) { return CosOfTurns(Fraction(angle, 4 * period)); }

std::shared_ptr<const Fft> Fft::Of(int64_t period, const Context& context) {
  static std::mutex mutex;
  static std::shared_ptr<const Fft> latest;
  if (const std::lock_guard lock(mutex); latest && latest->period_ == period) return latest;
  auto made = std::make_shared<const Fft>(period, context);
  if (const std::lock_guard lock(mutex); period <= kLongestKept) latest = made;
  return made;
}

Fft::Fft(int64_t period, const Context& context) : period_(period) {
  RequireMemory(period, sizeof(DoubleDouble) + sizeof(Complex));
  const PrecisionScope scope(192);
  // Only multiples of this are ever asked for.
  const int64_t step = std::gcd(period, 4);
  cosines_.resize(period + 1);
  for (int64_t angle = 0; angle <= period; angle += step) {
    if (angle % 1024 == 0) context.ThrowIfCancelled();
    cosines_[angle] = SplitCosine(angle, period);
  }
  for (int64_t k = 0; k < period; ++k)
    roots_.emplace_back(CosineOf(4 * k).high, CosineOf((4 * k + period) % (4 * period)).high);
  // In a stage of radix p, a term meets its root's rounding, at most u in modulus; the product, at
  // most sqrt(8) u; and p - 1 additions. Each x reaches each y along one path of modulus 1.
  for (int64_t rest = period, factor = 2; rest > 1;) {
    if (factor * factor > rest) factor = rest;
    if (rest % factor != 0) {
      ++factor;
      continue;
    }
    factors_.push_back(factor);
    relative_error_ += 1.01 * kRoundoff * static_cast<double>(factor + 3);
    rest /= factor;
  }
}

DoubleDouble Fft::CosineOf(int64_t angle) const {
  const FoldedAngle folded = FoldAngle(angle, period_);
  return folded.sign > 0 ? cosines_[folded.angle] : -cosines_[folded.angle];
}

// Without the standard operator's care for infinities, which the caller rules out.
Fft::Complex Fft::Turned(Complex a, int64_t root) const {
  const Complex b = roots_[root];
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Fft::WideComplex Fft::Turned(const WideComplex& a, int64_t root) const {
  if (root == 0) return a;
  const WideComplex b{CosineOf(4 * root), CosineOf((4 * root + period_) % (4 * period_))};
  return {a.re * b.re + -(a.im * b.im), a.re * b.im + a.im * b.re};
}

template <class Number>
void Fft::Transform(const Number* x, Number* y, const Context& context) const {
  if (factors_.empty()) {
    *y = *x;
  } else {
    Combine(x, 1, 0, y, context);
  }
}

template <class Number>
void Fft::Combine(const Number* x, int64_t stride, size_t level, Number* y,
                  const Context& context) const {
  const int64_t radix = factors_[level];
  const int64_t part = period_ / stride / radix;
  if (part > 4096) context.ThrowIfCancelled();
  if constexpr (std::is_same_v<Number, Complex>) {
    // The last two stages at once. Their roots are 1 and -i, so the products are exact.
    if (radix == 2 && part == 2) {
      const Complex sums[] = {x[0] + x[2 * stride], x[stride] + x[3 * stride]};
      const Complex rest = x[0] - x[2 * stride];
      const Complex turned(x[stride].imag() - x[3 * stride].imag(),
                           x[3 * stride].real() - x[stride].real());
      y[0] = sums[0] + sums[1];
      y[1] = rest + turned;
      y[2] = sums[0] - sums[1];
      y[3] = rest - turned;
      return;
    }
  }
  for (int64_t j = 0; j < radix; ++j) {
    if (part == 1) {
      y[j] = x[j * stride];
    } else {
      Combine(x + j * stride, stride * radix, level + 1, y + j * part, context);
    }
  }
  if (radix == 2) {
    for (int64_t k = 0; k < part; ++k) {
      const Number odd = Turned(y[part + k], k * stride);
      y[part + k] = y[k] - odd;
      y[k] = y[k] + odd;
    }
    return;
  }
  std::vector<Number> terms(radix);
  for (int64_t k = 0; k < part; ++k) {
    for (int64_t j = 0; j < radix; ++j) terms[j] = y[j * part + k];
    for (int64_t output = k; output < radix * part; output += part) {
      if (radix > 1024) context.ThrowIfCancelled();
      Number sum = terms[0];
      for (int64_t j = 1, root = 0; j < radix; ++j) {
        root += output * stride;
        root -= root < period_ ? 0 : period_;
        sum = sum + Turned(terms[j], root);
      }
      y[output] = sum;
    }
  }
}

template void Fft::Transform(const Complex*, Complex*, const Context&) const;
template void Fft::Transform(const WideComplex*, WideComplex*, const Context&) const;

}  // namespace assay::kernels
