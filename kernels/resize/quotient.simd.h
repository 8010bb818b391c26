#pragma once

#include "kernels/resize/resize_routines.h"
#include "kernels/simd/vec.h"

namespace assay::kernels::ASSAY_ISA {

// An exact sum over a denominator below 2^28 may be rounded to float64 on the way. A boundary of
// the result has at most 25 bits, so its product with the denominator is a float64 number. If the
// sum is another one, they differ by more than u, and so do the quotient and the boundary.
inline Vec Quotient(Vec sum, const Finishing& finishing) {
  return finishing.divides ? sum / Vec(finishing.denominator) : sum * Vec(finishing.reciprocal);
}

}  // namespace assay::kernels::ASSAY_ISA
