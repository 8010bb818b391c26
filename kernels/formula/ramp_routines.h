#pragma once

#include <cstdint>

#include "kernels/simd/isa.h"

namespace assay::kernels {

struct RampRoutines {
  void (*ramp)(const float* x, int64_t count, float slope, float offset, float* to);

  template <Isa>
  static const RampRoutines& For();
};

}  // namespace assay::kernels
