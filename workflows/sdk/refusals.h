#pragma once

// Finds out what makes an SDK refuse a model or crash on it, by giving it parts of the model. The
// SDK's message is only a hint, since many name no node or the wrong one.

#include "analysis/diagnose/finding.h"
#include "workflows/sdk/trial.h"
#include "workflows/workflow.h"

namespace assay::workflows {

// What about a whole model an SDK may object to.
// kVariableSettings: an input of the model decides what should be a constant, such as Resize's
// scales.
enum class Objection { kDynamicAxes, kUnusedInputs, kOpset, kVariableSettings };

struct Refusals {
  std::vector<analysis::Finding> findings;  // In the graph's order.
  std::set<Objection> objections;
  std::vector<std::string> fallbacks;  // In the parts that it ran.
  bool is_complete = true;
};

// `failure` is the outcome of `whole`. With `stops_early` that must be a model that assay has
// written, and the search ends with the first node that it blames, and others of that operator.
Refusals FindRefusals(vendors::Backend& backend, const Trial& whole,
                      const vendors::Outcome& failure, const runtime::ExecutorOptions& options,
                      bool stops_early, const Monitor& monitor);

analysis::Verdict VerdictOf(const vendors::Outcome& failure);

}  // namespace assay::workflows
