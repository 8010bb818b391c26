#include "tests/oracle/unary.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace oracle {
namespace {

constexpr mpfr_rnd_t kNear = MPFR_RNDN;
constexpr double kInf = INFINITY;
constexpr double kNan = NAN;

template <int (*kFunction)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t)>
void Plain(mpfr_ptr y, mpfr_srcptr x) {
  kFunction(y, x, kNear);
}

// x * gate(x). The gate is never zero, even where MPFR's range ends.
template <void (*kGate)(mpfr_ptr, mpfr_srcptr)>
void Gated(mpfr_ptr y, mpfr_srcptr x) {
  kGate(y, x);
  mpfr_mul(y, y, x, kNear);
  if (mpfr_zero_p(x) != 0) mpfr_set_zero(y, 1);
}

void Sigmoid(mpfr_ptr y, mpfr_srcptr x) {
  mpfr_neg(y, x, kNear);
  mpfr_exp(y, y, kNear);
  mpfr_add_ui(y, y, 1, kNear);
  mpfr_ui_div(y, 1, y, kNear);
}

void Softplus(mpfr_ptr y, mpfr_srcptr x) {
  if (mpfr_cmp_ui(x, 100000) > 0) return void(mpfr_set(y, x, kNear));
  mpfr_exp(y, x, kNear);
  mpfr_log1p(y, y, kNear);
}

void NormalCdf(mpfr_ptr y, mpfr_srcptr x) {
  mpfr_sqrt_ui(y, 2, kNear);
  mpfr_div(y, x, y, kNear);
  mpfr_neg(y, y, kNear);
  mpfr_erfc(y, y, kNear);
  mpfr_div_ui(y, y, 2, kNear);
}

void TanhCdf(mpfr_ptr y, mpfr_srcptr x) {
  Float root(mpfr_get_prec(y));
  mpfr_const_pi(*root, kNear);
  mpfr_ui_div(*root, 8, *root, kNear);
  mpfr_sqrt(*root, *root, kNear);
  mpfr_pow_ui(y, x, 3, kNear);
  mpfr_mul_ui(y, y, 44715, kNear);
  mpfr_div_ui(y, y, 1000000, kNear);
  mpfr_add(y, y, x, kNear);
  mpfr_mul(*root, y, *root, kNear);
  Sigmoid(y, *root);
}

void TanhOfSoftplus(mpfr_ptr y, mpfr_srcptr x) {
  Softplus(y, x);
  mpfr_tanh(y, y, kNear);
}

void Elu(mpfr_ptr y, mpfr_srcptr x) {
  if (mpfr_sgn(x) < 0) {
    mpfr_expm1(y, x, kNear);
  } else {
    mpfr_abs(y, x, kNear);
  }
}

void Softsign(mpfr_ptr y, mpfr_srcptr x) {
  mpfr_abs(y, x, kNear);
  mpfr_add_ui(y, y, 1, kNear);
  mpfr_div(y, x, y, kNear);
}

void HardSwish(mpfr_ptr y, mpfr_srcptr x) {
  if (mpfr_cmp_si(x, 3) >= 0) return void(mpfr_set(y, x, kNear));
  if (mpfr_cmp_si(x, -3) <= 0 || mpfr_zero_p(x) != 0) return mpfr_set_zero(y, 1);
  mpfr_add_ui(y, x, 3, kNear);
  mpfr_mul(y, y, x, kNear);
  mpfr_div_ui(y, y, 6, kNear);
}

double HardSwishScreen(double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6 + 0.0; }
double SigmoidScreen(double x) { return 1 / (1 + std::exp(-x)); }
double SoftplusScreen(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double GeluScreen(double x) { return x == 0 ? 0 : x / 2 * std::erfc(-x / std::numbers::sqrt2); }
double GeluTanhScreen(double x) {
  return x == 0 ? 0
                : x * SigmoidScreen(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

}  // namespace

const std::vector<UnaryFunction>& UnaryFunctions() {
  constexpr double kRightAngle = std::numbers::pi / 2;
  static const std::vector<UnaryFunction> kFunctions = {
      {"Exp", "", Plain<mpfr_exp>, 0, kInf, std::exp},
      {"Log", "", Plain<mpfr_log>, kNan, kInf, std::log},
      {"Sigmoid", "", Sigmoid, 0, 1, SigmoidScreen},
      {"Tanh", "", Plain<mpfr_tanh>, -1, 1, std::tanh},
      {"Erf", "", Plain<mpfr_erf>, -1, 1, std::erf},
      {"Softplus", "", Softplus, 0, kInf, SoftplusScreen},
      {"Gelu", "", Gated<NormalCdf>, 0, kInf, GeluScreen},
      {"Gelu", "approximate=tanh", Gated<TanhCdf>, 0, kInf, GeluTanhScreen},
      {"HardSwish", "", HardSwish, 0, kInf, HardSwishScreen},
      {"Mish", "", Gated<TanhOfSoftplus>, 0, kInf},
      {"Swish", "", Gated<Sigmoid>, 0, kInf},
      {"Elu", "", Elu, -1, kInf},
      {"Softsign", "", Softsign, -1, 1},
      {"Sqrt", "", Plain<mpfr_sqrt>, kNan, kInf},
      {"Sin", "", Plain<mpfr_sin>, kNan, kNan},
      {"Cos", "", Plain<mpfr_cos>, kNan, kNan},
      {"Tan", "", Plain<mpfr_tan>, kNan, kNan},
      {"Asin", "", Plain<mpfr_asin>, kNan, kNan},
      {"Acos", "", Plain<mpfr_acos>, kNan, kNan},
      {"Atan", "", Plain<mpfr_atan>, -kRightAngle, kRightAngle},
      {"Sinh", "", Plain<mpfr_sinh>, -kInf, kInf},
      {"Cosh", "", Plain<mpfr_cosh>, kInf, kInf},
      {"Asinh", "", Plain<mpfr_asinh>, -kInf, kInf},
      {"Acosh", "", Plain<mpfr_acosh>, kNan, kInf},
      {"Atanh", "", Plain<mpfr_atanh>, kNan, kNan},
  };
  return kFunctions;
}

double Apply(const UnaryFunction& function, double x, DataType type) {
  if (!std::isfinite(x))
    return Round(std::isnan(x) ? kNan
                 : x < 0       ? function.at_minus_infinity
                               : function.at_infinity,
                 type);
  // Near zero a result such as x / 2 + x^2 / 4 lies as close to a midpoint as x is small.
  const mpfr_prec_t precision = 128 + (x == 0 ? 0 : std::max(0, -std::ilogb(x)));
  Float argument(precision);
  Float result(precision);
  mpfr_set_d(*argument, x, kNear);
  function.evaluate(*result, *argument);
  return Round(*result, type);
}

}  // namespace oracle
