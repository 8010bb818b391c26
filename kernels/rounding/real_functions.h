#pragma once

// Elementary functions of Reals, with IEEE's results at poles, infinities and outside the domain.

#include "kernels/rounding/real.h"

namespace assay::kernels {

Real Sqrt(const Real& x);
Real Exp(const Real& x);
Real Expm1(const Real& x);
Real Log(const Real& x);
Real Sigmoid(const Real& x);
Real Tanh(const Real& x);
Real Erf(const Real& x);
Real Erfc(const Real& x);
Real Sin(const Real& x);
Real Cos(const Real& x);
Real Atan(const Real& x);
Real Pow(const Real& base, const Real& exponent);

// cos(2 pi turns), rational wherever the true value is.
Real CosOfTurns(const mpq_class& turns);

}  // namespace assay::kernels
