#pragma once

// The table of what a vendor may have computed instead. Each guess is an edit of the graph.

#include "analysis/diagnose/examiner.h"

namespace assay::analysis {

struct Guess {
  // All for one target, and none if it does not apply. Fitting a number runs the stretch with the
  // settings that are already accepted; the outputs are those of such a run.
  std::function<Settings(const Settings& accepted, const Tensors& outputs)> make;
  // Lower is more specific: one node before all of a type, and one change before two.
  int breadth = 0;
  // Whether it may overrule a finding that the difference is only rounding.
  bool overrules_rounding = true;
};

// What the node has for an attribute that is guessed at, be it only by default.
std::string OwnValue(const runtime::Node& node, const std::string& name);

// The likeliest first.
std::vector<Guess> GuessesFor(const Examiner& examiner);

}  // namespace assay::analysis
