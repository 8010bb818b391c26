#pragma once

#include "assay/data_type.h"

namespace assay::kernels {

enum class ToInteger { kTruncate, kNearestEven };

// What an exact result is rounded to. Floats round to nearest, ties to even. Integers round as
// `to_integer` says, saturate, and take NaN to zero.
struct Target {
  DataType type;
  ToInteger to_integer = ToInteger::kTruncate;
};

// The relative error of one float64 operation, called u in the derivations of bounds.
constexpr double kRoundoff = 0x1p-53;

}  // namespace assay::kernels
