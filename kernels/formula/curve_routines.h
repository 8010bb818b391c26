#pragma once

// The commonest functions of one float32 or float16 element. Each has a loop of its own, which
// takes the place of the quick formula. The formula still decides what the loop leaves open.

#include "kernels/formula/quick_routines.h"

namespace assay::kernels {

enum class Curve { kExp, kSigmoid, kTanh, kErf, kGelu, kGeluByTanh, kHardSwish };

struct CurveRoutines {
  // As QuickRoutines::round. The result has the input's type, and must not overlap it.
  uint64_t (*round)(Curve curve, DataType type, const void* x, int count, void* to);

  template <Isa>
  static const CurveRoutines& For();
};

}  // namespace assay::kernels
