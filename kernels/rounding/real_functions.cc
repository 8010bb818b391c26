#include "kernels/rounding/real_functions.h"

#include <cmath>

namespace assay::kernels {
namespace {

Real Transcendental(Interval value) {
  NoteTranscendental();
  return {0, std::move(value)};
}

Real Increasing(MpfrFunction function, const Real& x) {
  return Transcendental(ApplyIncreasing(function, x.Enclosure()));
}

bool IsInteger(const Real& x) { return x.IsRational() && x.rational().get_den() == 1; }

// A float64 number that IEEE's pow treats like `x` in its special cases.
double StandIn(const Real& x) {
  if (!x.IsFinite() || x.Sign() == 0) return x.SignOrNonFinite();
  if (!IsInteger(x)) return x.Sign() * (Abs(x) < 1.0 ? 0.5 : 1.5);
  const mpz_class magnitude = abs(x.rational().get_num());
  return x.Sign() * (magnitude == 1 ? 1 : magnitude % 2 == 0 ? 2 : 3);
}

}  // namespace

Real Sqrt(const Real& x) {
  if (!x.IsFinite() || x.Sign() <= 0) return std::sqrt(x.SignOrNonFinite());
  const mpq_class& q = x.rational();
  if (x.IsRational() && mpz_perfect_square_p(q.get_num_mpz_t()) != 0 &&
      mpz_perfect_square_p(q.get_den_mpz_t()) != 0) {
    return mpq_class(sqrt(q.get_num()), sqrt(q.get_den()));
  }
  return {0, ApplyIncreasing(mpfr_sqrt, x.Enclosure())};
}

Real Exp(const Real& x) {
  return x.IsFinite() ? Increasing(mpfr_exp, x) : std::exp(x.SignOrNonFinite());
}

Real Expm1(const Real& x) {
  return !x.IsFinite() || x < -1.0 ? Exp(x) - 1.0 : Increasing(mpfr_expm1, x);
}

Real Log(const Real& x) {
  if (!x.IsFinite() || x.Sign() <= 0) return std::log(x.SignOrNonFinite());
  // Near 1 the distance from it is what carries the information.
  const bool near_one = x.rational() > 0.5 && x.rational() < 2;
  return near_one ? Increasing(mpfr_log1p, x - 1.0) : Increasing(mpfr_log, x);
}

Real Sigmoid(const Real& x) { return 1.0 / (1.0 + Exp(-x)); }

Real Tanh(const Real& x) {
  return x.IsFinite() && Abs(x) < 1.0 ? Increasing(mpfr_tanh, x) : 2.0 * Sigmoid(2.0 * x) - 1.0;
}

Real Erf(const Real& x) {
  return x.IsFinite() && Abs(x) < 1.0 ? Increasing(mpfr_erf, x) : 1.0 - Erfc(x);
}

Real Erfc(const Real& x) {
  if (!x.IsFinite()) return std::erfc(x.SignOrNonFinite());
  if (x.Sign() < 0) return 2.0 - Erfc(-x);
  return Transcendental(ApplyDecreasing(mpfr_erfc, x.Enclosure()));
}

Real Sin(const Real& x) {
  return x.IsFinite() ? Transcendental(ApplyGentle(mpfr_sin, x.Enclosure())) : NAN;
}

Real Cos(const Real& x) {
  return x.IsFinite() ? Transcendental(ApplyGentle(mpfr_cos, x.Enclosure())) : NAN;
}

Real Atan(const Real& x) {
  if (x.IsNan()) return x;
  return x.IsFinite() ? Increasing(mpfr_atan, x) : 2.0 * Atan(x.Sign());
}

Real Pow(const Real& base, const Real& exponent) {
  if (!base.IsFinite() || !exponent.IsFinite() || base.Sign() == 0 || exponent.Sign() == 0) {
    return std::pow(StandIn(base), StandIn(exponent));
  }
  if (base.Sign() < 0) {
    if (!IsInteger(exponent)) return NAN;
    const Real magnitude = Pow(-base, exponent);
    return exponent.rational().get_num() % 2 == 0 ? magnitude : -magnitude;
  }
  return Transcendental(Power(base.Enclosure(), exponent.Enclosure()));
}

Real CosOfTurns(const mpq_class& turns) {
  // By Niven's theorem the only rational values are 0, +-1/2 and +-1.
  const mpz_class& parts = turns.get_den();
  if (parts == 1) return 1.0;
  if (parts == 2) return -1.0;
  if (parts == 3) return -0.5;
  if (parts == 4) return 0.0;
  if (parts == 6) return 0.5;
  return Cos(8.0 * Atan(1.0) * turns);
}

}  // namespace assay::kernels
