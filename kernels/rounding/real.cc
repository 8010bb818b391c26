#include "kernels/rounding/real.h"

#include <cmath>
#include <cstring>

#include "base/types.h"
#include "kernels/rounding/element.h"

namespace assay::kernels {
namespace {

constexpr int kFirstPrecision = 128;
constexpr int kLastPrecision = 4096;
// A rational square root is found exactly. For any other, squaring shows that r + s sqrt(t) misses
// a boundary m by |(m - r)^2 - s^2 t| / |m - r + s sqrt(t)|, whose numerator is a nonzero integer
// over the operands' denominators. Even for float64 operands these bits resolve that gap.
constexpr int kLastAlgebraicPrecision = 32768;
// An exact MPFR result beyond this exponent is not worth holding as a rational.
constexpr mpfr_exp_t kLargestRationalExponent = 1 << 14;

struct NeedsMorePrecision {};

thread_local bool transcendental = false;
thread_local bool assumed_tie = false;

bool AtLastPrecision() {
  return PrecisionScope::Current() >= (transcendental ? kLastPrecision : kLastAlgebraicPrecision);
}

uint64_t RoundedBits(const BigFloat& x, Target target) {
  uint64_t bits = 0;
  if (target.type == DataType::kFloat64) {
    WriteDouble(target, mpfr_get_d(x.get(), MPFR_RNDN), &bits);
  } else if (SizeOf(target.type) < 8) {
    const double toward_zero = mpfr_get_d(x.get(), MPFR_RNDZ);
    WriteDouble(target, RoundToOdd(toward_zero, mpfr_cmp_d(x.get(), toward_zero)), &bits);
  } else {
    const mpfr_rnd_t mode = target.to_integer == ToInteger::kTruncate ? MPFR_RNDZ : MPFR_RNDN;
    bits =
        target.type == DataType::kInt64 ? mpfr_get_sj(x.get(), mode) : mpfr_get_uj(x.get(), mode);
  }
  return bits;
}

// Rounds the numbers just inside an end of an open interval.
uint64_t RoundedBitsInside(const BigFloat& end, void (*step_inward)(mpfr_ptr), Target target) {
  BigFloat inside(mpfr_get_prec(end.get()) + 2);
  mpfr_set(inside.get(), end.get(), MPFR_RNDN);
  step_inward(inside.get());
  return RoundedBits(inside, target);
}

std::optional<uint64_t> TryRoundedBits(const Real& value, Target target) {
  if (!value.IsFinite() || (value.IsRational() && value.Sign() == 0)) {
    uint64_t bits = 0;
    WriteDouble(target, value.SignOrNonFinite(), &bits);
    return bits;
  }
  // The enclosure of a rational lies between neighbouring numbers of the working precision, and
  // no boundary of a narrower format lies strictly between those.
  Interval interval = value.Enclosure();
  if (interval.IsPoint()) return RoundedBits(interval.low, target);
  const uint64_t bits = RoundedBitsInside(interval.low, mpfr_nextabove, target);
  if (bits == RoundedBitsInside(interval.high, mpfr_nextbelow, target)) return bits;
  if (!AtLastPrecision()) return std::nullopt;
  assumed_tie = true;
  if (interval.HoldsZero()) return 0;
  mpfr_prec_round(interval.low.get(), kFirstPrecision, MPFR_RNDN);  // Lands on the boundary.
  return RoundedBits(interval.low, target);
}

}  // namespace

Real::Real(double value) {
  if (std::isfinite(value)) {
    rational_ = value;
  } else {
    non_finite_ = value;
  }
}

Real::Real(mpq_class rational, Interval tail) : rational_(std::move(rational)) {
  if (!tail.IsPoint()) {
    tail_ = std::move(tail);
  } else if (tail.low.sign() == 0) {
    return;
  } else if (std::abs(mpfr_get_exp(tail.low.get())) < kLargestRationalExponent) {
    mpq_class exact;
    mpfr_get_q(exact.get_mpq_t(), tail.low.get());
    rational_ += exact;
  } else {
    mpfr_nextbelow(tail.low.get());
    mpfr_nextabove(tail.high.get());
    tail_ = std::move(tail);
  }
}

Real Real::At(const Tensor& tensor, int64_t index) {
  if (tensor.type() == DataType::kInt64) return mpq_class(tensor.values<int64_t>()[index]);
  if (tensor.type() == DataType::kUint64) return mpq_class(tensor.values<uint64_t>()[index]);
  return ReadDouble(tensor, index);
}

int Real::Sign() const {
  if (!IsFinite()) return IsNan() ? 0 : non_finite_ > 0 ? 1 : -1;
  if (!tail_) return sgn(rational_);
  const Interval interval = Enclosure();
  if (!interval.HoldsZero()) return interval.high.sign() > 0 ? 1 : -1;
  if (!AtLastPrecision()) throw NeedsMorePrecision();
  assumed_tie = true;
  return 0;
}

Interval Real::Enclosure() const { return tail_ ? *tail_ + rational_ : Interval(rational_); }

Real Real::operator-() const {
  if (!IsFinite()) return -non_finite_;
  return tail_ ? Real(-rational_, -*tail_) : Real(mpq_class(-rational_));
}

Real& Real::operator+=(const Real& other) {
  if (!IsFinite() || !other.IsFinite()) return *this = Real(non_finite_ + other.non_finite_);
  rational_ += other.rational_;
  if (other.tail_) tail_ = tail_ ? *tail_ + *other.tail_ : *other.tail_;
  return *this;
}

Real operator*(const Real& a, const Real& b) {
  if (!a.IsFinite() || !b.IsFinite()) return a.SignOrNonFinite() * b.SignOrNonFinite();
  Real product(mpq_class(a.rational_ * b.rational_));
  if (a.tail_ && (b.tail_ || b.rational_ != 0)) product += Real(0, *a.tail_ * b.Enclosure());
  if (b.tail_ && a.rational_ != 0) product += Real(0, Interval(a.rational_) * *b.tail_);
  return product;
}

Real operator/(const Real& a, const Real& b) {
  if (!a.IsFinite() || !b.IsFinite() || b.Sign() == 0) {
    return a.SignOrNonFinite() / b.SignOrNonFinite();
  }
  if (!b.tail_) return a * Real(mpq_class(1 / b.rational_));
  const Interval reciprocal = Reciprocal(b.Enclosure());
  const auto is_tiny = [](const BigFloat& end) {
    return std::abs(mpfr_get_d(end.get(), MPFR_RNDA)) < 0x1p-64;
  };
  if (b.rational_ == 0 || !is_tiny(b.tail_->low) || !is_tiny(b.tail_->high)) {
    return a * Real(0, reciprocal);
  }
  // 1 / (q + t) = 1 / q - t / (q (q + t)) keeps a tiny tail apart.
  const mpq_class inverse = 1 / b.rational_;
  return a * Real(inverse, -(*b.tail_ * reciprocal * Interval(inverse)));
}

Real Abs(const Real& x) { return x.Sign() < 0 ? -x : x; }
Real Max(const Real& a, const Real& b) { return b.IsNan() || a < b ? b : a; }
Real Min(const Real& a, const Real& b) { return b.IsNan() || b < a ? b : a; }

mpz_class Floor(const mpq_class& x) {
  mpz_class whole;
  mpz_fdiv_q(whole.get_mpz_t(), x.get_num_mpz_t(), x.get_den_mpz_t());
  return whole;
}

mpq_class Fraction(const mpz_class& numerator, const mpz_class& denominator) {
  mpq_class fraction(numerator, denominator);
  fraction.canonicalize();
  return fraction;
}

void NoteTranscendental() { transcendental = true; }

void RoundExactly(const std::function<Real()>& formula, Target target, void* to, Context& context) {
  if (context.counters.exact_tier++ % 64 == 0) context.ThrowIfCancelled();
  transcendental = false;
  for (int precision = kFirstPrecision;; precision *= 2) {
    const PrecisionScope scope(precision);
    assumed_tie = false;
    try {
      if (const std::optional<uint64_t> bits = TryRoundedBits(formula(), target)) {
        std::memcpy(to, &*bits, SizeOf(target.type));
        if (assumed_tie) ++context.counters.assumed_ties;
        return;
      }
    } catch (const NeedsMorePrecision&) {
      continue;
    }
  }
}

}  // namespace assay::kernels
