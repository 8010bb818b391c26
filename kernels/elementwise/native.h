#pragma once

// Operations that hardware does exactly or with IEEE's single rounding.

#include <cstdint>

#include "assay/data_type.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

enum class Native {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,     // Integers truncate.
  kRemainder,  // With the sign of the dividend.
  kModulo,     // With the sign of the divisor; integers only.
  kMax,
  kMin,
  kScaleNegative,  // a < 0 ? a * b : a.
  kEqual,
  kLess,
  kLessOrEqual,
  // Integers only.
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kPower,
  // These ignore their second operand.
  kSign,
  kAbs,  // Integers only; the rest, floats only.
  kFloor,
  kCeil,
  kRound,
  kSqrt,
};

// Work is done in a carrier type: float32, float64, int64 or uint64. float64 carries the 16-bit
// floats, for which its own rounding is harmless: it has more than twice their bits plus two.
struct NativeRoutines {
  // Comparisons give 0 or 1. `result` may be one of the operands. False on an integer division by
  // zero.
  bool (*apply)(Native operation, DataType carrier, const void* a, const void* b, int count,
                void* result);

  // Between 64-bit integers and the integer or bool type `type`. Narrowing wraps.
  void (*widen_integers)(DataType type, const void* from, int64_t stride, int64_t count,
                         uint64_t* to);
  void (*narrow_integers)(DataType type, const uint64_t* from, int64_t count, void* to);

  template <Isa>
  static const NativeRoutines& For();
};

}  // namespace assay::kernels
