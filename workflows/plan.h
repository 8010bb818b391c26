#pragma once

// `assay plan`: finds the nodes that need more bits than a mode has, and writes them out in the
// form that each vendor's quantizer takes. The search is in analysis/plan/.

#include "analysis/simulation.h"
#include "vendors/backends/plan.h"
#include "workflows/score.h"

namespace assay::workflows {

struct PlanReport {
  struct Harm {
    std::string node;
    std::string op_type;
    double sqnr;  // Estimated, with this node alone narrow.
  };

  runtime::Precision mode;
  double sqnr;
  size_t samples;
  std::vector<Harm> ranking;  // The most harmful first.
  vendors::Plan plan;
  double wide_share = 0;
  Json tools;
  analysis::Simulation::Result before;  // These two are simulated.
  analysis::Simulation::Result after;
  std::string backend;         // Empty without one.
  int64_t conversions = 0;     // That it made.
  std::optional<Score> score;  // With a backend, of its results; with only a task, simulated.
  fs::path named_model;        // A copy of the model, if the plan's nodes had no names.

  bool Passed() const { return !score || score->passed; }
};

PlanReport Perform(const commands::Plan& request, const Monitor& monitor);
std::string ToText(const PlanReport& report);
Json ToJson(const PlanReport& report);

}  // namespace assay::workflows
