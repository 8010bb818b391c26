#pragma once

// The sums from which every SQNR is taken, for a whole tensor or for each index along an axis.

#include <cmath>
#include <span>
#include <vector>

#include "base/shape.h"

namespace assay::analysis {

// A score of at least this means that the model has found something.
constexpr double kConfidentScore = 0.5;
// If all scores are below this on both sides, the model has found nothing.
constexpr double kFaintScore = 0.01;
// With fewer elements, a part's own values say little about its scale.
constexpr int64_t kSmallPart = 8;

// In dB, from two sums of squares. It is infinite without noise.
inline double Sqnr(double signal, double noise) {
  return noise == 0 ? INFINITY : 10 * std::log10(signal / noise);
}

// Each member is a sum over the elements that are finite on both sides, except for `not_finite`.
struct Moments {
  double count = 0;
  double signal = 0;  // The golden's squares.
  double noise = 0;   // The error's squares.
  double zeros = 0;
  double beyond_unit = 0;      // Golden values outside the range from 0 to 1.
  double not_faint = 0;        // Elements that reach kFaintScore in size on either side.
  double confident = 0;        // Elements that reach kConfidentScore on either side,
  double confident_noise = 0;  // and their error's squares.
  double not_finite = 0;       // Elements with a NaN or infinity that the other side lacks.

  Moments& operator+=(const Moments& other);
  double Sqnr() const { return not_finite > 0 ? -INFINITY : analysis::Sqnr(signal, noise); }
  bool HoldsScores() const { return beyond_unit == 0 && signal > 0; }
  // The golden's mean square.
  double Power() const { return count > 0 ? signal / count : 0; }
};

Moments Sum(std::span<const Moments> parts);

// The SQNR of two arrays of one length, many times quicker than by their Moments. It is NaN or
// minus infinity if an element is not finite.
double PlainSqnr(std::span<const float> golden, std::span<const float> other);

// Gathers Moments for each index along one axis, from blocks of elements in row-major order.
class AxisMoments {
 public:
  // It leaves out elements whose error exceeds `limit`.
  AxisMoments(int64_t length, int64_t stride, double limit = INFINITY)
      : moments_(length), stride_(stride), limit_(limit) {}

  // `first` is the number of the block's first element in the tensor.
  void Add(int64_t first, std::span<const double> golden, std::span<const double> other);
  const std::vector<Moments>& moments() const { return moments_; }

 private:
  std::vector<Moments> moments_;
  int64_t stride_;
  double limit_;
};

// The axes that may count a tensor's channels, the likelier first. A shape cannot always tell.
std::vector<int> ChannelAxes(const Shape& shape);

}  // namespace assay::analysis
