#pragma once

// The second tier of Softmax and LogSoftmax, which takes about as long for a line as the first.

#include <span>

#include "kernels/normalization/softmax_routines.h"
#include "kernels/rounding/double_double.h"

namespace assay::kernels {

class WideSoftmax {
 public:
  // `peak`, the line's largest element, is finite, and the line holds no NaN.
  WideSoftmax(std::span<const float> line, float peak, bool is_log, Isa isa);

  // The result for one of its finite elements.
  DoubleDouble Of(float x) const;

 private:
  DoubleDouble WeightOf(float x, double shift) const;
  DoubleDouble Log1p(const DoubleDouble& x) const;

  const SoftmaxRoutines& routines_;
  bool is_log_;
  float peak_;
  double shift_;
  DoubleDouble norm_;  // As in SoftmaxLine.
};

}  // namespace assay::kernels
