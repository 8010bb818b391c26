#pragma once

// A finding is one numbered item of a report: a fault or a loss of accuracy, where it lies, and
// what would reproduce it.

#include <cmath>

#include "analysis/diagnose/stretch.h"
#include "assay/results.h"
#include "runtime/causes/search.h"

namespace assay::analysis {

using results::Mechanism;
using results::Slip;
using results::Verdict;
using runtime::Settings;

struct Finding {
  Verdict verdict;
  std::string node;  // Or an operator type, or an input.
  std::string op_type;
  std::string tensor;  // The first that shows it.
  std::string description;
  Settings settings;  // Those that reproduce it, if any do.
  // Mean error over mean magnitude.
  double error_before = NAN;
  double error_after = NAN;
  Slip slip = Slip::kNone;
  Mechanism mechanism = Mechanism::kNone;
  std::vector<std::string> suspects;  // Tensors that would narrow it down, in the graph's order.
  std::string message;                // An SDK's own words.
  // Whether its settings bring a unit within its bound. Over a longer stretch they only suggest.
  bool is_confirmed = false;
  int fault = 0;  // Findings with the same number are alternative causes of one fault.
};

// A finding about a tensor and the node that computes it.
Finding FindingAt(Verdict verdict, const runtime::Graph& graph, const std::string& tensor,
                  std::string description);

// Describes settings that reproduce the vendor's values of a stretch of `graph`.
Finding FindingOf(const Settings& settings, const runtime::Graph& graph);

}  // namespace assay::analysis
