#pragma once

// The machine that runs a QuickFormula. It holds a few vectors of values in registers, and applies
// one instruction after another to them.

#include <cstdint>

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

// `a`, `b` and `c` are the slots that an instruction names.
enum class Instruction : uint8_t {
  // Of input number `a`.
  kLoadFloats,
  kLoadHalves,
  kLoadDoubles,
  kRecall,
  kKeep,
  kAdd,
  kAddExactly,  // Declines unless the sum is exact.
  kSubtract,
  kSubtractFrom,
  kMultiply,
  kDivide,
  kDivideInto,
  kMax,
  kMin,
  kPow,        // The value is the base.
  kIfLess,     // a < b ? value : c.
  kTakeZeros,  // a == 0 ? a : value.
  // With constants that are not NaN.
  kAtLeast,
  kAtMost,
  kClamp,
  kRequireWithin,  // Declines unless the value is NaN or between `a` and `b`.
  kNegate,
  kAbs,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kSigmoid,
  kTanh,
  kErf,
  kErfc,
  kSin,
  kCos,
  kAtan,
};

struct QuickStep {
  Instruction instruction;
  uint8_t a;
  uint8_t b;
  uint8_t c;
};

constexpr int kQuickSlots = 32;
constexpr int kQuickInputs = 6;
constexpr int kQuickGroup = 64;  // Elements that are settled or declined together.
constexpr int kQuickRun = 64 * kQuickGroup;

// Exponentials take arguments up to this size, so their results lie within 2^-578 and 2^578.
constexpr double kQuickExpLimit = 400;
constexpr double kQuickErfcLimit = 12;

// The relative errors of the functions of exact arguments. Each is derived beside its code.
constexpr double kQuickSeriesError = 0x1p-43;  // All but Pow.
constexpr double kQuickPowError = 0x1p-39;

struct QuickCode {
  const QuickStep* steps;
  int step_count;
  const double* constants;  // They fill the last slots, backwards.
  int constant_count;
  double error;  // Relative. Unless it is zero, it allows for the rounding of the interval's ends.
  bool keeps_negative_zero;
};

struct QuickRoutines {
  // Rounds up to kQuickRun elements. Bit i of the result is set if group i is left open.
  uint64_t (*round)(const QuickCode& code, const void* const* inputs, int count, Target target,
                    void* to);

  template <Isa>
  static const QuickRoutines& For();
};

}  // namespace assay::kernels
