#include "analysis/task/picks.h"

#include <cmath>
#include <numeric>

namespace assay::analysis {
namespace {

// Scores this close, relative to the largest, are a tie that float32's rounding may break either
// way. It is 128 roundings: independent errors grow with the root of their number, and 128^2 is 100
// layers whose sums each round 160 times.
constexpr double kTie = 0x1p-17;

// The first class with the highest score.
template <class Score>
int64_t BestOf(const Score& score, int64_t classes) {
  int64_t best = 0;
  auto top = score(0);
  for (int64_t c = 1; c < classes; ++c) {
    const auto own = score(c);
    best = own > top ? c : best;
    top = own > top ? own : top;
  }
  return best;
}

// The same for scores that lie `stride` apart. A map has many, so floats go without the test of
// their type.
int64_t BestIn(const Elements& scores, int64_t first, int64_t stride, int64_t classes) {
  if (scores.floats() == nullptr)
    return BestOf([&](int64_t c) { return scores[first + c * stride]; }, classes);
  return BestOf([at = scores.floats() + first, stride](int64_t c) { return at[c * stride]; },
                classes);
}

}  // namespace

Picks::Picks(const Tensor& golden, const Tensor& vendor, Form form)
    : own_(golden), theirs_(vendor), form_(form), inner_(golden.size()) {
  if (form.are_labels || form.axis < 0) return;
  outer_ = ElementCount(golden.shape(), 0, form.axis);
  classes_ = golden.shape()[form.axis];
  inner_ = classes_ > 0 ? ElementCount(golden.shape(), form.axis + 1, golden.rank()) : 0;
  // An output of just two equal scores may be a tie in an integer format. It is blank only if they
  // are zero.
  is_vendor_blank_ = vendor.size() > 1 && IsBlank(vendor) && !IsBlank(golden) &&
                     (vendor.size() > 2 || theirs_[0] == 0);
}

Picks::Pick Picks::At(int64_t place) const {
  if (form_.are_labels) return {std::llround(own_[place]), std::llround(theirs_[place])};
  if (classes_ == 1) {
    const double threshold = form_.threshold;
    Pick pick{own_[place] > threshold, theirs_[place] > threshold};
    if (pick.own == pick.theirs) return pick;
    if (theirs_[place] == threshold && !is_vendor_blank_) pick.tie = Tie::kInVendorsFormat;
    if (std::abs(own_[place] - threshold) <= kTie) pick.tie = Tie::kInFloat32;
    return pick;
  }
  const int64_t first = First(place);
  const auto own = [&](int64_t c) { return own_[first + c * inner_]; };
  const auto theirs = [&](int64_t c) { return theirs_[first + c * inner_]; };
  Pick pick{BestIn(own_, first, inner_, classes_), BestIn(theirs_, first, inner_, classes_)};
  if (is_vendor_blank_) return {pick.own, kNoClass};
  if (pick.own == pick.theirs) return pick;
  if (theirs(pick.own) == theirs(pick.theirs)) pick.tie = Tie::kInVendorsFormat;
  const double top = own(pick.own);
  double lowest = top;
  for (int64_t c = 0; c < classes_; ++c) lowest = std::min(lowest, own(c));
  // A masked class, at a huge negative score, says nothing of the others' rounding.
  if (top - own(pick.theirs) <= kTie * std::max(std::abs(top), std::min(std::abs(lowest), 1.0)))
    pick.tie = Tie::kInFloat32;
  return pick;
}

Picks::Pick Picks::Count(int64_t place, Agreement& counts) const {
  const Pick pick = At(place);
  counts += {.count = 1,
             .agreeing = pick.own == pick.theirs ? 1.0 : 0.0,
             .near_ties = pick.tie != Tie::kNone,
             .excused = pick.tie == Tie::kInFloat32};
  return pick;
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
