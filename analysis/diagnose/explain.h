#pragma once

// Turns a stretch that has failed into findings: searches for settings that reproduce the vendor's
// values, and describes the symptoms if none does.

#include "analysis/diagnose/finding.h"

namespace assay::analysis {

struct Failure {
  const Stretch& stretch;
  const Fit& fit;
  const StretchCheck& check;
  bool is_unit;
};

// One finding for each fault, followed by its alternatives, which have the same number in `fault`.
// `graph` is the whole model's.
std::vector<Finding> Explain(const Failure& failure, const runtime::Graph& graph,
                             runtime::Budget& budget);

// For a stretch from Dump::StretchOfInput.
Finding ExplainInput(const Failure& failure, runtime::Budget& budget);

}  // namespace assay::analysis
