#pragma once

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

// y = (x - mean) * slope + bias, where the slope is scale / sqrt(variance + epsilon) in float64.
struct ChannelMap {
  double mean;
  double slope;
  double bias;
};

constexpr int kBatchNormRow = 1024;

struct BatchNormRoutines {
  // Settles at most kBatchNormRow elements, and returns the number that it lists in `unsettled`.
  int (*normalize)(DataType type, const void* x, int count, const ChannelMap& map, void* to,
                   int* unsettled);

  template <Isa>
  static const BatchNormRoutines& For();
};

}  // namespace assay::kernels
