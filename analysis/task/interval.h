#pragma once

// The confidence interval of a task's agreement: how far a value that was measured on a few samples
// may lie from the value on all such data.

#include <cmath>
#include <cstdint>

namespace assay::analysis {

// At 95% confidence.
struct Interval {
  double low = NAN;
  double high = NAN;
};

// The pixels or boxes of one image agree or differ together, so only the samples are independent.
class ShareEstimate {
 public:
  // One sample, with `count` classes, pixels or boxes.
  void Add(double agreeing, int64_t count);
  Interval Confidence() const;

 private:
  int64_t samples_ = 0;
  bool is_counted_ = true;  // Each thing agrees or does not; a cosine agrees in part.
  // Sums over the samples.
  double agreeing_ = 0;
  double count_ = 0;
  double agreeing_squares_ = 0;
  double count_squares_ = 0;
  double products_ = 0;
};

}  // namespace assay::analysis
