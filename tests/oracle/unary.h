#pragma once

// The operators of one argument, by MPFR.

#include <string>

#include "tests/oracle/number.h"

namespace oracle {

struct UnaryFunction {
  const char* op_type;
  const char* attributes;                       // As NAME=VALUE.
  void (*evaluate)(mpfr_ptr y, mpfr_srcptr x);  // For finite x, at the precision of y.
  double at_minus_infinity;
  double at_infinity;
  // For the vectorised ones: within 2^-40 of the true value, relatively, for finite float32
  // arguments.
  double (*screen)(double) = nullptr;
};

const std::vector<UnaryFunction>& UnaryFunctions();

// Correctly rounded.
double Apply(const UnaryFunction& function, double x, DataType type);

}  // namespace oracle
