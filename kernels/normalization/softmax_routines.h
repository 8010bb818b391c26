#pragma once

#include <cstdint>

#include "kernels/rounding/target.h"
#include "kernels/simd/isa.h"

namespace assay::kernels {

// A weight below e^-200 of the largest gives zero in every type up to 32 bits, and moves no other
// result by u. Raising it to that keeps it normal, and its interval on one side of zero.
constexpr double kLowestExponent = -200;
// A peak is taken away only from this size on, and then its difference from all that counts is
// exact.
constexpr double kLargePeak = 256;

struct SoftmaxLine {
  double peak;
  double norm;  // The reciprocal of the weights' sum, or its logarithm.
};

// The weights e^max(x - shift, floor), in double-double arithmetic. Each lane has its own sum.
struct WideWeights {
  double shift;
  double floor;
  double peak;  // Elements that equal it are only counted, and -inf adds nothing.
  double highs[kMaxLanes];
  double lows[kMaxLanes];
  double peaks[kMaxLanes];
};

constexpr int kWideWeights = 8192;  // The most that are added at a time.
constexpr double kWideWeightError = 0x1p-61;

// The estimators read float32 lines of `length` elements, and may overrun `to` by a vector.
struct SoftmaxRoutines {
  // Of `count` lines that follow each other, in the same order. `work` has room for kMaxLanes times
  // the greater of `count` and kShortSoftmax.
  void (*of_rows)(const float* x, int64_t length, int count, bool is_log, double* work, double* to);
  // A line that is too long for the cache, in two steps. Only a softmax keeps its weights. A part
  // has at least kMaxLanes elements.
  SoftmaxLine (*measure)(const float* x, int64_t length, bool is_log, double* weights);
  void (*of_part)(const float* x, const double* weights, int count, bool is_log, SoftmaxLine line,
                  double* to);
  void (*add_wide)(const float* x, int count, WideWeights& weights);
  // Of `count` lines side by side, at least kMaxLanes, whose elements lie `stride` apart. The
  // results lie `count` apart.
  void (*of_columns)(const float* x, int64_t length, int64_t stride, int count, bool is_log,
                     double* to);
  // As RowRoutines::settle, with a radius relative to each estimate.
  int (*settle)(const double* estimates, double radius, int count, Target target, void* to,
                int* unsettled, double* spill);
  double radius;
  double log_radius;

  template <Isa>
  static const SoftmaxRoutines& For();
};

constexpr int kShortSoftmax = 32;  // Shorter rows each take a lane.

}  // namespace assay::kernels
