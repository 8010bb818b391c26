#include "kernels/normalization/wide_softmax.h"

#include <algorithm>
#include <cmath>

namespace assay::kernels {
namespace {

// Also counts the peaks.
DoubleDouble SumOfWeights(const SoftmaxRoutines& routines, std::span<const float> x,
                          WideWeights weights, double& peaks) {
  DoubleDouble sum;
  for (size_t first = 0; first < x.size(); first += kWideWeights) {
    routines.add_wide(&x[first], static_cast<int>(std::min<size_t>(kWideWeights, x.size() - first)),
                      weights);
    for (int lane = 0; lane < kMaxLanes; ++lane) {
      sum += {weights.highs[lane], weights.lows[lane]};
      peaks += weights.peaks[lane];
    }
  }
  sum.radius += kWideWeightError * sum.high;
  return sum;
}

}  // namespace

// Raised weights move the sum by less than its bound has to spare, unless the others add up to less
// than 2^-160 of the peak's. Then the logarithm only breaks ties, as the true one would.
WideSoftmax::WideSoftmax(std::span<const float> line, float peak, bool is_log, Isa isa)
    : routines_(RoutinesFor<SoftmaxRoutines>(isa)),
      is_log_(is_log),
      peak_(peak),
      shift_(std::abs(peak_) < kLargePeak ? 0 : peak_) {
  double peaks = 0;
  const DoubleDouble others =
      SumOfWeights(routines_, line, {shift_, peak_ - shift_ + kLowestExponent, peak_}, peaks);
  const DoubleDouble top = WeightOf(peak_, shift_);
  norm_ = is_log ? Log1p(others * Reciprocal(top) + DoubleDouble{peaks - 1})
                 : Reciprocal(others + top * DoubleDouble{peaks});
}

DoubleDouble WideSoftmax::Of(float x) const {
  return is_log_ ? DoubleDouble::Sum(x, -peak_) + -norm_ : WeightOf(x, shift_) * norm_;
}

// The floor lies below the lowest that a line has.
DoubleDouble WideSoftmax::WeightOf(float x, double shift) const {
  double none = 0;
  return SumOfWeights(routines_, {&x, 1}, {shift, 2 * kLowestExponent - kLargePeak, NAN}, none);
}

// With e = (1 + x) exp(-y) - 1, it is y + log(1 + e). If |e| < 1/2, n terms of that series are
// within |e|^(n + 1). For a small x, y = 0 keeps the error relative.
DoubleDouble WideSoftmax::Log1p(const DoubleDouble& x) const {
  constexpr int kTerms = 12;
  const float guess = x.high < 0x1p-5 ? 0 : static_cast<float>(std::log1p(x.high));
  const DoubleDouble e =
      guess == 0 ? x : (DoubleDouble{1} + x) * WeightOf(-guess, 0) + DoubleDouble{-1};
  DoubleDouble series;
  for (int n = kTerms; n > 0; --n) series = e * (DoubleDouble{1} / n + -series);
  series.radius += e.Size() < 0.5 ? std::pow(e.Size(), kTerms + 1) : INFINITY;
  return DoubleDouble{guess} + series;
}

}  // namespace assay::kernels
