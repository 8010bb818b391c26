#pragma once

// Loops that reach the machine's limits, for comparison.

#include <cstdint>

#include "kernels/simd/isa.h"

namespace assay::kernels {

struct LimitRoutines {
  // Independent float64 multiply-adds in registers. Returns the number of operations.
  double (*multiply_add)(int64_t rounds, double* result);

  template <Isa>
  static const LimitRoutines& For();
};

}  // namespace assay::kernels
