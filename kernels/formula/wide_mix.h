#pragma once

// Weighted sums for float64 results, as wide balls. Each rounding error is measured, so the radius
// stays zero while the arithmetic is exact, and the ties that simple weights make are settled.

#include "kernels/formula/ball.h"

namespace assay::kernels {

// The parts of wide balls, in which |low| <= u |high|. Plain float64 numbers have only `high`.
struct WideArray {
  const double* high;
  const double* low = nullptr;
  const double* radius = nullptr;
};

// A term of each of kBlock sums.
struct WideTap {
  Balls weights;
  int64_t offsets[kBlock];
};

// These work on `count` elements, rounded up to whole vectors.
struct WideMixRoutines {
  // sums[i] is the sum over t of taps[t].weights[i] * values[taps[t].offsets[i]]. It is quicker
  // if told that the weights are whole numbers in float64.
  void (*gather)(const double* values, const WideTap* taps, int64_t tap_count, bool are_whole,
                 int count, Balls& sums);
  // The same sums, settled as below. It measures errors only where a bound does not decide.
  bool (*gather_and_settle)(const double* values, const WideTap* taps, int64_t tap_count, int count,
                            double* results);
  // Adds `row` times one weight to the sums, or to zero. It reads only `count` elements.
  void (*add_row)(WideArray row, WideArray weight, bool from_zero, int count, Balls& sums);
  // The float64 numbers nearest to sums / denominator, and NaN where there is more than one. The
  // denominator is a whole number below 2^53. False if there is no NaN.
  bool (*settle)(const Balls& sums, double denominator, int count, double* results);

  template <Isa>
  static const WideMixRoutines& For();
};

}  // namespace assay::kernels
