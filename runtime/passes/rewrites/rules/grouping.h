#pragma once

// Lowers the rank of a tensor by merging neighbouring axes, which a Reshape does at no cost.

#include "runtime/passes/rewrites/formula.h"

namespace assay::runtime::rewrites {

// A division of a tensor's axes into groups of neighbours, each of which becomes one axis.
class Grouping {
 public:
  // What joining the axes [first, last) costs, or nothing if they must stay apart.
  using Price = std::function<std::optional<double>(int first, int last)>;

  // Merges the cheapest neighbours until there are at most `max_rank` groups, or none can be
  // merged. On a tie it merges the axes after the batch, so that neighbouring nodes choose alike
  // and the Reshapes between them cancel.
  Grouping(size_t rank, int max_rank, const Price& price = {});
  // These axes stay on their own.
  Grouping(size_t rank, int max_rank, const IntList& apart);

  int rank() const { return static_cast<int>(starts_.size()) - 1; }
  int first(int group) const { return starts_[group]; }
  int GroupOf(int64_t axis) const;
  // These two give the shape, or the tensor, with its axes merged.
  Shape Of(const Shape& shape) const;
  Term Of(const Term& x) const;

 private:
  std::vector<int> starts_;  // The first axis of each group, and then the rank.
};

// The rank to which a rule should bring its node: the limit, or else 4, which every SDK takes.
// Declines if the node's rank is no higher than that.
int LowerRank(Formula& f);

}  // namespace assay::runtime::rewrites
