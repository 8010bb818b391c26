#include "analysis/task/picks.h"

#include <cmath>
#include <numeric>

#include "analysis/diagnose/arithmetic.h"

namespace assay::analysis {
namespace {

// 128 roundings of float32, relative to the largest score. Errors that fall independently grow with
// the root of their number, and 128^2 is 100 layers whose sums each round 160 times.
constexpr double kTie = 0x1p-17;

}  // namespace

Picks::Picks(const Tensor& golden, const Tensor& vendor, Form form)
    : own_(golden), theirs_(vendor), form_(form), inner_(golden.size()) {
  if (form.are_labels || form.axis < 0) return;
  outer_ = ElementCount(golden.shape(), 0, form.axis);
  classes_ = golden.shape()[form.axis];
  inner_ = classes_ > 0 ? ElementCount(golden.shape(), form.axis + 1, golden.rank()) : 0;
  const std::optional<Grid> grid = GridOf(vendor, golden);
  if (!grid) return;
  step_ = grid->step;
  if (grid->is_telling && step_ == 0)
    roundoff_ = grid->precision == runtime::Precision::kFloat16 ? 0x1p-10 : 0x1p-7;
}

std::pair<int64_t, int64_t> Picks::At(int64_t place) const {
  if (form_.are_labels) return {std::llround(own_[place]), std::llround(theirs_[place])};
  if (classes_ == 1) {
    const bool is_on = own_[place] > form_.threshold;
    return {is_on, std::abs(own_[place] - form_.threshold) <= kTie
                       ? is_on
                       : theirs_[place] > form_.threshold};
  }
  const int64_t first = First(place);
  const auto own = [&](int64_t c) { return own_[first + c * inner_]; };
  const auto theirs = [&](int64_t c) { return theirs_[first + c * inner_]; };
  int64_t best = 0;
  int64_t other = 0;
  double lowest = own(0);
  bool is_flat = true;
  for (int64_t c = 1; c < classes_; ++c) {
    best = own(c) > own(best) ? c : best;
    other = theirs(c) > theirs(other) ? c : other;
    lowest = std::min(lowest, own(c));
    is_flat = is_flat && theirs(c) == theirs(0);
  }
  const double top = own(best);
  // The vendor's own format may be unable to tell the two apart.
  const double spacing = theirs(best) == theirs(other) ? step_ + roundoff_ * std::abs(top) : 0;
  // A masked class, at a huge negative score, says nothing of the others' rounding.
  const double allowed =
      std::max(kTie * std::max(std::abs(top), std::min(std::abs(lowest), 1.0)), spacing);
  if (is_flat && top - lowest > allowed) return {best, kNoClass};
  return {best, top - own(other) <= allowed ? best : other};
}

int64_t Picks::Shared(int64_t place, int64_t k) const {
  const int64_t first = First(place);
  const auto best = [&](const Elements& scores) {
    std::vector<int64_t> order(classes_);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t c) {
      return std::fmax(scores[first + c * inner_], -INFINITY);
    });
    order.resize(k);
    return order;
  };
  const double last = own_[first + best(own_).back() * inner_];
  return std::ranges::count_if(best(theirs_), [&](int64_t c) {
    return own_[first + c * inner_] >= last - kTie * std::abs(last);
  });
}

bool Picks::AreSorted(int64_t place) const {
  for (int64_t c = 1, i = First(place); c < classes_; ++c, i += inner_) {
    if (own_[i + inner_] > own_[i] || theirs_[i + inner_] > theirs_[i]) return false;
  }
  // A one-hot row is no ranking.
  return classes_ > 2 && own_[First(place) + inner_] > own_[First(place) + (classes_ - 1) * inner_];
}

bool HoldsWholeNumbers(const Tensor& x) {
  const Elements values(x);
  for (int64_t i = 0; i < values.size(); ++i) {
    if (values[i] != std::rint(values[i])) return false;
  }
  return true;
}

bool LiesWithin(const Tensor& x, double low, double high) {
  const Elements values(x);
  for (int64_t i = 0; i < values.size(); ++i) {
    if (values[i] < low || values[i] > high) return false;
  }
  return true;
}

}  // namespace assay::analysis
