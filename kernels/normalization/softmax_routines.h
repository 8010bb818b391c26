#pragma once

#include <cstdint>

#include "kernels/simd/isa.h"

namespace assay::kernels {

struct SoftmaxRoutines {
  // Turns a row of float32 values into estimates and radii, in whole vectors.
  void (*estimate)(double* row, int count, double* radii);

  template <Isa>
  static const SoftmaxRoutines& For();
};

}  // namespace assay::kernels
