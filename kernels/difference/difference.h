#pragma once

// Statistics of the differences between two rows of finite numbers.

#include <cstdint>

#include "kernels/simd/isa.h"

namespace assay::kernels {

// With d = |actual - expected|, an element passes if d <= atol + rtol |expected|, or within `ulps`.
struct DifferenceRule {
  double atol;
  double rtol;
  double ulps;  // Negative for none.
  // A difference of at most this counts as zero: printing may have made it.
  double print_atol;
  double print_rtol;
  // The format whose ULPs are counted. Zero stands for integers.
  double smallest_normal;
  double ulps_per_binade;
};

struct DifferenceSums {
  double error = 0;
  double relative_error = 0;  // Where the expected value is not zero.
  double nonzero = 0;
  double error_squares = 0;
  double expected_squares = 0;
  double actual_squares = 0;
  double mismatches = 0;
  double largest_error = 0;
  double largest_mismatch = 0;
  double largest_relative_error = 0;
  double largest_ulps = 0;
  double largest_excess = 0;  // Over rtol |expected|.
};

struct DifferenceRoutines {
  // The rows are padded with zeros to whole vectors. `scores` gets d for a mismatch, and else -d.
  // A value that is not finite makes `error` so too.
  DifferenceSums (*measure)(const DifferenceRule& rule, const double* expected,
                            const double* actual, int count, double* scores);

  template <Isa>
  static const DifferenceRoutines& For();
};

}  // namespace assay::kernels
