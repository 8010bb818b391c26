#pragma once

// Computes, with ordinary operators, which pixels GridSample reads along one axis, and their
// weights.

#include "kernels/grid_sample/rules.h"
#include "runtime/passes/rewrites/formula.h"

namespace assay::runtime::rewrites {

class SampleAxis {
 public:
  struct Tap {
    Term index;   // A float, inside the axis.
    Term weight;  // Left out if it is 1.
  };

  // `grid` holds this axis's grid values.
  SampleAxis(const Term& grid, int64_t length, const kernels::SamplingRules& rules);

  std::vector<Tap> Taps() const;
  // The coordinate in pixels. One that lies far outside is moved to at most Reach() from the edge,
  // to a position that gives the same sample.
  Term Place() const;
  // How many pixels the filter reaches to each side.
  int64_t Reach() const;
  // The pixel that an index reads under the padding mode, or -1 for the zeros outside.
  int64_t Padded(int64_t index) const;

 private:
  bool Reflects() const;
  double Centre() const;
  double Half() const;
  double Period() const;
  Term Coordinate() const;
  Term Nearest() const;
  Tap TapAt(const Term& index, const Term& weight) const;

  Term grid_;
  int64_t length_;
  kernels::SamplingRules rules_;
};

}  // namespace assay::runtime::rewrites
