#pragma once

namespace assay::kernels {

// What a node of a formula does.
enum class Operation {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMax,
  kMin,
  kPow,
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
  kIfLess,
  kInput,
  kSum,
  kProduct,
  kEstimatedBy,
};

}  // namespace assay::kernels
