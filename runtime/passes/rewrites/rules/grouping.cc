#include "runtime/passes/rewrites/rules/grouping.h"

#include <algorithm>

#include "runtime/passes/rewrites/terms.h"

namespace assay::runtime::rewrites {

Grouping::Grouping(size_t rank, int max_rank, const Price& price) {
  for (size_t axis = 0; axis <= rank; ++axis) starts_.push_back(static_cast<int>(axis));
  while (this->rank() > max_rank) {
    std::optional<std::pair<double, int>> best;
    for (int i = 1; i < this->rank(); ++i) {
      const int group = i % (this->rank() - 1);
      const std::optional<double> cost = price ? price(starts_[group], starts_[group + 2]) : 0;
      if (cost && (!best || *cost < best->first)) best = {*cost, group};
    }
    if (!best) return;
    starts_.erase(starts_.begin() + best->second + 1);
  }
}

Grouping::Grouping(size_t rank, int max_rank, const IntList& apart)
    : Grouping(rank, max_rank, [&](int first, int last) {
        const auto is_inside = [&](int64_t axis) { return axis >= first && axis < last; };
        return std::ranges::any_of(apart, is_inside) ? std::nullopt : std::optional(0.0);
      }) {}

int Grouping::GroupOf(int64_t axis) const {
  return static_cast<int>(std::ranges::upper_bound(starts_, axis) - starts_.begin()) - 1;
}

Shape Grouping::Of(const Shape& shape) const {
  Shape joined;
  for (int group = 0; group < rank(); ++group)
    joined.push_back(ElementCount(shape, starts_[group], starts_[group + 1]));
  return joined;
}

Term Grouping::Of(const Term& x) const { return Reshape(x, Of(x.shape())); }

int LowerRank(Formula& f) {
  int highest = 0;
  for (const std::vector<std::string>* names : {&f.node().inputs, &f.node().outputs}) {
    for (const std::string& name : *names) {
      const Term x(f, name);
      if (x && x.has_fixed_shape()) highest = std::max(highest, x.rank());
    }
  }
  if (highest <= 4 && f.limits().max_rank < kMaxRank) f.NeedFixedShapes();
  const int rank = highest > f.limits().max_rank ? f.limits().max_rank : 4;
  Need(highest > rank);
  return rank;
}

}  // namespace assay::runtime::rewrites
