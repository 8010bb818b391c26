#pragma once

// The order in which to widen nodes: each step takes away the most harm for its cost. Rung k of the
// ladder is the plan with the first k steps, so the search for a plan is one for a single number.

#include "analysis/plan/harm.h"

namespace assay::analysis {

class Ladder {
 public:
  // `start` is rung 0. With `has_int16`, a tensor gets 16 bits before it gets float.
  Ladder(const Simulation& simulation, const Harms& harms, Widths start, bool has_int16);

  // How many elements a run of the model makes.
  double elements() const { return elements_; }
  // The last rung, on which all nodes are in float.
  size_t top() const { return steps_.size(); }
  Widths WidthsAt(size_t rung) const;
  // The SQNR that the remaining harms predict.
  double SqnrAt(size_t rung) const { return sqnrs_[rung]; }
  // The first rung that reaches it, or else the top.
  size_t RungWith(double sqnr) const;
  // About 1 if all nodes are one step wider.
  double CostAt(size_t rung) const { return costs_[rung]; }
  size_t LastRungWithin(double cost) const;
  // The same as SqnrAt, between the rungs around that cost.
  double SqnrFor(double cost) const;
  // The SQNR that is predicted with just this node narrow.
  double SqnrWithOnly(size_t place) const;

  // The same ladder with the steps from `first` to before `last` moved behind step `behind - 1`.
  Ladder WithPostponed(size_t first, size_t last, size_t behind) const;
  // The same ladder with the costliest node below that rung put off, behind as many of the later
  // steps as cost what it does.
  Ladder WithDetour(size_t rung) const;

 private:
  // A rounding, which goes once all these nodes have at least that width.
  struct Source {
    std::vector<size_t> places;
    runtime::Precision width;
    double harm;
  };
  class State;

  void Measure();

  runtime::Precision narrow_;
  Widths start_;
  bool has_int16_;
  double elements_;
  std::vector<double> node_costs_;
  std::vector<Source> sources_;
  std::vector<std::vector<size_t>> sources_at_;  // By place.
  std::vector<size_t> steps_;                    // The source that each takes away.
  std::vector<double> sqnrs_;
  std::vector<double> costs_;
};

}  // namespace assay::analysis
