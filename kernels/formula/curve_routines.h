#pragma once

#include "kernels/formula/operation.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

// The commonest functions of one float32 number, estimated and settled in one pass.
struct CurveRoutines {
  // False, with `to` undefined, for another operation or if an element is left unsettled.
  bool (*round)(Operation operation, const float* x, int count, float* to);

  void (*ramp)(const float* x, int64_t count, float slope, float offset, float* to);

  template <Isa>
  static const CurveRoutines& For();
};

}  // namespace assay::kernels
