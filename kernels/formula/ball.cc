#include "kernels/formula/ball.h"

#include <cmath>
#include <vector>

#include "kernels/rounding/interval.h"

namespace assay::kernels {
namespace {

using enum Operation;

// Only the special values of these functions are used, and IEEE 754 fixes those.
double InIeee(Operation operation, double a, double b) {
  switch (operation) {
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return a / (b + 0.0);
    case kPow:
      return std::pow(a, b);
    case kNegate:
      return -a;
    case kAbs:
      return std::abs(a);
    case kSqrt:
      return std::sqrt(a);
    case kExp:
      return std::exp(a);
    case kExpm1:
      return std::expm1(a);
    case kLog:
      return std::log(a);
    case kLog1p:
      return std::log1p(a);
    case kSigmoid:
      return 1 / (1 + std::exp(-a));
    case kTanh:
      return std::tanh(a);
    case kErf:
      return std::erf(a);
    case kErfc:
      return std::erfc(a);
    case kAtan:
      return std::atan(a);
    default:
      return std::sin(a);
  }
}

// As opposed to a finite result that is merely too large, too small or too uncertain.
bool IsSpecial(Operation operation, double a, double b) {
  if (!std::isfinite(a) || !std::isfinite(b)) return true;
  switch (operation) {
    case kDivide:
      return b == 0;
    case kSqrt:
    case kLog:
      return a <= 0;
    case kLog1p:
      return a <= -1;
    case kPow:
      return a == 0 || b == 0 || (a < 0 && b != std::floor(b));
    default:
      return false;
  }
}

double End(Ball x, double side) {
  return x.radius == 0 ? x.mid : std::nextafter(x.mid + side * 2 * x.radius, side * INFINITY);
}

bool StraddlesZero(Ball x) { return x.radius != 0 && End(x, -1) <= 0 && End(x, 1) >= 0; }

}  // namespace

Ball SpecialCase(Operation operation, Ball a, Ball b) {
  if (std::isinf(a.radius) || std::isinf(b.radius)) return kUnknown;
  if (operation == kMax || operation == kMin) {
    if (std::isfinite(a.mid) && std::isfinite(b.mid)) return kUnknown;
    return (a.mid < b.mid) == (operation == kMax) ? b : a;
  }
  const bool signs_matter = operation != kAdd && operation != kSubtract;
  if (signs_matter && (StraddlesZero(a) || StraddlesZero(b))) return kUnknown;
  if (operation == kPow && b.radius != 0 && a.mid < 0) return kUnknown;
  // On one side of zero each function is monotonic, so corners that agree speak for the whole.
  const double value = InIeee(operation, a.mid, b.mid);
  for (const double x : {End(a, -1), End(a, 1)}) {
    for (const double y : {End(b, -1), End(b, 1)}) {
      const double corner = InIeee(operation, x, y);
      const bool agrees = corner == value || (std::isnan(corner) && std::isnan(value));
      if (!agrees || !IsSpecial(operation, x, y)) return kUnknown;
    }
  }
  return std::isnan(value) || value == std::floor(value) ? Ball{value, 0} : kUnknown;
}

const ErfKnot* ErfKnots() {
  static const std::vector<ErfKnot> kKnots = [] {
    constexpr int kBits = 96;
    const PrecisionScope scope(kBits);
    BigFloat x(kBits);
    BigFloat y(kBits);
    BigFloat root_of_pi(kBits);
    mpfr_const_pi(root_of_pi.get(), MPFR_RNDN);
    mpfr_sqrt(root_of_pi.get(), root_of_pi.get(), MPFR_RNDN);
    const auto at = [&](MpfrFunction function, double argument) {
      mpfr_set_d(x.get(), argument, MPFR_RNDN);
      function(y.get(), x.get(), MPFR_RNDN);
      return mpfr_get_d(y.get(), MPFR_RNDN);
    };
    std::vector<ErfKnot> knots;
    for (int k = 0; k <= kErfSteps * kErfLimit; ++k) {
      const double c = static_cast<double>(k) / kErfSteps;
      const double erfc = at(mpfr_erfc, c);
      mpfr_ui_sub(y.get(), 1, y.get(), MPFR_RNDN);
      const double erf = mpfr_get_d(y.get(), MPFR_RNDN);
      at(mpfr_exp, -c * c);
      mpfr_div(y.get(), y.get(), root_of_pi.get(), MPFR_RNDN);
      knots.push_back({erf, erfc, 2 * mpfr_get_d(y.get(), MPFR_RNDN)});
    }
    return knots;
  }();
  return kKnots.data();
}

}  // namespace assay::kernels
