#include "analysis/task/interval.h"

#include <algorithm>
#include <iterator>

namespace assay::analysis {
namespace {

// The normal distribution's 97.5% quantile.
constexpr double kZ = 1.959963984540054;

// The same of Student's t. Fisher's series in 1 / degrees is within 0.3% from 5 degrees on.
double StudentsT(int64_t degrees) {
  constexpr double kFirst[] = {12.706, 4.303, 3.182, 2.776};
  if (degrees <= std::ssize(kFirst)) return kFirst[degrees - 1];
  const auto n = static_cast<double>(degrees);
  return kZ + 2.3723 / n + 2.8225 / (n * n) + 2.5558 / (n * n * n);
}

}  // namespace

void ShareEstimate::Add(double agreeing, int64_t count) {
  if (count == 0) return;
  const auto size = static_cast<double>(count);
  ++samples_;
  is_counted_ = is_counted_ && agreeing == std::rint(agreeing);
  agreeing_ += agreeing;
  count_ += size;
  agreeing_squares_ += agreeing * agreeing;
  count_squares_ += size * size;
  products_ += agreeing * size;
}

// Wilson's interval, for as many independent trials as would scatter the way the samples do.
Interval ShareEstimate::Confidence() const {
  if (samples_ == 0) return {};
  const double share = agreeing_ / count_;
  // At worst each sample agrees or differs as a whole. With equal counts this is their number.
  double trials = count_ * count_ / count_squares_;
  const double scatter = agreeing_squares_ - 2 * share * products_ + share * share * count_squares_;
  // Samples that are all alike do not show how they scatter. Rounding the sums leaves less than
  // this.
  if (samples_ > 1 && scatter > 0x1p-48 * count_squares_) {
    const auto n = static_cast<double>(samples_);
    const double variance = n / (n - 1) * scatter / (count_ * count_);
    // That variance is itself an estimate, which Student's t allows for.
    const double shown = share * (1 - share) / variance * std::pow(kZ / StudentsT(samples_ - 1), 2);
    trials = std::max(trials, is_counted_ ? std::min(shown, count_) : shown);
  }
  const double pull = kZ * kZ / trials;
  const double centre = (share + pull / 2) / (1 + pull);
  const double radius = std::sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull);
  return {std::clamp(centre - radius, 0.0, share), std::clamp(centre + radius, share, 1.0)};
}

}  // namespace assay::analysis
