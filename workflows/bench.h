#pragma once

// `assay bench`: times a model and its nodes (bench.cc), or the variants of one operator
// (bench_operator.cc).

#include "analysis/profile.h"
#include "analysis/sweep.h"
#include "workflows/variants.h"

namespace assay::workflows {

struct ModelTimes : Success {
  analysis::Timing timing;
  analysis::Profile profile;
  std::vector<Choice> choices;
  std::string note;
};

struct OperatorTimes : Success {
  analysis::Sweep sweep;
  std::vector<analysis::Variant> variants;
  std::vector<Choice> choices;  // One for each of those.
  bool has_backend = false;
  std::string note;
};

ModelTimes Perform(const commands::Bench& request, const Monitor& monitor);
std::string ToText(const ModelTimes& report);
Json ToJson(const ModelTimes& report);

OperatorTimes Perform(const commands::BenchOperator& request, const Monitor& monitor);
std::string ToText(const OperatorTimes& report);
Json ToJson(const OperatorTimes& report);

Json TimingJson(const analysis::Timing& timing);

}  // namespace assay::workflows
